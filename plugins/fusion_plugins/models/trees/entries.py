"""Decision trees and their ensembles.

The constants in the `cost` methods are fitted to the times that benchmarks/costs.py measures.
"""

from math import log2, sqrt
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fusion import Floats, Model, Task


class Tree(Model):
    """One decision tree."""

    grid: ClassVar = {"depth": (2, 4)}

    depth: PositiveInt = 4
    """The most splits between the root and a leaf."""
    leaf: PositiveInt = 2
    """The fewest rows in a leaf."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        tree = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
        return tree(max_depth=self.depth, min_samples_leaf=self.leaf, random_state=seed)

    def cost(self, rows: int, features: int) -> float:
        return 7e-4 + _sorting_cost(rows, features, self.depth)


class Forest(Model):
    """scikit-learn's random forest."""

    grid: ClassVar = {"leaf": (1, 5)}

    trees: PositiveInt = 100
    """The number of trees."""
    depth: PositiveInt | None = None
    """The most splits between a root and a leaf. Unset, there is no limit."""
    leaf: PositiveInt = 1
    """The fewest rows in a leaf."""
    share: float | None = Field(default=None, gt=0, le=1)
    """The share of the features that each split tries. Unset, the square root of their number."""

    def tried(self, features: int) -> int:
        """Return how many of `features` features each split tries."""
        return max(1, int(self.share * features if self.share else sqrt(features)))

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        forest = RandomForestRegressor if task == "regression" else RandomForestClassifier
        return forest(
            n_estimators=self.trees,
            max_depth=self.depth,
            min_samples_leaf=self.leaf,
            max_features=self.tried(features),
            random_state=seed,
            n_jobs=1,
        )

    @property
    def voters(self) -> int:
        return self.trees

    def votes(self, fitted: Any, rows: Floats) -> Floats:
        if hasattr(fitted, "classes_"):
            return np.array([tree.predict_proba(rows) for tree in fitted.estimators_])
        return np.array([tree.predict(rows)[:, None] for tree in fitted.estimators_])

    def cost(self, rows: int, features: int) -> float:
        return self.trees * (7e-4 + 0.7 * _sorting_cost(rows, self.tried(features), self.depth))


class FastForest(Forest):
    """A random forest as in `rf`, from our compiled trees. It is faster, with other draws."""

    random_cuts: ClassVar[bool] = False

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.trees.fast_forest import ForestClassifier, ForestRegressor

        forest = ForestRegressor if task == "regression" else ForestClassifier
        return forest(
            self.trees, self.depth, self.leaf, self.tried(features), self.random_cuts, seed
        )

    def votes(self, fitted: Any, rows: Floats) -> Floats:
        return np.asarray(fitted.votes(rows))

    def cost(self, rows: int, features: int) -> float:
        per_row = (2e-8 + 1.1e-8 * self.tried(features)) * _count_levels(rows, self.depth)
        return 2e-4 + _presorting_cost(rows, features) + self.trees * rows * per_row


class ExtraTrees(FastForest):
    """Extremely randomised trees (Geurts et al. 2006), from our compiled trees.

    Every tree sees all rows, and each split tries one random cut in each feature that it draws.
    """

    random_cuts = True


class AdaBoost(Model):
    """scikit-learn's AdaBoost. Each tree stresses the rows that the earlier ones got wrong."""

    grid: ClassVar = {"rate": (0.1, 0.5)}

    trees: PositiveInt = 50
    """The most trees. Boosting stops early at a perfect fit."""
    depth: PositiveInt = 1
    """The depth of each tree: 1 is a stump."""
    rate: PositiveFloat = 0.5
    """The learning rate, which scales each tree's weight."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

        from fusion_plugins.models.sklearn_wrappers import TreesOrPrior

        tree = Tree(depth=self.depth, leaf=1).estimator(task, rows, features, seed)
        settings = {"n_estimators": self.trees, "learning_rate": self.rate, "random_state": seed}
        if task == "regression":
            return AdaBoostRegressor(tree, **settings)
        return TreesOrPrior(AdaBoostClassifier(tree, **settings))

    def cost(self, rows: int, features: int) -> float:
        return self.trees * (1e-3 + 1.2 * _sorting_cost(rows, features, self.depth))


class FastAdaBoost(AdaBoost):
    """AdaBoost as in `adaboost`, from our compiled trees. It is faster, but ties may differ."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.trees.fast_boosting import AdaBoostClassifier, AdaBoostRegressor

        boosted = AdaBoostRegressor if task == "regression" else AdaBoostClassifier
        return boosted(self.trees, self.depth, self.rate, features, seed)

    def cost(self, rows: int, features: int) -> float:
        per_level = 7e-8 * rows + features * (1e-7 + 5.5e-9 * rows)
        per_tree = 2e-5 + per_level * _count_levels(rows, self.depth)
        return _presorting_cost(rows, features) + self.trees * per_tree


