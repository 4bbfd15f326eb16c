"""Splits a mask at its necks and dark seams, into parts that are each about an ellipse."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.segmenters.nuclei.ellipses import Labels, added_misfit, moments_of
from fusion_plugins.segmenters.nuclei.filters import Stack

NECK = 0.03
"""Two hills are one nucleus if their pass is less than this share below the lower."""
MISFIT, OVERSIZE = 2.5, 0.03
"""The weights, beside the depth of the pass, of a worse fit by an ellipse and of a large size."""


def split(mask: Mask, relief: Stack, radii: Floats) -> Labels:
    """Give each hill of `relief` a number, and join the hills that belong to one nucleus."""
    labels, peaks = _climb(np.where(mask, relief, -np.inf).astype(np.float32))
    pairs, heights = _passes(labels, relief)
    order = np.argsort(heights)
    passes = dict(zip(pairs[order].tolist(), heights[order].tolist(), strict=True))
    neighbours: list[dict[int, float]] = [{} for _ in peaks]
    for pair, height in passes.items():
        a, b = divmod(pair, 2**32)
        neighbours[a][b] = neighbours[b][a] = height
    moments = moments_of(labels, len(peaks))
    ndim = 2 if len(mask) == 1 else 3
    usual = np.pi * radii[1] * radii[2] * np.clip(4 / 3 * radii[0], 1, len(mask))
    owners = _join(neighbours, peaks, moments, ndim, usual)
    return np.unique(owners, return_inverse=True)[1].astype(np.int32)[labels]


def _join(
    neighbours: list[dict[int, float]], peaks: Floats, moments: Floats, ndim: int, usual: float
) -> Labels:
    """Join neighbouring parts, the likeliest first. Return the part that each has gone into."""

    def cost(a: int, b: int) -> float:
        neck = 1 - neighbours[a][b] / max(min(peaks[a], peaks[b]), 1e-9)
        size = moments[a, 0] + moments[b, 0]
        misfit = added_misfit(moments[a], moments[b], ndim)
        # Parts that are small together join more readily, and those that are large less.
        oversize = min(np.log(size / usual / 1.5), 1) + min(max(np.log(size / usual / 2), 0), 1)
        return float(neck + MISFIT * misfit + OVERSIZE * oversize - NECK)

    queue = [(cost(a, b), a, b) for a, others in enumerate(neighbours) for b in others if a < b]
    heapq.heapify(queue)
    joins = []
    while queue and queue[0][0] < 0:
        queued, a, b = heapq.heappop(queue)
        if b not in neighbours[a] or queued != cost(a, b):
            continue
        if len(neighbours[a]) < len(neighbours[b]):
            a, b = b, a
        joins.append((a, b))
        moments[a] += moments[b]
        peaks[a] = max(peaks[a], peaks[b])
        for other, height in neighbours[b].items():
            del neighbours[other][b]
            if other != a:
                highest = max(height, neighbours[a].get(other, height))
                neighbours[a][other] = neighbours[other][a] = highest
        neighbours[b] = {}
        for other in neighbours[a]:
            heapq.heappush(queue, (cost(a, other), a, other))
    owners = np.arange(len(peaks), dtype=np.int32)
    for a, b in reversed(joins):
        owners[b] = owners[a]
    return owners


@kernel
def _climb(relief: Stack) -> tuple[Labels, Floats]:
    """Number each finite pixel by the peak that lies uphill of it. Give the peaks' heights too."""
    slices, rows, columns = relief.shape
    heights = relief.reshape(-1)
    uphill = np.full(relief.size, -1, np.int32)
    labels = np.zeros(relief.size, np.int32)
    peaks = [0.0]
    for z in range(slices):
        for y in range(rows):
            for x in range(columns):
                here = best = (z * rows + y) * columns + x
                if heights[here] == -np.inf:
                    continue
                steepest = 0.0
                for w in range(max(z - 1, 0), min(z + 2, slices)):
                    for v in range(max(y - 1, 0), min(y + 2, rows)):
                        for u in range(max(x - 1, 0), min(x + 2, columns)):
                            there = (w * rows + v) * columns + u
                            rise = heights[there] - heights[here]
                            if rise > 0 or (rise == 0 and there > here):
                                slope = rise * rise / ((w != z) + (v != y) + (u != x))
                                if slope >= steepest:
                                    best, steepest = there, slope
                uphill[here] = best
                if best == here:
                    labels[here] = len(peaks)
                    peaks.append(float(heights[here]))
    for start in range(relief.size):
        if uphill[start] >= 0:
            top = here = start
            while not labels[top]:
                top = uphill[top]
            while not labels[here]:
                labels[here], here = labels[top], uphill[here]
    return labels.reshape(relief.shape), np.array(peaks)


def _passes(labels: Labels, relief: Stack) -> tuple[NDArray[Any], Stack]:
    """Return each two labels that touch, as one number, and the relief's height where they do."""
    pairs, heights = [], []
    for axis in range(3):
        numbers, levels = labels.swapaxes(0, axis), relief.swapaxes(0, axis)
        a, b = numbers[1:], numbers[:-1]
        touch = np.unravel_index(np.flatnonzero((a != b) & (a > 0) & (b > 0)), a.shape)
        a, b = a[touch].astype(np.int64), b[touch]
        pairs.append(np.minimum(a, b) * 2**32 + np.maximum(a, b))
        heights.append((levels[1:][touch] + levels[:-1][touch]) / 2)
    return np.concatenate(pairs), np.concatenate(heights)
