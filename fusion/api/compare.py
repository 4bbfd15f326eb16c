"""The call `compare`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xarray import DataArray

from fusion.api.result import Result
from fusion.cluster import runner_for
from fusion.evaluation.data.outcome import check_task, order_of
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import covariate_rows, table_of
from fusion.features.table.schema import check_passed
from fusion.interfaces import Task
from fusion.pipeline.compare import Target, compare_table, study_of_table
from fusion.study import Compare
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    pass

ColumnLike = Sequence[Any] | Any


@blaming_plugins()
def compare(
    views: Mapping[str, Any] | DataArray,
    labels: ColumnLike | None = None,
    subjects: ColumnLike | None = None,
    *,
    subject_per_row: bool = False,
    samples: ColumnLike | None = None,
    sites: ColumnLike | None = None,
    covariates: Any = None,
    test: ColumnLike | None = None,
    augmented: ColumnLike | None = None,
    positive: Any = None,
    order: ColumnLike | None = None,
    task: Task | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Compare the views and their combinations.

    `views` maps each name to a (rows, features) array or DataFrame, with NaN for what is missing.
    `labels`, `subjects`, `samples` and `sites` have one value for each row; `test` and `augmented`
    are true for the rows of an external test set, and for rows that only train. A table from
    `feature_table` carries all of these itself. `order` lists the classes from first to last, where
    they are stages. `covariates` is a DataFrame or dict of columns, such as age and sex, that the
    score is checked against.

    The other keywords are those of `[compare]` in a study file, such as `models`, `strategies`,
    `search`, `folds`, `repeats`, `nested`, `permutations` and `seed`. A model may also be a
    scikit-learn estimator. `jobs` is the number of cores, all by default, and `scheduler` the
    address of a Dask scheduler whose workers take the tasks.
    """
    rows = {"label": labels, "subject": subjects, "sample": samples, "site": sites}
    rows |= {"external": test, "augmented": augmented, **covariate_rows(covariates)}
    options = Compare.checked(settings)
    target = Target(None if positive is None else str(positive), task, order_of(order))
    check_task(task)
    runner = runner_for(jobs, progress, scheduler)
    if not isinstance(views, DataArray):
        table = screen_table(table_of(views, rows, subject_per_row))
        return Result(
            **vars(compare_table(table, options, target, runner, study_of_table(table, options)))
        )
    check_passed(views, subject_per_row or any(values is not None for values in rows.values()))
    return Result(**vars(compare_table(screen_table(views), options, target, runner, None)))
