"""A time to an event, such as death or relapse, which is censored for some subjects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.manifest.classes import number_of
from fusion.cohort.manifest.events import TIME_ROLES, label_of, split_labels, times_of
from fusion.errors import InputError, listed
from fusion.evaluation.outcomes import risk_rule
from fusion.evaluation.outcomes.continuous import Continuous
from fusion.evaluation.outcomes.horizon import unit_of, usual_horizon
from fusion.evaluation.outcomes.outcome import SMALLEST_FOLD, Labels, LinkFamily, Outcome
from fusion.evaluation.outcomes.within_groups import Scorer, average_over_groups
from fusion.hazards import PartialLikelihood, cumulative_hazard, martingale_residuals
from fusion.interfaces import Floats, Integers, Mask, Metric, Task
from fusion.registry import create

if TYPE_CHECKING:
    from fusion.evaluation.data.dataset import Dataset
    from fusion.evaluation.inference.calibration import Calibration

TIMES_SCORED = 20
"""The number of evenly spaced times, up to its horizon, at which a metric is given survival."""


@dataclass(frozen=True)
class Survival(Outcome):
    """The truth is a duration, and 1 if it ended in the event. The prediction is one risk.

    Models are fitted to the training rows' martingale residuals, as to any continuous target.

    Attributes
    ----------
    horizon : float
        The time at which survival is reported.
    unit : str or None
        The unit of the durations, if their column names one.
    times : tuple of float
        The times at which a saved predictor gives survival, in place of the horizon.
    """

    task = "survival"
    has_threshold = True
    is_time_to_event = True
    figures = ("kaplan_meier",)
    horizon: float = 0.0
    unit: str | None = None
    times: tuple[float, ...] = ()

    @classmethod
    def read(
        cls, texts: Sequence[str], positive: str | None, order: Sequence[str] | None
    ) -> Labels:
        if positive is not None or order is not None:
            raise InputError("A time to an event has no positive class or order. Leave them out.")
        truth = split_labels(texts)
        if wrong := sorted({texts[row] for row in np.flatnonzero(~(truth[:, 0] >= 0)).tolist()}):
            raise InputError(
                f"Some labels are no times: {listed(wrong, 5)}. Name the columns with --duration "
                "and --event, or write a time as 12, and a censored one as 12+."
            )
        return Labels(cls(), truth)

    def for_cohort(self, data: Dataset, horizon: float | None, header: str) -> Outcome:
        differs = (data.targets != data.truth[data.subject]).any(axis=1)
        if len(names := data.subject_names[np.unique(data.subject[differs])]):
            raise InputError(
                f"The rows of these subjects disagree on the duration or the event: "
                f"{listed(names, 5)}. A subject has one time to the event, so make its rows agree."
            )
        truth, unit = data.truth[~data.is_external], unit_of(header)
        if (events := truth[truth[:, 1] == 1, 0]).size < 2 * SMALLEST_FOLD:
            where = " outside the test set" if data.external.any() else ""
            raise InputError(self.explain_too_few(truth[:, 1:] == 1, where))
        if events.min() == (last := truth[:, 0].max()):
            raise InputError(
                "No event came before another subject's duration ended, so no times can be "
                "compared. Check the column of durations."
            )
        if horizon is not None and not events.min() <= horizon < last:
            raise InputError(
                f"The horizon {horizon:g} must lie from the first event, at {events.min():g}, to "
                f"before the longest follow-up, at {last:g}. Give it in the durations' unit."
            )
        return replace(self, horizon=horizon or usual_horizon(truth, unit), unit=unit)

    def settings(self) -> dict[str, Any]:
        return {"horizon": self.horizon, "unit": self.unit}

    def count_events(self, membership: Mask) -> dict[str, int]:
        return {"events": int(membership.sum())}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("risk",)

    @property
    def fit_task(self) -> Task:
        return "regression"

    def fit_targets(self, truth: Floats) -> Floats:
        return martingale_residuals(truth)[:, None]

    def permutation_scores(self, truth: Floats) -> Labels:
        return Labels(Continuous(), self.fit_targets(truth))

    def working_targets(self, truth: Floats, columns: Floats, penalties: Floats) -> Floats:
        """Return a Cox model's log hazards, scaled, plus its martingale residuals.

        Those of the model without covariates grow with the follow-up of a subject at high risk,
        so a feature that follows only the follow-up would seem to tell of the event.
        """
        rate = truth[:, 1].mean()
        penalties = rate * penalties + risk_rule.PENALTY / len(truth)
        log_hazards = columns @ PartialLikelihood(truth).maximise(columns, penalties[None])[0]
        relative = (log_hazards - log_hazards.max()).clip(-100)
        expected = np.exp(relative) * cumulative_hazard(relative, truth, truth[:, 0])
        return np.asarray(rate * log_hazards + truth[:, 1] - expected)[:, None]

    def round_ties(self, predicted: Floats) -> Floats:
        return predicted.round(12)

    def can_be_ranked(self, truth: Floats) -> bool:
        """Return whether anyone outlived the first event. To be censored at its time counts."""
        durations, had_event = truth[:, 0], truth[:, 1] == 1
        first = durations[had_event].min(initial=np.inf)
        return bool(((durations > first) | ((durations == first) & ~had_event)).any())

    def score_within(
        self, score: Scorer, truth: Floats, predicted: Floats, groups: Integers
    ) -> Floats:
        """Weigh each group by its events, as a stratified log-rank test does."""
        weights = np.bincount(groups, truth[:, 1]) * (1 - 1 / np.maximum(np.bincount(groups), 1))
        return average_over_groups(score, truth, predicted, groups, weights)

    def membership(self, truth: Floats, subject: Integers) -> Mask:
        """Return one column: whether each subject had the event."""
        return np.bincount(subject, truth[:, 1])[:, None] > 0

    def positions(self, truth: Floats, subject: Integers) -> Floats:
        """Put the censored subjects first, and each kind in the order of its durations."""
        by_row = truth[:, 1] + truth[:, 0] / (2 * truth[:, 0].max() or 1)
        positions = np.zeros(subject.max() + 1)
        positions[subject] = by_row
        return positions

    def most_folds(self, membership: Mask) -> int:
        return int(membership.sum()) // SMALLEST_FOLD

    def label_column(self, truth: Floats) -> NDArray[Any]:
        return np.array([label_of(*row) for row in truth.tolist()])

    def label_columns(self, truth: Floats) -> dict[str, NDArray[Any]]:
        parts = {"duration": truth[:, 0], "event": truth[:, 1].astype(np.int64)}
        return super().label_columns(truth) | parts

    def fit_rules(self, truth: Floats, centred: Floats, weight: Floats) -> Floats:
        return risk_rule.fit_risk_rules(truth, centred[:, :, 0], weight, self.horizon)

    def apply_rules(self, centred: Floats, rules: Floats, metric: Metric) -> Floats:
        """Return survival at `TIMES_SCORED` even steps up to the metric's horizon."""
        horizon = getattr(metric, "horizon", None) or self.horizon
        return risk_rule.survival_at(centred[:, :, 0], rules, scored_times(horizon))

    def calls(self, predicted: Floats, prior: Floats, rule: Floats | None) -> dict[str, Any]:
        assert rule is not None
        return _risk_columns(predicted, prior, rule, {"survival": self.horizon})

    def calibrated_calls(
        self, predicted: Floats, prior: Floats, calibration: Calibration | None
    ) -> dict[str, Any]:
        assert calibration
        times = {f"survival_{time:.15g}": time for time in self.times or [self.horizon]}
        return _risk_columns(predicted, prior, np.array(calibration.rule), times)

    def at_times(self, times: Any, calibration: Calibration | None) -> Outcome:
        assert calibration
        asked = np.ravel(self.horizon if times is None else times).tolist()
        last = risk_rule.last_time(np.array(calibration.rule))
        numbers = np.array([number_of(str(each)) for each in asked], float)
        if not len(numbers) or not ((numbers >= 0) & (numbers <= last)).all():
            raise InputError(
                f"The predictor has follow-up to {self._with_unit(last)}, and later "
                f"survival is not known. Give times from 0 to that, not {listed(asked) or 'none'}."
            )
        if len(set(numbers)) < len(numbers):
            raise InputError(f"Give each time once, not {listed(asked)}.")
        return replace(self, times=tuple(numbers.tolist()))

    def columns_of(self, y: Any) -> dict[str, Any]:
        if y is None:
            return super().columns_of(y)
        if np.shape(y)[1:] != (2,):
            raise InputError("Give y two columns: the durations, and then the events.")
        columns = [each for _, each in y.items()] if hasattr(y, "items") else np.asarray(y).T
        return dict(zip(TIME_ROLES, columns, strict=True))

    def score_calls(self, labels: NDArray[Any], called: NDArray[Any], training: Floats) -> float:
        """Return Harrell's C. A risk that was withheld counts as the average one."""
        durations, events = (list(map(str, each)) for each in self.columns_of(labels).values())
        truth = split_labels(times_of(durations, events, "", ()))
        known, metric = ~np.isnan(truth[:, 0]), create(Metric, self.default_metrics()[0])
        return float(
            np.ravel(metric.score(truth[known], np.nan_to_num(called)[None, known, None]))[0]
        )

    def glm_terms(self, truth: Floats, predicted: Floats) -> tuple[LinkFamily, Floats, Floats]:
        return "cox", truth, predicted / (predicted.std() or 1)

    def describe(self, counts: Mapping[str, int] | None = None) -> str:
        events = f", with {counts['events']:,} events" if counts else ""
        return f"a time to an event{events}"

    def describe_for_methods(self, counts: Mapping[str, int]) -> str:
        return (
            "was a time to an event, with right censoring. Folds were stratified by event and by "
            "duration. Models that are not made for survival were fitted to the martingale "
            "residuals of the training rows. In each training set, the risks of inner folds gave "
            "the median that divides the risk groups, and a Cox model with Breslow's baseline, "
            f"which gave survival at {self._with_unit(self.horizon)}"
        )

    def _with_unit(self, time: float) -> str:
        return f"{time:,g} {self.unit}" if self.unit else f"{time:,g}"

    def explain_most_folds(self, membership: Mask, subjects: int) -> str:
        return f"there are {membership.sum()} events, and a fold needs {SMALLEST_FOLD}"

    def explain_unranked(self, where: str) -> str:
        return (
            f"In {where}, no event came before another subject's duration ended, so those subjects "
            "have no C-index."
        )

    def explain_too_few(self, membership: Mask, where: str = "") -> str:
        return (
            f"There are too few events: {membership.sum()} of the {len(membership):,} subjects"
            f"{where} had one, and at least {2 * SMALLEST_FOLD} must. Check how the events are "
            "written, or add subjects or follow-up."
        )


def scored_times(horizon: float) -> Floats:
    """Return the times at which a metric is given survival."""
    return horizon * np.arange(1.0, TIMES_SCORED + 1) / TIMES_SCORED


def _risk_columns(
    predicted: Floats, prior: Floats, rule: Floats, times: Mapping[str, float]
) -> dict[str, Any]:
    """Return the columns that show risks. `times` names each column of survival."""
    risks = (predicted - prior)[:, 0]
    (survival,) = risk_rule.survival_at(risks[None], rule[None], np.array([*times.values()]))
    return {
        "prediction": predicted[:, 0],
        "risk_group": np.where(risk_rule.is_high(risks, rule), "high", "low"),
        "log_hazard": risk_rule.log_hazards(risks, rule),
        **dict(zip(times, survival.T, strict=True)),
    }
