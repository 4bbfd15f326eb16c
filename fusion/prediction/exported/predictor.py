"""An exported predictor in memory, and how it scores new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fusion.interfaces import Floats, Integers, Mask
from fusion.interfaces.parameters.equation import Equation
from fusion.prediction.exported.view_limits import ViewLimits
from fusion.prediction.feature_ranges import FeatureRanges
from fusion.prediction.file import SavedPredictor
from fusion.prediction.refit import NewRows, Scores, score_each
from fusion.prediction.withholding.moments import Moments
from fusion.prediction.withholding.shared_shift import SharedShift
from fusion.prediction.withholding.unlike_features import FeatureCheck, ViewRanges
from fusion.study import Level

USE = "best"


class Fit(NamedTuple):
    """An equation in raw features. The score is the weighted mean of the fits that a row has."""

    equation: Equation
    weight: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExportedPredictor(SavedPredictor):
    """Its `data` has no rows, and only lays out the features of one set that the fits use."""

    fits: Sequence[Fit]
    prior: Floats
    label_deviation: Floats
    labelled: Level
    moments: Moments
    always: Mask
    limits: Mapping[str, ViewLimits]
    """By view. A view that has only categories has none."""
    summary: dict[str, Any]
    """The cohort's size, the nested score and the notes."""

    @property
    def label_level(self) -> Level:
        return self.labelled

    def ranges(self, feature_set: str, of_samples: bool = False) -> FeatureRanges:
        centre, spread, below, above = self.moments
        low, high = centre - below * spread, centre + above * spread
        is_level = self.data.sets[feature_set].is_level
        return FeatureRanges(
            np.where(is_level, 0, low), np.where(is_level, 1, high), spread, self.always
        )

    def __repr__(self) -> str:
        return f"<exported predictor of {self.summary['subjects']} subjects>"


class ExportedScorer:
    """Applies an exported predictor's equations. Nothing is fitted."""

    drift = 0.0

    def __init__(self, saved: ExportedPredictor, use: str) -> None:
        self.saved: SavedPredictor = saved
        self.use, self.prior, self.members_used = use, saved.prior, saved.method(use).members
        self._fits, self._set = saved.fits, next(iter(saved.data.sets))

    def scores(self, rows: NewRows, clipped: bool = False) -> Scores:
        low, high = self.saved.ranges(self._set)[:2] if clipped else (-np.inf, np.inf)

        def predict_rows(values: Mapping[str, Floats], site: Integers) -> Floats:
            return self._predict(values[self._set].clip(low, high))[None]

        samples, subjects = score_each(predict_rows, self.saved.data, rows, self.saved.averaged)
        return Scores(samples[0], subjects[0], self.prior)

    def spreads(self, rows: NewRows) -> None:
        return None

    def _predict(self, values: Floats) -> Floats:
        total, weights = np.zeros((len(values), len(self.prior))), np.zeros((len(values), 1))
        for equation, weight in self._fits:
            columns = columns_of(equation)
            has = ~np.isnan(values[:, columns]).all(axis=1) if columns else slice(None)
            total[has] += weight * equation.predict(values[has])
            weights[has] += weight
        predicted = np.where(weights > 0, total / np.where(weights > 0, weights, 1), self.prior)
        return self.saved.data.outcome.round_ties(predicted)


class MomentCheck(FeatureCheck):
    """Judges a row by its distance from the centre of the training rows."""

    def __init__(self, fitted: ExportedScorer, saved: ExportedPredictor) -> None:
        super().__init__(fitted, saved.label_deviation)
        self._saved = saved

    def excesses(self, rows: NewRows) -> Iterator[tuple[int, Floats, SharedShift]]:
        (values,) = rows.values.values()
        for view, columns, limits in self._judged_views():
            distances = self._saved.moments.take(columns).distances(values[:, columns])
            yield view, distances - [limits.far, limits.unusual], limits.shift

    def ranges(self) -> Iterator[ViewRanges]:
        (name,) = self._saved.data.sets
        for view, columns, limits in self._judged_views():
            yield ViewRanges(name, view, columns, self._saved.moments.take(columns), limits.shift)

    def _judged_views(self) -> Iterator[tuple[int, Integers, ViewLimits]]:
        """Yield each view that has limits, with the columns of its quantities."""
        (features,) = self._saved.data.sets.values()
        for view, title in enumerate(self._saved.data.views):
            if limits := self._saved.limits.get(title):
                yield view, np.flatnonzero((features.view == view) & ~features.is_level), limits


def columns_of(equation: Equation) -> list[int]:
    """Return the columns that an equation reads."""
    return sorted({factor.column for term in equation.terms for factor in term})
