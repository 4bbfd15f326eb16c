"""Moves a region to another pixel size, as PyRadiomics or as IBSI does it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import MOST_PIXELS, Floats, InputError, Integers, Mask, Region
from fusion_plugins.extractors.preprocessing.spline import evaluate_spline
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.masks import extent
from fusion_plugins.imaging.pixels import through, usable

Convention: TypeAlias = Literal["pyradiomics", "ibsi"]
Interpolation: TypeAlias = Literal["spline", "linear", "nearest"]

_INTERPOLATORS = {"spline": "sitkBSpline", "linear": "sitkLinear", "nearest": "sitkNearestNeighbor"}
_NOISE = 1e-12
"""A bound on the rounding errors of an interpolated value, as a share of the largest pixel."""


class Lattice(NamedTuple):
    """A grid of new pixel centres, in the array's axis order, with the old first pixel at 0."""

    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    shape: tuple[int, ...]
    box: tuple[slice, ...] | None = None
    """The old pixels to keep if the pixel size does not change, and otherwise None."""


def lattice(region: Region, sizes: Sequence[float], convention: Convention, margin: int) -> Lattice:
    """Return the part of the new grid that covers the mask and `margin` pixels around it."""
    old, shape = np.array(region.spacing), np.array(region.mask.shape)
    if len(sizes) not in (1, len(old)):
        raise InputError(
            f"Resampling to {list(sizes)} does not fit a {len(old)}D image. "
            "Give one pixel size, or one for each axis."
        )
    start, stop = extent(region.mask)
    flat = (stop - start if convention == "pyradiomics" else shape) == 1
    new = np.where(flat | (np.array(sizes) == 0), old, sizes)
    if np.allclose(old, new, atol=0):
        first, end = np.maximum(start - margin, 0), np.minimum(stop + margin, shape)
        box = tuple(map(slice, first.tolist(), end.tolist()))
        return Lattice(tuple(first * old), region.spacing, tuple(end - first), box)

    with np.errstate(over="ignore", invalid="ignore"):
        ratio = old / new
        if convention == "pyradiomics":  # The grids share a corner.
            count, offset, shift = np.ceil(shape * ratio), 0.5 * (new - old) / old, np.zeros(1)
        else:  # They share their centre.
            count = np.ceil(np.round(shape * ratio, 9))
            offset = (shape - 1 - (count - 1) / ratio) / 2
            shift = offset
        first = np.maximum(np.floor((start - 0.5 - shift) * ratio - margin), 0)
        last = np.minimum(np.ceil((stop - 0.5 - shift) * ratio + margin), count - 1)
        lengths = np.maximum(last - first + 1, 1).tolist()
    if not math.prod(lengths) <= MOST_PIXELS:
        raise InputError(
            f"Resampling pixels of {_by(old)} to {_by(new)} would give {_by(lengths)} pixels, and "
            f"the limit is {MOST_PIXELS:,}. Give a larger size, in the unit of the image's own."
        )
    origin = (offset + first / ratio) * old
    return Lattice(tuple(origin.tolist()), tuple(new.tolist()), tuple(map(int, lengths)))


def resample_mask(region: Region, onto: Lattice, convention: Convention) -> Mask:
    if onto.box:
        return region.mask[onto.box]
    inside = region.mask.view(np.uint8)
    if convention == "pyradiomics":
        return _interpolate(inside, region.spacing, onto, "nearest").view(np.bool_)
    return _interpolate(inside, region.spacing, onto, "linear", real=True) >= 0.5 - 1e-9


def resample_image(
    region: Region,
    onto: Lattice,
    convention: Convention,
    interpolation: Interpolation,
    rounded: bool,
) -> NDArray[Any]:
    """Return the region's pixels on a new grid.

    Unless `rounded` is set, PyRadiomics' convention keeps their type, and so cuts off fractions.
    """
    if onto.box:
        return region.image[onto.box]
    real = rounded or convention == "ibsi"
    filled = usable(region.image, region.padded)
    pixels = _interpolate(filled, region.spacing, onto, interpolation, real, rounded)
    return pixels.round() if rounded else pixels


