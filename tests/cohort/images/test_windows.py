"""Large images are read in few windows, however their axes are ordered."""

import dask.array as da
import pytest
from xarray import DataArray

from fusion.cohort.images.windows import windows


@pytest.mark.parametrize("dims", [("channel", "y", "x"), ("y", "x", "channel")])
def test_a_slide_with_its_colours_last_is_read_in_as_few_windows(dims):
    sizes = {"channel": 3, "y": 6000, "x": 6000}
    slide = DataArray(da.zeros([sizes[dim] for dim in dims], chunks=512), dims=dims)
    assert len(list(windows(slide))) == 16  # Of 1,672 x 1,672 pixels.
