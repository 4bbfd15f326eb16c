"""Reads one view that is passed in from Python, whose columns may be numbers or categories."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusion.cohort.tables import identifiers
from fusion.cohort.tables.covariates import without_gaps
from fusion.cohort.tables.numbers import is_number
from fusion.errors import InputError, listed
from fusion.features.screening.follow_up import follow_up_columns
from fusion.features.table.categories import (
    MOST_LISTED,
    Reason,
    holds_levels,
    read_levels,
    why_no_category,
)
from fusion.features.table.category_columns import Category, category_notes
from fusion.features.table.schema import FeatureInfo, given_column
from fusion.interfaces import Floats
from fusion.spelling import NOT_KNOWN, normalise_name

_DATE_TYPES = ("date", "datetime", "datetime64", "period", "time")


class GivenView(NamedTuple):
    values: Floats
    """(rows, features). A category has the position of each row's level."""
    headers: list[str]
    columns: list[FeatureInfo]
    left_out: int
    """The number of columns that are no features."""
    notes: list[str]


def texts_of(values: Any) -> list[str]:
    """Return each value as text, with "" for a missing one."""
    array = np.asarray(values, dtype=object).ravel()
    pairs = zip(array, pd.isna(array), strict=True)
    return ["" if missing else str(value) for value, missing in pairs]


def check_shape(name: str, view: Any) -> int:
    """Return the number of a view's rows, and refuse one that is no table."""
    try:
        shape = np.shape(view)
    except ValueError:
        raise InputError(f"The rows of the view {name} differ in length. Fill the gaps.") from None
    if len(shape) not in (1, 2):
        raise InputError(
            f"The view {name} has shape {shape}, not (rows, features). "
            "Measure images with fusion.extract first."
        )
    return int(shape[0])


def read_view(name: str, view: Any, training: dict[int, str] | None) -> GivenView:
    """Return a view's features. Its columns are judged by the rows in `training`.

    That gives the subject of each such row. It is None for a predictor's new rows, of which no
    column is left out.
    """
    frame = _as_frame(view)
    headers = [str(header) for header in getattr(view, "columns", ())]
    if len(set(headers)) < frame.shape[1]:
        headers = [str(number) for number in range(frame.shape[1])]
    is_named = len(headers) == 1
    later = set() if is_named or training is None else follow_up_columns(headers)
    left_out = {at: Reason.FOLLOW_UP for at, header in enumerate(headers) if header in later}
    is_plain = np.array([each.kind in "biuf" for each in frame.dtypes], bool)
    values, columns = np.empty(frame.shape), [given_column(name, each) for each in headers]
    if is_named:
        columns = [replace(columns[0], is_named=True)]
    values[:, is_plain] = frame.loc[:, is_plain].to_numpy(dtype=float, na_value=np.nan)
    for at in (at for at in np.flatnonzero(~is_plain).tolist() if at not in left_out):
        read = _read_column(name, headers[at], frame.iloc[:, at], training, is_named)
        if isinstance(read, Reason):
            left_out[at] = read
        elif isinstance(read, Category):
            values[:, at], columns[at] = read.codes, read.describing(columns[at])
        else:
            values[:, at] = read
    notes = _left_out_notes(name, headers, left_out)
    kept = [at for at in range(len(headers)) if at not in left_out]
    if left_out and not kept:
        raise InputError(f"The view {name} has no feature columns. {' '.join(notes)} Add some.")
    headers, columns = [headers[at] for at in kept], [columns[at] for at in kept]
    notes += [] if training is None else category_notes(name, columns)
    return GivenView(
        values[:, kept] if left_out else values, headers, columns, len(left_out), notes
    )


def _as_frame(view: Any) -> pd.DataFrame:
    if isinstance(view, pd.DataFrame | pd.Series | pd.Index | pd.Categorical):
        return pd.DataFrame(view)
    if getattr(getattr(view, "dtype", None), "kind", "") != "M":
        with suppress(TypeError, ValueError):
            return pd.DataFrame(np.asarray(np.ma.asarray(view, dtype=float).filled(np.nan)))
    return pd.DataFrame(view if isinstance(view, np.ndarray) else np.asarray(view, dtype=object))


def _read_column(
    view: str, header: str, column: "pd.Series[Any]", training: dict[int, str] | None, named: bool
) -> Floats | Category | Reason:
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    if pd.api.types.infer_dtype(column) in _DATE_TYPES:
        return np.full(len(column), np.nan) if training is None else Reason.DATE
    if not is_declared:
        with suppress(TypeError, ValueError):
            return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    cells = ["" if normalise_name(cell) in NOT_KNOWN else cell for cell in texts_of(column)]
    if not is_declared:
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells], float)
    if training is None:
        return Category(*read_levels(cells), False)
    own = [cells[row] for row in training]
    if identifiers.has_identifier_header(header, own):
        return Reason.IDENTIFIER
    if identifiers.is_dates(header, own):
        return Reason.DATE
    if not is_declared and identifiers.is_remarks(header, own):
        return Reason.TEXT
    if not (is_declared or holds_levels(own)):
        words = [cell for cell in dict.fromkeys(cells) if not is_number(cell)]
        raise InputError(
            f"In the view {view}, the column '{header}' holds numbers, but also: "
            f"{listed(words or filter(None, cells), 5)}. Replace those with numbers or NaN, or "
            'make it a category with .astype("category").'
        )
    cells = without_gaps(cells)
    own, subjects = [cells[row] for row in training], list(training.values())
    reason = why_no_category(own, subjects, named, is_declared)
    return reason or Category(*read_levels(cells), named)


def _left_out_notes(view: str, headers: Sequence[str], left_out: dict[int, Reason]) -> list[str]:
    by_reason = defaultdict(list)
    for at, reason in sorted(left_out.items()):
        by_reason[reason].append(headers[at])
    said = {Reason.FOLLOW_UP: "tell what happened in follow-up, and are features only if renamed"}
    return [
        f"In the view {view}, these {said.get(reason, reason.value)}: {listed(names, MOST_LISTED)}."
        for reason, names in by_reason.items()
    ]
