"""The feature table: an `xarray.DataArray` over (row, feature)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from xarray import DataArray

from fusion.cohort.manifest.events import TIME_ROLES, split_labels
from fusion.cohort.tables.lines import MOST_ROWS
from fusion.errors import InputError, nearest
from fusion.features.table.categories import written_levels
from fusion.interfaces import Floats, Mask

MOST_CELLS = 2**30
DEFAULT_SET = "default"
EVERY_SET = ""
"""The feature set of columns that were given, not extracted: they belong to all sets."""

ROW_DEFAULTS: dict[str, str | bool] = {
    "subject": "",
    "sample": "",
    "patch": "",
    "label": "",
    "site": "",
    "external": False,
    "augmented": False,
    "train_only": False,
}
COVARIATE = "covariate:"
"""Starts the name of each row coordinate that holds a covariate, as text, with "" for a gap."""
DURATION = "duration"
"""The attribute of a table whose labels are times to an event. It holds the durations' header."""
TIME_AS_LABEL = "time_as_label"
"""The attribute of a table whose label seems to be a time to an event. It holds the refusal that is
due unless the task is stated.
"""
ACQUISITION = "acquisition:"
"""Starts the name of each row coordinate that says how the row's files were acquired or saved.

A quantity is a float, with NaN if it is unknown. A category is text, with "" if it is unknown.
"""
LEVELS = "levels"
"""The attribute that gives the levels of each feature that is a category.

Such a feature's values are positions among its levels, and no quantities.
"""
NAMED = "named_in_full"
"""The attribute that lists the columns which the user asked for one by one."""
UNITS = "feature_units"
"""The attribute that gives, by name, the physical unit of each feature that has one."""
CELLS = "rows_are_cells"
"""The attribute that is true if the rows are single cells, with their places in an image."""
CHANGES = "changes"
"""The attribute that gives, for each view of a change, the channels that it was taken between."""
SIMPLE = "simple:"
"""Starts the name of each row coordinate that holds a simple measure, such as a region's size."""
PLACE = "place:"
"""Starts the name of each row coordinate that says which object the row is, and where it lies."""
PLACE_HEADERS = {"object": "object", "x": "position_x", "y": "position_y", "z": "position_z"}
"""The header under which each of those is written."""


@dataclass(frozen=True)
class FeatureInfo:
    """What is known of one feature."""

    name: str
    channel: str
    modality: str = ""
    extractor: str = ""
    feature_set: str = EVERY_SET
    tags: Mapping[str, str] = field(default_factory=dict)
    levels: tuple[str, ...] | None = None
    """Those of a category."""
    is_named: bool = False
    """Whether the user asked for this very column, and not by a wildcard or a whole file."""
    unit: str = ""
    """Its physical unit, such as "µm²", or "" if it has none or none is known."""


def check_passed(table: DataArray, with_rows: bool = False) -> None:
    """Refuse a caller's array that is no feature table, or that came with labels or subjects."""
    if table.dims != ("row", "feature") or not ROW_DEFAULTS.keys() <= table.coords.keys():
        raise InputError("Pass a table from fusion.feature_table, or a dict of arrays.")
    if with_rows:
        raise InputError("A feature table has its own labels and subjects. Leave those out.")
    check_table(*table.shape)


def check_table(rows: int, features: int) -> None:
    """Refuse a feature table that is too large, before memory is allocated for it.

    Parameters
    ----------
    rows, features : int
        The size that the table would have.

    Raises
    ------
    InputError
        If that is over the limits.
    """
    if rows > MOST_ROWS:
        raise InputError(
            f"The patches make at least {rows:,} rows, and the limit is {MOST_ROWS:,}. "
            "Use larger patches, or split the study."
        )
    if rows * features > MOST_CELLS:
        raise InputError(
            f"{rows:,} rows of {features:,} features are over the limit of {MOST_CELLS:,} cells. "
            "Use larger patches, or fewer channels or extractors."
        )


