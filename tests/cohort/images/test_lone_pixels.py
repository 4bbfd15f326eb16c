import numpy as np
import pytest

import fusion


@pytest.mark.parametrize("shape", [(40, 50, 60), (3, 200, 190), (500, 9, 9)])
def test_planted_pixels_are_found_in_every_slice_of_a_volume(shape):
    rng = np.random.default_rng(0)
    ramp = np.indices(shape).sum(axis=0).astype(np.int16)
    planted = np.arange(shape[0]), *(rng.integers(1, size - 1, shape[0]) for size in shape[1:])
    pixels = ramp.copy()
    pixels[planted] += rng.choice([-900, 900], shape[0]).astype(np.int16)
    index, levels = fusion.find_lone_pixels(pixels)
    np.testing.assert_array_equal(index, planted)
    np.testing.assert_array_equal(levels, ramp[planted])
