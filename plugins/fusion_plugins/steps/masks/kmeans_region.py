"""Drafts the region by clustering one channel's intensities."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from fusion import Floats, InputError, Sample, Step
from fusion_plugins.imaging.grids import channels_by_grid, on_grid, region_of

CUTS = 128


class KmeansRegion(Step):
    """Cluster one channel's intensities, and narrow the regions on its grid to some clusters.

    After section 4.3 of Zhang et al. 2026. A channel with fewer values than clusters leaves
    the regions empty.
    """

    threadsafe = True
    derived = ("keep",)

    channel: str | None = None
    """The channel to cluster. By default the first."""
    clusters: int = Field(default=2, ge=2, le=16)
    """The number of clusters."""
    keep: tuple[PositiveInt, ...] | PositiveInt = ()
    """The clusters that are the region, numbered from 1, the darkest. By default the brightest."""

    @model_validator(mode="after")
    def _check_kept(self) -> Self:
        if max(self._kept_clusters()) > self.clusters:
            raise ValueError(f"keep clusters between 1 and {self.clusters}")
        return self

    def _kept_clusters(self) -> tuple[int, ...]:
        return (self.keep,) if isinstance(self.keep, int) else self.keep or (self.clusters,)

    def implied(self) -> Mapping[str, tuple[int, ...]]:
        return {} if self.keep else {"keep": self._kept_clusters()}

    def apply(self, sample: Sample) -> Sample:
        if not sample.images:
            return sample
        channel = self.channel or next(iter(sample.images))
        if channel not in sample.images:
            raise InputError(
                f"The step kmeans_region clusters '{channel}', which sample '{sample.name}' lacks. "
                f"Name one of its channels: {', '.join(sample.images)}."
            )
        pixels = sample.images[channel].values
        draft = region_of(sample, channel) & np.isfinite(pixels)
        values = pixels[draft].astype(float)
        starts = _cluster_starts(np.sort(values), self.clusters)
        draft[draft.copy()] = np.isin(
            np.searchsorted(starts, values, "right"), self._kept_clusters()
        )
        masks = dict(sample.masks)
        for name in next(grid for grid in channels_by_grid(sample) if channel in grid):
            like = masks.get(name, sample.images[name])
            masks[name] = on_grid(draft & region_of(sample, name), like)
        return replace(sample, masks=masks)


def _cluster_starts(ordered: Floats, clusters: int) -> Floats:
    """Return each cluster's lowest value, or nothing if the values cannot form so many clusters.

    Clusters on a line are intervals, so dynamic programming finds the least sum of squares without
    a random start. It tries cuts at even steps of both rank and value.
    """
    if len(ordered) < clusters:
        return np.empty(0)
    steps = np.linspace(ordered[0], ordered[-1], CUTS), ordered[:: -(-len(ordered) // CUTS)]
    cuts = np.unique(np.r_[0, np.searchsorted(ordered, np.concatenate(steps), "right")])
    if len(cuts) <= clusters:
        return np.empty(0)
    sums = np.r_[0, np.cumsum(ordered - ordered.mean())][cuts]
    sizes = cuts - cuts[:, None]
    # What the interval from one cut (row) to another (column) takes off the total sum of squares.
    gains = np.where(sizes > 0, (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1), -np.inf)
    best, previous = gains[0], []
    for _ in range(clusters - 1):
        totals = best[:, None] + gains
        previous.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    path = [len(cuts) - 1]
    for step in reversed(previous):
        path.append(step[path[-1]])
    return ordered.take(cuts[[0, *path[:0:-1]]])
