"""Carries out a plan: scores the candidates, nests the choice and permutes the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from fusion.errors import InputError
from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.intervals import (
    ScoreWithSpread,
    bootstrap,
    held_out_ratio,
    mean_of_defined,
)
from fusion.evaluation.inference.permutation import PermutationResult, permutation_test
from fusion.evaluation.inference.scoring import HeldOut, per_split, pooled
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.evaluation.search.nested import InnerChoice, NestedPredictions, apply, nest
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Mask, Metric
from fusion.tasks import Runner
from fusion.tasks.failures import find_plugin

SCORING = "Scoring candidates"


@dataclass(frozen=True)
class Evaluation:
    """The held-out predictions of a comparison, from which all of its scores are computed."""

    plan: Plan
    scoreboard: Scoreboard
    """Every candidate, scored without any external test subjects."""
    ranking: list[Candidate]
    nested: list[NestedPredictions]
    """The predictions in each of `nested_splits`. It is empty where there is no estimate."""
    nested_splits: Sequence[splits.Split]
    test: PermutationResult | None
    interval_scores: Scoreboard
    """The scores behind the intervals. It is `scoreboard`, except where subjects are left out one
    at a time: one subject has no score, so the spread then comes from repeated k-fold."""
    spread_nested: list[NestedPredictions]
    """The nested predictions in the splits of `interval_scores`."""

    @property
    def scored_subjects(self) -> Mask:
        """Whether each subject counts in the estimate. A site with one label may have no score."""
        if self.plan.scheme != "leave-one-site-out":
            return np.asarray(np.any([split.test for split in self.nested_splits], axis=0))
        scored = ~np.isnan(self.scoreboard.split_scores).all(axis=1)
        return np.asarray(
            np.array([split.test for split in self.nested_splits])[scored].any(axis=0)
        )

    def data_for(self, metric: Metric) -> Dataset:
        """Return the dataset as a metric scores it.

        The metric that picks, and any that compares subjects, stay within acquisition groups. The
        others describe the calls as a user would get them, over all subjects.
        """
        space = self.plan.search_space
        return space.data if metric is space.metric or metric.relative else space.data.ungrouped

    def candidates(self, metric: Metric) -> ScoreWithSpread:
        """Return the score of each candidate on the scoreboard."""
        if metric is self.plan.search_space.metric and not self.scoreboard.pooled:
            ratio = held_out_ratio(self.plan.search_space.data, self.scoreboard.splits)
            return ScoreWithSpread(self.scoreboard.values, self.scoreboard.split_scores, ratio)
        held, spread = (
            each.with_rules(each.candidates) if metric.needs_calls else each.held
            for each in (self.scoreboard, self.interval_scores)
        )
        measured = self._measure(metric, held, spread)
        measured.value[
            [self.scoreboard.place[candidate] for candidate in self.scoreboard.failed]
        ] = np.nan
        return measured

    def choices(self, metric: Metric) -> ScoreWithSpread:
        """Return the nested score of each way to choose, such as `ESTIMATE` and `BLEND`."""
        if self.plan.scheme == "external":
            return bootstrap(self.data_for(metric), metric, self.nested[0], self.plan.seed)
        return self._measure(metric, self.nested, self.spread_nested)

    def _measure(
        self, metric: Metric, held: Sequence[HeldOut], spread: Sequence[HeldOut]
    ) -> ScoreWithSpread:
        data = self.data_for(metric)
        scores = per_split(data, metric, spread)
        value = pooled(data, metric, held) if self.scoreboard.pooled else mean_of_defined(scores)
        return ScoreWithSpread(value, scores, held_out_ratio(data, self.interval_scores.splits))


def evaluate(plan: Plan, runner: Runner) -> Evaluation:
    """Make the splits of the plan's scheme, and run the search, nesting and test on them."""
    search_space, data = plan.search_space, plan.search_space.data
    training, dealt = ~data.is_external, data.is_cross_validated
    if plan.scheme == "holdout":
        outer = splits.holdout(data, dealt, plan.repeats, plan.seed)
    elif plan.scheme == "leave-one-site-out":
        outer = splits.leave_one_site_out(data, dealt, plan.seed)
    else:
        outer = splits.kfold(data, dealt, plan.folds, plan.repeats, plan.seed)
    outer = splits.with_train_only(data, outer, plan.scheme == "leave-one-site-out")

    if not _can_compare(search_space, outer):
        search_space = replace(search_space, data=data.ungrouped)
        plan = replace(plan, search_space=search_space, nested=False)
    scoreboard = interval_scores = Scoreboard(search_space, outer, False, runner, SCORING)
    if plan.scheme == "leave-one-subject-out":
        one_by_one = splits.with_train_only(data, splits.leave_one_subject_out(dealt, plan.seed))
        scoreboard = Scoreboard(search_space, one_by_one, True, runner, SCORING)
    scoreboard.search()
    interval_scores.add(scoreboard.candidates)
    if len(scoreboard.failed) == len(scoreboard.place):
        _raise_first_failure(scoreboard)
    if np.isnan(scoreboard.values).all():
        raise InputError(
            f"The metric is undefined in every split of the scheme '{plan.scheme}', as happens "
            "when no held-out set has two different labels. Use another scheme or metric."
        )
    ranking = scoreboard.ranking()

    nested_splits = scoreboard.splits
    nested = spread_nested = []
    if plan.nested and plan.scheme == "external":
        nested_splits = [splits.Split(training, ~training, plan.seed)]
        nested = [apply(search_space, InnerChoice.with_sides(scoreboard), nested_splits[0])]
    elif plan.nested:
        nested = nest(scoreboard, runner)
        spread_nested = nested if interval_scores is scoreboard else nest(interval_scores, runner)

    test = against_chance(plan, runner)
    return Evaluation(
        plan, scoreboard, ranking, nested, nested_splits, test, interval_scores, spread_nested
    )


def against_chance(plan: Plan, runner: Runner) -> PermutationResult | None:
    """Run the plan's permutation test, if it has one."""
    if not (plan.permutations and plan.is_tested):
        return None
    return permutation_test(
        plan.permuted,
        plan.permutations,
        plan.permutation_folds,
        plan.permutation_repeats,
        plan.seed,
        runner,
        plan.tests_features,
    )


def _can_compare(search_space: SearchSpace, outer: Sequence[splits.Split]) -> bool:
    """Return whether some split holds out subjects of one group whose labels differ."""
    data = search_space.data
    if data.group is None:
        return True
    targets, held = data.outcome.fit_targets(data.truth), []
    for split in outer:
        units = np.flatnonzero(split.test[data.subject[data.first_row]])
        held.append(HeldOut(units, targets[0], targets[None, units]))
    return not np.isnan(per_split(data, search_space.metric, held)).all()


def _raise_first_failure(scoreboard: Scoreboard) -> NoReturn:
    """Fit a failed candidate once more, because only its error can tell whose fault it is."""
    ((family, views), reason), search_space = (
        next(iter(scoreboard.failed.items())),
        scoreboard.search_space,
    )
    refusal = InputError(
        f"Every candidate failed to fit, starting with the model '{family.model}'. {reason}"
    )
    try:
        for split in scoreboard.splits:
            search_space.predict_strictly(
                search_space.fold(family.features, split), family, [views]
            )
    except Exception as error:
        if find_plugin(error):
            raise
        raise refusal from error
    raise refusal
