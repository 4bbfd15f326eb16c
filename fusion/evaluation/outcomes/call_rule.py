"""How scores become calls: the class is called whose held-out training scores lie nearest.

Distances are in standard deviations, and ignore how common a class is. So a rare class is called,
however far a model shrinks its scores. A *rule* is an (outputs + 1, outputs) array: weights for the
scores less their training prior, and a last row of constants. These give each class's *margin*.
"""

import numpy as np

from fusion.interfaces import Floats

BORROWED = 4
"""Of two classes, each one's variance is averaged with the common one, as from so many subjects."""
LEAST_SPREAD = 1e-3
"""The share of the scores' whole spread that stands in for a class without any."""
TIE = 1e-9
"""Moves each margin just enough that a tie goes to the larger class."""
NEVER = -1e30


def fit_rules(truth: Floats, centred: Floats, weight: Floats) -> Floats:
    """Return each candidate's rule, from (candidates, units, outputs) scores less their prior.

    The `weight` of one subject's units sums to 1.
    """
    share = weight @ truth / weight.sum()
    if truth.shape[1] > 1:
        rules = _nearest_mean(truth, centred, weight)
    else:
        cuts = _cuts(truth[:, 0], centred[:, :, 0], weight)
        rules = np.column_stack([np.ones(len(cuts)), -cuts])[:, :, None]
    rules[:, -1] += TIE * (share - 0.5)
    return rules


def margins(centred: Floats, rules: Floats) -> Floats:
    """Apply (..., outputs + 1, outputs) rules to (..., units, outputs) scores less their prior."""
    return np.asarray(centred.round(12) @ rules[..., :-1, :] + rules[..., -1:, :])


def call_classes(margin: Floats) -> Floats:
    """Return 1 for the class with the highest margin, and else 0. NaN stays so.

    Of two classes, only the positive one has a column, and it is called above 0.
    """
    if margin.shape[-1] == 1:
        called = margin.round(12) > 0
    else:
        called = margin.argmax(axis=-1)[..., None] == np.arange(margin.shape[-1])
    return np.where(np.isnan(margin), np.nan, called)


def cut_of(rule: Floats) -> float | None:
    """Return how far above the prior a rule for two classes cuts the score, or None for more."""
    return -float(rule[1, 0]) if rule.shape[1] == 1 else None


def _cuts(truth: Floats, scores: Floats, weight: Floats) -> Floats:
    """Cut between the two classes' mean scores, equally many standard deviations from each.

    For normal scores, sensitivity and specificity are then equal.
    """
    sides = np.column_stack([truth, 1 - truth]) * weight[:, None]
    if not (sizes := sides.sum(axis=0)).all():
        return np.full(len(scores), 0.5 - truth[0])
    means = scores @ sides / sizes
    scatter = np.maximum(np.square(scores) @ sides - sizes * means**2, 0)
    common = scatter.sum(axis=1, keepdims=True) / sizes.sum()
    least = LEAST_SPREAD * np.ptp(means, axis=1, keepdims=True) + 1e-12
    spread = np.maximum(np.sqrt((scatter + BORROWED * common) / (sizes + BORROWED)), least)
    return np.asarray((means * spread[:, ::-1]).sum(axis=1) / spread.sum(axis=1)).round(12)


def _nearest_mean(truth: Floats, scores: Floats, weight: Floats) -> Floats:
    """Compare all of a unit's scores with each class's means.

    A cut of each class's own score would not do: a rare last stage scores higher as its common
    neighbour than as itself.
    """
    sizes = weight @ truth
    share, seen = sizes / sizes.sum(), sizes > 0
    means = (truth.T * weight) @ scores / np.where(seen, sizes, 1)[:, None]
    middle, squares = share @ means, weight @ np.square(scores) / sizes.sum()
    least = LEAST_SPREAD**2 * squares.mean(axis=1, keepdims=True) + 1e-24
    variance = np.maximum(squares - share @ means**2, least)[:, None]

    # Means of few subjects are noisy. So as far as noise explains the difference, they are drawn
    # to the pattern in which each class raises its own score alone (James and Stein).
    lead = (np.diagonal(means, axis1=1, axis2=2) - middle) @ share / max(1 - share @ share, 1e-12)
    lead = np.maximum(lead, np.sqrt(least[:, 0]))
    plain = middle[:, None] + lead[:, None, None] * (np.eye(len(share)) - share)
    surprise = (np.square(means - plain) / variance).sum(axis=2) @ sizes
    noise = seen.sum() * (seen.sum() - 1)
    means = plain + (1 - noise / np.maximum(surprise, noise + 1e-12))[:, None, None] * (
        means - plain
    )

    weights = means / variance
    weights /= np.abs(weights).max(axis=(1, 2), keepdims=True) + 1e-300
    constants = np.where(seen, -(weights * means).sum(axis=2) / 2, NEVER)
    return np.concatenate([weights.swapaxes(1, 2), constants[:, None]], axis=1)
