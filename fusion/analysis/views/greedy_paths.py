"""The forward and the backward greedy path through the views."""

from dataclasses import dataclass, replace

import pandas as pd

from fusion.analysis.importance.subsampled_folds import first_splits
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.search.candidates import Method
from fusion.evaluation.search.resolve_entries import entries_for
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.evaluation.search.stepwise import stepwise
from fusion.interfaces import Floats, Subset
from fusion.study import Compare
from fusion.tasks import Runner


@dataclass(frozen=True)
class Paths:
    family: Method
    metric: str
    limits: tuple[float, float]
    splits: int
    steps: pd.DataFrame


def greedy_paths(evaluation: Evaluation, runner: Runner) -> Paths | None:
    """For the best candidate's family. None if it has one view."""
    scoreboard, search_space = evaluation.scoreboard, evaluation.plan.search_space
    family, names = evaluation.ranking[0].family, search_space.data.views
    if len(views := search_space.views(family)) < 2:
        return None
    all_scored = search_space.search == "exhaustive" and search_space.searched(family)
    if not search_space.searched(family):  # It would search again within each step.
        search_space = replace(
            search_space, strategies=entries_for(search_space.data, Compare(), []).strategies
        )
        family = family._replace(strategy=next(iter(search_space.strategies)))
    if not all_scored:  # A scoreboard of its own, so that nothing new can be picked.
        scoreboard = Scoreboard(
            search_space, first_splits(evaluation), False, runner, "Greedy paths"
        )

    def values(subsets: list[Subset]) -> Floats:
        return scoreboard.values_of([search_space.candidate(family, subset) for subset in subsets])

    steps = []
    for direction in ("forward", "backward"):
        path = stepwise(
            [views], direction, lambda asked: [merit(search_space.metric, values(*asked))]
        )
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
    return Paths(
        family, metric, search_space.metric.limits, len(scoreboard.splits), pd.DataFrame(steps)
    )
