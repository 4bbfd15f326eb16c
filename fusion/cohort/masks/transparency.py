"""Applies a mask's transparency to its region."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.windows import whole
from fusion.cohort.masks.regions import FEW_LABELS, is_intensity
from fusion.errors import InputError

if TYPE_CHECKING:
    from xarray import DataArray


def apply_alpha(mask: DataArray) -> DataArray:
    """Return the mask without its coordinate `alpha`, and with zero where it is transparent.

    Where the colours that remain mark nothing, as with black paint or a part cut out of a
    photograph, the alpha itself is the mask.
    """
    if "alpha" not in mask.coords:
        return mask
    mask = whole(mask)
    alpha, mask = mask.coords["alpha"].values, mask.drop_vars("alpha")
    if alpha.min() == alpha.max() > 0:
        return mask
    axis = mask.dims.index("channel") if "channel" in mask.dims else None
    colours = mask.values[None] if axis is None else np.moveaxis(mask.values, axis, 0)
    shades = np.zeros(alpha.shape)
    for plane in colours:
        shades = shades * 2**16 + plane
    plain = shades.min() == shades.max()
    # A brush with a soft edge has many degrees of opacity, and its outline is at half the greatest.
    soft = len(np.unique(alpha)) > FEW_LABELS
    visible = alpha > alpha.max() / 2 if soft else alpha > 0
    if not plain and (visible.all() or not visible.any()):
        return mask

    painted = visible & (shades != 0)
    if not painted.any() and not plain:
        raise InputError(
            "It is black where it is opaque, and has a colour where it is transparent, so either "
            "part could be the region. Save it as white on black, without transparency."
        )
    if plain and not soft and len(np.unique(alpha[visible])) > 1:
        return _with_values(mask, axis, alpha)
    if not painted.any() or is_intensity(shades, painted, np.unique(shades[painted])):
        return _with_values(mask, axis, visible * alpha.max())
    if "label" in mask.coords:
        indices = mask.coords["label"]
        mask = mask.assign_coords(label=(indices.dims, indices.values * visible))
        if not indices.values[painted].all():
            mask = mask.drop_vars("label")
    return mask.copy(deep=False, data=mask.values * _along(visible, axis))


def _with_values(mask: DataArray, axis: int | None, values: NDArray[Any]) -> DataArray:
    """Replace the mask's pixels by `values`.

    The shape and the type are kept, since the mask may be one slice of a folder.
    """
    pixels = np.broadcast_to(_along(values, axis), mask.shape).astype(mask.dtype)
    return mask.drop_vars("label", errors="ignore").copy(deep=False, data=pixels)


def _along(values: NDArray[Any], axis: int | None) -> NDArray[Any]:
    return values if axis is None else np.expand_dims(values, axis)
