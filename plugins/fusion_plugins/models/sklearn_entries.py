"""Linear, kernel, Gaussian and neural models, built on scikit-learn."""

from typing import Annotated, Any, ClassVar, Literal, TypeAlias

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fusion import Equation, Model, Task

CLASSES: tuple[Task, ...] = ("binary", "multiclass")
Share: TypeAlias = Annotated[float, Field(gt=0, le=1)]


class Logistic(Model):
    """Logistic regression with a ridge penalty."""

    grid: ClassVar = {"c": (0.1, 1.0, 10.0)}
    tasks = CLASSES

    c: PositiveFloat = 1.0
    """The inverse of the penalty: lower values give smaller weights."""
    balanced: bool = False
    """Give each class the same total weight."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.lean_logistic import LeanLogisticRegression

        weights = "balanced" if self.balanced else None
        return LeanLogisticRegression(C=self.c, class_weight=weights, max_iter=2000)

    def equation(self, fitted: Any) -> Equation:
        if len(fitted.classes_) == 2:
            return Equation.linear(fitted.coef_.T, fitted.intercept_, "logistic")
        return Equation.linear(fitted.coef_.T, fitted.intercept_, "softmax")

    def cost(self, rows: int, features: int) -> float:
        return 1.9e-3 + 6e-8 * rows * features


class _SupportVectors(Model):
    most_rows = 10_000

    gamma: PositiveFloat | Literal["scale"] = "scale"
    """The Gaussian kernel is exp(-gamma distance²). "scale" is 1 over the total variance."""

    def cost(self, rows: int, features: int) -> float:
        return 8e-4 + rows**2 * (2e-8 + 2e-10 * features)


class Svm(_SupportVectors):
    """A support vector machine. Its scores are margins, not calibrated probabilities."""

    grid: ClassVar = {"c": (0.1, 1.0, 10.0)}

    c: PositiveFloat = 1.0
    """The penalty for a row on the wrong side of the margin."""
    kernel: Literal["rbf", "linear"] = "rbf"
    """The kernel: "rbf" is Gaussian."""
    balanced: bool = False
    """Give each class the same total weight."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.svm import SVC, SVR

        from fusion_plugins.models.sklearn_wrappers import with_scaled_targets

        settings = {"C": self.c, "kernel": self.kernel, "gamma": self.gamma}
        if task == "regression":
            return with_scaled_targets(SVR(**settings))
        return SVC(**settings, class_weight="balanced" if self.balanced else None)


class NuSvm(_SupportVectors):
    """A support vector machine with a Gaussian kernel and a set share of support vectors."""

    grid: ClassVar = {"nu": (0.3, 0.5, 0.7)}

    nu: Share = 0.5
    """The least share of rows that are support vectors. Unequal classes may force it lower."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.svm import NuSVR

        from fusion_plugins.models.sklearn_wrappers import FeasibleNuSvc, with_scaled_targets

        if task == "regression":
            return with_scaled_targets(NuSVR(nu=self.nu, gamma=self.gamma))
        return FeasibleNuSvc(self.nu, self.gamma)


class Bayes(Model):
    """Naive Bayes: within a class, the features are independent and Gaussian."""

    grid: ClassVar = {"smoothing": (0.001, 0.1)}
    tasks = CLASSES

    smoothing: PositiveFloat = 0.1
    """The share of the largest feature variance that is added to every variance."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.sklearn_wrappers import NaiveBayes

        return NaiveBayes(self.smoothing)

    def cost(self, rows: int, features: int) -> float:
        return 8e-4 + 5e-9 * rows * features


class _Discriminant(Model):
    tasks = CLASSES
    pooled: ClassVar[bool]

    shrinkage: Share = 0.5
    """How far each covariance is shrunk towards the identity times the mean feature variance."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.sklearn_wrappers import ShrunkDiscriminant

        return ShrunkDiscriminant(self.shrinkage, self.pooled)

    def cost(self, rows: int, features: int) -> float:
        return 2e-4 + rows * features * (2e-8 + 3e-10 * min(rows, features))


class Lda(_Discriminant):
    """Linear discriminant analysis: Gaussian classes that share one covariance."""

    grid: ClassVar = {"shrinkage": (0.1, 0.5)}
    pooled = True

    def equation(self, fitted: Any) -> Equation:
        means, (axes, excess) = fitted.means_, fitted.spreads_[0]
        weights = (means - (means @ axes.T * (excess / (1 + excess))) @ axes) / fitted.floor_
        intercepts = np.log(fitted.sizes_) - (weights * means).sum(axis=1) / 2
        if len(means) == 2:
            return Equation.linear(weights[1] - weights[0], np.diff(intercepts), "logistic")
        return Equation.linear(weights.T, intercepts, "softmax")


class Qda(_Discriminant):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance."""

    grid: ClassVar = {"shrinkage": (0.1, 0.5)}
    pooled = False


class Mlp(Model):
    """A multilayer perceptron of rectified units, trained on all rows at once by L-BFGS."""

    grid: ClassVar = {"penalty": (0.1, 1.0)}

    layers: tuple[PositiveInt, ...] = Field(default=(32,), min_length=1)
    """The units in each hidden layer."""
    penalty: PositiveFloat = 1.0
    """The ridge penalty on the weights."""
    iterations: PositiveInt = 100
    """Training stops after this many steps."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models import sklearn_wrappers

        settings = {
            "hidden_layer_sizes": self.layers,
            "alpha": self.penalty,
            "max_iter": self.iterations,
            "solver": "lbfgs",
            "random_state": seed,
        }
        if task == "regression":
            return sklearn_wrappers.with_scaled_targets(
                sklearn_wrappers.BudgetedMlpRegressor(**settings)
            )
        return sklearn_wrappers.BudgetedMlpClassifier(**settings)

    def cost(self, rows: int, features: int) -> float:
        sizes = (features, *self.layers, 1)
        weights = sum(size * sizes[layer + 1] for layer, size in enumerate(sizes[:-1]))
        return self.iterations * (1e-4 + 2e-7 * rows + weights * (4e-8 + 7e-11 * rows))