class Gbdt(Model):
    """scikit-learn's gradient boosting. Each split tries the square root of the feature count."""

    grid: ClassVar = {"depth": (1, 2)}

    trees: PositiveInt = 100
    """The number of rounds. With several classes, a round fits one tree for each."""
    depth: PositiveInt = 2
    """The depth of each tree."""
    rate: PositiveFloat = 0.05
    """The learning rate, which scales each tree's contribution."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

        boosted = GradientBoostingRegressor if task == "regression" else GradientBoostingClassifier
        return boosted(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            max_features="sqrt",
            random_state=seed,
        )

    def cost(self, rows: int, features: int) -> float:
        return self.trees * (4e-4 + 1.7 * _sorting_cost(rows, sqrt(features), self.depth))


class FastGbdt(Gbdt):
    """Gradient boosting as in `gbdt`, from our compiled trees. It is faster, with other draws."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.trees.fast_boosting import GradientClassifier, GradientRegressor

        boosted = GradientRegressor if task == "regression" else GradientClassifier
        return boosted(self.trees, self.depth, self.rate, int(sqrt(features)), seed)

    def cost(self, rows: int, features: int) -> float:
        per_tree = 3.5e-5 + 1.4e-8 * rows * sqrt(features) * _count_levels(rows, self.depth)
        return _presorting_cost(rows, features) + self.trees * per_tree


class LightGbm(Model):
    """LightGBM's gradient boosting, with trees and leaves sized for small cohorts."""

    grid: ClassVar = {"leaves": (2, 4, 8)}

    trees: PositiveInt = 100
    """The number of rounds. With several classes, a round fits one tree for each."""
    leaves: int = Field(default=4, ge=2, le=1024)
    """The most leaves in a tree."""
    leaf: PositiveInt | None = None
    """The fewest rows in a leaf. Unset, a tenth of the rows, from 1 to 20."""
    rate: PositiveFloat = 0.05
    """The learning rate, which scales each tree's contribution."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from lightgbm import LGBMClassifier, LGBMRegressor

        boosted = LGBMRegressor if task == "regression" else LGBMClassifier
        return boosted(
            n_estimators=self.trees,
            num_leaves=self.leaves,
            learning_rate=self.rate,
            min_child_samples=self.leaf or min(20, max(1, rows // 10)),
            min_data_in_bin=1,
            max_bin=63,
            importance_type="gain",
            force_col_wise=True,  # Otherwise LightGBM times two layouts to choose one.
            deterministic=True,
            n_jobs=1,
            verbose=-1,
            random_state=seed % 2**31,
        )

    def cost(self, rows: int, features: int) -> float:
        per_tree = features * (5e-7 * self.leaves + 2e-9 * rows) + 5e-8 * rows
        return 2e-3 + self.trees * (3e-5 + per_tree)


def _count_levels(rows: int, depth: int | None) -> float:
    """Return how many splits a row passes in a balanced tree."""
    return min(depth or rows, log2(rows + 1))


def _sorting_cost(rows: int, tried: float, depth: int | None) -> float:
    """Return the seconds in which a scikit-learn tree sorts its tried features at every level."""
    return 6e-9 * rows * log2(rows + 1) * tried * _count_levels(rows, depth)


def _presorting_cost(rows: int, features: int) -> float:
    """Return the seconds in which our grower sorts each feature once for all of its trees."""
    return 8e-9 * rows * log2(rows + 1) * features
