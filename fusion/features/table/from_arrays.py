"""Builds a feature table from the arrays and DataFrames that are passed in from Python."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import FEW_CLASSES, missing_labels
from fusion.cohort.manifest.events import TIME_ROLES, times_of
from fusion.cohort.tables.covariates import tidied
from fusion.cohort.tables.identifiers import is_bookkeeping
from fusion.errors import InputError, listed
from fusion.features.screening.screen_table import BOOKKEEPING
from fusion.features.table.limits import check_views
from fusion.features.table.schema import COVARIATE, DURATION, given_column, new_table
from fusion.interfaces import Floats
from fusion.spelling import BLANKS, normalise_name


def table_of(
    views: Mapping[str, Any],
    rows: Mapping[str, Any],
    subject_per_row: bool,
    event_values: Any = None,
) -> DataArray:
    """Return the feature table. `rows` gives each row's label, subject and so on."""
    if not isinstance(views, Mapping) or not views:
        raise InputError('Pass the views as a dict of arrays or DataFrames: {"ct": X1, "pet": X2}.')
    rows = {name: values for name, values in rows.items() if values is not None}
    check_views(views, rows)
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
    blocks = {str(name): _to_numbers(name, _align(name, x, index)) for name, x in views.items()}
    sizes = {name: len(each) for name, each in texts.items()}
    sizes |= {f"view {name}": len(values) for name, (values, _) in blocks.items()}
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

    about = {}
    if "duration" in texts:
        header, about[DURATION] = (_header(rows, role) for role in ("event", "duration"))
        stated = [] if event_values is None else _to_texts("event value", np.ravel(event_values))
        texts["label"] = times_of(texts.pop("duration"), texts.pop("event"), header, stated)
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
    columns = [
        given_column(name, each) for name, (_, headers) in blocks.items() for each in headers
    ]
    values = np.hstack([values for values, _ in blocks.values()])
    values[np.isinf(values)] = np.nan
    headers = [header for _, headers in blocks.values() for header in headers]
    if both := [header for header in headers if COVARIATE + header in texts]:
        raise InputError(
            f"A covariate cannot also be a feature: {listed(both)}. Drop it from the views."
        )
    table = new_table(
        values,
        coords,
        columns,
        numbered_subjects=subject_per_row and "sample" not in texts,
        **about,
    )
    if _is_categorical(rows.get("label")):
        table.attrs["categorical_label"] = True
    if bookkeeping := [
        column.name
        for column, header, cells in zip(columns, headers, values.T, strict=True)
        if not header.isdecimal() and is_bookkeeping(header, partial(_as_cells, cells))
    ]:
        table.attrs[BOOKKEEPING] = bookkeeping
    return table


def _header(rows: Mapping[str, Any], role: str) -> str:
    """Return the name of a Series, or else its role."""
    return str(getattr(rows[role], "name", None) or role)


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
        f"{title}. The codes of a pandas Categorical are not quantities. Give each category a "
        "column of its own with pandas.get_dummies, or use .astype(float) if they are amounts."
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
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(f"Give one {name} for each row, as a list or a 1D array.")
    pairs = zip(array.ravel(), pd.isna(array.ravel()), strict=True)
    return ["" if missing else str(value) for value, missing in pairs]


def _to_numbers(name: str, view: Any) -> tuple[Floats, list[str]]:
    refuse_categories(view, f"The view {name}")
    try:
        if _is_pandas(view):
            values = view.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = np.ma.asarray(view, dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The view {name} must hold numbers only: {error}.") from None
    if values.ndim not in (1, 2):
        raise InputError(
            f"The view {name} has shape {values.shape}, not (rows, features). "
            "Measure images with fusion.extract first."
        )
    values = values[:, None] if values.ndim == 1 else values
    headers = [str(header) for header in getattr(view, "columns", ())]
    if len(set(headers)) < values.shape[1]:
        headers = [str(number) for number in range(values.shape[1])]
    return np.asarray(values), headers
