"""A scikit-learn estimator, passed from Python, as a model."""

from typing import Any

from fusion.errors import InputError
from fusion.interfaces.fold import Task
from fusion.interfaces.learning import Model


class Estimator(Model):
    """Each fit gets a fresh copy, seeded by the fold unless it has a seed of its own."""

    template: Any

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.base import clone, is_classifier

        if task == "regression" and is_classifier(self.template):
            raise InputError(f"{self.template} classifies, but the target is continuous.")
        copy = clone(self.template)
        settings = copy.get_params().items()
        unseeded = [
            name for name, value in settings if name.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unseeded, seed))
