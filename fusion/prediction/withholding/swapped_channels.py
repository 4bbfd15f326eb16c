"""Finds the new samples whose unnamed channels are in another order than in training.

`find_mismatch` tells a swap from the pixels alone, and lets one pass that a change in a single
channel would explain as well. Such a swap can turn a call, so the features are asked too.
"""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
from xarray import DataArray

from fusion.errors import listed
from fusion.evaluation.fitting.standardise_combat import standardise
from fusion.interfaces import Floats, Integers
from fusion.prediction.align import aligned
from fusion.prediction.file import Member, SavedPredictor
from fusion.prediction.refit import NewRows
from fusion.prediction.withholding.distance import TrainingSpread

CLEARLY = 1.3
"""Another order must shorten the distances of the channels that it moves by this factor."""


class ChannelOrder:
    """The unnamed channels of one image column, as the training features show them.

    A channel that the predictor does not use is evidence too: where the two classes differ as two
    channels do, only the other channel can show that they were swapped.
    """

    def __init__(self, saved: SavedPredictor, column: str, used: Collection[str]) -> None:
        self._saved, self._column = saved, column
        self._data = saved.reference_rows()
        self._set, features = next(iter(self._data.sets.items()))
        places: dict[str, dict[str, int]] = {}
        for at, (name, channel) in enumerate(zip(features.names, features.channels, strict=True)):
            if re.fullmatch(rf"{re.escape(column)}_\d+", channel):
                places.setdefault(channel, {})[name.removeprefix(channel)] = at
        common = [
            n for n in next(iter(places.values()), ()) if all(n in p for p in places.values())
        ]
        self.channels = list(places) if common else []
        self._columns = [[places[channel][name] for name in common] for channel in self.channels]
        self._is_used = np.array([channel in used for channel in self.channels], bool)

    @classmethod
    def of_predictor(cls, saved: SavedPredictor, used: Collection[str]) -> list["ChannelOrder"]:
        """Return one for each column with several unnamed channels, of which some are used."""
        found = (
            cls(saved, column, used) for column, own in saved.reading.signatures.items() if own
        )
        return [each for each in found if len(each.channels) > 1 and each._is_used.any()]

    def reasons(self, table: DataArray, sample: Integers) -> list[str]:
        """Return for each sample a sentence if its channels are swapped, and otherwise "".

        They are if one is unlike its own training samples, and another order fits clearly better.
        """
        from scipy.optimize import linear_sum_assignment  # It is slow to import.

        everything = [Member(list(self._data.views), self._set, "", "")]
        values = aligned(self._data, everything, table, [], lenient=True)
        rows = NewRows({self._set: values[self._set]}, sample, sample, np.zeros_like(sample))
        rows = rows.averaged() if self._saved.averaged else rows
        places = range(len(self.channels))
        is_odd = np.any([self._distances(rows, at, at) > 1 for at in places], axis=0)
        reasons = [""] * len(is_odd)
        if not is_odd.any():
            return reasons
        rows = rows.of_samples(is_odd)
        found = np.array([[self._distances(rows, new, old) for old in places] for new in places])
        for at, each in zip(np.flatnonzero(is_odd), np.moveaxis(found, 2, 0), strict=True):
            each = np.nan_to_num(each, nan=1)  # A channel without features fits anywhere.
            own, order = linear_sum_assignment(each)
            moves = order != own
            before, after = each[own, own][moves], each[own, order][moves]
            fits = self._is_used[moves].any() and before.max() > 1 and after.max() < CLEARLY
            if fits and before.sum() > CLEARLY * after.sum():
                names = zip(self.channels, np.array(self.channels)[order], strict=True)
                moved = (f"{new} looks like {old}" for new, old in names if new != old)
                reasons[at] = (
                    f"The unnamed channels of its image {self._column} seem to be swapped: "
                    f"{listed(moved, 4)}."
                )
        return reasons

    def _distances(self, rows: NewRows, new: int, old: int) -> Floats:
        """Return the relative distance of each sample's channel `new` from training's `old`."""
        values = rows.values[self._set][:, self._columns[new]]
        found = np.full((len(values), 1), np.nan)
        if spread := self._spreads[old]:
            present = ~np.isnan(values).all(axis=1)
            found[present, 0] = spread.relative_distances(self._standardise(values[present], old))
        return rows.mean(found, rows.sample)[:, 0]

    def _training_values(self, channel: int) -> Floats:
        return self._data.sets[self._set].values[:, self._columns[channel]]

    def _standardise(self, values: Floats, channel: int) -> Floats:
        train = self._training_values(channel)
        return np.nan_to_num(standardise(np.vstack([train, values]), len(train))[len(train) :])

    @cached_property
    def _spreads(self) -> list[TrainingSpread | None]:
        found = []
        for channel in range(len(self.channels)):
            train = self._training_values(channel)
            present = ~np.isnan(train).all(axis=1)
            scaled, subject = (
                self._standardise(train[present], channel),
                self._data.subject[present],
            )
            found.append(TrainingSpread(scaled, subject) if len(set(subject)) > 1 else None)
        return found