def new_table(
    values: Floats, rows: Mapping[str, ArrayLike], columns: Sequence[FeatureInfo], **attrs: Any
) -> DataArray:
    """Build a table. `rows` gives any of the coordinates in `ROW_DEFAULTS`, and those whose names
    start with `COVARIATE`, `ACQUISITION`, `SIMPLE` or `PLACE`.

    The attributes are `excluded` (what could not be measured, and why), `notes`, and
    `numbered_subjects` (true where the subjects' names are only row numbers).
    """
    coords: dict[str, Any] = {}
    for name, default in ROW_DEFAULTS.items():
        given = np.asarray(rows.get(name, default), dtype=type(default))
        coords[name] = ("row", np.broadcast_to(given, len(values)))
    covariates = [name.removeprefix(COVARIATE) for name in rows if name.startswith(COVARIATE)]
    for name in covariates:
        coords[COVARIATE + name] = ("row", texts := np.asarray(rows[COVARIATE + name], str))
        is_site = name == "site" and ((coords[name][1] == texts) | (coords[name][1] == "")).all()
        if (name in ROW_DEFAULTS and not is_site) or (name in TIME_ROLES and DURATION in attrs):
            raise InputError(f"A covariate cannot be called '{name}', which is taken. Rename it.")
    for name in (name for name in rows if name.startswith((ACQUISITION, SIMPLE, PLACE))):
        coords[name] = ("row", np.asarray(rows[name]))
    names = _distinct_names(columns, covariates)
    coords["name"] = ("feature", np.array(names, str))
    categories = {n: c for n, c in zip(names, columns, strict=True) if c.levels is not None}
    if categories:
        attrs[LEVELS] = {name: list(each.levels or ()) for name, each in categories.items()}
    if named := [name for name, each in zip(names, columns, strict=True) if each.is_named]:
        attrs[NAMED] = named
    if units := {name: each.unit for name, each in zip(names, columns, strict=True) if each.unit}:
        attrs[UNITS] = units
    for name in ("channel", "modality", "extractor", "feature_set"):
        coords[name] = ("feature", np.array([getattr(column, name) for column in columns], str))
    for tag in dict.fromkeys(tag for column in columns for tag in column.tags):
        if tag in coords:
            raise InputError(f"An extractor tags features with '{tag}', which is reserved.")
        coords[tag] = ("feature", np.array([column.tags.get(tag, "") for column in columns], str))
    attrs = {"excluded": [], "notes": [], "numbered_subjects": False, **attrs}
    if attrs["numbered_subjects"] and coords["augmented"][1].any():
        raise InputError(
            "An augmented row is a copy of some subject's, and would leak as a subject of its own. "
            "Give each row's subject."
        )
    return DataArray(values, dims=("row", "feature"), coords=coords, attrs=attrs)


def _distinct_names(columns: Sequence[FeatureInfo], covariates: Sequence[str]) -> list[str]:
    """A name heads a column of `features.csv`, so only a feature in several sets repeats one."""
    names, taken = [], {*ROW_DEFAULTS, *covariates}
    extracted: dict[tuple[str, str], str] = {}
    for column in columns:
        if (name := extracted.get((column.channel, column.name))) is None:
            name, copies = column.name, 0
            while name in taken:
                name = f"{column.name}.{(copies := copies + 1)}"
            taken.add(name)
        if column.feature_set != EVERY_SET:
            extracted[column.channel, column.name] = name
        names.append(name)
    return names


def given_column(view: str, header: str) -> FeatureInfo:
    """A feature that the user measured. Its name starts with its view's."""
    prefixed = header.casefold().startswith(f"{view}_".casefold())
    return FeatureInfo(header if prefixed else f"{view}_{header}", view, view, "table")


def coordinate(table: DataArray, name: str) -> np.ndarray[Any, Any]:
    return np.asarray(table.coords.variables[name].values)


def levels_of(table: DataArray) -> dict[str, list[str]]:
    """Return the levels of each of the table's categories, by name."""
    if not (levels := table.attrs.get(LEVELS)):
        return {}
    return {name: levels[name] for name in coordinate(table, "name").tolist() if name in levels}


def has_places(headers: Iterable[str]) -> bool:
    """Tell whether a sheet gives each row's object and position, as `fusion extract` does."""
    return {PLACE_HEADERS[key] for key in ("object", "x", "y")} <= set(headers)


