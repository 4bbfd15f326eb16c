"""The overlay of a registration shows the places by which it can be judged."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from xarray import DataArray

from fusion_plugins.steps.registration.overlay import Row, draw, find_detail


def test_the_detail_is_where_both_pictures_have_contrast_and_are_shown():
    fixed, moved = np.zeros((2, 90, 90))
    fixed[::2, :30] = moved[60::2] = 1
    fixed[:30:2, 60:] = moved[:30:2, 60:] = 0.5
    shown = np.ones((90, 90), bool)
    assert find_detail(fixed, moved, shown) == np.s_[60:90, 0:30]
    shown[50:] = False
    assert find_detail(fixed, moved, shown) == np.s_[0:30, 60:90]


@pytest.mark.parametrize(("attrs", "darkest"), [({"affine": np.eye(4)}, 0), ({}, 0.6)])
def test_only_a_scan_keeps_its_contrast_around_the_region(attrs, darkest):
    pixels = np.random.default_rng(0).random((12, 40, 40))
    region = np.zeros(pixels.shape, bool)
    region[:, 10:30, 10:30] = True
    image = [DataArray(pixels, dims=("z", "y", "x"), attrs=attrs)]
    draw([Row("a", image, image, image, region)], figure := Figure())
    after = figure.axes[1].get_images()[0].get_array()
    assert after[~region[1]].min() == pytest.approx(darkest)
