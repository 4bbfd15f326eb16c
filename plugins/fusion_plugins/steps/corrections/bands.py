"""What the corrections share: a band's pixels as real numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.grids import on_grid

if TYPE_CHECKING:
    from xarray import DataArray


def real_values(band: DataArray) -> NDArray[Any]:
    """Return a band's pixels as floats, so that a difference cannot wrap round."""
    return band.values.astype(np.result_type(band.dtype, np.float32), copy=False)


def corrected(pixels: NDArray[Any], band: DataArray, **attrs: Any) -> DataArray:
    """Wrap corrected pixels on a band's grid. `full_scale` remembers the top of its integers."""
    scale = {"full_scale": int(np.iinfo(band.dtype).max)} if band.dtype.kind == "u" else {}
    real = pixels.astype(np.result_type(band.dtype, np.float32), copy=False)
    return on_grid(real, band).assign_attrs(scale | attrs)


def in_words(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
