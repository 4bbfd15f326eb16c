"""Describes where training rows lie by moments alone, and judges new rows against that."""

from typing import NamedTuple

import numpy as np

from fusion.evaluation.fitting.rare_values import FEWEST_SUBJECTS, extremes_by_subject
from fusion.interfaces import Floats, Integers, Mask
from fusion.interfaces.parameters.moments import known_moments
from fusion.prediction.withholding.shared_shift import SharedShift

LEAST_REACH = 3
LEANING = 1.5
"""A row follows a displacement if it lies so many SDs to that side, in half of those features."""
FEWEST_TO_CLIP = 4 * FEWEST_SUBJECTS
"""Clipping fewer subjects would leave little more than two values, which the moments would tell."""


class Moments(NamedTuple):
    """Each feature's mean and SD, and by how many whole SDs its range reaches below and above.

    The two most extreme subjects at each end are clipped first, so that no number follows them.
    """

    centre: Floats
    spread: Floats
    below: Floats
    above: Floats

    @classmethod
    def of(cls, values: Floats, subject: Integers) -> "Moments":
        lowest, highest = extremes_by_subject(values, subject)
        place = min(FEWEST_SUBJECTS, len(lowest)) - 1
        low, high = np.sort(lowest, axis=0)[place], -np.sort(-highest, axis=0)[place]
        clips = ((~np.isnan(lowest)).sum(axis=0) >= FEWEST_TO_CLIP) & (low < high)
        clipped = np.where(clips, values.clip(low, high), values)
        centre, spread = known_moments(clipped, ~np.isnan(values))
        spread[spread <= 1e-12 * np.abs(centre)] = 0
        reach = np.array([centre - low, high - centre]) / np.where(spread > 0, spread, np.inf)
        return cls(centre, spread, *np.fmax(np.ceil(reach), LEAST_REACH))

    def rounded(self) -> "Moments":
        """Return them with two digits of each SD, which is all that a range needs."""
        places = 1 - np.floor(np.log10(np.where(self.spread > 0, self.spread, 1))).astype(int)
        centre, spread = (list(map(round, each.tolist(), places.tolist())) for each in self[:2])
        return self._replace(centre=np.array(centre), spread=np.array(spread))

    def take(self, columns: Integers) -> "Moments":
        return Moments(*(each[columns] for each in self))

    def standardise(self, values: Floats) -> Floats:
        return np.asarray((values - self.centre) / np.where(self.spread > 0, self.spread, np.inf))

    def find_displaced(
        self, values: Floats, subject: Integers, shift: SharedShift
    ) -> tuple[Integers, Mask]:
        """Return the features in which most rows lie beyond one end of the range, and the rows
        that lean that way.

        Another gain or unit moves only some of a view's features, and a distance dilutes that.
        """
        scaled, known = self.standardise(values), ~np.isnan(values)
        side = np.zeros(len(self.centre))
        for sign, reach in ((-1, self.below), (1, self.above)):
            beyond = sign * scaled > reach
            for at in np.flatnonzero(2 * beyond.sum(axis=0) > known.sum(axis=0)):
                if shift.is_shown(beyond[known[:, at], at], subject[known[:, at]], len(side)):
                    side[at] = sign
        leaning = (side * scaled > LEANING).sum(axis=1)
        return np.flatnonzero(side), 2 * leaning >= np.maximum(known[:, side != 0].sum(axis=1), 1)

    def distances(self, values: Floats) -> Floats:
        """Return two root mean square distances of each row from the centre, as (rows, 2).

        The first shortens long tails, as `Neighbours` does. A row without values has NaN.
        """
        scaled = self.standardise(values)
        squares = np.nansum(np.square([np.arcsinh(scaled), scaled]), axis=2)
        count = (~np.isnan(values)).sum(axis=1)
        return np.asarray(np.sqrt(squares / np.where(count > 0, count, np.nan)).T)
