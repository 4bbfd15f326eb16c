"""The foreground by which scans without a unit are normalised."""

import numpy as np
import pytest

from fusion_plugins.imaging.foreground import AIR, OUTLIER, find_foreground


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("size", [2, 51, 151, 4000])
def test_its_limits_follow_the_percentiles_of_numpy(dtype, size):
    pixels = (np.random.default_rng(size).lognormal(5, 1, size) - 40).astype(dtype)
    given = pixels.copy()
    low, high = np.percentile(pixels[pixels != 0], (1, 99), method="nearest").astype(float)
    heights = (pixels - min(low, 0)) / (high - min(low, 0))
    expected = (pixels != 0) & (heights >= AIR) & (heights <= OUTLIER)
    np.testing.assert_array_equal(find_foreground(pixels), expected)
    np.testing.assert_array_equal(pixels, given)
