"""Finds the new samples whose features lie where the training samples say nothing."""

from collections.abc import Sequence

import numpy as np

from fusion.errors import listed
from fusion.interfaces import Floats, Mask
from fusion.prediction.refit import FittedPredictor, NewRows, Scores
from fusion.prediction.withholding.distance import TrainingSpread

CLASS_CHANGE, VALUE_CHANGE = 0.4, 1.0
"""By how many SDs of the labels extrapolation must move a score to put it in doubt."""
FEWEST_FOR_SHIFT = 10
COLLAPSED = 0.1
"""A score that keeps only this share of its distance from the prior need move only half as far."""


class FeatureCheck:
    """Compares new samples with the training ones, in the features that a predictor uses."""

    def __init__(self, fitted: FittedPredictor) -> None:
        self._fitted, self._spreads = fitted, {}
        data = fitted.saved.reference_rows()
        inputs = fitted.members.inputs({n: each.values for n, each in data.sets.items()}, data.site)
        for (name, view), columns in fitted.members.columns_used.items():
            present = inputs[name].present[view]
            if len(set(subject := data.subject[present])) > 1:
                train = inputs[name].views[view][np.ix_(present, columns)]
                self._spreads[name, view] = TrainingSpread(train, subject)

    def reasons(
        self, rows: NewRows, scores: Scores, differences: Sequence[Sequence[str]], notes: list[str]
    ) -> tuple[list[str], Mask]:
        """Return why each sample cannot be called, or "", and the views that are to blame.

        A sample's `differences` in acquisition cost its call only if its features show them. A
        shift that is too small to see in one sample, but that most of them share, joins `notes`.
        """
        far, unusual = self._distant_views(rows)
        extrapolated = unusual.any(axis=1)
        if extrapolated.any():
            extrapolated &= self._changes(scores, self._fitted.scores(rows, clipped=True))
        views, reasons = np.array(self._fitted.saved.data.views), [""] * len(far)
        shifted = (unusual & ~far).mean(axis=0) > 0.5
        if len(far) >= FEWEST_FOR_SHIFT and shifted.any():
            notes.append(
                f"Most of these samples are more unusual in {listed(views[shifted])} than nine in "
                "ten training samples are. If they were imaged or processed "
                "differently, many calls may be wrong."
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
        return reasons, far | (unusual & extrapolated[:, None])

    def _distant_views(self, rows: NewRows) -> Mask:
        """Return whether each view is far, and whether it is unusual, as (2, samples, views)."""
        if self._fitted.saved.averaged:
            rows = rows.averaged()
        inputs = self._fitted.members.inputs(rows.values, rows.site)
        found = np.zeros((2, len(rows.first), len(self._fitted.saved.data.views)), bool)
        for (name, view), spread in self._spreads.items():
            columns = self._fitted.members.columns_used[name, view]
            excess = spread.excess(inputs[name].views[view][:, columns])
            excess[~inputs[name].present[view]] = np.nan
            found[:, :, view] |= (rows.mean(excess, rows.sample) > 0).T
        return found

    def _changes(self, scores: Scores, clipped: Scores) -> Mask:
        """Return whether each sample's answer rests on values beyond the training range.

        Out there a kernel model falls back to the prior, and a linear one follows a single wild
        feature, so neither says anything about the sample.
        """
        saved = self._fitted.saved
        outcome = saved.data.outcome
        deviation = outcome.fit_targets(saved.data.targets).std(axis=0)
        change: Floats = (np.abs(scores.samples - clipped.samples) / deviation).max(axis=1)
        if not outcome.classes:
            return change > VALUE_CHANGE
        calibration = saved.method(self._fitted.use).calibration.get("sample")
        called, at_edge = (
            outcome.calibrated_calls(each.samples, each.prior, calibration)["prediction"]
            for each in (scores, clipped)
        )
        left, whole = (np.abs(each.samples - each.prior).max(axis=1) for each in (scores, clipped))
        limit = np.where(left < COLLAPSED * whole, CLASS_CHANGE / 2, CLASS_CHANGE)
        return np.asarray((called != at_edge) & (change > limit))
