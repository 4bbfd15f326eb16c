"""The p-value: would the whole search have done as well on labels that mean nothing?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.permuted_labels import Labellings, draw
from fusion.evaluation.inference.scoring import correlation
from fusion.evaluation.inference.sparse_signal import combine, sparse_evidence
from fusion.evaluation.outcomes import Labels
from fusion.evaluation.outcomes.within_groups import centre_within
from fusion.evaluation.search.candidates import ROW_PREDICTIONS, Method, SearchSpace
from fusion.evaluation.search.stepwise import all_subsets, stepwise
from fusion.interfaces import Floats, Integers, Subset
from fusion.tasks import Runner

SUBSETS_PER_TASK = 256
Batch = tuple[Method, Sequence[Subset], Integers]
"""Subsets of one family, and the labellings under which to try them."""


@dataclass(frozen=True)
class PermutationResult:
    """A p-value, and the labellings that it rests on. `complete` means that all were tried."""

    p_value: float
    statistic: float
    labellings: int
    complete: bool
    smallest_p: float


def permutation_test(
    search_space: SearchSpace,
    count: int,
    folds: int,
    repeats: int,
    seed: int,
    runner: Runner,
    tests_features: bool = False,
) -> PermutationResult | None:
    """Repeat the search under `count` shuffles of the labels, and compare their best scores.

    With `tests_features`, a labelling also counts by the evidence of its best single features.
    Return None if no shuffle differs from the true labels, as when no site holds two classes.
    """
    data = search_space.data
    data = replace(data.take(data.is_cross_validated[data.subject]), level=data.label_level)
    own = Labels(data.outcome, data.truth)
    outcome, scores = data.outcome.permutation_scores(data.truth)
    data = replace(data, outcome=outcome, targets=scores[data.unit])
    search_space = replace(search_space, data=data)
    labellings = draw(data, count, seed)
    if len(labellings.codes) == 1:
        return None
    if outcome != own.outcome:
        first = np.unique(labellings.codes[0], return_index=True)[1]
        labellings = replace(labellings, truth=own._replace(truth=own.truth[first]))
    # Folds stratified by the true labels would suit them better than any other labelling.
    everyone = np.ones(data.subjects, bool)
    blind = splits.kfold(data, everyone, min(folds, data.subjects), repeats, seed, blind=True)
    trial = partial(_correlations, search_space, blind, labellings)
    every = np.arange(len(labellings.codes))

    batches: list[Batch] = []
    highest = np.full(len(every), -np.inf)
    for family in search_space.families:
        views = search_space.views(family)
        if not search_space.searched(family):
            subsets = [(view,) for view in views] + [views]
        elif search_space.search == "exhaustive":
            subsets = all_subsets(views)
        else:
            subsets = [(view,) for view in views]
            highest = np.maximum(
                highest, _search_stepwise(search_space, family, trial, len(every), runner)
            )
        subsets = [
            each for each in subsets if search_space.candidate(family, each).family == family
        ]
        batches += _split_into_tasks(search_space, family, subsets, every)
    for batch, values in zip(
        batches, runner.map(trial, batches, "Permutations", resumable=True), strict=True
    ):
        highest[batch[2]] = np.maximum(highest[batch[2]], values.max(axis=0))
    overall = highest
    if tests_features:
        batches_of = np.array_split(every, -(-len(every) * data.truth.size // ROW_PREDICTIONS))
        evidence = partial(_single_features, data.filtered(), labellings)
        overall = combine(highest, np.concatenate(runner.map(evidence, batches_of)))
    return PermutationResult(
        p_value=float(np.mean(overall >= overall[0] - 1e-9)),
        statistic=float(highest[0]),
        labellings=len(every),
        complete=labellings.complete,
        smallest_p=labellings.smallest_p(outcome.has_swappable_labels),
    )


def is_smoother(search_space: SearchSpace, family: Method) -> bool:
    return (
        search_space.models[family.model].smoother
        and search_space.strategies[family.strategy].linear()
    )


def _split_into_tasks(
    search_space: SearchSpace, family: Method, subsets: Sequence[Subset], labellings: Integers
) -> list[Batch]:
    """Cut the work into tasks of bounded memory. Only a smoother takes many labellings."""
    size = max(1, 2 * ROW_PREDICTIONS // search_space.data.truth.size)
    size = size if is_smoother(search_space, family) else 1
    return [
        (family, subsets[start : start + SUBSETS_PER_TASK], labellings[first : first + size])
        for start in range(0, len(subsets), SUBSETS_PER_TASK)
        for first in range(0, len(labellings), size)
    ]


def _search_stepwise(
    search_space: SearchSpace, family: Method, trial: "partial[Floats]", count: int, runner: Runner
) -> Floats:
    """Return the highest statistic that a stepwise search finds under each labelling."""

    def score(options: list[list[Subset]]) -> list[Floats]:
        if is_smoother(search_space, family):
            wanted = sorted({subset for subsets in options for subset in subsets})
            batches = _split_into_tasks(
                search_space, family, wanted, np.flatnonzero(list(map(bool, options)))
            )
        else:
            batches = [(family, each, np.array([at])) for at, each in enumerate(options) if each]
        scores = [np.empty(len(subsets)) for subsets in options]
        for (_, subsets, numbers), values in zip(
            batches, runner.map(trial, batches, "Permutations", resumable=True), strict=True
        ):
            row = {subset: index for index, subset in enumerate(subsets)}
            for column, number in enumerate(numbers):
                for index, subset in enumerate(options[number]):
                    if subset in row:
                        scores[number][index] = values[row[subset], column]
        return scores

    assert search_space.direction
    paths = stepwise(
        [search_space.views(family)] * count, search_space.direction, score, to_the_end=False
    )
    return np.array([max(value for _, value in path) for path in paths])


def _centre(data: Dataset, labels: Floats) -> Floats:
    """Return (units, columns) labels less their mean, or their group's mean and any trends."""
    if data.unit_group is None:
        return np.asarray(labels - labels.mean(axis=0))
    centred = centre_within(labels, data.unit_group)
    if data.trends is not None:
        trends = data.per_unit(np.arange(data.rows), data.trends)[1]
        centred -= trends @ np.linalg.lstsq(trends, centred, rcond=1e-6)[0]
    return centred


