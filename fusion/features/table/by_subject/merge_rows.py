"""Merges the rows of a feature table that belong to one subject, apart from their features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.manifest.classes import class_key, missing_labels
from fusion.errors import InputError, listed
from fusion.features.table.schema import SIMPLE, coordinate
from fusion.features.table.simple_columns import NAMES_BY_UNIT, PEAK, SIZE
from fusion.interfaces import Floats, Integers
from fusion.spelling import identifier_key

_PEAKS = tuple(SIMPLE + name for name in (PEAK, *(each[PEAK] for each in NAMES_BY_UNIT.values())))


def group_rows(table: DataArray, rows: Integers, *keys: NDArray[Any]) -> list[Integers]:
    """Divide `rows` by subject, and by any further `keys`, which have a value for each row.

    A subject on both sides of the test set stays apart, so that it is refused as a leak.
    """
    subjects = list(map(identifier_key, coordinate(table, "subject")[rows].tolist()))
    others = (each[rows].tolist() for each in (coordinate(table, "external"), *keys))
    groups: dict[object, list[int]] = {}
    for row, *key in zip(rows.tolist(), subjects, *others, strict=True):
        groups.setdefault(tuple(key), []).append(row)
    return list(map(np.array, groups.values()))


def merge_rows(
    table: DataArray, groups: Sequence[Integers], values: Floats, adds_sizes: bool = False
) -> DataArray:
    """Return a row of `values` for each group, with the first known label, site and so on.

    Simple measures are averaged. With `adds_sizes`, sizes add up and the highest peak counts.
    """
    rows = np.concatenate(groups)
    number = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    merged = table[[group[0] for group in groups]].copy(deep=False, data=values)
    coords = {"patch": np.full(len(groups), "")}
    for name in (str(name) for name, each in table.coords.items() if each.dims == ("row",)):
        own = pd.Series(coordinate(table, name)[rows])
        if name == "label":
            own = own.mask(own.isin(missing_labels(own.tolist())), "")
            _check_labels(own, coordinate(table, "subject")[rows], number)
        if name.startswith(SIMPLE):
            by_group = own.groupby(number)
            if adds_sizes and name.startswith(SIMPLE + SIZE):
                coords[name] = by_group.sum(min_count=1).to_numpy()
            else:
                is_peak = adds_sizes and name.startswith(_PEAKS)
                coords[name] = (by_group.max() if is_peak else by_group.mean()).to_numpy()
        elif own.dtype == bool:
            coords[name] = own.groupby(number).any().to_numpy()
        elif own.dtype == float:
            coords[name] = own.groupby(number).first().to_numpy()
        elif name != "patch":
            coords[name] = own.mask(own == "").groupby(number).first().fillna("").to_numpy(str)
    return merged.assign_coords({name: ("row", each) for name, each in coords.items()})


def _check_labels(labels: "pd.Series[str]", subjects: NDArray[Any], number: Integers) -> None:
    keys = labels.map(class_key).mask(labels == "")
    if len(torn := subjects[keys.groupby(number).transform("nunique") > 1]):
        raise InputError(
            "Pooled lesions and a change between visits need one outcome for each subject, and the "
            f"rows of {listed(dict.fromkeys(torn.tolist()), 5)} have several. Give each of a "
            "subject's rows the same one, or leave it empty in all but one."
        )
