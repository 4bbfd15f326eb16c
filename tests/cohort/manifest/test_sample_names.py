"""Samples that are named after absolute paths."""

import pandas as pd
import pytest

import fusion
from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.manifest.sample_names import without_shared_folders
from tests.features.cohorts import image_cohort, noise


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["/home/me/1.tif"], ["1.tif"]),
        (["/d/train/1.tif", "/d/test/1.tif"], ["train/1.tif", "test/1.tif"]),
        (["/d/p1/a.tif", "/d/p10/a.tif"], ["p1/a.tif", "p10/a.tif"]),
        (["C:\\me\\1.tif", "C:\\me\\2.tif"], ["1.tif", "2.tif"]),
        (["/d/a.h5#/g/1", "/d/a.h5#/g/2"], ["a.h5#/g/1", "a.h5#/g/2"]),
        (["/d/series/", "/d/series/x.tif"], ["series/", "series/x.tif"]),
        (["/me/d/1.tif", "/me/d/2.tif", "1.TIF"], ["d/1.tif", "d/2.tif", "1.TIF"]),
        (["/home/me/p1/ct.nii", "/mnt/lab/old/p2/ct.nii"], ["p1/ct.nii", "p2/ct.nii"]),
        (["C:\\me\\1.tif", "D:\\lab\\2.tif"], ["1.tif", "2.tif"]),
        (["images/1.tif", "images/2.tif"], ["images/1.tif", "images/2.tif"]),
    ],
)
def test_shared_folders_go_and_names_stay_distinct(given, expected):
    records = [ManifestRow("", n, n, "", "", "", False, False, {}, {}) for n in given]
    found = without_shared_folders(records)
    assert [r.sample for r in found] == [r.subject for r in found] == expected


def test_absolute_and_relative_paths_give_the_same_names(tmp_path):
    manifest = image_cohort(tmp_path, 4, a=lambda row: noise(row, (8, 8)))
    rows = pd.read_csv(manifest)[["label", "a"]]
    rows.assign(a=[tmp_path / file for file in rows["a"]]).to_csv(manifest, index=False)
    cohort = {"manifest": manifest, "label": "label", "subject_per_row": True}
    study = fusion.Study.checked({"cohort": cohort, "features": {"f": "base_texture"}})
    table = fusion.feature_table(study, jobs=1)
    assert list(table["sample"].values) == list(table["subject"].values) == list(rows["a"])


def test_paths_in_a_column_of_names_are_shortened_too(tmp_path):
    paths = [f"/home/me/scans/p{n}/ct.nii" for n in range(4)]
    pd.DataFrame({"sample": paths, "f": [0.3, 1.2, 0.7, 0.1]}).to_csv(
        tmp_path / "m.csv", index=False
    )
    cohort = {"manifest": tmp_path / "m.csv", "subject": "sample"}
    table = fusion.feature_table(fusion.Study(cohort=cohort, views={"v": "f"}))
    expected = [f"p{n}/ct.nii" for n in range(4)]
    assert list(table["sample"].values) == list(table["subject"].values) == expected
