"""Builds a feature table from the arrays and DataFrames that are passed in from Python."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import FEW_CLASSES, missing_labels
from fusion.cohort.manifest.events import TIME_ROLES, event_notes, times_of
from fusion.cohort.manifest.time_labels import names_status, time_as_label
from fusion.cohort.tables.covariates import tidied
from fusion.cohort.tables.identifiers import is_bookkeeping
from fusion.errors import InputError, listed
from fusion.features.screening.screen_table import BOOKKEEPING
from fusion.features.table.frame_columns import check_shape, read_view, texts_of
from fusion.features.table.limits import check_views
from fusion.features.table.schema import COVARIATE, DURATION, TIME_AS_LABEL, new_table
from fusion.interfaces import Floats
from fusion.spelling import BLANKS, normalise_name


def table_of(
    views: Mapping[str, Any],
    rows: Mapping[str, Any],
    subject_per_row: bool,
    event_values: Any = None,
    are_new: bool = False,
) -> DataArray:
    """Return the feature table. `rows` gives each row's label, subject and so on.

    Rows that `are_new` to a predictor keep all their columns, since it knows which it needs.
    """
    if not isinstance(views, Mapping) or not views:
        raise InputError('Pass the views as a dict of arrays or DataFrames: {"ct": X1, "pet": X2}.')
    rows = {name: values for name, values in rows.items() if values is not None}
    check_views(views, rows)
    if is_timedelta := _ask_dtype(rows.get("duration"), "kind") == "m":
        rows["duration"] = rows["duration"] / np.timedelta64(1, "D")
    if rows.keys() & {"label", *TIME_ROLES} not in ({"label"}, {*TIME_ROLES}):
        raise InputError(
            "Pass labels=, with one label for each row, or else both durations= and events=."
        )
    if ("subject" in rows) == subject_per_row:
        raise InputError(
            "Pass subjects=, with each row's subject, or else state that every row is a different "
            "subject with subject_per_row=True."
        )
    given = [*rows.values(), *views.values()]
    indexed = [each for each in given if _is_pandas(each)]
    index = indexed[0].index if indexed else None
    orders = [each.index for each in indexed if len(each) == len(indexed[0])]
    if len(indexed) < len(given) and any(_is_reordered(each, orders[0]) for each in orders):
        raise InputError(
            "The Series and DataFrames list their rows in different orders, so the order of the "
            "plain arrays is unknown. Align them with .loc, or give every input an index."
        )
    texts = {name: _to_texts(name, _align(name, values, index)) for name, values in rows.items()}
    count = len(next(iter(texts.values())))
    views = {str(name): _align(name, view, index) for name, view in views.items()}
    sizes = {name: len(each) for name, each in texts.items()}
    sizes |= {f"view {name}": check_shape(name, view) for name, view in views.items()}
    if len(set(sizes.values())) > 1 or not count:
        raise InputError(
            f"Every input needs the same rows, but their lengths are: "
            f"{listed(f'{name} {size}' for name, size in sizes.items())}. "
            "Give a row of NaN where a view is missing."
        )
    gaps = {
        "subject": any(normalise_name(text) in BLANKS for text in set(texts.get("subject", ()))),
        "site": bool(missing_labels(texts.get("site", ()))),
    }
    for name, has_gaps in gaps.items():
        if has_gaps:
            raise InputError(f"Some rows have no {name}. Fill it in, or leave those rows out.")

    about, notes = {}, []
    if "duration" in texts:
        header, about[DURATION] = (_header(rows, role) for role in ("event", "duration"))
        about[DURATION] = "days" if is_timedelta else about[DURATION]
        stated = [] if event_values is None else _to_texts("event value", np.ravel(event_values))
        texts["label"] = times_of(texts.pop("duration"), texts["event"], header, stated)
        notes = event_notes(texts.pop("event"), texts["label"])
    elif refusal := time_as_label(_header(rows, "label"), texts["label"], _statuses(views)):
        about[TIME_AS_LABEL] = refusal
    coords: dict[str, Any] = {"sample": [f"row {row}" for row in range(count)], **texts}
    for name in texts:
        if name.startswith(COVARIATE):
            cells = _as_names(texts[name]) if _is_categorical(rows[name]) else texts[name]
            coords[name] = tidied(name.removeprefix(COVARIATE), cells)
    coords.setdefault("subject", coords["sample"])
    for name in ("external", "augmented"):
        if name in texts:
            if not set(texts[name]) <= {"True", "False", "0", "1"}:
                raise InputError(f"Give True or False for each row to say whether it is {name}.")
            coords[name] = np.isin(texts[name], ("True", "1"))
    external = coords.get("external", np.zeros(count, bool))
    training = {row: name for row, name in enumerate(coords["subject"]) if not external[row]}
    judged = training if training and not are_new else None
    blocks = {name: read_view(name, view, judged) for name, view in views.items()}
    columns = [column for each in blocks.values() for column in each.columns]
    values = np.hstack([each.values for each in blocks.values()])
    values[np.isinf(values)] = np.nan
    headers = [header for each in blocks.values() for header in each.headers]
    if both := [header for header in headers if COVARIATE + header in texts]:
        raise InputError(
            f"A covariate cannot also be a feature: {listed(both)}. Drop it from the views."
        )
    table = new_table(
        values,
        coords,
        columns,
        numbered_subjects=subject_per_row and "sample" not in texts,
        notes=notes + [note for each in blocks.values() for note in each.notes],
        **about,
    )
    if left_out := [name for name, each in blocks.items() for _ in range(each.left_out)]:
        table.attrs["left_out"] = left_out
    if _is_categorical(rows.get("label")):
        table.attrs["categorical_label"] = True
    if bookkeeping := [
        column.name
        for column, header, cells in zip(columns, headers, values.T, strict=True)
        if not (header.isdecimal() or column.levels)
        and is_bookkeeping(header, partial(_as_cells, cells))
    ]:
        table.attrs[BOOKKEEPING] = bookkeeping
    return table


def _ask_dtype(values: Any, attribute: str) -> Any:
    """Return an attribute of the values' dtype, or None if they have no such thing."""
    return getattr(getattr(values, "dtype", None), attribute, None)


