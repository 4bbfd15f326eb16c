"""The contracts of the entries that prepare a sample: modalities and steps."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from xarray import DataArray

from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.reading.read_image import read_image
from fusion.errors import InputError
from fusion.interfaces import Extractor, Modality, Patch, Sample, Step
from fusion.interfaces.imaging import steps_proposed_by
from fusion.interfaces.optional import NeedsColumns, Rescales
from fusion.interfaces.sample import SPACE
from fusion.report.drawing.render_exhibits import stored, with_text
from fusion.study import EntrySpec
from fusion.testing.images import SHAPES, blob, image_of, texture
from fusion.testing.rules import EMPTY, UNTOUCHED, accepted, repeatable, require, rule, same
from fusion.testing.windows import check_halo, check_layout, check_local, checked_halo


def check_modality(modality: Modality) -> None:
    with rule("proposes registered steps and extractors with valid settings"):
        steps = steps_proposed_by(modality)
        for interface, uses in ((Step, steps), (Extractor, modality.extractors)):
            for use in uses:
                EntrySpec.model_validate(use).create(interface)
    examples = [_images(modality.example_bands, shape) for shape in SHAPES]
    for bands in accepted(examples, modality.channels):
        channels = repeatable(modality.channels, bands)
        _check_channels(channels)
        first = bands[modality.example_bands[0]]
        grids = {2: first.isel(z=0, missing_dims="ignore"), 3: first}  # It may project a stack.
        on_grid = all(same_grid(image, grids[image.ndim]) for image in channels.values())
        require(on_grid, "keeps its channels on the first band's grid")
        if isinstance(modality, Rescales):
            _check_rescale(modality, next(iter(channels.values())))
        if modality.local:
            check_local(modality, bands)


def _check_rescale(modality: Rescales, channel: DataArray) -> None:
    for inside in (None, blob(channel.shape)):
        rescaled = repeatable(modality.rescale, channel, inside)
        on_grid = isinstance(rescaled, DataArray) and same_grid(rescaled, channel)
        require(on_grid, "keeps a channel's grid in rescale")
    with rule(EMPTY):
        modality.rescale(channel, np.zeros(channel.shape, bool))


def check_step(step: Step, samples: Sequence[Sample], files: Sequence[Path]) -> None:
    if files:
        images = {file.name.partition(".")[0]: read_image(file) for file in files}
        samples = [*samples, Sample("example", images)]
    cells = dict.fromkeys(step.needs_columns() if isinstance(step, NeedsColumns) else (), 10.0)
    halo = checked_halo(step)
    shapes = [*SHAPES, (3 * halo + 36, 3 * halo + 44)] if halo else SHAPES  # Room for a window.
    samples = samples or [*map(_sample, shapes), _two_modalities()]
    for given in accepted([replace(s, cells={**cells, **s.cells}) for s in samples], step.apply):
        sample = repeatable(step.apply, given)
        require(isinstance(sample, Sample), "returns a Sample")
        require(sample.name == given.name, "keeps the sample's name")
        _check_channels(sample.images)
        for name, mask in sample.masks.items():
            require(isinstance(mask, DataArray) and mask.dtype == bool, "gives boolean masks", name)
            on_grid = same_grid(mask, sample.images.get(name, mask))
            require(on_grid, "keeps each mask on its channel's grid", name)
        for name, patches in sample.patches.items():
            require(name in sample.images, "gives patches only to channels that exist", name)
            _check_patches(patches, sample.images[name].shape)
        _check_findings(given, sample)
        _check_exhibits(step, given, sample)
        _check_empty_masks(step, given)
        if step.lays_out:
            check_layout(step, given, sample)
        elif halo is not None:
            check_halo(step, halo, given, sample)


def _check_empty_masks(step: Step, sample: Sample) -> None:
    grids = {**sample.images, **sample.masks}
    masks = {name: grid.copy(data=np.zeros(grid.shape, bool)) for name, grid in grids.items()}
    with rule(EMPTY), suppress(InputError):
        step.apply(replace(sample, masks=masks))


def _check_findings(given: Sample, sample: Sample) -> None:
    require(given.findings.keys() <= sample.findings.keys(), "keeps earlier steps' findings")
    for name, value in sample.findings.items():
        named = isinstance(name, str) and name not in ("subject", "sample")
        require(named, "names its findings with text other than subject and sample", str(name))
        require(isinstance(value, Real), "gives each finding as a number", name)


def _check_exhibits(step: Step, before: Sample, after: Sample) -> None:
    examples = {before.name: (before, after)}
    shown = deepcopy(examples)
    with rule("explains itself with exhibits that can be shown"):
        for exhibit in step.explain(shown):
            stored(with_text(exhibit))
    require(same(shown, examples, 0), UNTOUCHED)


def _images(names: Sequence[str], shape: tuple[int, ...]) -> dict[str, DataArray]:
    pixels = (texture(shape, seed).astype(np.uint16) for seed in range(len(names)))
    return dict(zip(names, map(image_of, pixels), strict=True))


def _sample(shape: tuple[int, ...]) -> Sample:
    images, masks = _images(("masked", "whole"), shape), {"masked": image_of(blob(shape))}
    return Sample("example", images, masks, findings={"earlier": 1.0})


def _two_modalities() -> Sample:
    """One scene in two channels, and shifted and inverted on a smaller grid in a third."""
    scene = gaussian_filter(np.random.default_rng(0).uniform(1, 121, (72, 80)), 1.5)
    pixels = {"masked": scene, "whole": np.sqrt(scene), "other": 122 - scene[6:, :-4]}
    images = {name: image_of(each) for name, each in pixels.items()}
    return replace(_sample(scene.shape), images=images)


def _check_channels(channels: Mapping[str, DataArray]) -> None:
    require(isinstance(channels, Mapping) and channels, "gives at least one named channel")
    for name, image in channels.items():
        spatial = isinstance(image, DataArray) and image.dims in (SPACE, SPACE[1:])
        require(
            isinstance(name, str) and spatial and image.dtype.kind in "biuf",
            "gives each channel as a (y, x) or (z, y, x) DataArray of real numbers",
            str(name),
        )


def _check_patches(patches: Sequence[Patch], shape: tuple[int, ...]) -> None:
    require(len({patch.name for patch in patches}) == len(patches), "has unique patch names")
    for patch in patches:
        box = np.broadcast_to(True, shape)[patch.box]
        require(box.size and box.ndim == len(shape), "lays patches inside the image", patch.name)
        fits = patch.mask is None or (patch.mask.shape, patch.mask.dtype) == (box.shape, box.dtype)
        require(fits, "gives a patch a boolean mask of its box's shape", patch.name)
