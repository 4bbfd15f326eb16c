"""Reads the named segments of a 3D Slicer segmentation, which may overlap by lying in layers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError
from fusion_plugins.readers.annotations.drawing import ALL


@dataclass(frozen=True)
class Segment:
    name: str
    number: int
    """The segment's label value, or a new number if a segment in an earlier layer has that
    value.
    """
    voxels: NDArray[np.intp]
    """The segment's voxels, as indices into a flattened layer."""


def has_segments(fields: Mapping[str, str]) -> bool:
    return any(re.fullmatch(r"Segment\d+_Name", name) for name in fields)


def read_segments(layers: NDArray[Any], fields: Mapping[str, str]) -> list[Segment]:
    """List the segments of a (voxels, layers) array. A label without a name is one too."""
    names: dict[tuple[int, int], str] = {}
    listed = (re.fullmatch(r"Segment(\d+)_Name", name) for name in fields)
    for index in sorted(int(match[1]) for match in listed if match):
        prefix = f"Segment{index}_"
        # Before Slicer 4.11, each segment had a layer of its own, and stated neither of these.
        layer = int(fields.get(f"{prefix}Layer", index if layers.shape[1] > 1 else 0))
        names[layer, int(fields.get(f"{prefix}LabelValue", 1))] = fields[f"{prefix}Name"]

    voxels: dict[tuple[int, int], NDArray[np.intp]] = {}
    for layer, values in enumerate(layers.T):
        marked = np.flatnonzero(values)
        labels = values[marked]
        if (labels % 1).any():
            raise InputError("Its labels are not whole numbers. Save it as a binary labelmap.")
        voxels |= {(layer, int(label)): marked[labels == label] for label in np.unique(labels)}
    if any(layer >= layers.shape[1] for layer, _ in names):
        raise InputError(
            "Its header lists segments in a layer that it lacks. Save it from Slicer again."
        )

    segments: dict[int, Segment] = {}
    places = sorted({*names, *voxels})
    highest = max(value for _, value in places)
    for place in places:
        number = max(highest, *segments) + 1 if place[1] in segments else place[1]
        inside = voxels.get(place, np.empty(0, np.intp))
        segments[number] = Segment(names.get(place, "unnamed"), number, inside)
    return list(segments.values())


def choose_segments(segments: Sequence[Segment], choose: Choose) -> list[Segment]:
    """Return the chosen segment, or all that are not empty. A single segment needs no choice."""
    drawn = [at for at, segment in enumerate(segments) if len(segment.voxels)]
    at = choose(
        [*(segment.name for segment in segments), ALL],
        numbers=[segment.number for segment in segments],
        default=len(segments) if len(drawn) < 2 else None,
    )
    return [segments[at]] if at < len(segments) else [segments[at] for at in drawn]


def paint(segments: Sequence[Segment], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return the segments' numbers in one volume. Where two overlap, the smaller keeps its own."""
    highest = max((abs(segment.number) for segment in segments), default=0)
    numbers = np.zeros(shape, np.min_scalar_type(highest))
    for segment in sorted(segments, key=lambda segment: -len(segment.voxels)):
        numbers.flat[segment.voxels] = abs(segment.number)
    return numbers
