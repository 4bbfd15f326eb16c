"""Slides a window over a region, block by block, so that its working memory stays small."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion.errors import InputError
from fusion.features.extraction.measure import measure
from fusion.features.maps.blocks import Block, Box, boxes_of, centres_of
from fusion.interfaces import Extractor, Floats, Integers, Mask, Region
from fusion.interfaces.imaging.windows import MapPlan, MapsWindows, Windows, cut_region
from fusion.tasks import Runner

_BATCH_PIXELS = 2**18
_BATCH_REGIONS, _BATCH_PICTURES = 256, 16


@dataclass(frozen=True)
class Slide:
    """How a window moves, and the type in which its values are kept."""

    radius: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def window_pixels(self) -> int:
        return math.prod(2 * reach + 1 for reach in self.radius)


@dataclass(frozen=True)
class _Task:
    box: Box
    mask: Mask
    """The pixels of the box that are to get values."""
    region: Region
    """The part of the plan's region that the box's windows reach."""
    nearest: tuple[Integers, ...]
    """Along each axis, the pixel of `region` that is nearest each of the box's."""


@dataclass(frozen=True)
class _Tasks(Sequence[_Task]):
    """The task of each box. It is made when it is asked for, so waiting tasks take no memory."""

    boxes: Sequence[Box]
    make: Callable[[Box], _Task]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return replace(self, boxes=self.boxes[at])
        return self.make(self.boxes[at])

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a worker the blocks of these tasks, and not the whole image."""
        return list, (list(self),)


def slide_over(
    region: Region,
    wanted: Mask,
    extractor: Extractor,
    features: Sequence[str],
    slide: Slide,
    runner: Runner,
) -> Iterator[tuple[Sequence[str], list[Block]]]:
    """Yield groups of the features, each with the blocks that hold their `wanted` pixels."""
    boxes = list(boxes_of(wanted, slide.stride, slide.window_pixels))
    done = 0
    for plan in _plans(region, extractor, features):
        nearest = _nearest_pixels(region, plan)
        tasks = _Tasks(boxes, partial(_task, wanted, plan.region, nearest, slide))
        work = partial(_measure_block, plan.measure, len(plan.features), slide)
        first, done = done + 1, done + len(plan.features)
        stage = "Mapping" if done - first + 1 == len(features) else f"Maps {first} to {done}"
        yield plan.features, runner.map(work, tasks, stage, threads=plan.threadsafe)


def _plans(region: Region, extractor: Extractor, features: Sequence[str]) -> Iterable[MapPlan]:
    if isinstance(extractor, MapsWindows):
        return extractor.plan_maps(region, features)
    known = {name: column for column, name in enumerate(extractor.features(region.image.ndim))}
    columns = [known[name] for name in features]
    return [MapPlan(features, region, partial(_window_by_window, extractor, columns))]


def _window_by_window(extractor: Extractor, columns: Sequence[int], windows: Windows) -> Floats:
    # An extractor that needs a range makes pictures of one size, however small the window is.
    size = _BATCH_PICTURES if extractor.needs_range else _BATCH_REGIONS
    regions, parts = windows.regions(), []
    while batch := list(islice(regions, size)):
        parts.append(measure(extractor, batch, len(windows.radius))[:, columns])
    return np.concatenate(parts)


def _nearest_pixels(region: Region, plan: MapPlan) -> list[Integers]:
    """Return, along each axis, the index in the plan's region of each pixel of the image."""
    origin = np.broadcast_to(plan.origin, region.image.ndim)
    axes = zip(region.image.shape, region.spacing, origin, plan.region.spacing, strict=True)
    return [
        np.floor((np.arange(size) * old - start) / new + 0.5 + 1e-9).astype(np.int64)
        for size, old, start, new in axes
    ]


def _task(mask: Mask, source: Region, nearest: list[Integers], slide: Slide, box: Box) -> _Task:
    own = [along[span] for along, span in zip(nearest, box, strict=True)]
    reached = tuple(
        slice(max(along[0] - reach, 0), max(along[-1] + reach + 1, 0))
        for along, reach in zip(own, slide.radius, strict=True)
    )
    moved = tuple(along - span.start for along, span in zip(own, reached, strict=True))
    return _Task(box, mask[box], cut_region(source, reached), moved)


def _measure_block(
    measure_windows: Callable[[Windows], ArrayLike], features: int, slide: Slide, task: _Task
) -> Block:
    # A pixel beyond the plan's region lands in this border, and so gets no value.
    bordered = np.pad(task.region.mask, 1)
    places = ((at + 1).clip(0, n - 1) for at, n in zip(task.nearest, bordered.shape, strict=True))
    inside = task.mask & bordered[np.ix_(*places)]
    own = centres_of(inside, slide.stride).T
    # On a coarser grid, several pixels of the image share one window.
    flat = np.ravel_multi_index(tuple(map(np.take, task.nearest, own)), bordered.shape)
    distinct, which = np.unique(flat, return_inverse=True)
    centres = np.column_stack(np.unravel_index(distinct, bordered.shape))
    windows = Windows(task.region, centres, slide.radius)
    values = np.empty((features, len(centres)), slide.dtype)
    size = max(_BATCH_PIXELS // slide.window_pixels, 1)
    for start in range(0, len(centres), size):
        batch = replace(windows, centres=centres[start : start + size])
        measured = np.asarray(measure_windows(batch), dtype=float)
        if measured.shape != (expected := (len(batch.centres), features)):
            raise InputError(
                f"The extractor's plan for maps is broken: it returned shape {measured.shape}, "
                f"not (windows, features) = {expected}."
            )
        with np.errstate(over="ignore"):
            values[:, start : start + size] = measured.T
    values[np.isinf(values)] = np.nan
    return Block(task.box, np.packbits(inside), values.take(which, axis=1))
