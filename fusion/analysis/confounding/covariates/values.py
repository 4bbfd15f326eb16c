"""Each scored subject's covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import class_names
from fusion.cohort.tables.numbers import to_number
from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.schema import coordinate, covariates_of
from fusion.interfaces import Floats, Mask
from fusion.spelling import identifier_key, normalise_name

FEW_VALUES = 5
"""A number with no more values than this is a code, such as a grade, and so a category."""
SUBJECTS_FOR_THIRDS = 60
SUBJECTS_FOR_KNOTS = (20, 60, 200)
"""From which a curve has three, four and five knots."""


@dataclass(frozen=True)
class Covariate:
    name: str
    values: Floats
    """For each unit: the number, or the position among `categories`. NaN is a gap."""
    categories: tuple[str, ...] = ()

    def columns(self, units: Mask, curved: bool = False) -> Floats:
        """Its terms in a model. `curved` makes a number a natural cubic spline."""
        values = self.values[units, None]
        if self.categories:
            return np.asarray(values == np.unique(values)[1:], float)
        values = (values - values.mean()) / (values.std() or 1)
        count = 2 + curved * sum(len(values) >= each for each in SUBJECTS_FOR_KNOTS)
        knots = np.unique(np.quantile(values, np.linspace(0.05, 0.95, count)))
        cubes = np.maximum(values - knots, 0) ** 3
        bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.hstack([values, bends[:, :-1] - bends[:, -1:]])

    def groups(self, scored: Mask) -> dict[str, Mask]:
        """The `scored` units by category, or by halves or thirds of a number."""
        known = scored & ~np.isnan(self.values)
        groups = {name: known & (self.values == at) for at, name in enumerate(self.categories)}
        if known.any() and not groups:
            shares = [1 / 3, 2 / 3] if known.sum() >= SUBJECTS_FOR_THIRDS else [1 / 2]
            cuts = np.quantile(self.values[known], shares, method="lower")
            part = cuts.searchsorted(self.values)
            for inside in (known & (part == at) for at in np.unique(part[known])):
                ends = dict.fromkeys(f"{end:.6g}" for end in np.sort(self.values[inside])[[0, -1]])
                groups[" to ".join(ends)] = inside
        groups["not known"] = scored & ~known
        return {name: inside for name, inside in groups.items() if inside.any()}


def covariates(table: DataArray, data: Dataset, notes: list[str]) -> list[Covariate]:
    """A subject's samples give their mean, or the category that they agree on.

    Where labels vary within subjects, a sample has its own value, or else its subject's.
    """
    subject = [identifier_key(name) for name in coordinate(table, "subject")]
    rows = pd.DataFrame({"subject": subject, "sample": coordinate(table, "sample")})
    names = data.subject_names[data.subject[data.first_row]]
    owners = list(map(identifier_key, names))
    samples = list(zip(owners, data.sample_name[data.first_row], strict=True))
    found = []
    for name, texts in covariates_of(table).items():
        numbers, categories = _coded(texts.tolist())
        values = rows.assign(value=numbers).drop_duplicates()
        own = _agreed(values, ["subject"], bool(categories)).reindex(owners).to_numpy()
        if data.label_level == "sample":
            each = _agreed(values, ["subject", "sample"], bool(categories)).reindex(samples)
            own = np.where(each.isna(), own, each)
        elif (mixed := np.isnan(own) & np.isin(owners, values.dropna()["subject"])).any():
            notes.append(
                f"The covariate {name} differs within these subjects, and counts as not known for "
                f"them: {listed(np.unique(names[mixed]), 5)}."
            )
        found.append(Covariate(name, own.astype(float), categories))
    return found


def _coded(texts: list[str]) -> tuple[Floats, tuple[str, ...]]:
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


def _agreed(values: pd.DataFrame, by: list[str], category: bool) -> "pd.Series[float]":
    grouped = values.groupby(by)["value"]
    return grouped.first().where(grouped.nunique() == 1) if category else grouped.mean()
