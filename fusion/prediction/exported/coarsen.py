"""Takes single subjects' values out of what a saved predictor records beside its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import Any

import numpy as np
from xarray import DataArray

from fusion.evaluation.fitting.rare_values import FEWEST_SUBJECTS
from fusion.evaluation.inference.calibration import Calibration
from fusion.features.inspection.channel_signatures import Signature
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats
from fusion.prediction.new_samples.unlike_acquisition import NO_UNIT, descriptors_of_rows

STEPS_TO_HORIZON = 4
STAND_INS = 60
"""The number of simulated files that take the place of the training files' signatures."""
_TWO_DIGITS = Context(prec=2)


def coarse_baseline(calibration: Calibration, truth: Floats, horizon: float) -> Calibration:
    """Make the baseline hazard constant over intervals that each hold several events.

    Breslow's estimate steps at each event and ends at the longest follow-up, and the cut between
    the risk groups is the median subject's risk. `truth` has a row for each subject.
    """
    assert calibration.rule is not None
    (slope, cut), *steps = calibration.rule
    events = truth[truth[:, 1] == 1, 0]

    def has_enough(start: float, end: float) -> bool:
        return int(((events > start) & (events <= end)).sum()) >= FEWEST_SUBJECTS

    followed = np.sort(truth[:, 0])[-FEWEST_SUBJECTS]
    count = max(int(STEPS_TO_HORIZON * followed / horizon), STEPS_TO_HORIZON)
    grid, times = (horizon * np.arange(1, count + 1) / STEPS_TO_HORIZON).tolist(), [0.0]
    for *inner, last in [grid[:STEPS_TO_HORIZON], grid[STEPS_TO_HORIZON:] or [horizon]]:
        for time in inner:
            if has_enough(times[-1], time) and has_enough(time, last):
                times.append(time)
        if times[-1] < last == horizon or has_enough(times[-1], last):
            times.append(last)
    rounded = float(f"{cut:.2g}")
    hazards = np.interp(times[1:], *np.transpose(steps)) * np.exp(slope * (rounded - cut))
    rule = [[time, float(f"{h:.3g}")] for time, h in zip(times, [0, *hazards], strict=True)]
    return replace(calibration, rule=[[slope, rounded], *rule])


def coarse_acquisition(seen: Mapping[str, list[Any]], table: DataArray) -> dict[str, list[Any]]:
    """Keep the settings that several subjects share, and widen a range that ends at any other."""
    table = table[~coordinate(table, "external")]
    subjects, rows, found = coordinate(table, "subject"), descriptors_of_rows(table), {}
    for name, values in seen.items():
        is_shared = [len(set(subjects[rows[name] == each])) >= FEWEST_SUBJECTS for each in values]
        if isinstance(values[0], str):
            found[name] = [v for v, ok in zip(values, is_shared, strict=True) if ok or v == NO_UNIT]
        elif len(set(subjects[~np.isnan(rows[name])])) >= FEWEST_SUBJECTS:
            ends = zip(values, is_shared, (Decimal.next_minus, Decimal.next_plus), strict=True)
            found[name] = [
                end if ok or not end else float(widen(Decimal(str(end)), _TWO_DIGITS))
                for end, ok, widen in ends
            ]
    return {name: values for name, values in found.items() if values}


def signature_moments(signatures: Sequence[Signature]) -> dict[str, Any] | None:
    """Sum up the files' signatures as the mean of each trait, and the SDs within and between files.

    Return None if they are too few, or differ in their number of channels.
    """
    if len(signatures) <= FEWEST_SUBJECTS or len(set(map(len, signatures))) > 1:
        return None
    mean = (files := np.array(signatures)).mean(axis=0)
    shared = (files - mean).mean(axis=1, keepdims=True)
    found = {"mean": mean, "own": (files - mean - shared).std(axis=0), "shared": shared.std(axis=0)}
    return {name: values.round(3).tolist() for name, values in found.items()}


def stand_in_signatures(mean: Any, own: Any, shared: Any) -> list[Signature]:
    """Simulate files with these `signature_moments`, against which a swap of channels shows."""
    rng, (channels, traits) = np.random.default_rng(0), np.shape(mean)
    alone = rng.normal(size=(STAND_INS, channels, traits)) * own
    together = rng.normal(size=(STAND_INS, 1, traits)) * shared
    return list((alone + together + mean).tolist())
