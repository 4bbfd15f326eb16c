"""Matches the slices of several reconstructions of one scan by their positions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, InputError, same_grid
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import check_grid

if TYPE_CHECKING:
    from xarray import DataArray

ASIDE = 0.25
"""How far a pixel may lie from its counterpart within a slice, in pixels."""
ROUNDING = 0.02
"""The rounding error of positions, in slices. It makes a tie between two slices go one way."""


def match_slices(bands: Mapping[str, DataArray]) -> dict[str, DataArray]:
    """Put all bands on the first one's grid, by taking their nearest slice to each of its slices.

    A slice that any band lacks is NaN in all of them.
    """
    (first, grid), *others = bands.items()
    if not all("affine" in band.attrs for band in bands.values()):
        check_grid(bands)
        return dict(bands)
    if all(same_grid(grid, band) for _, band in others):
        return dict(bands)
    stacks = {name: band.values.reshape(-1, *band.shape[-2:]) for name, band in bands.items()}
    shared = np.ones(len(stacks[first]), bool)
    for name, band in others:
        depth, last = _depths(first, grid, name, band), len(stacks[name]) - 1
        shared &= np.abs(depth - last / 2) <= last / 2 + 0.5 + ROUNDING
        if not shared.any():
            raise InputError(
                f"The slices of {first} ({_span(grid, grid)}) and {name} ({_span(band, grid)}) do "
                "not overlap in all bands. Give reconstructions of the same part of one scan."
            )
        stacks[name] = stacks[name][np.ceil(depth - 0.5 - ROUNDING).clip(0, last).astype(int)]
    if not shared.all():
        gaps = np.where(shared, 0, np.nan).astype(np.float32)[:, None, None]
        stacks = {name: stack + gaps for name, stack in stacks.items()}
    return {name: on_grid(stack.reshape(grid.shape), grid) for name, stack in stacks.items()}


def _depths(first: str, grid: DataArray, name: str, band: DataArray) -> Floats:
    """Return where each of the grid's slices lies, counted in the band's slices."""
    frames = {image.attrs.get("frame_of_reference") for image in (grid, band)} - {None, ""}
    if len(frames) > 1:
        raise InputError(
            f"The bands {first} and {name} have different frames of reference, so their positions "
            "cannot be compared. Give reconstructions of one scan, or each a modality of its own."
        )
    to_band = np.linalg.solve(band.attrs["affine"], grid.attrs["affine"])
    height, width = grid.shape[-2:]
    slices = range(grid.sizes.get("z", 1))
    corners = np.array(
        [[(z, y, x, 1) for y in (0, height - 1) for x in (0, width - 1)] for z in slices], float
    )
    moved = corners @ to_band.T
    astray = max(np.abs(moved - corners)[..., 1:].max(), np.ptp(moved[..., 0], axis=1).max())
    if band.shape[-2:] != (height, width) or astray > ASIDE:
        raise InputError(
            f"The bands {first} and {name} differ in field of view, pixel size or tilt, and "
            "resampling would change their texture. Give each a modality of its own, as in "
            f'{name} = {{ use = "ct" }}.'
        )
    if len(slices) > 1 and abs(to_band[0, 0]) < 1 - ROUNDING:
        raise InputError(
            f"The slices of {first} lie closer than those of {name}, which would be measured "
            f"twice. List {name} first in `bands`."
        )
    return np.asarray(moved[..., 0].mean(axis=1))


def _span(image: DataArray, grid: DataArray) -> str:
    """Describe the range of positions that an image covers along the grid's stack."""
    affine, step = image.attrs["affine"], grid.attrs["affine"][:3, 0]
    ends = affine[:3, 3] + np.outer([0, image.sizes.get("z", 1) - 1], affine[:3, 0])
    return "{:g} to {:g} mm".format(*sorted(ends @ step / np.linalg.norm(step)))