def _single_features(data: Dataset, labellings: Labellings, numbers: Integers) -> Floats:
    truth = labellings.values[labellings.codes[numbers].T]
    return sparse_evidence(data, _centre(data, truth.reshape(len(truth), -1)).reshape(truth.shape))


def _correlations(
    search_space: SearchSpace, blind: Sequence[splits.Split], labellings: Labellings, batch: Batch
) -> Floats:
    """Return the test statistic of each subset under each labelling, as (subsets, labellings).

    It is the correlation of the labels with the pooled held-out scores, less their training prior.
    Where there are acquisition groups, the labels are those less their group's mean and any
    trends.
    """
    family, subsets, numbers = batch
    data = search_space.data
    truth = labellings.values[labellings.codes[numbers].T]  # (units, labellings, outputs)
    columns = truth.reshape(len(truth), -1)
    centred = _centre(data, columns)
    if data.unit_group is not None:
        # Only a smoother takes any numbers as targets. It then has no reason to learn the groups.
        columns = centred if is_smoother(search_space, family) else columns
    # A smoother's predictions for each unit's indicator are its weights, which serve every
    # labelling through one matrix product.
    by_weights = is_smoother(search_space, family) and len(truth) < columns.shape[1]
    targets = np.eye(len(truth)) if by_weights else columns
    outcome = data.outcome
    if labellings.truth and not is_smoother(search_space, family):  # It is fitted as in the run.
        outcome, targets = labellings.truth
        targets = targets[labellings.codes[numbers[0]]]
    shuffled = replace(data, outcome=outcome, targets=targets[data.unit])
    relabelled = replace(search_space, data=shuffled)

    total, squares, products = np.zeros((3, len(subsets), columns.shape[1]))
    for split in blind:
        fold = relabelled.fold(family.features, split)
        step = max(1, ROW_PREDICTIONS // (len(fold.test_rows) * columns.shape[1]))
        for start in range(0, len(subsets), step):
            part = slice(start, start + step)
            rows = relabelled.predict_rows(fold, family, subsets[part])
            units, scores = data.per_unit(fold.test_rows, rows)
            scores = scores - fold.prior
            if by_weights:
                scores = (scores.reshape(-1, len(truth)) @ centred).reshape(*scores.shape[:2], -1)
            total[part] += scores.sum(axis=1)
            squares[part] += np.einsum("suc,suc->sc", scores, scores)
            products[part] += np.einsum("suc,uc->sc", scores, centred[units])

    repeats = blind[-1].repeat + 1
    squares -= total**2 / (repeats * len(truth))

    def over_outputs(sums: Floats) -> Floats:
        return np.asarray(sums.reshape(*sums.shape[:-1], *truth.shape[1:]).sum(axis=-1))

    truth_squares = repeats * over_outputs(np.sum(centred**2, axis=0))
    return correlation(over_outputs(products), over_outputs(squares), truth_squares)
