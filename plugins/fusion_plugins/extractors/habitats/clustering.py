"""Finds the clusters that the voxels of a cohort form, with every subject counting alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fusion import Floats, InputError

USUAL_COUNTS = (3, 4, 5, 6)
CLUSTERED = 10_000
"""The number of voxels that k-means is given."""
STARTS = 10


class Draw(NamedTuple):
    """Some voxels of one subject."""

    values: Floats
    """The values as (voxels, channels)."""
    weights: Floats
    """The share of the subject that each voxel stands for. They add up to 1."""


class Clusters(NamedTuple):
    limits: Floats
    """The lowest and the highest value that counts, as (channels, 2)."""
    scales: Floats
    """The difference in each channel that counts as a distance of 1."""
    centres: Floats
    """The (clusters, channels) means, in the channels' own units."""


def find_clusters(subjects: Sequence[Draw], count: int | None) -> Clusters:
    """Cluster the clipped and standardised voxels by k-means, and put the dimmest cluster first.

    Without a `count`, it is that of `USUAL_COUNTS` with the highest Calinski-Harabasz index.
    """
    from sklearn.cluster import KMeans

    limits = _find_limits(subjects)
    values = np.concatenate([each.values for each in subjects]).clip(*limits.T)
    weights = np.concatenate([each.weights for each in subjects])
    # Sorted voxels do not depend on the subjects' order or names, and even steps stratify them.
    order = np.lexsort((weights, *values.T))
    values, weights = values[order], weights[order] / len(subjects)
    mean = weights @ values
    spread = np.sqrt(weights @ (values - mean) ** 2)
    scales = np.where(np.ptp(values, axis=0) > 0, spread, 1)
    taken = np.searchsorted(weights.cumsum(), (np.arange(CLUSTERED) + 0.5) / CLUSTERED)
    points = (values[taken] - mean) / scales

    distinct = len(np.unique(points, axis=0))
    if distinct < (count or 2):
        raise InputError(
            f"The regions hold only {distinct} distinct combination(s) of values, too few for "
            f"{count or 2} habitats. Check the images and their masks, or lower `count`."
        )
    counts = [count] if count else [n for n in USUAL_COUNTS if n <= distinct] or [2]
    with threadpool_limits(1):  # Threads would add up in varying order.
        fits = [KMeans(n, n_init=STARTS, random_state=0).fit(points) for n in counts]
    total = CLUSTERED * points.var(axis=0).sum()
    best = max(fits, key=lambda fit: _variance_ratio(total, fit.inertia_, fit.n_clusters))
    centres = best.cluster_centers_[np.argsort(best.cluster_centers_.sum(axis=1), kind="stable")]
    return Clusters(limits, scales, centres * scales + mean)


def _variance_ratio(total: float, within: float, clusters: int) -> float:
    """Return the Calinski-Harabasz index, from the total and the remaining sum of squares."""
    return (total - within) / (clusters - 1) / max(within, 1e-12 * total) * (CLUSTERED - clusters)


def _find_limits(subjects: Sequence[Draw]) -> Floats:
    """Return limits for each channel that neither a few voxels nor a few subjects can move.

    They lie half a span beyond the span that holds the middle 98% of nine subjects in ten. A
    channel that is flat within that span, because its signal is sparse, keeps its whole range.
    """
    ends = np.array([_weighted_quantiles(each, (0.01, 0.99)) for each in subjects])
    low = np.quantile(ends[:, 0], 0.1, axis=0, method="higher")
    high = np.quantile(ends[:, 1], 0.9, axis=0, method="lower")
    least = np.min([each.values.min(axis=0) for each in subjects], axis=0)
    most = np.max([each.values.max(axis=0) for each in subjects], axis=0)
    margin = (high - low) / 2
    return np.where(margin > 0, [low - margin, high + margin], [least, most]).T


def _weighted_quantiles(draw: Draw, shares: Sequence[float]) -> Floats:
    order = np.argsort(draw.values, axis=0)
    below = draw.weights[order].cumsum(axis=0)
    places = [np.argmax(below >= share - 1e-9, axis=0) for share in shares]
    return np.take_along_axis(np.take_along_axis(draw.values, order, 0), np.array(places), 0)
