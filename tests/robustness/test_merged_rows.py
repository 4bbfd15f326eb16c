"""Repeats of lesions that are pooled, of visits, and of rims."""

import numpy as np
import pandas as pd
import pytest

import fusion
from tests.regions.scans import PLAIN, ball, save, tissue
from tests.robustness.readings import BOUNDED, readings, study_of


def test_a_pooled_subject_counts_only_if_all_of_its_lesions_were_repeated(tmp_path):
    _, first, second = readings(repeated=30)
    about = pd.DataFrame({"subject": np.arange(30) // 3, "lesion": list("xyz") * 10})
    again = about.join(second).assign(reader="B").drop(index=[0, 4])[::-1]
    frame = pd.concat([again, about.join(first).assign(reader="A")])
    cohort = {"sample": "lesion", "lesions": "mean"}
    study = study_of(frame, tmp_path, {"v": "f*"}, {"second_reader": "reader"}, cohort)
    found = fusion.robustness(study, jobs=1)
    expected = fusion.icc([each.groupby(about["subject"]).mean()[2:] for each in (first, second)])
    np.testing.assert_allclose(found[BOUNDED], expected[BOUNDED])
    assert any("that are pooled for 0, 1" in note for note in found.attrs["notes"])


def test_a_change_has_the_icc_of_the_subjects_with_both_visits_repeated(tmp_path):
    _, first, second = readings(repeated=30)
    about = pd.DataFrame({"subject": np.arange(30) // 2, "month": [0, 6] * 15})
    again = about.join(second).assign(reader="B").drop(index=[1, 2])
    frame = pd.concat([about.join(first).assign(reader="A"), again])
    study = study_of(frame, tmp_path, {"v": "f*"}, {"second_reader": "reader"}, {"visit": "month"})
    found = fusion.robustness(study, jobs=1).groupby("view")
    before = [each[::2].reset_index(drop=True) for each in (first, second)]
    changes = [each.diff()[5::2] for each in (first, second)]
    for view, frames in (("v", [before[0], before[1].drop(index=1)]), ("v_change", changes)):
        np.testing.assert_allclose(found.get_group(view)[BOUNDED], fusion.icc(frames)[BOUNDED])


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_one_readers_mask_is_no_other_lesion_in_the_rim_of_the_other(layout, tmp_path):
    rows = [
        {"subject": f"P{n}", "ct": save(tmp_path, f"ct{n}", tissue(n) + 9 * n)}
        | {
            name: save(tmp_path, f"{name}{n}", ball((16, 20, 18 + moved), 5 + n))
            for name, moved in (("mask", 0), ("second", 3))
        }
        for n in range(4)
    ]
    frame = pd.DataFrame(rows)
    readers = (
        frame.drop(columns="second"),
        frame.assign(mask=frame["second"]).drop(columns="second"),
    )
    more = {"cohort": {"rim": 3}, **PLAIN}
    tables = [fusion.feature_table(study_of(each, tmp_path, **more), jobs=1) for each in readers]
    expected = fusion.icc([each.values for each in tables]).set_axis(tables[0]["name"].values)
    settings = {"second_reader": {"mask": "second"}}
    if layout == "rows":
        frame = pd.concat(each.assign(reader=n) for n, each in enumerate(readers))
        settings = {"second_reader": "reader"}
    found = fusion.robustness(study_of(frame, tmp_path, robustness=settings, **more), jobs=1)
    assert set(found["view"]) == {"ct", "ct_rim"}
    np.testing.assert_allclose(found[BOUNDED], expected.loc[found["feature"], BOUNDED], atol=1e-9)
