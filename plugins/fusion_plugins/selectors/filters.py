"""Selectors that fit no model."""

import numpy as np
from pydantic import PositiveInt

from fusion import Integers, Selector, Training
from fusion_plugins.models.sklearn_entries import CLASSES
from fusion_plugins.selectors.ranking import best_first, by_f, classes_of


class Anova(Selector):
    """The F statistic of each feature alone: between classes, or of a line through the target."""

    def rank(self, training: Training) -> Integers:
        return np.concatenate(by_f(training))

    def cost(self, rows: int, features: int) -> float:
        return 4e-5 + 2e-9 * rows * features


class Fisher(Selector):
    """The variance of the class means over the mean variance within a class.

    Each class counts the same, whatever its size. With equal classes it ranks as `anova` does.
    """

    tasks = CLASSES

    def rank(self, training: Training) -> Integers:
        classes = classes_of(training)
        groups = [training.features[classes == each] for each in np.unique(classes)]
        between = np.var([group.mean(axis=0) for group in groups], axis=0)
        within = np.mean([group.var(axis=0) for group in groups], axis=0)
        return best_first(between / (within + 1e-12), training)

    def cost(self, rows: int, features: int) -> float:
        return 1e-4 + 4e-9 * rows * features


class Relief(Selector):
    """ReliefF: how much more a feature differs from near rows of other classes than of its own.

    Rows of the same subject are never neighbours: they would reward what tells subjects apart.
    """

    tasks = CLASSES

    neighbours: PositiveInt = 10
    """The nearest rows taken from each class, by Manhattan distance in units of the range."""
    rows: PositiveInt = 1000
    """The most rows whose neighbours are sought. Beyond it they are drawn at random."""

    def rank(self, training: Training) -> Integers:
        from scipy.spatial.distance import cdist

        spans = np.ptp(training.features, axis=0)
        values = np.ascontiguousarray(training.features / np.where(spans > 0, spans, 1))
        classes = classes_of(training)
        priors = np.bincount(classes) / len(classes)
        weights = np.zeros(values.shape[1])
        for row in np.random.default_rng(training.seed).permutation(len(values))[: self.rows]:
            order = cdist(values[row, None], values, "cityblock")[0].argsort(kind="stable")
            order = order[training.subjects[order] != training.subjects[row]]
            for each, prior in enumerate(priors):
                if len(near := order[classes[order] == each][: self.neighbours]):
                    say = -1 if each == classes[row] else prior / (1 - priors[classes[row]])
                    weights += say * np.abs(values[near] - values[row]).mean(axis=0)
        return best_first(weights, training)

    def cost(self, rows: int, features: int) -> float:
        return min(rows, self.rows) * (2e-5 + 5e-8 * rows + features * (2e-8 + 3e-10 * rows))
