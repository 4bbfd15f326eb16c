"""One grey scale for a cohort, with `intensity_range = "cohort"`."""

import numpy as np
import pandas as pd
import pytest
from skimage.feature import graycomatrix, graycoprops

import fusion
from tests.features.cohorts import QUICK, image_cohort, study_of

COHORT = {"texture": [{"use": "glcm", "intensity_range": "cohort"}]}


def image(row, top=1000):
    """Return noise that reaches `top` in odd rows, and a quarter of it in even ones."""
    return np.random.default_rng(row).uniform(0, top * (1 if row % 2 else 0.25), (16, 16))


def contrast(pixels, top):
    levels = (pixels / top * 32).clip(0, 31).astype("u1")
    matrices = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 32, symmetric=True)
    return graycoprops(matrices, "contrast").mean()


def test_arrays_share_a_scale():
    images = [image(row) for row in range(4)]
    found = fusion.extract(images, "glcm", intensity_range="cohort")["contrast_d1"]
    np.testing.assert_allclose(found, [contrast(each, 1000) for each in images])
    shared, given = (
        fusion.extract(images, "base_texture", intensity_range=each)
        for each in ("cohort", (0, 1e3))
    )
    pd.testing.assert_frame_equal(shared, given)


def test_each_channel_has_its_own_scale_which_new_samples_keep(tmp_path):
    manifest = image_cohort(tmp_path, 8, bright=image, dim=lambda row: image(row + 20, 10))
    study = study_of(manifest, features=COHORT, compare=QUICK)
    table = fusion.run(study, tmp_path / "run", jobs=1).features
    values = pd.DataFrame(table.values, columns=table["name"].values)
    expected = [contrast(image(row + 20, 10), 10) for row in range(8)]
    np.testing.assert_allclose(values.filter(regex="dim.*contrast").squeeze(), expected, rtol=1e-6)
    ranges = fusion.Study.read(tmp_path / "run" / "study.toml").ranges
    assert ranges == {"bright": (0, 1000), "dim": (0, 10)}
    # On a scale of their own, the darker class would look like the brighter one.
    everyone = fusion.predict(tmp_path / "run", manifest)
    pd.read_csv(manifest)[::2].to_csv(tmp_path / "dark.csv", index=False)
    dark = fusion.predict(tmp_path / "run", tmp_path / "dark.csv")
    np.testing.assert_allclose(dark["score"], everyone["score"][::2])


@pytest.mark.parametrize("wrong", ["all", (5, 1)])
def test_a_wrong_range_names_both_forms(wrong):
    with pytest.raises(fusion.InputError, match=r'low below high, or "cohort"'):
        fusion.extract([image(0)], "glcm", intensity_range=wrong)
