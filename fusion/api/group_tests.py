"""Group tests from Python."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.analysis.labelled_rows import labelled_rows
from fusion.api.compare import ColumnLike
from fusion.cohort.manifest.classes import missing_labels
from fusion.errors import InputError, nearest
from fusion.evaluation.outcomes import check_task, order_of
from fusion.features.table.from_arrays import table_of
from fusion.features.table.schema import check_passed, coordinate
from fusion.interfaces import Analysis, Task
from fusion.interfaces.analysis_hooks import ComparesGroups
from fusion.registry import create, defaults


def group_tests(
    views: Mapping[str, Any] | DataArray,
    labels: ColumnLike | None = None,
    subjects: ColumnLike | None = None,
    *,
    durations: ColumnLike | None = None,
    events: ColumnLike | None = None,
    subject_per_row: bool = False,
    samples: ColumnLike | None = None,
    augmented: ColumnLike | None = None,
    factor: str | ColumnLike | None = None,
    positive: Any = None,
    order: ColumnLike | None = None,
    task: Task | None = None,
) -> pd.DataFrame:
    """Test each feature against the label, on the subjects' means.

    Parameters
    ----------
    views : dict of str to array-like, or DataArray
        The features of each view, or a feature table, as for `compare`.
    labels, subjects : array-like, optional
        Each row's label and subject. A feature table brings its own.
    durations, events : array-like, optional
        Instead of `labels`, a time to an event, as for `compare`.
    subject_per_row : bool
        State that every row is a different subject.
    samples : array-like, optional
        Each row's sample, where rows are patches.
    augmented : array-like of bool, optional
        The rows that are augmented copies, which are left out.
    factor : str or array-like, optional
        A second factor, for two-way ANOVA. Give a value for each row, or name a coordinate of the
        feature table, such as "site".
    positive : optional
        Of two classes, the one in which a positive effect means higher values.
    order : array-like, optional
        The classes from first to last.
    task : str, optional
        The kind of label, if it is not to be inferred.

    Returns
    -------
    DataFrame
        A row for each feature and term, with its `test`, `p`, false-discovery rate `q` and
        `effect_size`. Its `attrs["notes"]` say which columns and subjects were left out.

    Examples
    --------
    >>> tests = group_tests({"ct": [1, 2, 3, 5, 6, 7]}, list("aaabbb"), subject_per_row=True)
    >>> tests.loc[0, "test"], round(float(tests.loc[0, "p"]), 3)
    ('Student', 0.008)
    """
    check_task(task)
    given = {"label": labels, "subject": subjects, "sample": samples, "augmented": augmented}
    given |= {"duration": durations, "event": events}
    if isinstance(views, DataArray):
        check_passed(views, subject_per_row or any(values is not None for values in given.values()))
        table = views if factor is None else _with_factor(views, factor)
    else:
        table = table_of(views, {**given, "site": factor}, subject_per_row)
    notes = list(table.attrs.get("notes", ()))
    positive = None if positive is None else str(positive)
    is_site = factor is None or (isinstance(factor, str) and factor == "site")
    rows = labelled_rows(table, positive, task, order_of(order), notes, site_is_factor=not is_site)
    name = factor if factor is None or isinstance(factor, str) else "factor"
    if name and (not rows.classes or len(set(rows.site)) < 2):
        raise InputError(
            "Two-way ANOVA needs labels that are classes, and a factor with at least two values. "
            "Leave the factor out."
        )
    analysis = cast(ComparesGroups, create(Analysis, defaults("group_tests")[0]))
    tests = analysis.compare_groups(rows, name)
    tests.attrs["notes"] = notes
    return tests


def _with_factor(table: DataArray, factor: str | ColumnLike) -> DataArray:
    """Return the table with the factor's values in its coordinate `site`."""
    if isinstance(factor, str):
        names = [str(name) for name, each in table.coords.items() if each.dims == ("row",)]
        if factor not in names or factor == "label":
            others = [name for name in names if name != "label"]
            raise InputError(f"'{factor}' cannot be the second factor. {nearest(factor, others)}")
        factor = coordinate(table, factor)
    values = np.asarray(factor, dtype=object)
    fits = values.shape == table.shape[:1] and not pd.isna(values).any()
    if not fits or missing_labels(values.astype(str).tolist()):
        raise InputError(f"Give the factor a value for each of the table's {len(table):,} rows.")
    return table.assign_coords(site=("row", values.astype(str)))
