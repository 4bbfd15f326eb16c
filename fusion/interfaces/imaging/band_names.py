"""Reads the wavenumbers or wavelengths in the names of a stack's bands."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def axis_in_names(names: Sequence[str]) -> NDArray[np.float64] | None:
    """Return the number in which the bands' names differ, unless it only counts them.

    Parameters
    ----------
    names : sequence of str

    Returns
    -------
    ndarray or None
        Each band's wavenumber or wavelength, if the names give them.

    Examples
    --------
    >>> axis_in_names(["day1_2845 cm-1", "day1_2930 cm-1"]).tolist(), axis_in_names(["c1", "c2"])
    ([2845.0, 2930.0], None)
    """
    numbers = [_NUMBER.findall(name) for name in names]
    if len(set(map(len, numbers))) != 1:
        return None
    for column in np.array(numbers, dtype=float).T[::-1]:
        steps = np.diff(np.sort(column))
        if steps.all() and not (column.min() <= 1 and (steps == 1).all()):
            return np.array(column)
    return None
