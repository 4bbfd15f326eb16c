"""Tells what the numbers in a mask stand for: single objects, classes, or only colours."""

from __future__ import annotations

from collections.abc import Sequence
from math import gamma, pi
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces.segmentation import connected_parts

if TYPE_CHECKING:
    from xarray import DataArray

OF_OBJECTS = "of_objects"
"""The attribute of a mask that comes from a label image, so that its parts are objects such as
cells. The numbered shapes of a drawing are as often pieces of tissue."""
FRAGMENT = 0.2
"""A part with less than this share of its label's largest part is a fragment of that object."""
REUSED = 1.1
"""With this many parts for each label, other than fragments, the labels are not single objects."""
FEWEST_BLOBS = 3
COMPACT = 0.65
"""In a compact part, a ball of the same size has at least this share of its radius of gyration.
An ellipse that is four times as long as wide still counts, and a stretch of vessel does not."""


def labels_of(mask: DataArray) -> NDArray[Any]:
    """Return the label image of a mask that numbers its objects, and otherwise its booleans.

    Parameters
    ----------
    mask : DataArray
        One of a sample's masks. The numbers of its objects are its coordinate `object`.

    Returns
    -------
    ndarray
        Each object's number, and 0 elsewhere; or the mask's own booleans.
    """
    return mask.coords["object"].values * mask.values if "object" in mask.coords else mask.values


def number_objects(mask: DataArray) -> NDArray[Any]:
    """Return the label image of a mask's objects, or else of its connected parts."""
    return labels_of(mask) if "object" in mask.coords else connected_parts(mask.values)


def parts_of_reused_labels(labels: NDArray[Any]) -> NDArray[Any] | None:
    """Return the connected parts of each label, or None if each label is one object.

    Labels are reused where they are classes, or a few colours that tell neighbours apart.
    """
    from skimage.measure import label

    parts: NDArray[Any] = label(labels)
    inside = parts != 0
    _, first, sizes = np.unique(parts[inside], return_index=True, return_counts=True)
    values, owners = np.unique(labels[inside][first], return_inverse=True)
    largest = np.zeros(len(values), sizes.dtype)
    np.maximum.at(largest, owners, sizes)
    whole = np.count_nonzero(sizes >= FRAGMENT * largest[owners])
    return parts if whole >= max(REUSED * len(values), len(values) + FEWEST_BLOBS) else None


def joined_across_slices(labels: NDArray[Any]) -> NDArray[Any]:
    """Join a stack's objects if each lies in one slice, as ImageJ's outlines do.

    Two in neighbouring slices are one object if they share over half of the smaller's pixels.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if labels.ndim < 3 or len(labels) < 2:
        return labels
    values, sizes = np.unique(labels[labels != 0], return_counts=True)
    if not 0 < len(values) == sum(len(np.unique(plane[plane != 0])) for plane in labels):
        return labels
    both = (labels[1:] != 0) & (labels[:-1] != 0)
    pairs = np.searchsorted(values, [labels[1:][both], labels[:-1][both]])
    pairs, shared = np.unique(pairs, axis=1, return_counts=True)
    above, below = pairs[:, 2 * shared > sizes[pairs].min(axis=0)]
    graph = coo_array((np.ones(len(above)), (above, below)), shape=(len(values),) * 2)
    numbers = connected_components(graph, directed=False)[1] + 1
    return np.where(labels != 0, numbers[np.searchsorted(values, labels)], 0)


def are_blobs(parts: NDArray[Any], spacing: Sequence[float]) -> bool:
    """Whether most of a mask lies in several compact parts, as with cells and unlike vessels.

    `parts` numbers them from 1 without gaps.
    """
    places = np.nonzero(parts)
    owners, ndim = parts[places] - 1, sum(length > 1 for length in parts.shape)
    if not (len(owners) and ndim):
        return False
    sizes = np.bincount(owners)
    spread, volumes = np.zeros(len(sizes)), sizes.astype(float)
    for index, step, length in zip(places, spacing, parts.shape, strict=True):
        if length > 1:
            offsets = index - (np.bincount(owners, index) / sizes)[owners]
            # A pixel's own extent adds a twelfth to the variance.
            spread += (np.bincount(owners, offsets**2) / sizes + 1 / 12) * step**2
            volumes *= step
    radii = (volumes * gamma(ndim / 2 + 1) / pi ** (ndim / 2)) ** (1 / ndim)
    compact = radii**2 * ndim / (ndim + 2) >= COMPACT**2 * spread
    # One large part beside a few specks is a region, such as a tumour.
    blobs = compact & (2 * sizes < len(owners))
    return bool(np.count_nonzero(blobs) >= FEWEST_BLOBS and 2 * sizes[blobs].sum() > len(owners))
