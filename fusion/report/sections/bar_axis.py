"""The horizontal axis of a table that shows its numbers as bars or intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator


@dataclass(frozen=True)
class Scale:
    ticks: tuple[float, ...]
    """The ticks are round numbers. The first and the last are the ends of the axis."""

    @classmethod
    def over(cls, values: Iterable[float | None]) -> "Scale":
        known = [value for value in values if value is not None and isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        if high - low <= 1e-9 * max(1, abs(high)):
            low, high = min(low, 0), max(high, 1)
        ticks = MaxNLocator(nbins=4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        return cls(tuple(np.round(ticks, 14).tolist()))

    @classmethod
    def of_scores(cls, scores: Iterable[Mapping[str, Any]], mark: float | None = None) -> "Scale":
        """Return an axis that is wide enough for every interval, and for `mark`."""
        return cls.over([mark, *(each[end] for each in scores for end in ("low", "value", "high"))])

    def at(self, value: float) -> float:
        """Return how far along the axis a value lies, in percent."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(100 * min(max(share, 0), 1), 1)
