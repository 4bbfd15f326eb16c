"""Asks each of a run's strategies to explain itself."""

from collections.abc import Iterator, Sequence

from fusion.analysis.importance.subsampled_folds import Scope, SubsampledFold, excerpts
from fusion.evaluation.data.average_patches import MOST_ROWS
from fusion.evaluation.evaluate import Evaluation
from fusion.interfaces import Exhibit, Trial
from fusion.tasks import Runner


def strategy_exhibits(evaluation: Evaluation, runner: Runner) -> Iterator[tuple[Scope, Exhibit]]:
    """Each strategy's exhibits, for the feature set and model that it fuses best with."""
    fused = [each.family for each in evaluation.ranking if len(each.views) > 1]
    for name in evaluation.plan.search_space.strategies:
        if family := next((each for each in fused if each.strategy == name), None):
            parts = excerpts(evaluation, family, MOST_ROWS)
            # A lone task stays in this process, as it must: a drawing cannot be sent back.
            for exhibit in runner.map(_account, [parts])[0]:
                yield Scope.of(parts), exhibit


def _account(parts: list[SubsampledFold]) -> Sequence[Exhibit]:
    search_space, family = parts[0].search_space, parts[0].family
    return search_space.strategies[family.strategy].explain(
        map(_trial, parts), search_space.views(family), search_space.models[family.model]
    )


def _trial(part: SubsampledFold) -> Trial:
    data, rows = part.search_space.data, part.fold.test_rows
    units, _ = data.per_unit(rows, data.targets[rows])
    return Trial(part.fold, data.truth[units], lambda values: data.per_unit(rows, values)[1])
