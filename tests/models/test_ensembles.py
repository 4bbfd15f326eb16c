"""`rf`, `adaboost` and `gbdt` pass their settings on to scikit-learn's estimators."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fusion_plugins.models.trees.entries import AdaBoost, Forest, Gbdt

MODELS = [
    Forest(trees=12),
    Forest(trees=5, depth=3, leaf=4, share=0.6),
    AdaBoost(trees=15),
    AdaBoost(trees=8, depth=3, rate=1.5),
    Gbdt(trees=15),
    Gbdt(trees=40, depth=4, rate=5),
]


def plain(model, task, seed):
    kind = "Regressor" if task == "regression" else "Classifier"
    shared = {"n_estimators": model.trees, "random_state": seed}
    if isinstance(model, Forest):
        shared |= {"min_samples_leaf": model.leaf, "max_features": model.share or "sqrt"}
        return getattr(ensemble, f"RandomForest{kind}")(max_depth=model.depth, **shared)
    shared["learning_rate"] = model.rate
    if isinstance(model, Gbdt):
        shared |= {"max_depth": model.depth, "max_features": "sqrt"}
        return getattr(ensemble, f"GradientBoosting{kind}")(**shared)
    tree = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    return getattr(ensemble, f"AdaBoost{kind}")(tree(max_depth=model.depth), **shared)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(("rows", "features"), [(9, 40), (61, 1), (300, 7)])
def test_results_equal_scikit_learn(model, task, rows, features):
    rng = np.random.default_rng(seed := rows + features)
    x = np.asfortranarray(rng.normal(size=(rows + 20, features)))
    x[:, ::2] = x[:, ::2].round(1)  # Ties.
    x[:, 3:4] = 0
    y = x[:rows, 0] + rng.normal(size=rows)
    if task != "regression":  # Class 1 is absent, as it can be from a training fold.
        y = np.array([0, 2, 3])[y.argsort().argsort() * (2 if task == "binary" else 3) // rows]
    ours, theirs = model.estimator(task, rows, features, seed), plain(model, task, seed)
    ours.fit(x[:rows], y), theirs.fit(x[:rows], y)
    for method in ["predict"] + ["predict_proba"] * (task != "regression"):
        assert_array_equal(getattr(ours, method)(x), getattr(theirs, method)(x))
        assert_array_equal(getattr(ours, method)(x[-1:]), getattr(theirs, method)(x[-1:]))
    assert_array_equal(ours.feature_importances_, theirs.feature_importances_)
