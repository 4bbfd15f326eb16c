"""How well separate objects, such as nuclei, match those of a reference."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import ObjectMetric


class ObjectF1(ObjectMetric):
    """Twice the matched objects, over the objects of both masks. Each is matched at most once.

    >>> reference, found = np.array([[1, 1, 2, 2, 0, 3]]), np.array([[7, 7, 0, 0, 0, 9]])
    >>> ObjectF1().compare_objects(reference, found, (1, 1))
    0.8
    """

    limits = (0, 1)

    overlap: float = Field(default=0.5, gt=0, le=1)
    """Two objects can match if their intersection is at least this share of their union."""

    def compare_objects(
        self, reference: NDArray[Any], found: NDArray[Any], spacing: tuple[float, ...]
    ) -> float:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        (wanted, wanted_sizes), (drawn, drawn_sizes) = _objects(reference), _objects(found)
        if not (len(wanted) and len(drawn)):
            return 0.0 if len(wanted) or len(drawn) else np.nan
        both = (reference != 0) & (found != 0)
        pairs = np.searchsorted(wanted, reference[both]) * len(drawn)
        pairs, shared = np.unique(pairs + np.searchsorted(drawn, found[both]), return_counts=True)
        rows, columns = np.divmod(pairs, len(drawn))
        near = shared / (wanted_sizes[rows] + drawn_sizes[columns] - shared) >= self.overlap
        ends = rows[near].astype(np.int32), columns[near].astype(np.int32)
        graph = csr_array((shared[near], ends), shape=(len(wanted), len(drawn)))
        matched = int(np.count_nonzero(maximum_bipartite_matching(graph) >= 0))
        return 2 * matched / (len(wanted) + len(drawn))


class CountError(ObjectMetric):
    """How far the number of objects is off, either way, as a share of the reference's number."""

    higher_is_better = False
    limits = (0, float("inf"))

    def compare_objects(
        self, reference: NDArray[Any], found: NDArray[Any], spacing: tuple[float, ...]
    ) -> float:
        wanted, drawn = (len(_objects(labels)[0]) for labels in (reference, found))
        return abs(drawn - wanted) / wanted if wanted else np.nan


def _objects(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the objects' numbers in rising order, and the pixels of each."""
    return np.unique(labels[labels != 0], return_counts=True)
