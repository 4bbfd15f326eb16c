"""Converts pixel sizes to one unit, whichever the file states."""

from collections.abc import Iterable

from fusion import MICROMETRES


def in_micrometres(sizes: Iterable[float], unit: str | None) -> tuple[float, ...]:
    """Convert sizes to micrometres, rounded to hide the error of a file's 32-bit header.

    Sizes with no unit are not scaled.

    >>> in_micrometres([0.01499999966, 0.02], "mm")
    (15.0, 20.0)
    """
    return tuple(float(f"{size * MICROMETRES.get(unit or '', 1):.6g}") for size in sizes)
