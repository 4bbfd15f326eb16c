"""Selectors that add or drop features by a model's error in the inner folds."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fusion import Floats, Integers, Selector, Training
from fusion_plugins.selectors.ranking import by_f, eliminate, survivors
from fusion_plugins.selectors.ridge_errors import ridge_errors

USUAL_STEPS = 32


class _Sequential(Selector):
    model: Literal["ridge", "knn"] = "ridge"
    """The model whose mean squared error decides: ridge with penalty 1, or 5-neighbour knn."""

    def _errors(self, training: Training, used: Integers, offered: Integers | None) -> Floats:
        """Return the error with each of `offered` added, or else with each of `used` dropped."""
        if self.model == "knn":
            from fusion_plugins.selectors.knn_errors import knn_errors as errors_of
        else:
            errors_of = ridge_errors
        columns = used if offered is None else np.concatenate([used, offered])
        values, targets = training.features[:, columns], training.targets
        # Scaled so that one rounding makes ties exact, whatever the target's unit.
        targets = (targets - targets.mean(axis=0)) / targets.std()
        total = np.zeros(len(used if offered is None else offered))
        for train, test in training.splits:
            errors = errors_of(
                values[train], targets[train], values[test], targets[test], len(used)
            )
            total += errors / len(test)
        return total.round(11)


class Sfs(_Sequential):
    """Forward selection: add the feature that gives the least error, until enough are ranked."""

    def rank(self, training: Training) -> Integers:
        offered, constant = by_f(training)
        used = offered[:0]
        while len(used) < training.most and len(offered) > 1:
            best = self._errors(training, used, offered).argmin()
            used, offered = np.append(used, offered[best]), np.delete(offered, best)
        return np.concatenate([used, offered, constant])

    def cost(self, rows: int, features: int) -> float:
        if self.model == "knn":
            step = 5e-5 + 7e-9 * rows**2 + rows * features * (1e-7 + 2e-10 * rows)
        else:
            step = 2e-4 + rows * (2e-8 * features + 6e-9 * min(features, USUAL_STEPS))
        return min(features, USUAL_STEPS) * step


class Sbs(_Sequential):
    """Backward selection: drop the feature whose loss gives the least error, until one is left."""

    singly: PositiveInt = 64
    """While more features than this are left, each round drops a fifth of them, not one."""

    def rank(self, training: Training) -> Integers:
        return eliminate(lambda left: self._errors(training, left, None), training, self.singly)

    def cost(self, rows: int, features: int) -> float:
        counts = np.array([features, *survivors(features, self.singly)], float)
        if self.model == "knn":
            steps = 5e-5 + 1e-8 * rows**2 + counts * rows * (1e-7 + 4e-10 * rows)
        else:
            steps = 1.6e-4 + counts * rows * (2e-8 + 2.5e-10 * np.minimum(counts, rows))
        return float(steps.sum())
