"""Gathers what Table 1 lists: the covariates, the site and the clinical columns of the views."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion import Covariate, Dataset, Floats, InputError, Integers, RunView

SEVERAL = "more than one"
FEW_VALUES = 5
"""Whole numbers with no more values than this are codes, as they are in a covariate."""
MOST_COLUMNS = 40
"""A wider view holds measurements or genotypes, beside whatever is clinical in it."""
_CLINICAL_VIEW = re.compile(r"clin|demogr|(histo)?pathol(og(y|ic(al)?))?(?![a-z])", re.IGNORECASE)
_CLINICAL_HEADER = re.compile(
    r"(?<![a-z])(age|sex|gender|bmi|stage|grade|grading|smoking|smoker)(?![a-z])", re.IGNORECASE
)


def list_characteristics(
    run: RunView, views: Sequence[str] | None, notes: list[str]
) -> list[Covariate]:
    """Return each characteristic, with a value for each unit of `run.cohort`.

    Without `views`, those are listed that look clinical. What is left out is told in `notes`.
    """
    data, table = run.cohort, run.table
    found = run.covariates([], data)
    taken = [each.name for each in found] + (["Site"] if len(data.site_names) else [])
    columns = list(_choose_columns(run, table, views, notes))
    headers = [header.casefold() for header in (*taken, *(header for _, header, _ in columns))]
    for view, header, at in columns:
        name = header if headers.count(header.casefold()) == 1 else f"{header} ({view})"
        values = table.values[data.table_row, at]
        levels = table.attrs.get("levels", {}).get(table["name"].values[at])
        found.append(_summarise_rows(_read_column(name, values, levels), data))
    if len(data.site_names):
        names = table["site"].values[data.table_row]
        spellings = pd.Series(names).groupby(data.site).agg(lambda own: own.mode()[0])
        codes = np.where(names == "", np.nan, spellings.index.get_indexer(pd.Index(data.site)))
        site = _summarise_rows(Covariate("Site", codes, tuple(spellings)), data)
        if not any(_name_values(each) == _name_values(site) for each in found):
            found.append(site)
    return found


def combine(column: Covariate, group: Integers, weight: Floats | None = None) -> Floats:
    """Return each group's mean, or the category that it agrees on. `group` counts from 0.

    A group that disagrees gets the position after the last category.
    """
    by_group = pd.Series(column.values).groupby(group)
    if column.categories:
        return np.where(by_group.nunique() > 1, len(column.categories), by_group.first())
    known = ~np.isnan(column.values)
    weight = known * (1.0 if weight is None else weight)
    with np.errstate(invalid="ignore"):
        total = np.bincount(group, np.where(known, column.values, 0) * weight)
        mean = total / np.bincount(group, weight)
    # Equal values keep their last digit, which a weighted mean might not.
    return np.where(by_group.nunique() == 1, by_group.first(), mean)


def _summarise_rows(column: Covariate, data: Dataset) -> Covariate:
    return replace(column, values=combine(column, data.unit, data.weight))


def _name_values(column: Covariate) -> list[str]:
    names = [*column.categories, SEVERAL, ""]
    codes = np.nan_to_num(column.values, nan=-1) if column.categories else ()
    return [names[int(code)].casefold() for code in codes]


def _read_column(name: str, values: Floats, levels: Sequence[str] | None) -> Covariate:
    kinds = np.unique(values[~np.isnan(values)])
    if levels is None and len(kinds) <= FEW_VALUES and (kinds == kinds.round()).all():
        levels = [f"{each:z.0f}" for each in kinds]
        values = np.where(np.isnan(values), np.nan, kinds.searchsorted(values))
    return Covariate(name, values, tuple(levels or ()))


def _choose_columns(
    run: RunView, table: DataArray, asked: Sequence[str] | None, notes: list[str]
) -> Iterator[tuple[str, str, int]]:
    """Yield the view, the header and the place in the table of each column to list."""
    about = pd.DataFrame({"view": table["channel"].values, "name": table["name"].values})
    about = about[table["extractor"].values == "table"]
    views = list(dict.fromkeys(about["view"]))
    if unknown := [name for name in asked or () if name not in views]:
        raise InputError(
            f"Table 1 cannot list '{unknown[0]}'. The views that come from tables are: "
            f"{', '.join(views) or 'none'}."
        )
    reference = [name.casefold() for name in run.settings.reference or ()]
    for view in views if asked is None else dict.fromkeys(asked):
        names = about.loc[about["view"] == view, "name"]
        headers = names.str.replace(f"^{re.escape(view)}_(?=.)", "", case=False, regex=True)
        chosen = np.ones(len(names), bool)
        if asked is None:
            is_category = names.isin(table.attrs.get("levels", ())).to_numpy()
            is_usual = np.array([bool(_CLINICAL_HEADER.search(each)) for each in headers])
            is_named = view.casefold() in reference or _CLINICAL_VIEW.match(view)
            if not (is_named or is_category.any() or is_usual.any()):
                continue
            choices = chosen, is_category | is_usual, is_usual, ~chosen
            chosen = next(each for each in choices if each.sum() <= MOST_COLUMNS)
            if not chosen.all():
                notes.append(f"{chosen.sum()} of the {len(chosen)} columns of {view} are listed.")
        for at, header in zip(names.index[chosen], headers[chosen], strict=True):
            yield view, f"{view} {header}" if header.isdecimal() else header, at
