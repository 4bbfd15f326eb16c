"""What each view, and each pair of views, adds."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import mean_of_defined
from fusion.evaluation.inference.scoring import (
    HeldOut,
    merit,
    per_split,
    pooled,
    rules_from,
    scores_calls,
)
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.evaluation.search.stepwise import all_subsets
from fusion.interfaces import Floats, Integers, Subset

SAMPLED_ORDERS = 16
Worth = Callable[[Sequence[Subset]], Floats]
"""A function that gives how far each subset's score lies above chance."""


def contributions(evaluation: Evaluation) -> dict[str, Any] | None:
    """Return the Shapley values and the pairs' synergies, for the best method that fuses views."""
    scoreboard, search_space = evaluation.scoreboard, evaluation.scoreboard.search_space
    fused = (
        c.family for c in evaluation.ranking if len(c.views) > 1 and search_space.searched(c.family)
    )
    if (family := next(fused, None)) is None:
        return None
    views, names = search_space.views(family), search_space.data.views
    # What the search did not visit is scored apart, so that it can never be picked.
    extra = Scoreboard(
        search_space, scoreboard.splits, scoreboard.pooled, scoreboard.runner, "Shares of the views"
    )
    chance = _chance(scoreboard)

    def worth(subsets: Sequence[Subset]) -> Floats:
        candidates = [search_space.candidate(family, subset) for subset in subsets]
        extra.add(each for each in candidates if each not in scoreboard.place)
        values = [
            _value(each, scoreboard if each in scoreboard.place else extra) for each in candidates
        ]
        return merit(search_space.metric, np.array(values) - chance)

    exact = search_space.search == "exhaustive" or 2 ** len(views) <= SAMPLED_ORDERS * len(views)
    shares = shapley(views, worth) if exact else sampled_shapley(views, worth, evaluation.plan.seed)
    alone = dict(zip(views, worth([(view,) for view in views]), strict=True))
    pairs = list(combinations(views, 2))
    return {
        **family._asdict(),
        "chance": chance,
        "exact": exact,
        "shapley": {names[view]: shares[view] for view in views},
        "pairs": [
            {
                "views": [names[a], names[b]],
                "synergy": together - max(alone[a], alone[b]),
                "redundancy": max(alone[a], 0) + max(alone[b], 0) - max(together, 0),
            }
            for (a, b), together in zip(pairs, worth(pairs), strict=True)
        ],
    }


def shapley(views: Subset, worth: Worth) -> dict[int, float]:
    """Return each view's gain, averaged over every order in which the views could be added."""
    subsets = all_subsets(views)
    value: dict[Subset, float] = {(): 0.0, **dict(zip(subsets, worth(subsets), strict=True))}
    shares = dict.fromkeys(views, 0.0)
    for subset in subsets:
        weight = 1 / (len(subset) * comb(len(views), len(subset)))
        for at, view in enumerate(subset):
            shares[view] += weight * (value[subset] - value[subset[:at] + subset[at + 1 :]])
    return shares


def sampled_shapley(views: Subset, worth: Worth, seed: int) -> dict[int, float]:
    """Estimate the Shapley values from a few random orders and their reverses."""
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(views).tolist() for _ in range(SAMPLED_ORDERS // 2)]
    orders += [order[::-1] for order in orders]
    prefixes = [tuple(sorted(order[: size + 1])) for order in orders for size in range(len(views))]
    gains = np.diff(worth(prefixes).reshape(len(orders), -1), axis=1, prepend=0)
    return {view: float(gains[np.array(orders) == view].mean()) for view in views}


def best_by_size(ranking: Sequence[Candidate]) -> list[Candidate]:
    best: dict[int, Candidate] = {}
    for candidate in ranking:
        best.setdefault(len(candidate.views), candidate)
    return [best[size] for size in sorted(best)]


def best_by_budget(
    ranking: Sequence[Candidate], costs: Mapping[int, float]
) -> list[tuple[float, Candidate]]:
    """Return the candidates that no candidate of equal or lower cost beats, cheapest first."""
    front: list[tuple[float, Candidate]] = []
    for candidate in ranking:
        cost = sum(costs[view] for view in candidate.views)
        if not front or cost < front[-1][0]:
            front.append((cost, candidate))
    return front[::-1]


def smallest_sufficient(evaluation: Evaluation) -> Candidate:
    """Return the best of the smallest candidates within one standard error of the best of all."""
    scoreboard, metric = evaluation.scoreboard, evaluation.plan.search_space.metric
    best = scoreboard.place[evaluation.ranking[0]]
    merits = merit(metric, scoreboard.values)
    error = evaluation.candidates(metric).standard_error()[best]
    # A score that is perfect in every fold has no spread, yet a small cohort leaves it unsure.
    data = scoreboard.search_space.data
    counts = data.holds[data.is_cross_validated].sum(axis=0)
    if limits := metric.interval(
        scoreboard.values[[best]], counts, int(data.is_cross_validated.sum())
    ):
        error = max(error, (limits[1][0] - limits[0][0]) / (2 * 1.96))
    floor = merits[best] - error - 1e-12
    close = (each for each in evaluation.ranking if merits[scoreboard.place[each]] >= floor)
    return min(close, key=lambda each: len(each.views))


def _value(candidate: Candidate, scoreboard: Scoreboard) -> float:
    return float(scoreboard.values[scoreboard.place[candidate]])


def _chance(scoreboard: Scoreboard) -> float:
    """Return the score of predicting the training prior for everyone."""
    data, metric = scoreboard.search_space.data, scoreboard.search_space.metric

    def guess(units: Integers, prior: Floats, rules: Floats | None = None) -> HeldOut:
        return HeldOut(units, prior, np.tile(prior, (1, len(units), 1)), rules=rules)

    held = []
    for split, each in zip(scoreboard.splits, scoreboard.held, strict=True):
        rules = None
        # The prior calls a class by itself, but only a rule makes it the training rows' survival.
        if scores_calls(data, metric) and not data.outcome.classes:
            trained = np.flatnonzero(split.train[data.subject[data.first_row]])
            rules = rules_from(data, [guess(trained, each.prior)])
        held.append(guess(each.units, each.prior, rules))
    if scoreboard.pooled:
        return float(pooled(data, metric, held)[0])
    return float(mean_of_defined(per_split(data, metric, held))[0])
