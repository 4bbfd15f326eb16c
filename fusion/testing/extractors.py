"""The contract of an extractor."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.features.extraction.blocks import view_tags
from fusion.features.extraction.measure import measure
from fusion.features.extraction.steps.intensity_ranges import extent, spanning
from fusion.features.extraction.whole_cohort.fit_extractors import fit_to_regions
from fusion.interfaces import Extractor, Floats, Mask, Region
from fusion.report.drawing.render_exhibits import stored, with_text
from fusion.testing.images import SHAPES, SPACING, blob, texture
from fusion.testing.rules import (
    EMPTY,
    UNTOUCHED,
    accepted,
    repeatable,
    require,
    require_shape,
    rule,
    same,
)

TYPES = ("bool", "uint8", "uint16", "int16", "int32", "float32")
Change = Callable[[NDArray[Any]], NDArray[Any]]


def check_extractor(extractor: Extractor) -> None:
    simulated = [_regions(extractor, shape) for shape in SHAPES]
    extractor, _ = fit_to_regions(extractor, simulated[0])
    batches = accepted(simulated, partial(_extract, extractor))
    # All in one task: a worker that has loaded a large network is replaced afterwards.
    answers = repeatable(partial(_extract_each, extractor), batches)
    for regions, values in zip(batches, answers, strict=True):
        _check_names(extractor, regions[0].image.ndim)
        alone = np.vstack([_extract(extractor, [region]) for region in regions])
        require(same(alone, values), "gives the same values in a batch as one by one")
        _check_small_regions(extractor, regions[0], values[:1])
        _check_arrays(extractor, regions[0], values[:1])
        _check_explain(extractor, regions)
        if not extractor.reads_context:
            _check_context(extractor, regions[0], values[:1])


def _regions(extractor: Extractor, shape: tuple[int, ...]) -> list[Region]:
    """Three regions that differ in size, brightness and mask."""
    regions = []
    for number, (margin, gain, radius) in enumerate([(0, 1, 0.8), (0, 7, 2), (3, 0.5, 0.6)]):
        size = tuple(length + margin for length in shape)
        channels = {
            name: gain * texture(size, number + 10 * place)
            for place, name in enumerate(extractor.needs_channels)
        }
        image = next(iter(channels.values()), gain * texture(size, number))
        masks = {name: blob(size, 0.5) for name in extractor.needs_masks}
        spacing = tuple(SPACING.values())[-len(shape) :]
        pixels = [*channels.values()] or [image]
        ranges = tuple(spanning([extent(Region.of(p))]) for p in pixels if extractor.needs_range)
        regions.append(Region(image, blob(size, radius), spacing, channels, masks, ranges))
    return regions


def _extract(extractor: Extractor, regions: Sequence[Region]) -> Floats:
    expected = (len(regions), len(extractor.features(regions[0].image.ndim)))
    values = np.asarray(extractor.extract(regions), dtype=float)
    require_shape(values, expected, "regions, features")
    return values


def _extract_each(extractor: Extractor, batches: Sequence[Sequence[Region]]) -> list[Floats]:
    return [_extract(extractor, regions) for regions in batches]


def _check_names(extractor: Extractor, ndim: int) -> None:
    names = list(extractor.features(ndim))
    texts = all(isinstance(name, str) and name for name in names)
    require(names and texts and len(set(names)) == len(names), "has unique feature names")
    tags = [text for name in names for pair in extractor.tags(name).items() for text in pair]
    tags += [text for pair in view_tags(extractor, "image", ndim).items() for text in pair]
    require(all(isinstance(text, str) for text in tags), "tags its features with text")
    units = extractor.feature_units(ndim, "µm", "ns").values()
    require(all(isinstance(unit, str) for unit in units), "states its features' units as text")


def _check_arrays(extractor: Extractor, region: Region, values: Floats) -> None:
    for dtype in TYPES:
        with rule(f"accepts {dtype} images"):
            _extract(extractor, [_with_pixels(region, partial(_converted, dtype))])
    masks = {name: _strided(mask) for name, mask in region.masks.items()}
    views = replace(_with_pixels(region, _strided), mask=_strided(region.mask), masks=masks)
    statement = "gives the same values for read-only, strided arrays"
    with rule(statement):
        require(same(_extract(extractor, [views]), values), statement)


def _check_small_regions(extractor: Extractor, region: Region, values: Floats) -> None:
    empty, one = np.zeros(region.mask.shape, bool), _one_pixel(region)
    with rule("accepts a region of one pixel"):
        _extract(extractor, [replace(region, mask=one)])
    with rule("accepts a constant region"):
        _extract(extractor, [_with_pixels(region, fill) for fill in (np.zeros_like, np.ones_like)])
    with rule(EMPTY):
        _extract(extractor, [replace(region, masks=dict.fromkeys(region.masks, empty))])
    rows = measure(extractor, [replace(region, mask=empty), region], region.image.ndim)
    finite = np.where(np.isfinite(values), values, np.nan)
    require(np.isnan(rows[0]).all() and same(rows[1:], finite), "gives NaN for an empty mask alone")


def _check_context(extractor: Extractor, region: Region, values: Floats) -> None:
    statement = "ignores pixels outside the mask, unless it sets reads_context"
    for outside in (-1000.0, 1000.0, np.nan):
        with rule(statement):
            changed = _with_pixels(region, partial(_surrounded, region, outside))
            require(same(_extract(extractor, [changed]), values), statement)


def _check_explain(extractor: Extractor, regions: Sequence[Region]) -> None:
    first = regions[0]
    examples = {
        "texture": first,
        "$a_$ <constant>": _with_pixels(regions[1], np.ones_like),
        "one pixel": replace(first, mask=_one_pixel(first)),
    }
    given = deepcopy(examples)
    with rule("explains regions with exhibits that can be drawn and stored"):
        for exhibit in extractor.explain(given):
            stored(with_text(exhibit))
    require(same(given, examples, 0), UNTOUCHED)


def _one_pixel(region: Region) -> Mask:
    mask = np.zeros(region.mask.shape, bool)
    mask[tuple(length // 2 for length in region.mask.shape)] = True
    return mask


def _with_pixels(region: Region, change: Change) -> Region:
    channels = {name: change(pixels) for name, pixels in region.channels.items()}
    return replace(region, image=change(region.image), channels=channels)


def _converted(dtype: str, pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels > np.median(pixels) if dtype == "bool" else pixels.astype(dtype)


def _surrounded(region: Region, outside: float, pixels: NDArray[Any]) -> NDArray[Any]:
    return np.where(region.mask, pixels, outside)


def _strided(pixels: NDArray[Any]) -> NDArray[Any]:
    view = np.repeat(pixels, 2, axis=-1)[..., ::2]
    view.flags.writeable = False
    return view
