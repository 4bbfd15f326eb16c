"""Scores the pilot's method again with fewer and fewer training subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.intervals import ScoreWithSpread, held_out_ratio, mean_of_defined
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Integers
from fusion.tasks import Runner

SHARES = (0.25, 0.375, 0.5, 0.75, 1)
"""The shares of a fold's training subjects that are tried."""
FEWEST_SUBJECTS = 5
FEWEST_OF_A_CLASS = 2
MOST_REPEATS = 5
BUDGET = 5
"""Seconds on one core, as the entries' own `cost` reckons them."""
COLUMNS = ["views", "training_subjects", "value", "low", "high"]


@dataclass(frozen=True)
class LearningCurve:
    """Held-out scores by the number of training subjects."""

    table: pd.DataFrame
    rise: dict[str, float] | None
    """What the first candidate gains from `start` to `end` subjects, about twice as many."""


NO_CURVE = LearningCurve(pd.DataFrame(columns=COLUMNS), None)


def learning_curve(plan: Plan, candidates: Sequence[Candidate], runner: Runner) -> LearningCurve:
    """Score the candidates on the same held-out subjects at each size, so that sizes compare."""
    space, data = plan.search_space, plan.search_space.data
    repeats = _count_repeats(plan, candidates)
    whole = splits.kfold(data, data.is_cross_validated, plan.folds, repeats, plan.seed)
    whole = splits.with_train_only(data, whole)
    sizes = _training_sizes(data, min(int(each.train.sum()) for each in whole))
    if len(sizes) < 2:
        return NO_CURVE
    thinned = [thin(data, split, size) for size in sizes for split in whole]
    scoreboard = Scoreboard(space, thinned, False, runner, "Learning curve")
    scoreboard.add(candidates)
    # One column for each candidate and size, in that order.
    by_size = scoreboard.split_scores.reshape(len(sizes), len(whole), -1)
    scores = by_size.transpose(1, 2, 0).reshape(len(whole), -1)
    measured = ScoreWithSpread(mean_of_defined(scores), scores, held_out_ratio(data, whole))
    low, high = measured.interval(space.metric, data, data.is_cross_validated)
    names = ["+".join(data.views[view] for view in each.views) for each in candidates]
    columns = np.repeat(names, len(sizes)), np.tile(sizes, len(names)), measured.value, low, high
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    table = table.dropna(subset="value").reset_index(drop=True)

    half, last = int(np.abs(sizes[:-1] - sizes[-1] / 2).argmin()), len(sizes) - 1
    gain = measured.difference(*((last, half) if space.metric.higher_is_better else (half, last)))
    if np.isnan(gain.value[0]) or sizes[last] < 1.5 * sizes[half]:
        return LearningCurve(table, None)
    span = space.metric.limits[1] - space.metric.limits[0]
    (least,), (most,) = gain.limits(-span, span)
    ends = {"start": int(sizes[half]), "end": int(sizes[last])}
    return LearningCurve(table, {"value": gain.value[0], "low": least, "high": most, **ends})


def thin(data: Dataset, split: splits.Split, size: int) -> splits.Split:
    """Keep `size` of the training subjects, with the labels spread as they were.

    A smaller size keeps some of the subjects of a larger one.
    """
    members = split.train.nonzero()[0]
    rng = np.random.default_rng([split.seed, 4])
    strata = data.outcome.strata(data.stratum[members], FEWEST_SUBJECTS)
    turn = np.empty(len(members))
    for stratum in np.unique(strata):
        place = rng.permutation(int((strata == stratum).sum()))
        turn[strata == stratum] = (place + rng.random()) / len(place) - (place < FEWEST_OF_A_CLASS)
    train = np.zeros(data.subjects, bool)
    train[members[np.argsort(turn)[:size]]] = True
    return replace(split, train=train)


def fewest_subjects(data: Dataset, of_each_class: int) -> float:
    """Return the size of a cohort like this one whose rarest class has so many subjects."""
    return of_each_class / float(data.holds[~data.is_external].mean(axis=0).min(initial=1))


def _training_sizes(data: Dataset, most: int) -> Integers:
    fewest = np.ceil(max(FEWEST_SUBJECTS, fewest_subjects(data, FEWEST_OF_A_CLASS)))
    sizes = np.clip(np.round(most * np.array(SHARES)), fewest, most)
    return np.unique(sizes).astype(np.int64)


def _count_repeats(plan: Plan, candidates: Sequence[Candidate]) -> int:
    space, (family, views) = plan.search_space, candidates[0]
    fits = len(candidates) - 1 + space.strategies[family.strategy].fits(len(views), 1)
    width = space.data.sets[family.features].edges[-1]
    fit = space.models[family.model].cost(space.data.rows // 2 + 1, width)
    affordable = BUDGET / max(len(SHARES) * plan.folds * fits * fit, 1e-9)
    return int(np.clip(min(affordable, 500 / space.data.subjects), 1, MOST_REPEATS))
