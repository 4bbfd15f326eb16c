"""Permutation importance: what the score loses when held-out subjects exchange values."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from fusion.analysis.importance.feature_blocks import players
from fusion.analysis.importance.subsampled_folds import Scope, SubsampledFold, excerpts
from fusion.evaluation.data.dataset import starts
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import HeldOut, merit, score
from fusion.interfaces import Floats, Integers
from fusion.tasks import Runner

HELD_OUT_ROWS = 250
CHANGED_ROWS = 20_000
"""For the features, and again for the views. It sets the repeats, within their limits."""
REPEATS = (2, 20)


@dataclass(frozen=True)
class PermutationImportance:
    scope: Scope
    metric: str
    by_feature: pd.DataFrame
    by_view: pd.DataFrame
    feature_repeats: int
    view_repeats: int


def reliance(evaluation: Evaluation, runner: Runner) -> PermutationImportance:
    """For the best candidate's family, on all views."""
    data, family = evaluation.plan.search_space.data, evaluation.ranking[0].family
    parts = excerpts(evaluation, family, HELD_OUT_ROWS)
    scope = Scope.of(parts)
    player, about = players(data, family.features)
    used, view = np.unique(data.sets[family.features].view, return_inverse=True)
    tables = about, pd.DataFrame({"view": np.array(data.views)[used]})
    repeats = [int(np.clip(CHANGED_ROWS // (scope.rows * len(each)), *REPEATS)) for each in tables]
    task = partial(losses, list(zip((player, view), repeats, strict=True)))
    found = zip(*runner.map(task, parts, "Permutation importance"), strict=True)
    by_feature, by_view = (
        table.assign(importance=(lost := pd.DataFrame(np.vstack(each))).mean(), sd=lost.std())
        for table, each in zip(tables, found, strict=True)
    )
    return PermutationImportance(
        scope, next(iter(evaluation.plan.metrics)), by_feature, by_view, *repeats
    )


def losses(groupings: list[tuple[Integers, int]], part: SubsampledFold) -> list[Floats]:
    """For each grouping of the features and its repeats, the merit lost: (repeats, groups)."""
    fold, data, metric = part.fold, part.search_space.data, part.search_space.metric
    values, rows = np.hstack(fold.test), np.arange(len(fold.test_rows))
    rng = np.random.default_rng(fold.seed)
    subject, sample = data.subject[fold.test_rows], data.sample[fold.test_rows]
    exchanged = [values[donors(subject, sample, rng)] for _ in range(max(n for _, n in groupings))]
    changed = (
        (np.where(group == each, other, values), rows)
        for group, repeats in groupings
        for other in exchanged[:repeats]
        for each in range(group.max() + 1)
    )
    predicted = part.answers(chain([(values, rows)], changed))
    held = HeldOut.of_rows(
        data, fold.test_rows, fold.prior, predicted.reshape(-1, len(rows), len(fold.prior))
    )
    merits = merit(metric, score(metric, data.truth[held.units], held.predicted))
    ends = np.cumsum([repeats * (group.max() + 1) for group, repeats in groupings])
    lost = np.split(merits[0] - merits[1:], ends[:-1])
    return [each.reshape(repeats, -1) for each, (_, repeats) in zip(lost, groupings, strict=True)]


def donors(subject: Integers, sample: Integers, rng: np.random.Generator) -> Integers:
    """For each row, the row whose values it takes. All of a subject's come from one subject.

    A donor's samples come in random order, since their place may follow their label, and its rows
    repeat if it has too few.
    """
    first = starts(subject)
    counts = np.diff(first, append=len(subject))
    donor = np.repeat(rng.permutation(len(first)), counts)
    place = np.arange(len(subject)) - np.repeat(first, counts)
    shuffled = np.lexsort((rng.random(sample.max() + 1)[sample], subject))
    return np.asarray(shuffled[first[donor] + place % counts[donor]])
