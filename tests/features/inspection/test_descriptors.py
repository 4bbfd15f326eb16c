"""What describes the acquisition reaches the feature table, and is never a feature."""

import numpy as np
import pandas as pd
import tifffile

import fusion
from fusion.features.table.schema import acquisition_of
from tests.features.cohorts import QUICK, image_cohort, noise, study_of


def test_the_acquisition_is_kept_in_the_run_folder_but_not_among_the_features(tmp_path):
    manifest = image_cohort(tmp_path, 12, x=noise)
    for row in range(6):
        scale = {"resolution": (2.0, 2.0), "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / f"x{row}.tif", noise(row).astype("u1"), imagej=True, **scale)
    study = study_of(manifest, {"spacing": [0.25], "unit": "um"}, compare=QUICK)
    fusion.run(study, tmp_path / "run", jobs=1)
    found = acquisition_of(fusion.load(tmp_path / "run").features)
    np.testing.assert_array_equal(found["pixel size of x"], np.repeat([0.5, 0.25], 6))
    assert found["stored type of x"].tolist() == ["uint8"] * 6 + ["uint16"] * 6
    headers = pd.read_csv(tmp_path / "run" / "features.csv").columns
    assert [each for each in headers if not each.startswith("x_")] == ["subject", "sample", "label"]
