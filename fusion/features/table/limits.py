"""Checks the shapes of arrays from Python against the size limits, before they are read or copied.

A broadcast, memory-mapped or lazy array can be far larger than the memory.
"""

import math
from collections.abc import Iterable, Mapping, Sized
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from fusion.cohort.tables.lines import MOST_ROWS
from fusion.errors import InputError
from fusion.features.table.schema import MOST_CELLS
from fusion.interfaces import MOST_PIXELS


def check_views(views: Mapping[str, Any], columns: Mapping[str, Any]) -> None:
    """Refuse views that make too large a table. `columns` are the labels, subjects and so on."""
    shapes = {f"The view {name}": _shape(view) for name, view in views.items()}
    cells = sum(map(math.prod, shapes.values()))
    shapes |= {f"The argument with each row's {name}": _shape(x) for name, x in columns.items()}
    for name, shape in shapes.items():
        if shape and shape[0] > MOST_ROWS:
            raise InputError(
                f"{name} has {shape[0]:,} rows, and the limit is {MOST_ROWS:,}. "
                "Average the rows of each sample, or pass fewer."
            )
    if (cells := max([cells, *map(math.prod, shapes.values())])) > MOST_CELLS:
        raise InputError(
            f"The arrays hold {cells:,} values, and the limit is {MOST_CELLS:,} cells. "
            "Pass fewer rows or fewer features."
        )


def checked_images(given: Iterable[Any], what: str) -> list[Any]:
    """Return a list of the arrays, unless they are too many or too large. `what` names one."""
    too_many = isinstance(given, Sized) and len(given) > MOST_ROWS
    images = [] if too_many else list(islice(given, MOST_ROWS + 1))
    if too_many or len(images) > MOST_ROWS:
        raise InputError(
            f"There are more {what}s than the limit of {MOST_ROWS:,}. Extract them in parts."
        )
    for number, shape in enumerate(map(_shape, images)):
        if math.prod(shape) > MOST_PIXELS:
            raise InputError(
                f"The {what} at position {number} has {' x '.join(map(str, shape))} pixels, and "
                f"the limit is {MOST_PIXELS:,}. Crop it, or cut it into tiles."
            )
    return images


def _shape(array: Any) -> tuple[int, ...]:
    """Return the shape of an array or a nested list, without reading its values.

    A nested list is judged by its first item, and a length that is unknown counts as 1.
    """
    if isinstance(array, np.ndarray):
        return tuple(array.shape)
    if isinstance(array, list | tuple | range):
        return len(array), *(_shape(array[0]) if array else ())
    return tuple(int(n) if isinstance(n, Integral) else 1 for n in getattr(array, "shape", ()))
