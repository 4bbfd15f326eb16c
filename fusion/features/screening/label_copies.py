"""Finds the columns that merely recode the label."""

from collections.abc import Sequence
from math import exp, lgamma

import numpy as np

from fusion.cohort.manifest.classes import (
    FEW_CLASSES,
    MOST_NUMBERED_CLASSES,
    class_names,
    number_of,
)
from fusion.interfaces import Floats, Integers, Mask

PROBE_ROWS = 64
"""The number of rows that are checked first, which rules out nearly every measurement."""
FEWEST_FOR_A_LINE, FEWEST_FOR_A_CURVE = 4, 20
"""The fewest values of a continuous label from which a linear or a monotonic copy is recognised.

With fewer, a good measurement could follow the label without exception.
"""
ROUNDING = 1e-9
UNLIKELY = 1e-3


def label_copies(values: Floats, labels: Sequence[str], subject: Integers) -> Mask:
    """Return which columns the label alone determines, apart from their blank cells.

    Such a column has one value for each class, or only rises or only falls with a continuous label.
    A measurement varies within the classes, however well it separates them.
    """
    copies = np.zeros(values.shape[1], bool)
    names = class_names(labels)
    numbers = {name: number_of(name) for name in set(names) - {""}}
    numeric = None not in numbers.values()
    classes = sorted(numbers, key=lambda name: (numbers[name] or 0, name))
    if len(classes) < 2:
        return copies
    place = {name: at for at, name in enumerate(classes)}
    label = np.array([place.get(name, -1) for name in names])
    rows = np.argsort(label, kind="stable")[(label < 0).sum() :]
    # The rows of one subject are no independent evidence, so classes are sized in subjects.
    units = rows[np.unique(subject[rows] * len(classes) + label[rows], return_index=True)[1]]
    continuous = numeric and len(classes) > FEW_CLASSES
    has_classes = not continuous or (
        len(classes) <= MOST_NUMBERED_CLASSES and np.median(np.bincount(label[units])) >= 3
    )

    columns = np.arange(values.shape[1])
    for part in (rows[:: -(-len(rows) // PROBE_ROWS)], rows):
        cells = values[np.ix_(part, columns)]
        if not has_classes:  # Labels that are all different leave every column constant in each.
            steps = np.diff(cells, axis=0)[np.diff(label[part]) > 0]
            one_way = ~((steps > 0).any(axis=0) & (steps < 0).any(axis=0))
            columns, cells = columns[one_way], cells[:, one_way]
        codes, constant = _codes(cells, label[part])
        columns, codes = columns[constant], codes[:, constant]
    varies = (np.nan_to_num(codes, nan=np.inf) != np.nan_to_num(codes[0], nan=np.inf)).any(axis=0)

    for column, code in zip(columns[varies], codes.T[varies], strict=True):
        if continuous and _follows(code, np.array([numbers[name] for name in classes], float)):
            copies[column] = True
        elif has_classes:
            copies[column] = _is_beyond_chance(values, column, code, label, rows, subject)
    return copies


def _codes(cells: Floats, label: Integers) -> tuple[Floats, Mask]:
    """Return each column's value in each class, and whether it is constant in every class."""
    first = np.flatnonzero(np.diff(label, prepend=-1))
    low, high = np.fmin.reduceat(cells, first), np.fmax.reduceat(cells, first)
    span = np.fmax.reduce(high) - np.fmin.reduce(low)
    return low, ~(high - low > ROUNDING * span).any(axis=0)


def _follows(code: Floats, label: Floats) -> bool:
    """Whether `code` is a linear or monotonic function of the sorted values of the label."""
    known = ~np.isnan(code)
    code, label = code[known], label[known]
    steps = np.diff(code)
    if (steps > 0).any() == (steps < 0).any():
        return False
    if len(code) >= FEWEST_FOR_A_LINE:
        line = np.interp(label, label[[0, -1]], code[[0, -1]])
        if np.abs(code - line).max() < 1e-4 * np.ptp(code):
            return True
    sizes = np.unique(code, return_counts=True)[1].tolist()
    chance = 2 * exp(sum(lgamma(size + 1) for size in sizes) - lgamma(len(code) + 1))
    return len(code) >= FEWEST_FOR_A_CURVE and chance < UNLIKELY**2


def _is_beyond_chance(
    values: Floats, column: int, code: Floats, label: Integers, rows: Integers, subject: Integers
) -> bool:
    """Return whether chance cannot explain that a column has one value in each class.

    In a cohort of six, one in ten evenly split markers matches two classes by chance.
    """
    known = ~np.isnan(values[rows, column])
    # The column has one value, so its blank cells may encode the other class.
    if len(np.unique(code[~np.isnan(code)])) == 1:
        if (known != ~np.isnan(code[label[rows]])).any():
            return False
        code, known = np.nan_to_num(code, nan=np.inf), np.ones(len(rows), bool)
    units = np.unique(subject[rows[known]] * len(code) + label[rows[known]]) % len(code)
    sizes = np.bincount(units)
    shares = np.unique(code[units], return_counts=True)[1] / len(units)
    chance = exp(sum(np.logaddexp.reduce(size * np.log(shares)) for size in sizes[sizes > 0]))
    if chance * values.shape[1] < UNLIKELY:
        return True
    if known.mean() < 0.5 or sizes.max() < 2:
        return False
    kinds = 1 + (np.diff(np.sort(values[rows], axis=0), axis=0) > 0).sum(axis=0)
    return bool(chance * ((kinds > 1) & (kinds <= len(shares))).sum() < 1)
