"""New samples are never mistaken for the training ones."""

import numpy as np
import pandas as pd
import pytest

import fusion


@pytest.fixture
def cohorts(tmp_path):
    """Two cohorts that number their subjects alike, with opposite labels."""
    rng = np.random.default_rng(0)
    for name, labels in {"old": np.arange(20) % 2, "new": 1 - np.arange(20) % 2}.items():
        (tmp_path / name).mkdir()
        ids = pd.DataFrame({"id": [f"P{number:02}" for number in range(20)]})
        values = pd.DataFrame(rng.normal(size=(20, 3)) + 6 * labels[:, None], columns=[*"abc"])
        ids.assign(y=labels).to_csv(tmp_path / name / "m.csv", index=False)
        ids.join(values).to_csv(tmp_path / name / "ct.csv", index=False)
    cohort = {"manifest": tmp_path / "old/m.csv", "label": "y", "subject": "id"}
    study = fusion.Study(cohort=cohort, views={"ct": "../old/ct.csv"}, compare={"repeats": 1})
    fusion.run(study, tmp_path / "run")
    return tmp_path


def test_a_path_out_of_the_folder_does_not_lead_back_to_the_training_table(cohorts):
    table = fusion.predict(cohorts / "run", cohorts / "new/m.csv")
    assert table["prediction"].astype(int).tolist() == [1, 0] * 10
    assert table.attrs["notes"] == []
    (note,) = fusion.predict(cohorts / "run", cohorts / "old/m.csv").attrs["notes"]
    assert "very features of a training sample" in note


def test_a_view_with_some_empty_cells_is_flagged(cohorts):
    values = pd.read_csv(cohorts / "new/ct.csv")
    values.loc[3, "b"] = np.nan
    values.to_csv(cohorts / "new/ct.csv", index=False)
    table = fusion.predict(cohorts / "run", cohorts / "new/m.csv")
    assert table["missing"].tolist() == [""] * 3 + ["ct"] + [""] * 16


def test_the_training_manifest_is_never_overwritten(cohorts):
    with pytest.raises(fusion.InputError, match="overwrite"):
        fusion.predict(cohorts / "run", cohorts / "new/m.csv", cohorts / "old/m.csv", force=True)
