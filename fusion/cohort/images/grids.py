"""Compares the pixel grids of two images, and resamples a mask from one onto the other."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.errors import InputError, listed
from fusion.interfaces import MICROMETRES, Floats, spacing_of
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

ROUNDING = 0.25
"""Grids are the same when no pixel lies further than this many pixels from its counterpart."""
EXACT = 0.02
"""The largest error, in pixels, that the rounding of a header's numbers can explain."""
NUDGE = np.array([2e-3, 3e-3, 7e-3])
"""A tiny shift in pixels that breaks ties. Its parts differ, so that no diagonal cancels them."""
AS_STORED = "stored"
"""The value of `plane` for which the voxels keep the order of their file."""


def same_grid(a: DataArray, b: DataArray) -> bool:
    """Tell whether two images match pixel for pixel, up to rounding.

    Pixel sizes and places in the scanner are compared only if both images state them.

    Parameters
    ----------
    a, b : DataArray
        Images from `read_image` or `as_image`.

    Returns
    -------
    bool
    """
    shape = _shape(a)
    if shape != _shape(b):
        return False
    if located(a) and located(b):
        if np.array_equal(a.attrs["affine"], b.attrs["affine"]):
            return True
        corners = _corners(np.zeros(len(shape)), np.subtract(shape, 1))
        return bool(np.abs(_move(corners, _index_map(a, b)) - corners).max() <= ROUNDING)
    if (_unit(a) == "pixel") != (_unit(b) == "pixel"):
        return True
    ratio = np.divide(spacing_of(a), spacing_of(b))
    ours, theirs = (MICROMETRES.get(_unit(each), MICROMETRES["mm"]) for each in (a, b))
    ratio *= ours / theirs
    return bool((np.abs(ratio - 1) * np.subtract(shape, 1)).max() <= ROUNDING)


def resample(inside: NDArray[Any], mask: DataArray, image: DataArray) -> NDArray[Any]:
    """Resample `inside` from the grid of `mask` onto that of `image`, by nearest neighbour."""
    from scipy.ndimage import affine_transform, find_objects

    placed = np.zeros(image.shape, inside.dtype)
    if not inside.any():
        return placed
    if image.attrs.get("plane", AS_STORED) != AS_STORED:
        mask = _nudge(mask)
    # Only the part of the image that the region's bounding box reaches is resampled.
    to_image, to_mask = _index_map(mask, image), _index_map(image, mask)
    (box,) = find_objects(inside.astype(bool, copy=False).view(np.uint8))
    edges = np.array([(span.start, span.stop) for span in box]) - 0.5
    reach = _move(_corners(*edges.T), to_image)
    low = np.clip(np.floor(reach.min(axis=0)), 0, image.shape).astype(int)
    high = np.clip(np.ceil(reach.max(axis=0)) + 1, 0, image.shape).astype(int)
    if (high > low).all():
        placed[tuple(map(slice, low, high))] = affine_transform(
            inside.view(np.uint8) if inside.dtype == bool else inside,
            to_mask[:-1, :-1],
            _move(low, to_mask),
            tuple(high - low),
            order=0,
            mode="grid-constant",
        )
    if not placed.any():
        # A region that merely falls between the centres of coarser pixels is empty, not wrong.
        nearest = np.rint(_move(np.argwhere(inside), to_image))
        if not ((nearest >= 0) & (nearest < image.shape)).all(axis=1).any():
            raise InputError(
                f"The mask's region does not overlap its image. {both_grids(mask, image)} "
                "Check that the mask belongs to this image and was saved with its geometry."
            )
    return placed


def _nudge(mask: DataArray) -> DataArray:
    """Shift a mask very slightly in patient space, so that its voxel order decides no tie.

    On a grid of half the pixel size, every centre of the image lies between two of the mask's.
    """
    affine = np.array(mask.attrs["affine"], float)
    affine[:3, 3] -= np.linalg.norm(affine[:3, :3], axis=0).min() * NUDGE
    return mask.assign_attrs(affine=affine)


def on_lattice(a: DataArray, b: DataArray) -> bool:
    """Whether the pixels of `a` lie on the lattice of those of `b`, as after a crop or a flip."""
    matrix = _index_map(a, b)
    whole = np.rint(matrix)
    corners = _corners(np.zeros(a.ndim), np.subtract(a.shape, 1))
    steps = np.abs(whole[:-1, :-1])
    is_permutation = (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all()
    error = np.abs(_move(corners, matrix) - _move(corners, whole)).max()
    return bool(is_permutation and error <= EXACT)


def covers(outer: DataArray, inner: DataArray) -> bool:
    """Whether every pixel of `inner` lies in `outer`, give or take half a pixel at its border."""
    corners = _corners(np.zeros(inner.ndim), np.subtract(inner.shape, 1))
    reach = _move(corners, _index_map(inner, outer))
    return bool(((reach > -1 + EXACT) & (reach < np.subtract(outer.shape, EXACT))).all())


def _index_map(source: DataArray, target: DataArray) -> Floats:
    """Return the homogeneous matrix that maps an index of `source` to the same place in
    `target`.
    """
    matrix = np.linalg.solve(target.attrs["affine"], source.attrs["affine"])
    size = len(_shape(source)) + 1
    return np.asarray(matrix[-size:, -size:], dtype=float)


def _move(points: NDArray[Any], matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:-1, :-1].T + matrix[:-1, -1])


def _corners(low: NDArray[Any], high: NDArray[Any]) -> Floats:
    return np.array(list(product(*zip(low, high, strict=True))), dtype=float)


def _shape(image: DataArray) -> tuple[int, ...]:
    return tuple(size for dim, size in image.sizes.items() if dim in SPACE)


def located(image: DataArray) -> bool:
    return "affine" in image.attrs


def _unit(image: DataArray) -> str:
    return str(image.attrs.get("unit", "pixel"))


def both_grids(mask: DataArray, image: DataArray) -> str:
    return f"Mask: {_describe_grid(mask)}. Image: {_describe_grid(image)}."


def _describe_grid(image: DataArray) -> str:
    text = " x ".join(map(str, _shape(image))) + " pixels"
    if _unit(image) != "pixel":
        text += f" of {' x '.join(f'{size:g}' for size in spacing_of(image))} {_unit(image)}"
    if located(image):
        last = [0, 0, *(size - 1 for size in _shape(image))][-3:]
        ends = _move(np.array([[0, 0, 0], last]), image.attrs["affine"])
        text += " from ({}) to ({})".format(*(listed(f"{v:g}" for v in end) for end in ends))
    return text
