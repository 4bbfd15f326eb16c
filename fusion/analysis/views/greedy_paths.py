"""The forward and the backward greedy path through the views."""

from dataclasses import dataclass, replace

import pandas as pd

from fusion.analysis.importance.subsampled_folds import first_splits
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.search.candidates import Family
from fusion.evaluation.search.resolve_entries import entries_for
from fusion.evaluation.search.scoreboard import Board
from fusion.evaluation.search.stepwise import stepwise
from fusion.interfaces import Floats, Subset
from fusion.study import Compare
from fusion.tasks import Runner


@dataclass(frozen=True)
class Paths:
    family: Family
    metric: str
    limits: tuple[float, float]
    splits: int
    steps: pd.DataFrame


def greedy_paths(evaluation: Evaluation, runner: Runner) -> Paths | None:
    """For the best candidate's family. None if it has one view."""
    board, contest = evaluation.board, evaluation.plan.contest
    family, names = evaluation.ranking[0].family, contest.data.views
    if len(views := contest.views(family)) < 2:
        return None
    all_scored = contest.search == "exhaustive" and contest.searched(family)
    if not contest.searched(family):  # It would search again within each step.
        contest = replace(contest, strategies=entries_for(contest.data, Compare(), []).strategies)
        family = family._replace(strategy=next(iter(contest.strategies)))
    if not all_scored:  # A board of its own, so that nothing new can be picked.
        board = Board(contest, first_splits(evaluation), False, runner, "Greedy paths")

    def values(subsets: list[Subset]) -> Floats:
        return board.values_of([contest.candidate(family, subset) for subset in subsets])

    steps = []
    for direction in ("forward", "backward"):
        path = stepwise([views], direction, lambda asked: [merit(contest.metric, values(*asked))])
        before = views if direction == "backward" else ()
        for subset, _ in path[0]:
            steps.append(
                {
                    "direction": direction,
                    "size": len(subset),
                    "changed": "".join(names[view] for view in set(subset) ^ set(before)),
                    "views": "+".join(names[view] for view in subset),
                    "value": values([subset])[0],
                }
            )
            before = subset
    metric = next(iter(evaluation.plan.metrics))
    return Paths(family, metric, contest.metric.limits, len(board.splits), pd.DataFrame(steps))
