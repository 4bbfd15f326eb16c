"""Gives each level of a feature table's categories a column of ones and zeros."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.errors import listed
from fusion.features.table.schema import LEVELS, coordinate, levels_of
from fusion.interfaces import Floats


def indicators(codes: Floats, wanted: Sequence[float] | Floats) -> Floats:
    """Return (rows, wanted): 1 where a row has that code, and all NaN where it has none of them."""
    matches = codes[:, None] == np.asarray(wanted)
    return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)


def with_level_columns(table: DataArray, notes: list[str]) -> tuple[DataArray, NDArray[np.str_]]:
    """Return the table with a column for each level, and each column's level, or "" for none.

    A category's columns keep its name. A level that only the test set has is missing.
    """
    names, categories = coordinate(table, "name").tolist(), levels_of(table)
    if categories.keys().isdisjoint(names):
        return table, np.full(len(names), "")
    training, blocks, levels, new = ~coordinate(table, "external"), [], list[str](), {}
    for name, codes in zip(names, table.values.T, strict=True):
        trained = name in categories and ~np.isnan(codes) & training
        if not np.any(trained):
            blocks.append(codes[:, None] * (np.nan if name in categories else 1))
            levels.append("")
            continue
        seen = np.unique(codes[trained])
        blocks.append(indicators(codes, seen))
        levels += [categories[name][int(code)] for code in seen]
        others = np.setdiff1d(codes[~np.isnan(codes)], seen)
        new[name] = [categories[name][int(code)] for code in others]
    notes += new_level_notes(new)
    wide = table[:, np.repeat(np.arange(len(names)), [each.shape[1] for each in blocks])]
    return wide.copy(data=np.hstack(blocks)).assign_attrs({LEVELS: {}}), np.array(levels)


def new_level_notes(new: dict[str, list[str]]) -> list[str]:
    """Say which levels of each category no training subject has."""
    return [
        f"No training subject has these levels of {name}, so they count as missing: "
        f"{listed(levels, 5)}."
        for name, levels in new.items()
        if levels
    ]