def _interpolate(
    pixels: NDArray[Any],
    spacing: tuple[float, ...],
    onto: Lattice,
    interpolation: Interpolation,
    real: bool = False,
    rounded: bool = False,
) -> NDArray[Any]:
    """Return what ITK's resampling gives, by a faster way where there is one.

    `real` asks for float64, and `rounded` says that the caller will round the values.
    """
    kind: np.dtype[Any] = np.dtype(float) if real else pixels.dtype
    if interpolation == "linear":
        return _by_itk(pixels, spacing, onto, interpolation, real)
    nearest = _nearest_pixels(pixels.shape, tuple(spacing), onto[:3])
    if interpolation == "nearest":
        for axis in reversed(range(pixels.ndim)):
            pixels = pixels.take(nearest[axis], axis)
        return _blank_beyond(pixels, nearest).astype(kind, copy=False)

    axes = zip(onto.origin, onto.spacing, onto.shape, spacing, pixels.shape, strict=True)
    places = [
        ((first + np.arange(n) * new) / old).clip(-1, end) for first, new, n, old, end in axes
    ]
    values = _blank_beyond(evaluate_spline(pixels, places), nearest)
    is_whole = rounded or kind.kind != "f"
    if is_whole and 2 in pixels.shape:
        # ITK mirrors only once, so on an axis of two pixels its spline reads beyond the image.
        values = values.round(6)
    elif is_whole:
        noise = _NOISE * max(abs(float(pixels.min())), abs(float(pixels.max())))
        if _is_near_a_step(values.reshape(-1), 0.5 if rounded else 0.0, noise):
            # The last bits decide a whole number, so only ITK's own give PyRadiomics' values.
            return _by_itk(pixels, spacing, onto, interpolation, real)
    limits = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
    return values.clip(limits.min, limits.max, out=values).astype(kind, copy=False)


def _blank_beyond(values: NDArray[Any], nearest: Sequence[Integers]) -> NDArray[Any]:
    """Set the new pixels that lie beyond the old image to 0, in place."""
    for axis, own in enumerate(nearest):
        np.moveaxis(values, axis, 0)[own < 0] = 0
    return values


@lru_cache(8)  # A mask and its image ask in turn.
def _nearest_pixels(
    shape: tuple[int, ...], spacing: tuple[float, ...], grid: tuple[Any, ...]
) -> list[Integers]:
    """Return the nearest old pixel to each new one along each axis, or -1 beyond the image.

    ITK is asked, because its rounding decides where a new pixel lies midway between two old ones.
    """
    found, onto = [], Lattice(*grid)
    for axis, length in enumerate(shape):
        only = np.arange(len(shape)) == axis
        numbers = np.arange(1, length + 1).reshape(np.where(only, length, 1))
        origin, sizes = np.where(only, onto.origin, 0), np.where(only, onto.shape, 1)
        line = Lattice(tuple(origin.tolist()), onto.spacing, tuple(sizes.tolist()))
        found.append(_by_itk(numbers, spacing, line, "nearest").ravel() - 1)
    return found


@kernel
def _is_near_a_step(values: Floats, offset: float, noise: float) -> bool:
    """Tell whether a value is within `noise` of a whole number plus `offset`, other than 0."""
    count = 0
    for place in range(len(values)):
        step = np.rint(values[place] - offset) + offset
        count += (abs(values[place] - step) <= noise) & (step != 0)
    return count > 0


def _by_itk(
    pixels: NDArray[Any],
    spacing: Sequence[float],
    onto: Lattice,
    interpolation: Interpolation,
    real: bool = False,
) -> NDArray[Any]:
    import SimpleITK

    resampler = SimpleITK.ResampleImageFilter()
    resampler.SetOutputOrigin(onto.origin[::-1])
    resampler.SetOutputSpacing(onto.spacing[::-1])
    resampler.SetSize(onto.shape[::-1])
    resampler.SetInterpolator(getattr(SimpleITK, _INTERPOLATORS[interpolation]))
    if real:
        resampler.SetOutputPixelType(SimpleITK.sitkFloat64)
    return through(resampler, pixels, spacing)


def _by(numbers: Any) -> str:
    return " x ".join(f"{number:g}" for number in numbers)
