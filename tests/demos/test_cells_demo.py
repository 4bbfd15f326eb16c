import numpy as np
import pytest
from scipy.ndimage import label

import fusion
from fusion_plugins.demos.cells import PIXEL, Donor, culture

RATIO = "p65_nucleus_to_cytoplasm_mean"


def test_the_translocation_is_found_in_the_raw_images_and_nothing_else(tmp_path):
    study = fusion.create(fusion.Demo, "cells", subjects=6).write(tmp_path, 0)
    table = fusion.feature_table(study, jobs=1)
    tests = fusion.group_tests(table).set_index("feature")
    assert tests.loc[RATIO, "p"] < 0.05
    assert tests.loc[RATIO, "mean stimulated"] > 1.4 * tests.loc[RATIO, "mean untreated"]
    assert all("p65" in name for name in tests.index[tests["p"] * tests["p"].count() < 0.05])
    area = tests.loc["shape_nucleus_area"]
    assert area["unit"] == "µm²"
    assert np.pi * (6.5 * PIXEL) ** 2 < area["mean untreated"] < np.pi * (8 * PIXEL) ** 2


def test_the_stimulus_only_moves_p65_and_some_nuclei_touch():
    before, after = (
        culture(np.random.default_rng(0), Donor(7, -0.6, 0.9), stimulated, np.ones(3))
        for stimulated in (False, True)
    )
    assert (before.cells == after.cells).all()
    assert after.photons.mean(axis=(1, 2)) == pytest.approx(before.photons.mean(axis=(1, 2)), 0.01)
    assert np.median(after.ratios / before.ratios) == pytest.approx(np.exp(0.9))
    assert label(before.nuclei > 0)[1] < before.nuclei.max()
