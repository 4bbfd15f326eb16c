"""Scores of ordered classes, which are numbered from 0 and called as any classes are."""

from itertools import combinations
from typing import Literal

import numpy as np

from fusion import Floats, Integers, Metric
from fusion_plugins.metrics.auc import Auc
from fusion_plugins.metrics.classes import calls_of, unless_missing
from fusion_plugins.metrics.intervals import newcombe


class Concordance(Metric):
    """Of two subjects at different stages, the chance that the later has the higher expected stage.

    A tie counts half, and chance is 0.5. With two stages it is the AUC.
    """

    display_meaning = "the share of pairs of subjects that are put in the right order"
    needs_order = True
    limits = (0.0, 1.0)
    chance = 0.5
    relative = True

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        stage, expected = _stage(truth), _stage(predicted).round(10)
        right, pairs = np.zeros(len(predicted)), 0
        for early, late in combinations(np.unique(stage), 2):
            both = (stage == early) | (stage == late)
            later = stage[both, None] == late
            count = np.count_nonzero(later) * np.count_nonzero(~later)
            right += count * Auc().score(later.astype(float), expected[:, both, None])
            pairs += int(count)
        return right / (pairs or np.nan)

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        """Return the interval of an AUC of later against earlier stages, at the most even cut."""
        early = counts.cumsum().astype(float)
        late = counts.sum() - early
        cut = np.argmax(early * late)
        return (
            newcombe(np.asarray(values), early[cut], late[cut]) if late[cut] * early[cut] else None
        )


class WeightedKappa(Metric):
    """Cohen's kappa, with a mistake weighed by its distance in stages. Constant calls score 0."""

    needs_order = True
    needs_calls = True
    limits = (-1.0, 1.0)

    weights: Literal["quadratic", "linear"] = "quadratic"
    """Whether a mistake costs the squared distance, or the distance."""

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        true, called = _stage(truth), _stage(calls_of(predicted))
        stages, counts = np.unique(true, return_counts=True)
        if len(stages) < 2:
            return np.full(len(predicted), np.nan)
        power = 2 if self.weights == "quadratic" else 1
        by_chance = np.abs(called[..., None] - stages) ** power @ counts / len(true)
        observed = np.abs(called - true) ** power
        return unless_missing(1 - observed.sum(axis=1) / by_chance.sum(axis=1), predicted)


class StageError(Metric):
    """The mean number of stages between the called stage and the true one."""

    needs_order = True
    needs_calls = True
    higher_is_better = False
    limits = (0.0, float("inf"))

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        errors = np.abs(_stage(calls_of(predicted)) - _stage(truth))
        return unless_missing(errors.mean(axis=1), predicted)


def _stage(shares: Floats) -> Floats:
    """Return the mean stage under `shares`. Of two stages, only the later has a column."""
    outputs = shares.shape[-1]
    return shares[..., 0] if outputs == 1 else (shares * np.arange(outputs)).sum(axis=-1)
