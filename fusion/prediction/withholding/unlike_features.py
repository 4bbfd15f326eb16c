"""Finds the new samples whose features lie where the training samples say nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset
from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction.refit import FittedPredictor, NewRows, Scorer, Scores
from fusion.prediction.withholding.distance import TrainingSpread
from fusion.prediction.withholding.moments import Moments
from fusion.prediction.withholding.shared_shift import FEWEST_SAMPLES, SharedShift

VALUE_CHANGE = 1.0
"""By how many SDs of the labels extrapolation must move a continuous value to put it in doubt."""
CLASS_CHANGE = 0.25
"""The same for a class's score, which runs from 0 to 1. One neighbour of five moves it by less."""
COLLAPSED, COLLAPSED_CHANGE = 0.1, 0.08
"""A score that keeps only this share of its distance from the prior need move only this far."""


class ViewRanges(NamedTuple):
    """Where the training rows lie in some columns of one view of a feature set."""

    feature_set: str
    view: int
    columns: Integers
    moments: Moments
    shift: SharedShift


class FeatureCheck(ABC):
    """Compares new samples with the training ones, in the features that a predictor uses."""

    def __init__(self, fitted: Scorer, label_deviation: Floats) -> None:
        self._fitted, self._label_deviation = fitted, label_deviation

    @abstractmethod
    def excesses(self, rows: NewRows) -> Iterator[tuple[int, Floats, SharedShift]]:
        """Yield each view, by how much its rows are far and unusual, and how such rows gather.

        The excess is (rows, 2), and is NaN in a row that lacks the view.
        """

    @abstractmethod
    def ranges(self) -> Iterator[ViewRanges]:
        """Yield the training range of each view's quantities."""

    def reasons(
        self, rows: NewRows, scores: Scores, differences: Sequence[Sequence[str]], notes: list[str]
    ) -> tuple[list[str], Mask]:
        """Return why each sample cannot be called, or "", and the views that are to blame.

        A sample's `differences` in acquisition cost its call only if its features show them. So
        does a shift that most of the samples share, which also joins `notes`.
        """
        far, unusual, shifted = self._distant_views(rows)
        extrapolated = unusual.any(axis=1)
        if extrapolated.any():
            extrapolated &= self._changes(scores, self._fitted.scores(rows, clipped=True))
        views, reasons = np.array(self._fitted.saved.data.views), [""] * len(far)
        suspect = shifted.any(axis=0) | ((unusual & ~far).mean(axis=0) > 0.5)
        if len(far) >= FEWEST_SAMPLES and suspect.any():
            notes.append(
                f"Most of these samples are more unusual in {listed(views[suspect])} than nine in "
                "ten training samples are. If they were imaged or processed differently, the calls "
                "that they got may be wrong."
            )
        for at in np.flatnonzero(shifted.any(axis=1)):
            reasons[at] = (
                f"Its features of {listed(views[shifted[at]])} are unusual, as are those of most "
                "of these samples, so they seem to have been imaged or processed in another way."
            )
        for at in np.flatnonzero(extrapolated):
            reasons[at] = (
                f"Some of its features of {listed(views[unusual[at]])} lie beyond the training "
                "range, and the model gives another answer at the edge of that range."
            )
        for at in np.flatnonzero(far.any(axis=1)):
            reasons[at] = (
                f"Its features of {listed(views[far[at]])} lie far outside the training range."
            )
        for number, (own, distant) in enumerate(zip(differences, far | unusual, strict=True)):
            if own and distant.any():
                reasons[number] = (
                    f"It differs from the training samples in the {listed(own, 3)}, and so do its "
                    f"features of {listed(views[distant])}."
                )
        blamed = far | shifted | (unusual & extrapolated[:, None])
        for ranges in self.ranges():
            blamed[:, ranges.view] |= self._add_displacement(ranges, rows, reasons, notes)
        return reasons, blamed

    def _add_displacement(
        self, ranges: ViewRanges, rows: NewRows, reasons: list[str], notes: list[str]
    ) -> Mask:
        """Give a reason to the samples that follow a displacement of most samples, and return them.

        If the samples that still have a call do not follow it, the manifest is a mixed one, and
        they keep their calls.
        """
        values = rows.mean(rows.values[ranges.feature_set][:, ranges.columns], rows.sample)
        subject = rows.subject[rows.first]
        displaced, leans = ranges.moments.find_displaced(values, subject, ranges.shift)
        if not len(displaced):
            return np.zeros(len(values), bool)
        names = self._fitted.saved.data.sets[ranges.feature_set].names
        beyond = (
            "Most of these samples lie beyond the training range in "
            f"{listed([names[at] for at in ranges.columns[displaced]], 3)}"
        )
        notes.append(
            f"{beyond}. Check that the units, the scanner's scale and the processing are those of "
            "the training samples."
        )
        left = (np.array(reasons) == "") & ~np.isnan(values[:, displaced]).all(axis=1)
        leans &= 2 * leans[left].sum() > left.sum()
        for at in np.flatnonzero(leans & left):
            reasons[at] = (
                f"{beyond}, and it lies to the same side, so it seems to have been measured in "
                "another way."
            )
        return leans

    def _distant_views(self, rows: NewRows) -> Mask:
        """Return whether each view is far, unusual, and shifted, as (3, samples, views).

        It is shifted if it is unusual in most samples. Far samples have no say in that, so that
        they cannot cost the others their calls.
        """
        if self._fitted.saved.averaged:
            rows = rows.averaged()
        subject = rows.subject[rows.first]
        found = np.zeros((3, len(rows.first), len(self._fitted.saved.data.views)), bool)
        for view, excess, shift in self.excesses(rows):
            far, unusual = rows.mean(excess, rows.sample).T
            near = far <= 0
            is_shifted = shift.is_shown(unusual[near] > 0, subject[near])
            found[:, :, view] |= [far > 0, unusual > 0, (unusual > 0) & is_shifted]
        return found

    def _changes(self, scores: Scores, clipped: Scores) -> Mask:
        """Return whether each sample's answer rests on values beyond the training range.

        Out there a kernel model falls back to the prior, and a linear one follows a single wild
        feature, so neither says anything about the sample.
        """
        saved = self._fitted.saved
        outcome = saved.data.outcome
        change: Floats = np.abs(scores.samples - clipped.samples)
        if not outcome.classes:
            return np.asarray((change > VALUE_CHANGE * self._label_deviation).any(axis=1))
        calibration = saved.method(self._fitted.use).calibration.get("sample")
        called, at_edge = (
            outcome.calibrated_calls(each.samples, each.prior, calibration)["prediction"]
            for each in (scores, clipped)
        )
        left, whole = (np.abs(each.samples - each.prior).max(axis=1) for each in (scores, clipped))
        limit = np.where(left < COLLAPSED * whole, COLLAPSED_CHANGE, CLASS_CHANGE)
        return np.asarray((called != at_edge) & (change.max(axis=1) > limit))


