"""What is known of each subject's acquisition, in the form in which it is set against the label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xarray import DataArray

from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.schema import acquisition_of, coordinate
from fusion.interfaces import Floats, Integers

SITE = "site"
MOST_LEVELS = 50
"""Only this many of a descriptor's commonest categories are tested against the label."""
FEW_VALUES = 8
"""A quantity with at most this many values is also tested as if they were categories."""
MOST_GAP_PATTERNS = 200


@dataclass(frozen=True)
class Descriptor:
    """One fact about the acquisition, with a value for each unit that has one label."""

    name: str
    values: Floats
    """A quantity, or a position in `categories`. It is NaN where the fact is unknown."""
    categories: tuple[str, ...] = ()
    is_mix: bool = False
    """Whether it only sums up other descriptors."""
    mixtures: tuple[str, ...] = ()
    """Where the values are one category's shares, all that each unit has, as in "A and B"."""

    @cached_property
    def levels(self) -> Integers:
        """A number for each distinct value, and -1 where it is unknown."""
        return np.asarray(pd.factorize(self.values, sort=True)[0])

    @property
    def varies(self) -> bool:
        return bool(self.levels.max(initial=0) > 0)

    @cached_property
    def codings(self) -> list[Floats]:
        """Columns that a label could depend on linearly. Unknown values give rows of NaN.

        A quantity counts as it is, by its ranks, and in bins, which find a bent dependence.
        """
        if self.categories or self.levels.max() == 1:
            return [_indicators(self.levels)]
        ranks = np.asarray(pd.Series(self.values).rank(pct=True), np.float64)
        quartiles = np.nan_to_num(np.ceil(4 * ranks) - 1, nan=-1).astype(int)
        bins = self.levels if self.levels.max() < FEW_VALUES else quartiles
        return [self.values[:, None], ranks[:, None], _indicators(bins)]


def descriptors_of(table: DataArray, data: Dataset) -> list[Descriptor]:
    """Return the descriptors of a dataset whose `level` is its `label_level`."""
    rows = {name: values[data.table_row] for name, values in acquisition_of(table).items()}
    if len(data.site_names):
        rows[SITE] = coordinate(table, "site")[data.table_row]
    rows |= _gaps_in_given_features(table, data)
    return [each for name, values in rows.items() for each in _by_unit(name, values, data)]


def is_ignored(name: str, patterns: Sequence[str] | None) -> bool:
    """Return whether the setting `ignore_acquisition` names a descriptor."""
    wanted = [each.casefold() for each in patterns or ()]
    return any(name.casefold() == each or fnmatchcase(name.casefold(), each) for each in wanted)


def _gaps_in_given_features(table: DataArray, data: Dataset) -> dict[str, NDArray[Any]]:
    """Describe what is missing from features that the user measured.

    Gaps in extracted features are left out, since a lack of signal is biology. A missing or blank
    file has a descriptor of its own.
    """
    given = coordinate(table, "extractor") == "table"
    gaps = np.isnan(table.values)[data.table_row][:, given]
    views, names = coordinate(table, "channel")[given], coordinate(table, "name")[given]
    found: dict[str, NDArray[Any]] = {}
    for view in dict.fromkeys(views[gaps.any(axis=0)].tolist()):
        own = gaps[:, views == view]
        absent = own.all(axis=1)
        found[f"missing view {view}"] = np.where(absent, "yes", "no")
        found[f"share of missing values in {view}"] = np.where(absent, np.nan, own.mean(axis=1))
        # Two classes can lack equally many values, but different ones.
        _, first = np.unique(np.packbits(own, axis=0), axis=1, return_index=True)
        counts = own[~absent][:, first].sum(axis=0)
        for column in first[np.argsort(-counts, kind="stable")][:MOST_GAP_PATTERNS]:
            said = np.where(absent, "", np.where(own[:, column], "yes", "no"))
            if own[~absent, column].sum() > 1:
                found[f"missing value of {names[views == view][column]}"] = said
    return found


def _by_unit(name: str, values: NDArray[Any], data: Dataset) -> Iterator[Descriptor]:
    """Average a row's fact over its unit. Units that mix categories give the share of each."""
    if values.dtype.kind == "f":
        yield Descriptor(name, _mean_by_unit(values, data))
        return
    levels, categories = pd.factorize(pd.Series(values).mask(values == ""), sort=True)
    numbers = np.where(levels < 0, np.nan, levels)
    lowest, highest = (each.reduceat(numbers, data.first_row) for each in (np.fmin, np.fmax))
    if np.array_equal(lowest, highest, equal_nan=True):
        yield Descriptor(name, lowest, tuple(map(str, categories)))
        return
    held: list[list[str]] = [[] for _ in data.first_row]
    for unit, level in np.unique(np.c_[data.unit, levels][levels >= 0], axis=0).tolist():
        held[unit].append(str(categories[level]))
    mixtures = tuple(map(" and ".join, held))
    for column in _indicators(levels).T[: 1 if len(categories) == 2 else None]:
        yield Descriptor(name, _mean_by_unit(column, data), mixtures=mixtures)


def _mean_by_unit(values: Floats, data: Dataset) -> Floats:
    """Return each unit's mean of the known values. Equal values give exactly that value."""
    lowest = np.fmin.reduceat(values, data.first_row)
    known = ~np.isnan(values)
    excess = np.bincount(data.unit, np.where(known, values - lowest[data.unit], 0))
    return np.asarray(lowest + excess / np.maximum(np.bincount(data.unit, known), 1))


def _indicators(levels: Integers) -> Floats:
    counts = np.bincount(levels[levels >= 0])
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return np.where(levels[:, None] < 0, np.nan, levels[:, None] == commonest)
