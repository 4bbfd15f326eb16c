"""Predicts new samples from their feature table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.errors import InputError
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Mask
from fusion.prediction import refit
from fusion.prediction.align import aligned, features_of, number_rows, rows_to_score, views_in_set
from fusion.prediction.exported.predictor import ExportedPredictor, ExportedScorer, MomentCheck
from fusion.prediction.feature_ranges import FeatureRanges
from fusion.prediction.file import Member, SavedPredictor
from fusion.prediction.notes import confounding_notes, predictor_notes, sample_notes
from fusion.prediction.withholding.decide import NOTHING_TO_GO_ON, acquisition_reasons
from fusion.prediction.withholding.resampled_rows import without_resampling_errors
from fusion.prediction.withholding.swapped_channels import ChannelOrder
from fusion.prediction.withholding.unlike_features import FeatureCheck, NeighbourCheck

FAR, FAR_SHARE, VERY_FAR = 3, 0.1, 30
"""A view is outside if a tenth of its features lie 3 SDs beyond their range, or any lies 30."""


class Caller:
    """Gives new samples their calls, or the reasons why they get none."""

    def __init__(self, saved: SavedPredictor, use: str) -> None:
        self.fitted, self._check = _prepare(saved, use)
        self.features = features_of(saved.data, self.fitted.members_used)
        """The channel of each feature that it needs."""
        used = set(self.features.values())
        self._orders = ChannelOrder.of_predictor(saved, used) if saved.data.rows else []

    def predictions(
        self, table: DataArray, withhold: bool = True, from_files: bool = False, times: Any = None
    ) -> pd.DataFrame:
        """Return a row for each sample, in the table's order.

        Without `withhold`, a sample that is unlike the training ones gets a call beside its reason.
        `times` are those at which survival is given, for a time to an event.
        """
        fitted, saved = self.fitted, self.fitted.saved
        data, used = saved.data, fitted.members_used
        notes = [*confounding_notes(saved), *table.attrs.get("notes", ())]
        table = table[~coordinate(table, "augmented")]
        if not len(table):
            raise InputError(
                "There is no sample to predict. Give at least one that is not augmented."
            )
        subject, sample = number_rows(table, notes)
        channels = dict.fromkeys(self.features.values())
        of_files, differences = acquisition_reasons(saved.reading, channels, table, sample, notes)
        for order in self._orders:
            swaps = order.reasons(table, sample)
            of_files = [reason or swap for reason, swap in zip(of_files, swaps, strict=True)]
        # Files that are unlike the training ones may well give other features.
        values = aligned(data, used, table, notes, lenient=all(of_files))
        rows, frame = rows_to_score(saved, table, values, subject, sample, notes)
        rows = without_resampling_errors(saved, channels, table, sample, rows)
        scores = fitted.scores(rows)
        of_features, far = self._check.reasons(rows, scores, differences, notes)
        missing, outside, empty = _flags(saved, used, rows)
        reasons = [
            files or (NOTHING_TO_GO_ON if is_empty else features)
            for files, is_empty, features in zip(of_files, empty, of_features, strict=True)
        ]
        withhold = withhold and not saved.is_from_0_2_0
        called = np.array([not (withhold and reason) for reason in reasons])

        frame = frame.join(_calls(fitted, rows, scores, called, times))
        if not saved.is_from_0_2_0:
            outside |= far
        for name, flags in (("missing", missing), ("outside", outside)):
            frame[name] = ["+".join(np.array(data.views)[row]) for row in flags]
        frame["reason"] = reasons
        notes += sample_notes(frame, called, saved.is_from_0_2_0)
        notes += predictor_notes(fitted, rows, frame, from_files)
        views = [name for name in data.views if any(name in each.views for each in used)]
        frame.attrs = {"use": fitted.use, "views": views, "drift": fitted.drift, "notes": notes}
        return frame


def _prepare(saved: SavedPredictor, use: str) -> tuple[refit.Scorer, FeatureCheck]:
    """Return what scores new rows, and what compares them with the training ones."""
    if isinstance(saved, ExportedPredictor):
        return (scorer := ExportedScorer(saved, use)), MomentCheck(scorer, saved)
    return (fitted := refit.FittedPredictor(saved, use)), NeighbourCheck(fitted)


def _calls(
    fitted: refit.Scorer,
    rows: refit.NewRows,
    scores: refit.Scores,
    called: Mask,
    times: Any,
) -> pd.DataFrame:
    """Return the calls of each sample and of its subject. Samples that are not `called` have gaps.

    They also have no part in their subject's call.
    """
    data, calibration = fitted.saved.data, fitted.saved.method(fitted.use).calibration
    outcome = data.outcome.at_times(times, calibration.get("subject"))
    calls, by_output = outcome.calibrated_calls, outcome.by_output
    subjects, kept = rows.subject[rows.first], np.flatnonzero(called)
    if not called.any():  # All are scored, only to give the columns their names and types.
        kept = np.arange(len(called))
    elif not called.all():
        scores = fitted.scores(rows := rows.of_samples(called))
    frame = pd.DataFrame(calls(scores.samples, scores.prior, calibration.get("sample")), kept)
    if spreads := fitted.spreads(rows):
        frame = frame.assign(**by_output("spread", spreads[0]))
    columns = [frame[called[kept]].reindex(range(len(called)))]
    if fitted.saved.label_level == "subject":
        subject = rows.subject[rows.first]
        alone = np.bincount(subject)[subject] == 1
        whole = calls(scores.subjects[subject], scores.prior, calibration.get("subject"))
        whole |= by_output("spread", spreads[1][subject]) if spreads else {}
        by_subject = pd.DataFrame(
            {f"subject_{n}": np.where(alone, frame[n], each) for n, each in whole.items()},
            subjects[kept],
        )[called[kept]]
        by_subject = by_subject[~by_subject.index.duplicated()]
        columns.append(by_subject.reindex(subjects).reset_index(drop=True))
    return pd.concat(columns, axis=1)


def _flags(
    saved: SavedPredictor, used: Sequence[Member], rows: refit.NewRows
) -> tuple[Mask, Mask, Mask]:
    """Return the views that each sample lacks wholly or in part, and those outside the training
    range, each as (samples, views). Also return whether each sample lacks them all.
    """
    data = saved.data
    flags = np.zeros((2, len(rows.first), len(data.views)), bool)
    empty = np.ones(len(rows.first), bool)
    for name, features in data.sets.items():
        means, ranges = rows.mean(rows.values[name], rows.sample), saved.ranges(name)
        for view in views_in_set(data, used, name):
            block = features.blocks[view]
            gaps, trained = np.isnan(means[:, block]), ranges.take(block)
            flags[0, :, view] |= gaps.all(axis=1) | gaps[:, trained.always].any(axis=1)
            flags[1, :, view] |= _outside(trained, means[:, block])
            empty &= gaps.all(axis=1)
    return flags[0], flags[1], empty


def _outside(trained: FeatureRanges, new: Floats) -> Mask:
    low, high = trained.low, trained.high
    varies = high - low > 1e-12 * np.abs(high)  # The models ignore the others.
    beyond = np.maximum(low - new, new - high)[:, varies] / trained.deviation[varies]
    many = (beyond > FAR).sum(axis=1) >= max(FAR_SHARE * varies.sum(), 1)
    return np.asarray(many | (beyond > VERY_FAR).any(axis=1))
