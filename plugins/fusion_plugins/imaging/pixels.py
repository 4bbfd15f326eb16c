"""Brings arrays into the form that SimpleITK and PyWavelets work on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def usable(pixels: NDArray[Any], padded: bool = False) -> NDArray[Any]:
    """Convert pixels to a type that SimpleITK has, and fill each NaN or infinity from its nearest.

    Splines and recursive filters would carry a single NaN across the whole image. A `padded` scan
    of whole numbers becomes integers again, so that it is treated like one without padding.
    """
    narrow = pixels.dtype.type in (np.bool_, np.float16)
    pixels = pixels.astype(np.float32 if narrow else pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype.kind != "f":
        return pixels
    if padded and pixels.ndim == 3:
        pixels = _fill_slices(pixels)
    if (gaps := ~np.isfinite(pixels)).any():
        pixels = pixels[_nearest_outside(gaps)]
    return as_integers(pixels) if padded else pixels


def as_integers(values: NDArray[Any]) -> NDArray[Any]:
    """Return finite values as integers if all are whole, and otherwise as they are."""
    fits = np.abs(values).max(initial=0) < 2**31
    return whole if fits and (values == (whole := values.astype("i4"))).all() else values


def _fill_slices(pixels: NDArray[Any]) -> NDArray[Any]:
    """Fill each slice's gaps from that slice. Most share their padding, so this is faster
    than 3D.
    """
    filled, known, nearest = pixels.copy(), np.zeros(0, bool), None
    for plane in filled:
        gaps = ~np.isfinite(plane)
        if gaps.any() and not gaps.all():
            if not np.array_equal(gaps, known):
                known, nearest = gaps, tuple(each[gaps] for each in _nearest_outside(gaps))
            plane[gaps] = plane[nearest]
    return filled


def _nearest_outside(gaps: NDArray[np.bool_]) -> tuple[NDArray[Any], ...]:
    """Return, for each pixel, the index of the nearest pixel that is not a gap."""
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(gaps, return_distances=False, return_indices=True))


def to_itk(pixels: NDArray[Any], spacing: Sequence[float]) -> Any:
    """Return a SimpleITK image with its first pixel at the origin. Its axes run x, y, z."""
    import SimpleITK

    image = SimpleITK.GetImageFromArray(pixels, isVector=False)
    image.SetSpacing(spacing[::-1])
    return image


def through(itk_filter: Any, pixels: NDArray[Any], spacing: Sequence[float]) -> NDArray[Any]:
    """Apply a SimpleITK filter on one thread, since the regions already run in parallel."""
    import SimpleITK

    itk_filter.SetNumberOfThreads(1)
    itk_filter.SetNumberOfWorkUnits(1)
    return np.asarray(SimpleITK.GetArrayFromImage(itk_filter.Execute(to_itk(pixels, spacing))))
