"""Compares views whose features are already in memory."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Never

from xarray import DataArray

from fusion.api.result import Result
from fusion.cluster import runner_for
from fusion.errors import InputError
from fusion.evaluation.outcomes import check_task, order_of
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import covariate_rows, table_of
from fusion.features.table.schema import check_passed
from fusion.interfaces import Task
from fusion.pipeline.compare import Target, compare_table, study_of_table
from fusion.pipeline.repeats.in_memory import agreement_in_memory
from fusion.study import Compare
from fusion.study.robustness import RETEST, SECOND_READER
from fusion.study.sections import Level, Scheme, Search
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins

ColumnLike = Sequence[Any] | Any
Entries = str | Mapping[str, Any] | Sequence[Any] | Any
"""One entry or several: each a name, a mapping such as {"use": NAME, ...}, or an object."""
Repeated = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@blaming_plugins()
def compare(
    views: Mapping[str, Any] | DataArray,
    labels: ColumnLike | None = None,
    subjects: ColumnLike | None = None,
    *,
    durations: ColumnLike | None = None,
    events: ColumnLike | None = None,
    event_values: Any = None,
    subject_per_row: bool = False,
    samples: ColumnLike | None = None,
    sites: ColumnLike | None = None,
    covariates: Any = None,
    test: ColumnLike | None = None,
    augmented: ColumnLike | None = None,
    second_reader: Repeated | None = None,
    retest: Repeated | None = None,
    min_icc: float | None = None,
    positive: Any = None,
    order: ColumnLike | None = None,
    task: Task | None = None,
    strategies: Entries = (),
    models: Entries = (),
    metrics: Entries = (),
    selectors: Entries = (),
    keep: int | Sequence[int] = (),
    cleanse: bool = False,
    tune: bool = False,
    by: str = "channel",
    reference: str | Sequence[str] | None = None,
    search: Search | None = None,
    scheme: Scheme | None = None,
    folds: int = 5,
    repeats: int | None = None,
    nested: bool = True,
    permutations: int | None = None,
    refit_permutations: bool = False,
    permutation_models: Entries | None = None,
    permutation_strategies: Entries | None = None,
    level: Level | None = None,
    horizon: float | None = None,
    harmonise: bool = False,
    ignore_acquisition: str | Sequence[str] | None = None,
    balance: bool = False,
    explain: bool = False,
    analyses: Entries | None = None,
    skipped_analyses: str | Sequence[str] | None = None,
    costs: Mapping[str, float] = MappingProxyType({}),
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **unknown: Never,
) -> Result:
    """Find which views, strategy and model best predict the labels, and how well.

    Every split keeps a subject's rows together. The keywords from `strategies` to `seed` are the
    keys of `[compare]` in a study file. An entry is given by its name, as a mapping such as
    `{"use": "knn", "neighbours": 3}`, or as an object.

    Parameters
    ----------
    views : mapping or DataArray
        Each view's name and its (rows, features) array or DataFrame, with NaN for missing values. A
        table from `feature_table` may be given instead, and carries its own labels, subjects and
        other columns.
    labels : array-like
        The class or number to predict, for each row.
    subjects : array-like
        The patient, animal or donor that each row comes from.
    durations, events : array-like, optional
        Instead of `labels`: each row's time to an event or else to its last follow-up, and whether
        the event happened, written as 1 and 0, True and False, or words such as "dead" and "alive".
    event_values : value or list of values, optional
        The values of `events` that mean that it happened, if that is not clear from them.
    subject_per_row : bool
        Instead of `subjects`, states that every row is a different subject.
    samples : array-like, optional
        The sample of each row, where rows are patches of samples.
    sites : array-like, optional
        The site or batch of each row.
    covariates : DataFrame or mapping, optional
        Columns, such as age and sex, that the score is checked against. They are never features.
    test : array-like of bool, optional
        Marks the rows of an external test set.
    augmented : array-like of bool, optional
        Marks the rows that train models and are never scored.
    second_reader, retest : mapping or list of mappings, optional
        The features of some views from another reader's masks or from a repeat scan, as
        `{"ct": X2}`. They give ICCs, and never train a model. A DataFrame may lack some of its
        view's rows, and an array has NaN in them.
    min_icc : float, optional
        In each training fold, drop the features whose ICC with those repeats is lower.
    positive : str or number, optional
        The positive one of two classes.
    order : sequence, optional
        The classes from first to last, where they are stages.
    task : {"binary", "multiclass", "regression", "survival"}, optional
        By default, it is inferred from the labels.
    strategies : entry or list of entries
        The ways to fuse views. By default, those that suit the cohort.
    models : entry or list of entries
        The models to try, which may also be scikit-learn estimators. By default, those that suit
        the cohort.
    metrics : entry or list of entries
        The scores to report. The first one ranks the candidates.
    selectors : entry or list of entries
        The ways to rank features. Without one, models get every feature.
    keep : int or list of int
        The numbers of ranked features to try. By default 2, 4, 8, 16 and 32.
    cleanse : bool
        Whether to drop nearly constant and correlated features in each fold.
    tune : bool
        Whether to make each point of a model's grid of settings a candidate.
    by : str
        What forms a view: "channel", "modality", "extractor", or a tag such as "family".
    reference : str or list of str, optional
        The views that are had anyway, such as the clinical one. The run then says what the other
        views add to them.
    search : {"exhaustive", "forward", "backward", "together"}, optional
        Which sets of views are tried. By default all of them, unless the run is large.
    scheme : str, optional
        How subjects are split: "kfold", "holdout", "leave-one-subject-out", "leave-one-site-out" or
        "external". By default "kfold", or "external" with a test set.
    folds : int
        The folds of "kfold". There are never more than the smallest class has subjects.
    repeats : int, optional
        How often the scheme is repeated. By default 10, or 50 for "holdout", unless the run is
        large.
    nested : bool
        Whether to repeat the choice of a candidate inside each training set. This gives the score
        to quote.
    permutations : int, optional
        The number of shuffled labellings behind the p-value, or 0 for no p-value. By default 999,
        unless the run is large.
    refit_permutations : bool
        Whether to fit every model again for each labelling, so that the p-value covers them all.
        This is slow.
    permutation_models, permutation_strategies : entry or list of entries, optional
        What the p-value covers if none of `models`, or none of `strategies`, can be tested without
        fitting it again.
    level : {"subject", "sample", "patch"}, optional
        What is scored. By default subjects, or samples where labels vary within subjects.
    horizon : float, optional
        For a time to an event, the time at which survival is reported. By default a round time near
        the median duration.
    harmonise : bool
        Whether to remove site effects with ComBat, fitted on the training rows.
    ignore_acquisition : str or list of str, optional
        Differences in acquisition that are really biology, and so are not adjusted for, such as
        "missing view *". With "site", sites are scored together.
    balance : bool
        Whether to train on equally many subjects of each class.
    explain : bool
        Whether to add importances, group tests and pictures.
    analyses : entry or list of entries, optional
        Analyses to run besides the usual ones, or settings for one of the usual ones.
    skipped_analyses : str or list of str, optional
        The names of analyses to leave out.
    costs : mapping
        What it costs to acquire each view, to find the best set for a budget.
    seed : int
        Seeds the splits, the permutations and the models.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.
    **unknown
        Any other keyword is refused, with the nearest valid name.

    Returns
    -------
    Result
        The summary, every candidate's score and the held-out predictions.

    Examples
    --------
    In these simulated data, only the view "ct" differs between the classes.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(30) % 2
    >>> ct, pet = rng.normal(size=(30, 2)) + 9 * labels[:, None], rng.normal(size=(30, 2))
    >>> result = fusion.compare(
    ...     {"ct": ct, "pet": pet}, labels, subject_per_row=True, models="ridge", repeats=1
    ... )
    >>> result.summary["best"]["views"], result.summary["estimate"]["value"]
    (['ct'], 1.0)
    """
    settings = Compare.given_in(locals()) | unknown
    rows = {"label": labels, "subject": subjects, "sample": samples, "site": sites}
    rows |= {"duration": durations, "event": events}
    rows |= {"external": test, "augmented": augmented, **covariate_rows(covariates)}
    options = Compare.checked(settings)
    target = Target(None if positive is None else str(positive), task, order_of(order))
    check_task(task)
    runner = runner_for(jobs, progress, scheduler)
    given = {SECOND_READER: second_reader, RETEST: retest}
    sources = {source: each for source, each in given.items() if each is not None}
    if min_icc is not None and not sources:
        raise InputError("min_icc needs repeats. Pass them as second_reader= or retest=.")
    if not isinstance(views, DataArray):
        lay_out = partial(
            table_of, rows=rows, subject_per_row=subject_per_row, event_values=event_values
        )
        table, agreement = screen_table(lay_out(views)), None
        if sources:
            again = partial(lay_out, are_new=True)
            agreement = agreement_in_memory(views, table, sources, min_icc, again)
        # The run's own features.csv has no repeats, so no study could filter as this run does.
        study = study_of_table(table, options) if min_icc is None else None
        data = compare_table(table, options, target, runner, study, agreement=agreement)
        return Result(**vars(data))
    if sources:
        raise InputError(
            "With repeats, pass the views as a dict, or give fusion.run a study with [robustness]."
        )
    check_passed(views, subject_per_row or any(values is not None for values in rows.values()))
    return Result(**vars(compare_table(screen_table(views), options, target, runner, None)))
