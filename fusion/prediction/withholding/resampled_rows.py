"""Keeps the small errors of resampling from deciding a call.

Resampling moves some features by a few percent. For a feature that hardly varied in training, that
is dozens of standard deviations, and a model would follow it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from xarray import DataArray

from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction.feature_ranges import FeatureRanges
from fusion.prediction.file import SavedPredictor
from fusion.prediction.new_samples.unlike_acquisition import describe_rows
from fusion.prediction.refit import NewRows
from fusion.prediction.withholding.decide import trained_columns

RESAMPLING_ERROR = 0.15
"""The share of its value by which resampling may move a feature."""
WILD = 3
"""A value is left alone unless it lies more than this many SDs beyond the training range."""


def without_resampling_errors(
    saved: SavedPredictor,
    channels: Collection[str],
    table: DataArray,
    sample: Integers,
    rows: NewRows,
) -> NewRows:
    """Bring such values of resampled images to the edge of the training range.

    `sample` numbers the table's rows, as `rows.sample` does those that are scored.
    """
    described = describe_rows(table)
    resampled = {
        channel: sample[[column.was_resampled(each) for each in described]]
        for column in trained_columns(saved.reading, channels, table)
        for channel in column.channels
    }
    if not any(map(len, resampled.values())):
        return rows
    rows = rows.averaged() if saved.averaged else rows
    sets, values = saved.data.sets, {}
    for name, own in rows.values.items():
        applies = _cells(resampled, rows.sample, list(sets[name].channels))
        values[name] = np.where(applies, _drawn_in(saved.ranges(name, of_samples=True), own), own)
    return replace(rows, values=values)


def _cells(resampled: Mapping[str, Integers], sample: Integers, channels: Sequence[str]) -> Mask:
    """Return whether each feature of each row comes from a resampled image."""
    found = np.zeros((len(sample), len(channels)), bool)
    for channel, samples in resampled.items():
        found[np.ix_(np.isin(sample, samples), np.array(channels) == channel)] = True
    return found


def _drawn_in(trained: FeatureRanges, new: Floats) -> Floats:
    edge = new.clip(trained.low, trained.high)
    beyond = np.abs(new - edge)
    is_wild = beyond > WILD * trained.deviation
    return np.where(is_wild & (beyond <= RESAMPLING_ERROR * np.abs(edge)), edge, new)
