"""Finds the objects of a mask or label image, held as runs of pixels along its rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.label_images import as_labels


@dataclass(frozen=True)
class Components:
    shape: tuple[int, ...]
    starts: Integers
    """The start of each run, as a flat index into the image with one more column."""
    lengths: Integers
    owners: Integers
    """Each run's object, counted from 0."""

    def sizes(self) -> Floats:
        """Return the number of pixels in each object."""
        return np.bincount(self.owners, self.lengths).astype(float)

    def centroids(self) -> Floats:
        """Return each object's centroid in pixels, as (objects, axes)."""
        *rows, columns = np.unravel_index(self.starts, (*self.shape[:-1], self.shape[-1] + 1))
        middles = *rows, columns + (self.lengths - 1) / 2
        sums = [np.bincount(self.owners, self.lengths * middle) for middle in middles]
        return np.asarray(np.divide(sums, self.sizes()).T)

    def only(self, kept: Mask) -> Components:
        runs = kept[self.owners]
        owners = (kept.cumsum() - 1)[self.owners[runs]]
        return Components(self.shape, self.starts[runs], self.lengths[runs], owners)

    def mask(self) -> Mask:
        height = math.prod(self.shape[:-1])
        edges = np.column_stack([self.starts, self.starts + self.lengths]).ravel()
        spans = np.diff(edges, prepend=0, append=height * (self.shape[-1] + 1))
        return np.repeat(np.arange(len(spans)) % 2 == 1, spans).reshape(*self.shape[:-1], -1)[
            ..., :-1
        ]


def components(image: NDArray[Any]) -> Components:
    """Return an object for each non-zero value or, with only one value, for each connected part.

    Pixels that touch at a corner are connected.

    >>> components(np.array([[1, 0, 0, 1], [0, 1, 0, 0]])).sizes().tolist()
    [2.0, 1.0]
    """
    height, width = math.prod(image.shape[:-1]), image.shape[-1]
    flat = np.zeros(1 + height * (width + 1), image.dtype)
    flat[1:].reshape(*image.shape[:-1], -1)[..., :-1] = image
    edges = np.flatnonzero(flat[1:] != flat[:-1])
    values = flat[1:][edges]
    runs = np.flatnonzero(values)
    starts, stops, values = edges[runs], edges[runs + 1], values[runs]
    if (values != values[:1]).any():
        owners = np.unique(values, return_inverse=True)[1]
    elif image.ndim == 3:
        owners = as_labels(image != 0).take(starts - starts // (width + 1)).astype(np.int64) - 1
    else:
        owners = _link_runs(starts, stops, width + 1)
    return Components(image.shape, starts, stops - starts, owners)


@kernel
def _link_runs(starts: Integers, stops: Integers, stride: int) -> Integers:
    """Return each run's object, by union-find over runs that touch. A parent precedes its runs."""
    parents = np.arange(len(starts))
    first = 0
    for run in range(len(starts)):
        while stops[first] < starts[run] - stride:
            first += 1
        above, root = first, run
        while starts[above] <= stops[run] - stride:
            other = above
            while parents[other] != other:
                parents[other] = parents[parents[other]]
                other = parents[other]
            parents[max(root, other)] = min(root, other)
            root = min(root, other)
            above += 1
    count = 0
    for run in range(len(starts)):
        if parents[run] == run:
            parents[run] = count
            count += 1
        else:
            parents[run] = parents[parents[run]]
    return parents
