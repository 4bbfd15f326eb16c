"""Brings arrays into the form that SimpleITK and PyWavelets work on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def usable(pixels: NDArray[Any]) -> NDArray[Any]:
    """In a type that SimpleITK has, with each NaN or infinity replaced by its nearest number.

    Splines and recursive filters would carry a single NaN across the whole image.
    """
    narrow = pixels.dtype.type in (np.bool_, np.float16)
    pixels = pixels.astype(np.float32 if narrow else pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype.kind == "f" and (gaps := ~np.isfinite(pixels)).any():
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(gaps, return_distances=False, return_indices=True)
        pixels = pixels[tuple(nearest)]
    return pixels


def to_itk(pixels: NDArray[Any], spacing: Sequence[float]) -> Any:
    """A SimpleITK image with its first pixel at the origin. Its axes run x, y, z."""
    import SimpleITK

    image = SimpleITK.GetImageFromArray(pixels, isVector=False)
    image.SetSpacing(spacing[::-1])
    return image


def through(itk_filter: Any, pixels: NDArray[Any], spacing: Sequence[float]) -> NDArray[Any]:
    """Apply a SimpleITK filter, in one thread: regions are what runs in parallel."""
    import SimpleITK

    itk_filter.SetNumberOfThreads(1)
    itk_filter.SetNumberOfWorkUnits(1)
    return np.asarray(SimpleITK.GetArrayFromImage(itk_filter.Execute(to_itk(pixels, spacing))))
