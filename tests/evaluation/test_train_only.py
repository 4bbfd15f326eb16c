import numpy as np
import pandas as pd
import pytest

import fusion

SEEN = [f"P{number:02}" for number in range(8)]


def study(folder, seen=SEEN, flip=False, cohort=None, **compare):
    rng = np.random.default_rng(0)
    label = np.arange(32) % 2
    table = pd.DataFrame(
        {
            "subject": [f"P{number:02}" for number in range(32)],
            "site": np.arange(32) // 2 % 2,
            "part": np.where(np.arange(32) % 8 < 2, "test", "train"),
            "a_0": rng.normal(size=32) + label,
            "b_0": rng.normal(size=32),
        }
    )
    table["train_only"] = table["subject"].isin(seen)
    table["label"] = label ^ (table["train_only"] & flip)
    table.to_csv(folder / "table.csv", index=False)
    roles = {"manifest": folder / "table.csv", "label": "label", "subject": "subject"}
    return fusion.Study.checked(
        {
            "cohort": roles | (cohort or {}),
            "views": {"a": "a_*", "b": "b_*"},
            "compare": {"models": "ridge", "repeats": 2, "permutations": 19, **compare},
        }
    )


@pytest.mark.parametrize(
    ("cohort", "scheme"),
    [
        ({}, "kfold"),
        ({}, "holdout"),
        ({}, "leave-one-subject-out"),
        ({"site": "site"}, "leave-one-site-out"),
        ({"test_where": {"part": "test"}}, "external"),
    ],
)
def test_train_only_subjects_train_and_are_never_scored(tmp_path, cohort, scheme):
    result = fusion.run(study(tmp_path, cohort=cohort, scheme=scheme), jobs=1)
    assert not set(result.predictions["subject"]) & set(SEEN)
    assert not set(result.held_out["subject"].values) & set(SEEN)
    assert any("never scored" in note for note in result.summary["notes"])
    misled = fusion.run(study(tmp_path, flip=True, cohort=cohort, scheme=scheme), jobs=1)
    assert not np.allclose(misled.predictions["score"], result.predictions["score"])
    assert misled.summary["p_value"] == result.summary["p_value"]


def test_the_run_folder_keeps_the_flag(tmp_path):
    fusion.run(study(tmp_path, explain=True), tmp_path / "run", jobs=1)
    assert pd.read_csv(tmp_path / "run" / "features.csv")["train_only"].sum() == len(SEEN)
    again = fusion.compare(fusion.load(tmp_path / "run").features, repeats=1, permutations=0)
    assert not set(again.predictions["subject"]) & set(SEEN)
    assert len(fusion.predict(tmp_path / "run", tmp_path / "table.csv")) == 32


def test_a_cohort_with_nobody_to_score_is_refused(tmp_path):
    with pytest.raises(fusion.InputError, match="--folds"):
        fusion.run(study(tmp_path, seen=[f"P{number:02}" for number in range(32)]))
