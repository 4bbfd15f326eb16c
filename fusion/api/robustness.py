"""Measures how well features agree with their repeats, in arrays or in a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from fusion.api.compare import ColumnLike
from fusion.cluster import runner_for
from fusion.errors import InputError, nearest
from fusion.evaluation.robustness.icc import FEWEST_SUBJECTS, intraclass_correlation
from fusion.pipeline.input_files import input_files
from fusion.pipeline.preflight import as_study
from fusion.pipeline.repeats.in_memory import align_measurements
from fusion.pipeline.resume import resuming
from fusion.pipeline.robustness import measure_robustness, save_robustness
from fusion.results.folder import check_free, holds_edited_study
from fusion.results.robustness import FILES
from fusion.study import Study
from fusion.study.robustness import IccForm
from fusion.tasks import Progress
from fusion.tasks.failures import blaming_plugins


def icc(
    measurements: Sequence[Any], *, form: IccForm = "ICC(2,1)", subjects: ColumnLike | None = None
) -> pd.DataFrame:
    """Return each feature's intraclass correlation, with its 95% interval.

    Parameters
    ----------
    measurements : sequence of arrays or DataFrames
        One for each reader or scan, as (samples, features). DataFrames are matched by their index
        and their columns, so a later one may lack some of the first one's. Arrays are matched by
        position, and have NaN for what is missing.
    form : {"ICC(2,1)", "ICC(1,1)", "ICC(3,1)"}
        The default is absolute agreement between readers who each read every sample. "ICC(1,1)" is
        that of repeats in no particular order, such as a retest. "ICC(3,1)" is consistency, which
        forgives a steady difference between the readers.
    subjects : array-like, optional
        The subject of each row of the first measurement, if some have several. The intervals are
        then as wide as with one row of each.

    Returns
    -------
    DataFrame
        For each feature: `icc`, `low`, `high`, the number of `subjects` and the `form`. A feature
        that is constant, or that fewer than three subjects have twice, gets NaN.

    Examples
    --------
    >>> first = pd.DataFrame({"volume": [10, 20, 30, 40], "entropy": [3, 1, 4, 2]})
    >>> second = pd.DataFrame({"volume": [11, 19, 32, 41], "entropy": [2, 2, 3, 4]})
    >>> fusion.icc([first, second])["icc"].round(2).to_dict()
    {'volume': 0.99, 'entropy': 0.16}
    """
    if form not in get_args(IccForm):
        raise InputError(f"There is no form '{form}'. {nearest(str(form), get_args(IccForm))}")
    if not isinstance(measurements, list | tuple) or len(measurements) < 2:
        raise InputError("Pass a list of two or more arrays or DataFrames, one for each reader.")
    frames = align_measurements(measurements)
    try:
        values = np.stack([each.to_numpy(float, na_value=np.nan) for each in frames])
    except (TypeError, ValueError) as error:
        raise InputError(f"An ICC needs numbers ({error}). Leave other columns out.") from None
    if values.shape[1] < FEWEST_SUBJECTS:
        raise InputError(f"An ICC needs {FEWEST_SUBJECTS} subjects, each in a row of its own.")
    subject = None
    if subjects is not None:
        is_indexed = isinstance(subjects, pd.Series) and subjects.index.is_unique
        if is_indexed and isinstance(measurements[0], pd.DataFrame | pd.Series):
            subjects = pd.Series(subjects).reindex(frames[0].index)
        subject = pd.factorize(np.ravel(np.asarray(subjects)))[0]
        if len(subject) != values.shape[1] or subject.min() < 0:
            raise InputError("Give one subject for each row of the first measurement.")
    found = intraclass_correlation(values, form, subject)
    columns = {"icc": found.value, "low": found.low, "high": found.high, "subjects": found.subjects}
    return pd.DataFrame(columns, frames[0].columns.rename("feature")).assign(form=form)


@blaming_plugins()
def robustness(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Measure how well a study's features agree with their repeats. No labels are needed.

    Parameters
    ----------
    study : Study, str or Path
        A study with a `[robustness]` section, or the path of its file.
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

    Returns
    -------
    DataFrame
        A row for each source of repeats and each feature, with its `icc`, `low` and `high`. Its
        `attrs` hold the content of `summary.json`.
    """
    study = as_study(study)
    if not study.robustness:
        raise InputError(
            "The study does not say where its repeats are. Add a [robustness] section, or give "
            "--second-reader, --retest or --perturb."
        )
    if out is not None:
        check_free(Path(out), force, input_files(study), FILES)
    keep_study = out is not None and holds_edited_study(Path(out), study)
    with resuming(out, runner_for(jobs, progress, scheduler), cache) as (runner, store):
        measured = measure_robustness(study, runner, store)
        if out is not None:
            save_robustness(measured, Path(out), keep_study)
    frame = measured.iccs.copy()
    frame.attrs.update(measured.summary.items())
    return frame
