"""The entry of the cumulative link model, for ordered classes."""

from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from fusion import Equation, Factor, Model, NeedsOrder, NeedsSubjects, Task


class Ordinal(Model, NeedsOrder, NeedsSubjects):
    """A cumulative link model: logit P(stage <= j) = threshold j - features . weights.

    A subject counts once in the likelihood, however many rows it has.
    """

    grid: ClassVar = {"penalty": (0.1, 1.0, 10.0)}
    tasks = ("binary", "multiclass")

    stepwise: bool = True
    """Add and drop terms while that lowers the AIC. Otherwise use every feature."""
    interactions: bool = False
    """Let the stepwise search add products of two features that it has taken."""
    most: PositiveInt | None = None
    """The most terms in the model. By default, one for every five subjects, from 2 to 20."""
    penalty: float = Field(default=1.0, ge=0, allow_inf_nan=False)
    """The ridge penalty, which keeps weights finite where stages separate. 0 turns it off."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.ordinal.estimator import CumulativeLink

        return CumulativeLink(self.stepwise, self.interactions, self.most, self.penalty)

    def equation(self, fitted: Any) -> Equation:
        terms = [tuple(map(Factor, term)) for term in fitted.terms_]
        link: Literal["cumulative", "logistic"] = (
            "cumulative" if len(fitted.classes_) > 2 else "logistic"
        )
        return Equation(terms, fitted.coef_[:, None], -fitted.thresholds_, link)

    def cost(self, rows: int, features: int) -> float:
        if not self.stepwise:
            return 1.3e-4 + rows * features * (1.2e-8 + 6e-10 * min(rows, features))
        steps = 1 + min(features / 4, self.most or min(rows / 5, 20))
        return 1.3e-4 + steps * (6e-5 + rows * (1.3e-6 + 2.6e-7 * steps))
