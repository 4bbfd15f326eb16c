"""The one stepwise search over subsets of views."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from fusion.interfaces import Floats, Subset

Path = list[tuple[Subset, float]]
"""The subset taken at each step, and its score."""


def all_subsets(views: Subset) -> list[Subset]:
    return [subset for size in range(len(views)) for subset in combinations(views, size + 1)]


def stepwise(
    walkers: Sequence[Subset],
    direction: Literal["forward", "backward"],
    score: Callable[[list[list[Subset]]], Sequence[Floats]],
    *,
    to_the_end: bool = True,
) -> list[Path]:
    """Add or drop the view that scores highest, one at a time, for several searches in step.

    `walkers` gives the views open to each search. `score` gets each search's options and returns
    their scores, so that work is shared between searches. Unless `to_the_end`, a search stops at
    the first step that does not improve on the one before.
    """
    paths: list[Path] = [[] for _ in walkers]
    while True:
        options = [
            _next_options(views, path, direction)
            if to_the_end or len(path) < 2 or path[-1][1] > path[-2][1] + 1e-12
            else []
            for views, path in zip(walkers, paths, strict=True)
        ]
        if not any(options):
            return paths
        for path, subsets, scores in zip(paths, options, score(options), strict=True):
            if subsets:
                ranked = np.where(np.isnan(scores), -np.inf, np.round(scores, 12))
                path.append((subsets[ranked.argmax()], float(ranked.max())))


def best_of(path: Path) -> Subset:
    """Return the subset with the highest score on a path. Ties go to fewer views."""
    return max(path, key=lambda step: (step[1], -len(step[0])))[0]


def _next_options(views: Subset, path: Path, direction: str) -> list[Subset]:
    if direction == "forward":
        taken = path[-1][0] if path else ()
        return [tuple(sorted((*taken, view))) for view in views if view not in taken]
    if not path:
        return [views]
    left = path[-1][0]
    return [left[:at] + left[at + 1 :] for at in range(len(left))] if len(left) > 1 else []
