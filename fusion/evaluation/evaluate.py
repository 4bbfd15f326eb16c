"""Carries out a plan under its scheme."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from fusion.errors import InputError
from fusion.evaluation import splits
from fusion.evaluation.inference.intervals import (
    Measured,
    bootstrap,
    held_out_ratio,
    mean_of_defined,
)
from fusion.evaluation.inference.permutation import Test, permutation_test
from fusion.evaluation.inference.scoring import HeldOut, per_split, pooled
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.nested import Nested, Picks, apply, nest
from fusion.evaluation.search.scoreboard import Board
from fusion.interfaces import Mask, Metric
from fusion.tasks import Runner
from fusion.tasks.failures import find_plugin

SCORING = "Scoring candidates"


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    board: Board
    """Every candidate, scored without any external test subjects."""
    ranking: list[Candidate]
    nested: list[Nested]
    """For each of `nested_splits`. Empty where there is no estimate."""
    nested_splits: Sequence[splits.Split]
    test: Test | None
    spread_board: Board
    spread_nested: list[Nested]
    """As `board` and `nested`, but on repeated k-fold where one subject is left out at a time."""

    @property
    def scored_subjects(self) -> Mask:
        """Those whose nested predictions count. A site with one label may have no score."""
        if self.plan.scheme != "leave-one-site-out":
            return np.asarray(np.any([split.test for split in self.nested_splits], axis=0))
        scored = ~np.isnan(self.board.split_scores).all(axis=1)
        return np.asarray(
            np.array([split.test for split in self.nested_splits])[scored].any(axis=0)
        )

    def candidates(self, metric: Metric) -> Measured:
        """The score of each candidate on the board."""
        if metric is self.plan.contest.metric and not self.board.pooled:
            ratio = held_out_ratio(self.plan.contest.data, self.board.splits)
            return Measured(self.board.values, self.board.split_scores, ratio)
        measured = self._measure(metric, self.board.held, self.spread_board.held)
        measured.value[[self.board.place[candidate] for candidate in self.board.failed]] = np.nan
        return measured

    def choices(self, metric: Metric) -> Measured:
        """The score of each way to choose, in the order that `nested` defines."""
        if self.plan.scheme == "external":
            return bootstrap(self.plan.contest.data, metric, self.nested[0], self.plan.seed)
        return self._measure(metric, self.nested, self.spread_nested)

    def _measure(
        self, metric: Metric, held: Sequence[HeldOut], spread: Sequence[HeldOut]
    ) -> Measured:
        data = self.plan.contest.data
        scores = per_split(data, metric, spread)
        value = pooled(data, metric, held) if self.board.pooled else mean_of_defined(scores)
        return Measured(value, scores, held_out_ratio(data, self.spread_board.splits))


def evaluate(plan: Plan, runner: Runner) -> Evaluation:
    contest, data = plan.contest, plan.contest.data
    training, dealt = ~data.is_external, data.is_dealt
    if plan.scheme == "holdout":
        outer = splits.holdout(data, dealt, plan.repeats, plan.seed)
    elif plan.scheme == "leave-one-site-out":
        outer = splits.leave_one_site_out(data, dealt, plan.seed)
    else:
        outer = splits.kfold(data, dealt, plan.folds, plan.repeats, plan.seed)
    outer = splits.with_train_only(data, outer, plan.scheme == "leave-one-site-out")

    board = spread_board = Board(contest, outer, False, runner, SCORING)
    if plan.scheme == "leave-one-subject-out":
        one_by_one = splits.with_train_only(data, splits.leave_one_subject_out(dealt, plan.seed))
        board = Board(contest, one_by_one, True, runner, SCORING)
    board.search()
    spread_board.add(board.candidates)
    if len(board.failed) == len(board.place):
        _raise_first_failure(board)
    if np.isnan(board.values).all():
        raise InputError(
            f"The metric is undefined in every split of the scheme '{plan.scheme}', as happens "
            "when no held-out set has two different labels. Use another scheme or metric."
        )
    ranking = board.ranking()

    nested_splits = board.splits
    nested = spread_nested = []
    if plan.nested and plan.scheme == "external":
        nested_splits = [splits.Split(training, ~training, plan.seed)]
        nested = [apply(contest, Picks.of(board), nested_splits[0])]
    elif plan.nested:
        nested = nest(board, runner)
        spread_nested = nested if spread_board is board else nest(spread_board, runner)

    test = None
    if plan.permutations:
        test = permutation_test(
            plan.permuted,
            plan.permutations,
            plan.blind_folds,
            plan.blind_repeats,
            plan.seed,
            runner,
        )
    return Evaluation(
        plan, board, ranking, nested, nested_splits, test, spread_board, spread_nested
    )


def _raise_first_failure(board: Board) -> NoReturn:
    """Fit a failed candidate once more, because only its error can tell whose fault it is."""
    ((family, views), reason), contest = next(iter(board.failed.items())), board.contest
    refusal = InputError(
        f"Every candidate failed to fit, starting with the model '{family.model}'. {reason}"
    )
    try:
        for split in board.splits:
            contest.predict_strictly(contest.fold(family.features, split), family, [views])
    except Exception as error:
        if find_plugin(error):
            raise
        raise refusal from error
    raise refusal
