"""Finds where the patches of a sample lie in the file that the user gave."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.by_window import WindowedSample
from fusion.features.extraction.open_sample import open_sample
from fusion.features.extraction.settings.recipe import Recipe
from fusion.interfaces import Floats, Patch, Sample, Step, spacing_of
from fusion.interfaces.optional import LocatesPatches
from fusion.interfaces.sample import SPACE
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray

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

    def __init__(self, matrix: Floats) -> None:
        """`matrix` takes a measured index, with a 1 appended, to the file's index."""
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
    _sample: Sample | WindowedSample
    _laid: Mapping[str, Patch]
    _grid: tuple[int, ...]
    _to_file: _ToFile

    def pictures(self, patch: str | None = None) -> dict[str, Footprint]:
        """Show the channels that lie on the patches' grid. A large image is not loaded whole.

        Parameters
        ----------
        patch : str, optional
            The patch to show. By default all of the sample, which is thinned if it is large.

        Returns
        -------
        dict of str to Footprint
            Each channel's pixels, with their place in the file.
        """
        sample, box = self._sample, tuple(slice(0, size) for size in self._grid)
        if isinstance(sample, WindowedSample):
            shown = sample.part([self._laid[patch]]) if patch else sample.overview()
            box = (*box[:-2], *self._laid[patch].box[-2:]) if patch else box
            return {n: self._to_file(box, each.values) for n, each in shown.sample.images.items()}
        if patch:
            box = _with_context(self._laid[patch], self._grid)
        on_grid = {name: each for name, each in sample.images.items() if each.shape == self._grid}
        return {name: self._to_file(box, each.values[box]) for name, each in on_grid.items()}


def place_patches(recipe: Recipe, record: ManifestRow) -> PlacedSample:
    """Take a sample through its steps again, and find its patches in its file."""
    located: dict[str, tuple[DataArray, Any]] = {}

    def watch(step: Step, before: Sample, _: Sample) -> None:
        if isinstance(step, LocatesPatches):
            for name, patches in step.locate_patches(before).items():
                located[name] = before.images[name], patches

    files = recipe.loader.open(record)
    opened, _ = open_sample(recipe, record, watch=watch, images=files)
    sample: Sample | WindowedSample
    if isinstance(opened, WindowedSample):
        sample, grid, patches, origin = opened, opened.slide.grid, opened.patches, ""
    else:
        sample = replace(
            opened.sample,
            images={**opened.sample.images, **{n: each[0] for n, each in located.items()}},
            patches={**opened.sample.patches, **{n: each[1] for n, each in located.items()}},
        )
        channel, patches = next((n, own) for n, own in sample.patches.items() if own)
        fixed = sample.images[channel].attrs.get("grid_of", channel)
        channel = fixed if fixed in sample.images else channel
        grid, origin = sample.images[channel], opened.origins.get(channel, "")
    column, file, matrix = _find_file(recipe, record, files, grid, origin)
    to_file, laid = _ToFile(matrix), {p.name: p for p in patches if not p.augmented}
    return PlacedSample(
        column,
        _shape_of(file, grid.ndim),
        spacing_of(file)[-grid.ndim :],
        file.attrs.get("unit", "pixel"),
        {name: to_file(patch.box, patch.mask) for name, patch in laid.items()},
        sample,
        laid,
        grid.shape,
        to_file,
    )


def _find_file(
    recipe: Recipe,
    record: ManifestRow,
    files: Mapping[str, DataArray],
    grid: DataArray,
    origin: str,
) -> tuple[str, DataArray, Floats]:
    """Return the column and the image that `grid` comes from, and the matrix into that image."""
    loader, ndim = recipe.loader, grid.ndim
    bands = [band for each in loader.sources if each.name == origin for band in each.bands.values()]
    own = set(map(normalise_name, [origin, *bands, *(f"{origin}_{band}" for band in bands)]))
    columns = [column for column in files if normalise_name(column) in own] or list(files)
    matrix = grid.attrs.get("stored_index", np.eye(4))[-ndim - 1 : -1, -ndim - 1 :]
    for column in columns:
        file = files[column]
        shape = _shape_of(file, ndim)
        if shape == grid.shape or ("stored_index" in grid.attrs and len(shape) == ndim):
            if loader.choices.level:
                finest = replace(loader.choices, level=None)
                file = loader.readers.read(record.images[column], finest, lazy=True)
                scales = np.divide(_shape_of(file, ndim), shape)
                matrix = matrix * scales[:, None]
                matrix[:, -1] += (scales - 1) / 2
            return column, file, matrix
    return "", grid, np.eye(ndim + 1)[:-1]


def _shape_of(image: DataArray, ndim: int) -> tuple[int, ...]:
    return tuple(image.sizes[dim] for dim in SPACE[-ndim:] if dim in image.dims)


def _with_context(patch: Patch, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Return a tile's box, or a square around an outlined patch."""
    if patch.mask is None:
        return patch.box
    side = max(round(max(patch.mask.shape[-2:]) * (1 + 2 * CONTEXT)), SMALLEST_SIDE)
    starts = ((span.start + span.stop - side) // 2 for span in patch.box[-2:])
    spans = zip(starts, shape[-2:], strict=True)
    return (*patch.box[:-2], *(slice(max(at, 0), min(at + side, size)) for at, size in spans))