def _header(rows: Mapping[str, Any], role: str) -> str:
    """Return the name of a Series, or else its role."""
    return str(getattr(rows[role], "name", None) or role)


def _statuses(views: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the DataFrames' columns that are headed as a status or an event."""
    return {
        str(header): texts_of(view.iloc[:, at])
        for view in views.values()
        if isinstance(view, pd.DataFrame)
        for at, header in enumerate(view.columns)
        if names_status(str(header))
    }


def _as_cells(numbers: Floats) -> list[str]:
    return list(map(str, numbers.tolist()))


def covariate_rows(covariates: Any) -> dict[str, Any]:
    """Convert a DataFrame, a named Series or a dict of covariates to entries for `table_of`."""
    if isinstance(covariates, pd.Series) and covariates.name is not None:
        covariates = covariates.to_frame()
    if covariates is None:
        return {}
    if not isinstance(covariates, pd.DataFrame | Mapping):
        raise InputError('Pass covariates as a DataFrame, or a dict such as {"age": ages}.')
    return {f"{COVARIATE}{name}": values for name, values in covariates.items()}


def refuse_categories(features: Any, title: str) -> None:
    """Refuse features that are a pandas Categorical, whose codes would pass for quantities."""
    if not _is_categorical(features):
        return
    if isinstance(features, pd.DataFrame):
        columns = features.select_dtypes("category").columns
        title = f"{title} has columns that are categorical: {listed(columns, 5)}"
    else:
        title = f"{title} is categorical"
    raise InputError(
        f"{title}. The codes of a pandas Categorical are not quantities. This estimator takes "
        "numbers: put a OneHotEncoder before it, or use fusion.compare, which takes categories."
    )


def _is_categorical(values: Any) -> bool:
    types = values.dtypes if isinstance(values, pd.DataFrame) else [getattr(values, "dtype", None)]
    return any(isinstance(each, pd.CategoricalDtype) for each in types)


def _as_names(codes: list[str]) -> list[str]:
    """Prefix numeric codes with "category" if there are so many that they would pass for a
    quantity.
    """
    known = set(codes) - {""}
    if len(known) > FEW_CLASSES and any(re.match(r"[+-]?\.?\d", code) for code in known):
        return [code and f"category {code}" for code in codes]
    return codes


def _is_reordered(one: "pd.Index[Any]", other: "pd.Index[Any]") -> bool:
    return not one.equals(other) and bool(one.isin(other).all())


def _is_pandas(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame)


def _align(name: str, values: Any, index: "pd.Index[Any] | None") -> Any:
    """Put a pandas object's rows in the order of `index`, or refuse it if the match is unclear."""
    if index is None or not _is_pandas(values) or values.index.equals(index):
        return values
    if isinstance(values.index, pd.RangeIndex) != isinstance(index, pd.RangeIndex) and not (
        values.index.isin(index).all()
    ):
        return values  # Only one of them names its rows.
    named = not pd.api.types.is_integer_dtype(index) and values.index.is_unique
    if named and values.index.isin(index).any():
        return values.reindex(index)
    raise InputError(
        f"The index of {name} differs from that of the other inputs, so their rows may not "
        "match. Align them with .loc, or pass .to_numpy() if they are already in order."
    )


def _to_texts(name: str, values: Any) -> list[str]:
    array = np.asarray(values, dtype=object)
    if _ask_dtype(values, "names") or (array.ndim != 1 and array.shape[1:] != (1,)):
        hint = " For a time to an event, pass durations= and events=." if name == "label" else ""
        raise InputError(f"Give one {name} for each row, as a list or a 1D array.{hint}")
    return texts_of(array)
