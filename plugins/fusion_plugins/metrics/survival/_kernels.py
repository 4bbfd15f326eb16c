"""Counts concordant pairs in time that grows as n log n."""

import numpy as np

from fusion import Floats
from fusion_plugins.imaging.compiled import kernel


@kernel
def concordance(durations: Floats, weights: Floats, risks: Floats) -> Floats:
    """Return the weighted share of pairs in which the earlier event has the higher risk.

    Subjects are sorted from the longest duration down, with the censored ones first among equals.
    A censored subject has the weight 0. `risks` is (candidates, subjects).
    """
    count, shares = len(durations), np.full(len(risks), np.nan)
    for candidate, risk in enumerate(risks):
        if np.isnan(risk).any():
            continue
        ranks = np.searchsorted(np.sort(risk), risk) + 1
        tree, tied = np.zeros(count + 1), np.zeros(count + 1)  # A Fenwick tree over the ranks.
        right, pairs, later = 0.0, 0.0, 0
        for subject in range(count):
            if weights[subject] == 0:
                continue
            while durations[later] > durations[subject] or weights[later] == 0:
                node = ranks[later]
                tied[node] += 1
                while node <= count:
                    tree[node] += 1
                    node += node & -node
                later += 1
            lower, node = tied[ranks[subject]] / 2, ranks[subject] - 1
            while node > 0:
                lower += tree[node]
                node -= node & -node
            right += weights[subject] * lower
            pairs += weights[subject] * later
        if pairs:
            shares[candidate] = right / pairs
    return shares
