"""Rims, lesions and visits in real data, against SimpleITK and pandas."""

import pandas as pd
import pytest
import SimpleITK as sitk

from tests.features.cohorts import feature, table_of
from tests.regions.scans import PLAIN, manifest


@pytest.mark.parametrize("patient", ["STS_001", "STS_030"])
def test_the_rim_of_a_sarcoma_is_that_of_a_distance_map(data, tmp_path, patient):
    files = {n: data / "sts-pet-ct-mr" / patient / f"{n}.nii.gz" for n in ("ct", "ct_mask")}
    ct, mask = (sitk.ReadImage(file) for file in files.values())
    distance = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(mask, False, False, True))
    pixels = sitk.GetArrayFromImage(ct)
    rim = (distance > 0) & (distance <= 5) & (pixels >= -900) & (pixels <= 400)
    file = manifest(tmp_path, [{"subject": patient, "label": "a", **files}])
    table = table_of(file, {"rim": 5}, modalities={"ct": {}}, **PLAIN)
    assert feature(table, "ct_rim_mean") == pytest.approx(pixels[rim].mean())
    assert feature(table, "ct_rim_std") == pytest.approx(pixels[rim].std())


def test_the_change_between_dated_scans_of_pooled_prostate_regions(data, tmp_path):
    rows = pd.read_csv(data / "prostate-retest" / "t2_bin20_3d.csv.gz")
    rows = rows[rows.segmentedStructure.str.contains("ROI")].sample(frac=1, random_state=0)
    about = rows.study.str.split("_", expand=True)
    rows = pd.DataFrame({"subject": about[0], "date": about[1], "label": "a"}).assign(
        ml=rows.original_shape_Volume, t2_mean=rows.original_firstorder_Mean
    )
    sums = rows.assign(t2_mean=rows.t2_mean * rows.ml).groupby(["subject", "date"]).sum()
    expected = (sums.t2_mean / sums.ml).groupby("subject").diff().groupby("subject").last()
    cohort = {"visit": "date", "lesions": "volume", "lesion_size": "ml"}
    table = table_of(manifest(tmp_path, rows), cohort, views={"t2": "t2_*"}).sortby("subject")
    assert feature(table, "t2_change_mean") == pytest.approx(expected.to_numpy(), nan_ok=True)
