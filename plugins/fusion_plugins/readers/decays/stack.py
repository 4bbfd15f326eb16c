"""Wraps decays as an image, in the same way for every format."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import as_image

if TYPE_CHECKING:
    from xarray import DataArray

NO_IMAGE = (
    "It holds no image of decays, but a measurement of another kind, such as one at a single "
    "point. Give a lifetime image. A single decay can serve as the `irf` or `reference` of flim."
)


def decay_image(
    counts: NDArray[Any],
    dims: Sequence[str],
    detectors: Sequence[int],
    bin_width: float,
    period: float | None,
    pixel_size: float | None,
) -> DataArray:
    """Wrap counts with their timing in ns and their pixel size in µm. None is what is unknown."""
    blank = _blank(counts.shape, tuple(dims), tuple(detectors), bin_width, pixel_size)
    image, bins = blank.copy(deep=False, data=counts), blank.sizes["decay"]
    # They are rounded, since a laser's rate drifts a little and that is no other setting.
    scanner = {"time bin in ps": float(f"{1000 * bin_width:.3g}"), "number of time bins": bins}
    scanner |= {"laser period in ns": float(f"{period:.2g}")} if period else {}
    timing = {"bin_width": bin_width} | ({"period": period} if period else {})
    image.attrs = deepcopy(blank.attrs) | timing | {"scanner": scanner}
    return image


@lru_cache(maxsize=16)
def _blank(
    shape: tuple[int, ...],
    dims: tuple[str, ...],
    detectors: tuple[int, ...],
    bin_width: float,
    pixel_size: float | None,
) -> DataArray:
    """Build coordinates without counts. That is slow, and a cohort's files can share them."""
    image = as_image(
        np.broadcast_to(False, shape),
        dims,
        spacing={"y": pixel_size, "x": pixel_size} if pixel_size else None,
        unit="µm" if pixel_size else "pixel",
        channels=list(map(str, detectors)),
    )
    return image.assign_coords(decay=np.arange(image.sizes["decay"]) * bin_width)
