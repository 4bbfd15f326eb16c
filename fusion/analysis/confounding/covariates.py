"""Reads each scored subject's covariates from the feature table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import class_names
from fusion.cohort.tables.numbers import to_number
from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.schema import coordinate, covariates_of
from fusion.interfaces import Floats
from fusion.spelling import identifier_key, normalise_name

FEW_VALUES = 5
"""A number with no more values than this is a code, such as a grade, and so a category."""


@dataclass(frozen=True)
class Covariate:
    """A variable such as age or sex, which is checked against the score but never fitted.

    Attributes
    ----------
    name : str
        Its column in the manifest.
    values : ndarray of shape (units,)
        Each scored unit's number, or the position of its category. A missing value is NaN.
    categories : tuple of str
        The names of its categories. A number has none.
    """

    name: str
    values: Floats
    categories: tuple[str, ...] = ()


def read_covariates(table: DataArray, data: Dataset, notes: list[str]) -> list[Covariate]:
    """Give each subject the mean of its samples' values, or the category that they agree on.

    Where labels vary within subjects, a sample has its own value, or else its subject's.
    """
    if not covariates_of(table):
        return []
    subject = [identifier_key(name) for name in coordinate(table, "subject")]
    rows = pd.DataFrame({"subject": subject, "sample": coordinate(table, "sample")})
    names = data.subject_names[data.subject[data.first_row]]
    owners = list(map(identifier_key, names))
    samples = list(zip(owners, data.sample_name[data.first_row], strict=True))
    found = []
    for name, texts in covariates_of(table).items():
        numbers, categories = _encode(texts.tolist())
        values = rows.assign(value=numbers).drop_duplicates()
        own = _combine(values, ["subject"], bool(categories)).reindex(owners).to_numpy()
        if data.label_level == "sample":
            each = _combine(values, ["subject", "sample"], bool(categories)).reindex(samples)
            own = np.where(each.isna(), own, each)
        elif (mixed := np.isnan(own) & np.isin(owners, values.dropna()["subject"])).any():
            notes.append(
                f"The covariate {name} differs within these subjects, and counts as not known for "
                f"them: {listed(np.unique(names[mixed]), 5)}."
            )
        found.append(Covariate(name, own.astype(float), categories))
    return found


def _encode(texts: list[str]) -> tuple[Floats, tuple[str, ...]]:
    for mark in ".,":
        read = {text: to_number(text, mark) for text in set(texts)}
        if None not in read.values():
            numbers = np.array([read[text] for text in texts], float)
            if len(kinds := np.unique(numbers[~np.isnan(numbers)])) > FEW_VALUES:
                return numbers, ()
            codes = np.where(np.isnan(numbers), np.nan, kinds.searchsorted(numbers))
            return codes, tuple(f"{each:g}" for each in kinds)
    names = class_names(texts)
    place = {
        name: at for at, name in enumerate(sorted(sorted(set(names) - {""}), key=normalise_name))
    }
    return np.array([place.get(name, np.nan) for name in names], float), tuple(place)


def _combine(values: pd.DataFrame, by: list[str], category: bool) -> "pd.Series[float]":
    grouped = values.groupby(by)["value"]
    return grouped.first().where(grouped.nunique() == 1) if category else grouped.mean()
