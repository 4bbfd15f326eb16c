"""Scores of a continuous target."""

import numpy as np

from fusion import Floats, Integers, Metric
from fusion_plugins.metrics.intervals import fisher


class R2(Metric):
    """One minus the squared error over that of the truth's mean. Constant truth gives NaN."""

    tasks = ("regression",)
    limits = (float("-inf"), 1.0)

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        _, variation = _centre(truth[:, 0])
        errors: Floats = np.square(predicted - truth).sum(axis=(1, 2))
        return 1 - errors / (float(variation) or np.nan)


class Mae(Metric):
    """The mean absolute error, in the target's unit."""

    tasks = ("regression",)
    higher_is_better = False
    limits = (0.0, float("inf"))

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        errors: Floats = np.abs(predicted - truth).mean(axis=(1, 2))
        return errors


class Correlation(Metric):
    """Pearson's correlation. A constant prediction scores 0, and constant truth gives NaN."""

    tasks = ("regression",)
    limits = (-1.0, 1.0)
    chance = 0.0
    relative = True

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        target, variation = _centre(truth[:, 0])
        if not variation:
            return np.full(len(predicted), np.nan)
        guesses, variations = _centre(predicted[:, :, 0])
        scale = np.sqrt(variations * variation)
        correlations: Floats = np.vecdot(guesses, target) / np.where(scale == 0, 1, scale)
        return correlations.clip(-1, 1)

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        return fisher(values, subjects) if subjects > 3 else None


def _centre(values: Floats) -> tuple[Floats, Floats]:
    """Return the deviations from the mean along the last axis, and their sum of squares."""
    # Shifting first makes a constant exactly 0, which subtracting its rounded mean does not.
    shifted = values - values[..., :1]
    deviations = shifted - shifted.mean(axis=-1, keepdims=True)
    return deviations, np.vecdot(deviations, deviations)
