"""Measures the information in the views of arrays, a feature table or a study."""

from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any, Never

import pandas as pd
from xarray import DataArray

from fusion.api.compare import ColumnLike, Entries
from fusion.cluster import runner_for
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import table_of
from fusion.features.table.limits import check_views
from fusion.features.table.schema import check_passed
from fusion.pipeline.extract import measure_study, with_tiles
from fusion.pipeline.information import measure_information, save_information
from fusion.pipeline.input_files import as_paths, input_files
from fusion.pipeline.preflight import as_study, named_columns
from fusion.pipeline.resume import resuming
from fusion.results.folder import check_free, holds_edited_study
from fusion.results.information import FILES
from fusion.study import Information, Study
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def information(
    views: Mapping[str, Any] | DataArray | Study | str | Path,
    labels: ColumnLike | None = None,
    subjects: ColumnLike | None = None,
    *,
    tables: str | Path | Sequence[str | Path] | None = None,
    metrics: Entries | None = None,
    by: str | None = None,
    comparisons: Mapping[str, Mapping[str, str | Sequence[str]]] | None = None,
    standardise: bool | None = None,
    controls: bool | None = None,
    resamples: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **unknown: Never,
) -> pd.DataFrame:
    """Measure how much information each view and each combination of views holds.

    No labels are needed. The keywords from `metrics` to `seed` are the keys of `[information]` in a
    study file. Those that are left as None take the study's value, or else the default.

    Parameters
    ----------
    views : mapping, DataArray, Study, str or Path
        Each view's name and its (rows, features) array or DataFrame. It may also be a feature
        table, a study, a study file or a manifest.
    labels : array-like, optional
        With arrays, a label for each row. It adds the gain in predictive score.
    subjects : array-like, optional
        With arrays, the subject of each row. A subject's rows are resampled together.
    tables : path or list of paths, optional
        With a manifest, further sheets that are joined by subject. One may hold the column "label".
    metrics : entry or list of entries, optional
        The measures. The first one chooses the view that each combination is compared with.
    by : str, optional
        What forms a view. By default a modality, or a channel if there is only one modality.
    comparisons : mapping, optional
        Named comparisons. Each maps the names of its sides to modalities or channels, which may
        have wildcards. By default there is one comparison, of all views.
    standardise : bool, optional
        Whether to scale each feature to unit variance, as it does by default, or only centre it.
    controls : bool, optional
        Whether to measure a copy of a view and a view of noise too, as it does by default.
    resamples : int, optional
        The resamples behind the intervals: 20 by default, or 0 for no intervals.
    seed : int, optional
        Seeds the noise, the resamples and the folds. By default 0.
    out : str or Path, optional
        A folder for the report.
    force : bool
        Whether to replace an earlier output.
    cache : bool
        Whether to keep extracted features in the feature cache, and reuse them.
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
    DataFrame
        One row for each view and combination, indexed by names such as "he+cars". Its `attrs` hold
        the answers in words and the notes.

    Examples
    --------
    >>> he, cars = np.random.default_rng(0).normal(size=(2, 50, 3))
    >>> found = fusion.information({"he": he, "cars": cars}, controls=False, resamples=0)
    >>> found.index.tolist()
    ['he', 'cars', 'he+cars']
    >>> bool(found.loc["he+cars", "entropy"] > found.loc["he", "entropy"])
    True
    """
    settings = Information.given_in(locals()) | unknown
    runner = runner_for(jobs, progress, scheduler)
    sheets = as_paths(tables)
    if sheets and not _is_manifest(views):
        raise InputError("Only a manifest takes `tables`. A study states its own under [cohort].")
    study = _study(views, sheets, runner, cache) if isinstance(views, Study | str | Path) else None
    stated = study.information if study else None
    options = Information.checked({**dict(stated or ()), **settings})
    if not isinstance(views, Mapping) and (labels is not None or subjects is not None):
        raise InputError("Only a dict of arrays takes labels and subjects. Leave those out.")
    if out is not None:
        check_free(Path(out), force, input_files(study) if study else (), FILES)
    keep_study = bool(out and study and not settings and holds_edited_study(Path(out), study))
    images = None
    with resuming(out, runner, cache) as (runner, store):
        if study:
            study = study.model_copy(update={"information": options})
            study, table, images = measure_study(study, runner, store, "extract")
        elif isinstance(views, DataArray):
            check_passed(views)
            table = screen_table(views)
        else:
            table = screen_table(_table(views, labels, subjects))
        measured = measure_information(
            table, options, runner, study, images if out is not None else None
        )
        if out is not None:
            save_information(measured, Path(out), keep_study)
    frame = measured.table.set_index("views")
    frame.attrs.update(measured.about.items())
    return frame


def _is_manifest(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in SUFFIXES


def _study(source: Study | str | Path, tables: list[Path], runner: Runner, cache: bool) -> Study:
    """Open a study. For a manifest, cut a few large images into patches as the command does."""
    if isinstance(source, Study) or not _is_manifest(source):
        return as_study(source)
    named = named_columns(Path(source), False, tables=tables)
    cohort = {
        "manifest": source,
        "tables": tables,
        "subject_per_row": "subject" not in named,
        **named,
    }
    return with_tiles(as_study(Study.checked({"cohort": cohort})), None, runner, cache)


def _table(views: Any, labels: ColumnLike | None, subjects: ColumnLike | None) -> DataArray:
    if isinstance(views, Mapping):
        check_views(views, {})
    if labels is None and isinstance(views, Mapping) and views:
        first = next(iter(views.values()))
        labels = [""] * (len(first) if isinstance(first, Sized) else 1)
        if isinstance(first, pd.DataFrame | pd.Series):
            labels = pd.Series(labels, first.index)
    return table_of(views, {"label": labels, "subject": subjects}, subjects is None)
