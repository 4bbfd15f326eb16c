"""Turns a mask file's pixels into a region on an image's grid."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.address import ALL, Chooser
from fusion.cohort.images.axes import is_rgb
from fusion.cohort.images.grids import located
from fusion.cohort.images.windows import is_lazy, pieces, whole
from fusion.cohort.masks.objects import parts_of_reused_labels
from fusion.cohort.masks.placement import onto_grid
from fusion.errors import InputError, listed
from fusion.interfaces import Mask
from fusion.interfaces.sample import SPACE
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray

FEW_LABELS = 8
"""A mask with up to this many whole values holds labels, however scattered they are."""


def place_mask(
    mask: DataArray, image: DataArray, label: int | str | None = None, finds_objects: bool = False
) -> DataArray:
    """Return the region that `mask` marks, as booleans on the grid of the one-channel `image`.

    `label` chooses one value of the mask, or "all" of them. Several labels, and drawn shapes, keep
    their numbers as the coordinate `object`. A boolean mask has been chosen already.

    With `finds_objects`, a label image of many objects, such as cells, needs no choice. That does
    not hold on a scan, whose labels are more often organs.

    If both say where they lie, the mask is placed in physical space by nearest neighbour.
    Otherwise it must match pixel for pixel, and a 2D mask holds for every slice of a stack.

    A lazy mask of plain numbers gives a lazy region.
    """
    mask = mask if set(mask.dims) <= set(SPACE) else whole(mask)
    chosen = _select_region(mask, label, finds_objects and not located(image))
    inside = onto_grid(chosen, _grid_of(mask), image)
    if inside.dtype == bool:
        return image.copy(deep=False, data=inside)
    return image.copy(deep=False, data=inside != 0).assign_coords(object=(image.dims, inside))


def is_name(label: int | str | None) -> bool:
    """Whether `label` names a structure, and is neither a number nor "all"."""
    return isinstance(label, str) and not label.strip().isdecimal() and normalise_name(label) != ALL


def _grid_of(mask: DataArray) -> DataArray:
    return mask.isel(channel=0, drop=True) if "channel" in mask.dims else mask


def _select_region(mask: DataArray, label: int | str | None, finds_objects: bool) -> NDArray[Any]:
    """Return the region on the mask's own grid, as booleans or as the numbers of its objects."""
    values = _labels(mask)
    if isinstance(label, str):
        label = (
            int(label)
            if label.strip().isdecimal()
            else ALL
            if normalise_name(label) == ALL
            else label
        )
    if values.dtype != bool:
        if is_lazy(mask):
            return _lazy_region(mask, label, finds_objects)
        return _region(values, label, finds_objects)
    if label not in (None, ALL) and (names := mask.attrs.get("labels")):
        # A reader takes a file's only label unasked, but Stroma must not stand in for Tumor.
        found = names[Chooser(str(label), "mask_label", insists=True)(names)]
        if found.isdecimal() and int(found) != label:
            raise _absent_label_error(label, listed(names))
    return mask.coords["object"].data if "object" in mask.coords else values


def _labels(mask: DataArray) -> NDArray[Any]:
    """Return one number for each pixel: its value, its palette index, or its colour as 0xRRGGBB."""
    values: NDArray[Any] = mask.data
    if "label" in mask.coords:
        indices: NDArray[Any] = mask.coords["label"].values
        # Where black is not the first colour, the palette's order is only an encoder's choice.
        if not indices[~values.any(axis=mask.dims.index("channel"))].any():
            return indices
    if is_rgb(mask) and values.dtype.kind == "u" and "time" not in mask.dims:
        red, green, blue = np.moveaxis(values, mask.dims.index("channel"), 0).astype(np.int64)
        base = 256**values.itemsize
        return np.asarray((red * base + green) * base + blue)
    for dim, size in mask.sizes.items():
        if dim not in SPACE:
            raise InputError(
                f"The mask has a {dim} axis of length {size}. Save the region as a single image."
            )
    return np.where(np.isfinite(values), values, 0) if values.dtype.kind == "f" else values


def _region(
    values: NDArray[Any], label: int | str | None, finds_objects: bool = False
) -> NDArray[Any]:
    inside: Mask = values != 0
    if not (count := np.count_nonzero(inside)):
        return inside
    first = values.flat[int(inside.argmax())]
    unnumbered = label is None or isinstance(label, str)
    if np.count_nonzero(values == first) == count and (unnumbered or label == first):
        return inside
    found = np.unique(values[inside])
    if is_intensity(values, inside, found):
        raise InputError(
            f"This does not look like a mask: it has {len(found):,} non-zero values, from "
            f"{found[0]:g} to {found[-1]:g}. Give an image that is 0 outside the region and one "
            "value inside, in a lossless format."
        )
    if label == ALL or (label is None and finds_objects and _are_objects(values, len(found))):
        return values if values.dtype.kind in "iu" else values.astype(np.int64)
    labels = listed(f"{value:.15g}" for value in found.tolist())
    if unnumbered:
        lacking = f" None has a name, such as '{label}'." if label else ""
        raise InputError(
            f"The mask has {len(found)} labels: {labels}.{lacking} Choose one by its number with "
            '`mask_label`, or set it to "all"; the step `objects` then makes a patch of each.'
        )
    chosen: Mask = values == label
    if not chosen.any():
        raise _absent_label_error(label, labels)
    return chosen


def _are_objects(values: NDArray[Any], count: int) -> bool:
    """Whether labels are too many for classes, and each marks one object."""
    return count > FEW_LABELS and parts_of_reused_labels(values.astype(np.int64)) is None


def has_many_objects(mask: DataArray) -> bool:
    """Whether a mask file is a label image of many objects. An unusable one is refused."""
    mask = mask if set(mask.dims) <= set(SPACE) else whole(mask)
    return bool(_select_region(mask, None, finds_objects=True).dtype != bool)


def _lazy_region(mask: DataArray, label: int | str | None, finds_objects: bool) -> NDArray[Any]:
    """Return the region of a lazy mask, without loading it whole.

    Its labels are gathered window by window, and then checked as if they were one small mask.
    """
    values = _labels(mask)
    found = np.zeros(1, values.dtype)
    for piece in map(_labels, pieces(mask)):
        single = _region(piece, ALL).dtype == bool
        found = np.union1d(found, [piece.min(), piece.max()] if single else piece)
    summary = _region(found.repeat(3)[None], label, finds_objects)
    if summary.dtype != bool:
        return values.astype(summary.dtype)
    region: Mask = values == label if isinstance(label, int) else values != 0
    return region


def _absent_label_error(label: object, labels: str) -> InputError:
    return InputError(f"The mask has no label {label}. Set `mask_label` to one of: {labels}.")


def is_intensity(values: NDArray[Any], inside: Mask, found: NDArray[Any]) -> bool:
    """Whether a supposed mask holds intensities rather than labels.

    Labels are whole numbers, and most pixels have the same one as their neighbour.
    """
    if len(found) > 1 and (found % 1).any():
        return True
    if len(found) <= FEW_LABELS:
        return False
    pairs = inside[..., 1:] & inside[..., :-1]
    changes = pairs & (values[..., 1:] != values[..., :-1])
    return bool(2 * np.count_nonzero(changes) > np.count_nonzero(pairs))
