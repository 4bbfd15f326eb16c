"""Finds where the patches of a sample lie in the file that the user gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.by_window import WindowedSample
from fusion.features.extraction.patch_layout import PatchLayout, open_with_layout
from fusion.features.extraction.settings.recipe import Recipe
from fusion.interfaces import Patch

if TYPE_CHECKING:
    from xarray import DataArray

Opened: TypeAlias = "Mapping[str, DataArray] | WindowedSample"

CONTEXT, SMALLEST_SIDE = 0.3, 24
"""The margin around a picture of an outlined patch, as a share of the patch's size, and the fewest
pixels across that picture."""


class Footprint(NamedTuple):
    """A box in an image file, with what fills it. The file's pixel `n` runs from `n` to `n + 1`.

    Attributes
    ----------
    low, high : tuple of float
        The box's edges along the file's (y, x) or (z, y, x), at its full resolution.
    pixels : ndarray or None
        A mask or a picture that is stretched over the box, or None for the whole box.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    pixels: NDArray[Any] | None


class _ToFile:
    """Takes boxes from a measured grid to the file's, which may be finer, larger and reordered."""

    def __init__(self, rows: Sequence[Sequence[float]]) -> None:
        """`rows` take a measured index, with a 1 appended, to the file's index."""
        matrix = np.array(rows)
        self.axes = np.abs(matrix[:, :-1]).argmax(axis=1).tolist()
        self.steps = [float(row[axis]) for row, axis in zip(matrix, self.axes, strict=True)]
        self.starts = (matrix[:, -1] + (1 - np.array(self.steps)) / 2).tolist()
        self.flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in self.steps)

    def __call__(self, box: tuple[slice, ...], pixels: NDArray[Any] | None) -> Footprint:
        ends = (
            sorted((start + step * box[axis].start, start + step * box[axis].stop))
            for axis, step, start in zip(self.axes, self.steps, self.starts, strict=True)
        )
        low, high = zip(*ends, strict=True)
        turned = None if pixels is None else pixels.transpose(self.axes)[self.flips]
        return Footprint(low, high, turned)


@dataclass(frozen=True)
class PlacedSample:
    """A sample whose patches have their places in one of its files.

    Attributes
    ----------
    column : str
        The manifest column of that file. It is empty if a modality or a step, such as a
        projection, made a grid that no file has. All else then refers to that grid.
    shape : tuple of int
        The file's size along (y, x) or (z, y, x), at its full resolution.
    spacing : tuple of float
        Its pixel size along those axes.
    unit : str
        The unit of `spacing`.
    patches : dict of str to Footprint
        Each patch by its name, without the augmented ones.
    """

    column: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    unit: str
    patches: Mapping[str, Footprint]
    _recipe: Recipe
    _record: ManifestRow
    _layout: PatchLayout
    _opened: Opened | None

    @cached_property
    def _channels(self) -> Opened:
        return self._opened or _open(self._recipe, self._record)[0]

    def pictures(self, patch: str | None = None) -> dict[str, Footprint]:
        """Show the channels that lie on the patches' grid.

        The first call reads the sample and runs its steps. A large image is not loaded whole.

        Parameters
        ----------
        patch : str, optional
            The patch to show. By default all of the sample, which is thinned if it is large.

        Returns
        -------
        dict of str to Footprint
            Each channel's pixels, with their place in the file.
        """
        channels, grid = self._channels, tuple(self._layout.grid)
        box, to_file = tuple(slice(0, size) for size in grid), _ToFile(self._layout.matrix)
        laid = next(each for each in self._layout.patches if each.name == patch) if patch else None
        if isinstance(channels, WindowedSample):
            shown = channels.part([laid]) if laid else channels.overview()
            box = (*box[:-2], *laid.box[-2:]) if laid else box
            return {name: to_file(box, each.values) for name, each in shown.sample.images.items()}
        box = _with_context(laid, grid) if laid else box
        on_grid = {name: each for name, each in channels.items() if each.shape == grid}
        return {name: to_file(box, each.values[box]) for name, each in on_grid.items()}


def place_patches(recipe: Recipe, record: ManifestRow, packed: str) -> PlacedSample:
    """Find a sample's patches in its file. Without a `packed` layout, it is opened for that."""
    opened, layout = (None, PatchLayout.unpack(packed)) if packed else _open(recipe, record)
    to_file = _ToFile(layout.matrix)
    patches = {each.name: to_file(each.box, each.mask) for each in layout.patches}
    file = layout.column, tuple(layout.shape), tuple(layout.spacing), layout.unit
    return PlacedSample(*file, patches, recipe, record, layout, opened)


def _open(recipe: Recipe, record: ManifestRow) -> tuple[Opened, PatchLayout]:
    opened, _, images, layout = open_with_layout(recipe, record)
    assert layout, "A sample that had patches has none when its steps are run again."
    return opened if isinstance(opened, WindowedSample) else images, layout


def _with_context(patch: Patch, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Return a tile's box, or a square around an outlined patch."""
    if patch.mask is None:
        return patch.box
    side = max(round(max(patch.mask.shape[-2:]) * (1 + 2 * CONTEXT)), SMALLEST_SIDE)
    starts = ((span.start + span.stop - side) // 2 for span in patch.box[-2:])
    spans = zip(starts, shape[-2:], strict=True)
    return (*patch.box[:-2], *(slice(max(at, 0), min(at + side, size)) for at, size in spans))