def units_of(table: DataArray) -> dict[str, str]:
    """Return the physical unit of each of the table's features that has one, by name."""
    units = table.attrs.get(UNITS, {})
    return {name: units[name] for name in coordinate(table, "name").tolist() if name in units}


def is_category(table: DataArray) -> Mask:
    """Return whether each feature is a category."""
    return np.isin(coordinate(table, "name"), list(levels_of(table)))


def is_extracted(table: DataArray) -> Mask:
    """Return whether each feature was measured in images, and not supplied as a table."""
    return np.asarray(coordinate(table, "feature_set") != EVERY_SET)


def take_columns(values: Floats, columns: Sequence[int]) -> Floats:
    """Return these columns of `values`, with a column of NaN for each -1."""
    return np.column_stack([values, np.full(len(values), np.nan)])[:, list(columns)]


def covariates_of(table: DataArray) -> dict[str, np.ndarray[Any, Any]]:
    return _starting_with(table, COVARIATE)


def acquisition_of(table: DataArray) -> dict[str, np.ndarray[Any, Any]]:
    """Return what describes each row's acquisition, by name, whether or not it varies."""
    return _starting_with(table, ACQUISITION)


def simple_of(table: DataArray) -> dict[str, np.ndarray[Any, Any]]:
    """Return each row's simple measures, by name."""
    return _starting_with(table, SIMPLE)


def _starting_with(table: DataArray, prefix: str) -> dict[str, np.ndarray[Any, Any]]:
    names = (str(name) for name in table.coords if str(name).startswith(prefix))
    return {name.removeprefix(prefix): coordinate(table, name) for name in names}


def view_of_features(table: DataArray, by: str) -> list[str]:
    """Each feature's view. Features without the tag `by` form the view "other"."""
    groupings = [
        str(name)
        for name, variable in table.coords.variables.items()
        if variable.dims == ("feature",) and name not in ("name", "feature_set")
    ]
    if by not in groupings:
        raise InputError(f"Features have no tag '{by}' to form views by. {nearest(by, groupings)}")
    joined = _composites(table) if by == "channel" else {}
    return [joined.get(view, view) or "other" for view in coordinate(table, by).tolist()]


def _composites(table: DataArray) -> dict[str, str]:
    """The view of each channel that some extractors measure alone, and others only within it.

    A network sees `he` where radiomics sees `he_red`, `he_green` and `he_blue`. That is one view.
    """
    extracted = is_extracted(table)
    about = (coordinate(table, name)[extracted].tolist() for name in ("channel", "extractor"))
    extractors: dict[str, set[str]] = {}
    for channel, extractor in dict.fromkeys(zip(*about, strict=True)):
        extractors.setdefault(channel, set()).add(extractor)
    return {
        channel: view
        for view, its in extractors.items()
        for channel, others in extractors.items()
        if channel.startswith(f"{view}_") and view not in its and its.isdisjoint(others)
    }


def to_frame(table: DataArray) -> pd.DataFrame:
    """One line for each row: what it is, then each feature once."""
    always = ("subject", "sample", "label")
    about: dict[str, Any] = {
        name: values
        for name, default in ROW_DEFAULTS.items()
        if ((values := coordinate(table, name)) != default).any() or name in always
    }
    if DURATION in table.attrs:
        durations, events = split_labels(about.pop("label").tolist()).T
        about |= {"duration": durations, "event": pd.array(events, "Int64")}
    if places := _starting_with(table, PLACE):
        about |= {header: places[key] for key, header in PLACE_HEADERS.items() if key in places}
        about["object"] = pd.array(places["object"], "Int64")
    about |= covariates_of(table)
    features = pd.DataFrame(table.values, columns=coordinate(table, "name"))
    features, subjects = features.loc[:, ~features.columns.duplicated()], about["subject"].tolist()
    texts = {
        name: written_levels(features[name].to_numpy(), levels, subjects)
        for name, levels in levels_of(table).items()
    }
    return pd.concat([pd.DataFrame(about), features.assign(**texts)], axis=1)
