"""Asks each of a run's strategies to explain itself."""

from collections.abc import Iterator, Sequence

from fusion.analysis.importance.subsampled_folds import Excerpt, Scope, excerpts
from fusion.evaluation.data.average_patches import MOST_ROWS
from fusion.evaluation.evaluate import Evaluation
from fusion.interfaces import Exhibit, Trial
from fusion.tasks import Runner


def own_accounts(evaluation: Evaluation, runner: Runner) -> Iterator[tuple[Scope, Exhibit]]:
    """Each strategy's exhibits, for the feature set and model that it fuses best with."""
    fused = [each.family for each in evaluation.ranking if len(each.views) > 1]
    for name in evaluation.plan.contest.strategies:
        if family := next((each for each in fused if each.strategy == name), None):
            parts = excerpts(evaluation, family, MOST_ROWS)
            # A lone task stays in this process, as it must: a drawing cannot be sent back.
            for exhibit in runner.map(_account, [parts])[0]:
                yield Scope.of(parts), exhibit


def _account(parts: list[Excerpt]) -> Sequence[Exhibit]:
    contest, family = parts[0].contest, parts[0].family
    return contest.strategies[family.strategy].explain(
        map(_trial, parts), contest.views(family), contest.models[family.model]
    )


def _trial(part: Excerpt) -> Trial:
    data, rows = part.contest.data, part.fold.test_rows
    units, _ = data.per_unit(rows, data.targets[rows])
    return Trial(part.fold, data.truth[units], lambda values: data.per_unit(rows, values)[1])
