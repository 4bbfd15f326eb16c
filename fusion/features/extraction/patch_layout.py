"""Notes where a sample's patches lie in the user's file, so that maps need not run steps again."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.by_window import WindowedSample
from fusion.features.extraction.open_sample import open_sample
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.apply_steps import PreparedSample
from fusion.features.inspection.stored_bands import Stored
from fusion.interfaces import Floats, Patch, Sample, Step, spacing_of
from fusion.interfaces.optional import LocatesPatches
from fusion.interfaces.sample import SPACE
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class PatchLayout:
    """The patches of a sample on the grid where they were laid, and that grid's place in a file."""

    column: str
    """The file's manifest column. If no file has the grid, it is empty and the grid stands in."""
    shape: Sequence[int]
    spacing: Sequence[float]
    unit: str
    grid: Sequence[int]
    matrix: Sequence[Sequence[float]]
    """Takes an index of the grid, with a 1 appended, to the file's index."""
    patches: Sequence[Patch]

    def packed(self) -> str:
        """Return it as compressed text, which is small enough to keep for a whole cohort."""
        masks, patches = [], []
        for each in self.patches:
            shape = () if each.mask is None else each.mask.shape
            masks.append(np.packbits(np.asarray(each.mask, bool)).tobytes() if shape else b"")
            patches.append((each.name, list(map(slice.indices, each.box, self.grid)), shape))
        header = json.dumps(vars(self) | {"patches": patches}, default=float).encode()
        return b64encode(zlib.compress(b"".join([header, b"\n", *masks]), 1)).decode()

    @classmethod
    def unpack(cls, text: str) -> PatchLayout:
        header, _, masks = zlib.decompress(b64decode(text)).partition(b"\n")
        about, patches, bits = json.loads(header), [], np.frombuffer(masks, np.uint8)
        for name, ends, shape in about["patches"]:
            mask = None
            if shape:
                own, bits = np.split(bits, [-(-prod(shape) // 8)])
                mask = np.unpackbits(own, count=prod(shape)).reshape(shape).view(bool)
            patches.append(Patch(name, tuple(slice(*each) for each in ends), mask))
        return cls(**about | {"patches": patches})


def open_noting_layout(
    recipe: Recipe, record: ManifestRow
) -> tuple[PreparedSample | WindowedSample, Stored, str]:
    """Open and describe a sample. The text is its packed layout, if its patches are in memory."""
    opened, stored, _, layout = open_with_layout(recipe, record, described=True)
    return opened, stored, layout.packed() if layout and isinstance(opened, PreparedSample) else ""


def open_with_layout(
    recipe: Recipe, record: ManifestRow, described: bool = False
) -> tuple[PreparedSample | WindowedSample, Stored, Mapping[str, DataArray], PatchLayout | None]:
    """Open a sample as `open_sample` does, and add its channels as laid out, and their layout."""
    unbent: dict[str, DataArray] = {}
    located: dict[str, Sequence[Patch]] = {}

    def watch(step: Step, before: Sample, _: Sample) -> None:
        if isinstance(step, LocatesPatches):
            located.update(found := step.locate_patches(before))
            unbent.update({name: before.images[name] for name in found})

    files = recipe.loader.open(record)
    opened, stored = open_sample(recipe, record, described, watch, files)
    if isinstance(opened, WindowedSample):
        images, grid, patches, origin = {}, opened.slide.grid, opened.patches, ""
    else:
        images, laid = {**opened.sample.images, **unbent}, {**opened.sample.patches, **located}
        if not (channel := next((name for name in laid if laid[name] and name in images), "")):
            return opened, stored, images, None
        patches, fixed = laid[channel], images[channel].attrs.get("grid_of", channel)
        channel = fixed if fixed in images else channel
        grid, origin = images[channel], opened.origins.get(channel, "")
    column, file, matrix = _find_file(recipe, record, files, grid, origin)
    layout = PatchLayout(
        column,
        _shape_of(file, grid.ndim),
        spacing_of(file)[-grid.ndim :],
        file.attrs.get("unit", "pixel"),
        grid.shape,
        matrix.tolist(),
        [each for each in patches if not each.augmented],
    )
    return opened, stored, images, layout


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
