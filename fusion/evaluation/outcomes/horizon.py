"""Chooses the time at which survival is reported, where the study states none."""

import re

import numpy as np

from fusion.cohort.manifest.time_labels import endpoint_words
from fusion.interfaces import Floats

_ROUND = {
    "days": (7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825, 3650),
    "weeks": (1, 2, 4, 8, 12, 26, 52, 104, 156, 260, 520),
    "months": (1, 3, 6, 12, 18, 24, 36, 60, 120),
    "years": (0.5, 1, 2, 3, 5, 10, 20),
}
_SHORT = {"days": "d$", "weeks": "wks?", "months": "mos?|mths?", "years": "yrs?"}


def unit_of(header: str) -> str | None:
    """Return the unit of time that a column's header names, if it names one."""
    words = endpoint_words(header)
    units = [unit for unit, short in _SHORT.items() if re.search(rf"\b({unit}?|{short})\b", words)]
    return units[0] if len(units) == 1 else None


def usual_horizon(truth: Floats, unit: str | None) -> float:
    """Return a round time near the median duration, with events before it and subjects after it."""
    durations, events = truth.T
    times = durations[(events == 1) & (durations > 0) & (durations < durations.max())]
    if not len(times):
        return float(durations.max() / 2)
    aim = np.clip(np.median(durations), *np.quantile(times, [0.25, 0.75]))
    plain = [float(f"{digit}e{int(np.floor(np.log10(aim)))}") for digit in range(1, 11)]
    for choices in (_ROUND.get(unit or "", ()), plain):
        inside = [each for each in choices if times.min() <= each < durations.max()]
        if inside and 1 / 2 < (best := min(inside, key=lambda t: abs(np.log(t / aim)))) / aim < 2:
            return float(best)
    return float(aim)