class NeighbourCheck(FeatureCheck):
    """Judges a row by its distance from the nearest training row."""

    def __init__(self, fitted: FittedPredictor) -> None:
        super().__init__(fitted, label_deviation(fitted.saved.data))
        self._members, self._spreads = fitted.members, {}
        self._ranges: list[ViewRanges] = []
        data = fitted.saved.reference_rows()
        inputs = fitted.members.inputs({n: each.values for n, each in data.sets.items()}, data.site)
        classes = data.outcome.membership(data.targets, np.arange(data.rows))
        for (name, view), columns in fitted.members.quantities_used.items():
            present = inputs[name].present[view]
            if len(set(subject := data.subject[present])) > 1:
                train = inputs[name].views[view][np.ix_(present, columns)]
                own = self._spreads[name, view] = TrainingSpread(train, subject)
                shift = SharedShift.of(own.held_out, subject, classes[present])
                raw = fitted.members.raw_columns(name, view)
                moments = Moments.of(data.sets[name].values[np.ix_(present, raw)], subject)
                self._ranges.append(ViewRanges(name, view, raw, moments, shift))

    def ranges(self) -> Iterator[ViewRanges]:
        return iter(self._ranges)

    def excesses(self, rows: NewRows) -> Iterator[tuple[int, Floats, SharedShift]]:
        inputs = self._members.inputs(rows.values, rows.site)
        for name, view, _, _, shift in self._ranges:
            columns = self._members.quantities_used[name, view]
            excess = self._spreads[name, view].excess(inputs[name].views[view][:, columns])
            excess[~inputs[name].present[view]] = np.nan
            yield view, excess, shift


def label_deviation(data: Dataset) -> Floats:
    """Return the SD of what the models are fitted to."""
    return np.asarray(data.outcome.fit_targets(data.targets).std(axis=0))
