"""Gives each level of a feature table's categories a column of ones and zeros."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.tables.covariates import without_gaps
from fusion.errors import InputError, listed
from fusion.features.table.categories import level_keys, level_texts
from fusion.features.table.schema import LEVELS, coordinate, levels_of
from fusion.interfaces import Floats


def indicators(codes: Floats, wanted: NDArray[Any]) -> Floats:
    """Return (rows, wanted): 1 where a row has that code, and all NaN where it has none of them."""
    matches = codes[:, None] == wanted
    return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)


def with_level_columns(table: DataArray, notes: list[str]) -> tuple[DataArray, NDArray[np.str_]]:
    """Return the table with a column for each level, and each column's level, or "" for none.

    A category's columns keep its name. A level that only the test set has is missing.
    """
    names, categories = coordinate(table, "name").tolist(), levels_of(table)
    if not categories:
        return table, np.full(len(names), "")
    training, blocks, levels, new = ~coordinate(table, "external"), [], list[str](), {}
    for name, codes in zip(names, table.values.T, strict=True):
        trained = name in categories and ~np.isnan(codes) & training
        if not np.any(trained):
            blocks.append(
                np.full((len(codes), 1), np.nan) if name in categories else codes[:, None]
            )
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


def in_trained_levels(
    values: Floats, levels: Sequence[str] | None, trained: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Return new rows' indicators of the `trained` levels, and the other levels that they have.

    The `values` are codes of `levels`. Without any, they are numbers that name the levels.
    """
    texts = level_texts(values, levels)
    keys = level_keys({*trained, *texts}, trained)
    place = {keys[level]: at for at, level in enumerate(trained)}
    codes = np.array([place.get(keys[text], np.nan) for text in texts], float)
    new = without_gaps(sorted({text for text in texts if keys[text] not in place}))
    return indicators(codes, np.arange(len(trained))), list(filter(None, new))


def as_answers(name: str, codes: Floats, levels: Sequence[str]) -> Floats:
    """Return 1 for yes and 0 for no, for a predictor that learnt the feature as a number."""
    answers, others = in_trained_levels(codes, levels, ["no", "yes"])
    if others:
        raise InputError(
            f"The predictor learnt {name} as a quantity, and here it is categorical, with levels "
            f"such as {listed(others, 3)}. Give it as numbers."
        )
    return answers[:, 1]


def new_level_notes(new: dict[str, list[str]]) -> list[str]:
    """Say which levels of each category no training subject has."""
    return [
        f"These levels of {name} were not learnt in training, so they count as missing: "
        f"{listed(levels, 5)}."
        for name, levels in new.items()
        if levels
    ]
