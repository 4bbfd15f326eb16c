"""The compiled ensembles agree with scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, cross_val_score

from fusion_plugins.models.trees import entries
from fusion_plugins.models.trees.grower import Grower

pytestmark = pytest.mark.filterwarnings("error")

TASKS = ["binary", "multiclass", "regression"]


def simulate(task, seed, rows=400, features=4):
    """Return values that float32 holds exactly, since scikit-learn's trees round to it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)).astype(np.float32).astype(float)
    y = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=rows) / 2
    if task == "regression":
        return x, y
    return x, 2 * np.digitize(y, [0.2] if task == "binary" else [-0.6, 0.3])  # Class 1 is absent.


def predict(fitted, x):
    return getattr(fitted, "predict_proba", fitted.predict)(x)


def assert_same_fit(ours, theirs, x, y, tied=1e-9):
    ours.fit(x, y), theirs.fit(x, y)
    assert_allclose(predict(ours, x), predict(theirs, x), atol=1e-9)
    assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=tied)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rate", [0.5, 1.2])
def test_boosted_stumps_equal_scikit_learns(task, seed, rate):
    x, y = simulate(task, seed)
    ours, theirs = (
        kind(trees=20, rate=rate).estimator(task, *x.shape, seed)
        for kind in (entries.FastAdaBoost, entries.AdaBoost)
    )
    assert_same_fit(ours, theirs, x, y)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("depth", [1, 2])
def test_gradient_boosting_equals_scikit_learns_when_all_features_are_tried(task, seed, depth):
    x, y = simulate(task, seed)
    ours, theirs = (
        kind(trees=15, depth=depth, rate=0.1).estimator(task, *x.shape, seed)
        for kind in (entries.FastGbdt, entries.Gbdt)
    )
    # Below the root, several features can split a tiny node alike, and either may get the credit.
    tied = 1e-9 if depth == 1 else 1e-3
    assert_same_fit(ours.set_params(tried=4), theirs.set_params(max_features=None), x, y, tied)


def plain_extra_trees(task, seed, trees=100, **settings):
    kind = ensemble.ExtraTreesRegressor if task == "regression" else ensemble.ExtraTreesClassifier
    return kind(trees, max_features="sqrt", random_state=seed, **settings)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("depth", [None, 3])
def test_extra_trees_are_as_close_to_scikit_learns_as_another_seed_is(task, depth):
    x, y = simulate(task, 0, features=9)
    forests = [plain_extra_trees(task, seed, max_depth=depth) for seed in (0, 1)]
    forests.append(entries.ExtraTrees(depth=depth).estimator(task, 300, 9, 2))
    reference, other, ours = (predict(each.fit(x[:300], y[:300]), x[300:]) for each in forests)
    assert np.std(ours - reference) < 2 * np.std(other - reference)
    assert_allclose(forests[2].feature_importances_, forests[0].feature_importances_, atol=0.12)


def test_random_cuts_are_uniform_so_extra_trees_interpolate_between_two_rows():
    forest = entries.ExtraTrees(trees=4000).estimator("regression", 2, 1, 0)
    between = np.linspace(0, 1, 11)
    forest.fit(np.array([[0.0], [1.0]]), np.array([0.0, 1.0]))
    assert_allclose(forest.predict(between[:, None]), between, atol=0.03)


def test_extra_trees_keep_the_fewest_rows_in_a_leaf():
    x, y = simulate("regression", 0)
    forest = entries.ExtraTrees(trees=20, leaf=7).estimator("regression", *x.shape, 0).fit(x, y)
    assert np.unique(forest.trees_.find_leaves(x), return_counts=True)[1].min() == 7


def test_a_weight_that_is_lost_in_rounding_does_not_decide_the_cut():
    x, weights = np.arange(5.0)[:, None], np.array([0.1, 0.2, 0.3, 0.7, 1e-30])
    tree = Grower(x, 1, 1, 1).grow_tree(np.array([[0], [0], [1], [1], [1]]), weights, 0)
    assert tree.cut[0] == 1.5


def test_adaboost_predicts_the_class_frequencies_if_no_feature_varies():
    boosted = entries.FastAdaBoost().estimator("binary", 8, 3, 0)
    boosted.fit(np.zeros((8, 3)), np.repeat([0, 1], [6, 2]))
    assert_array_equal(boosted.predict_proba(np.ones((1, 3))), [[0.75, 0.25]])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", [entries.FastAdaBoost, entries.FastGbdt])
def test_a_huge_learning_rate_gives_finite_predictions(kind, task):
    x, y = simulate(task, 0, rows=60)
    fitted = kind(trees=30, depth=3, rate=50).estimator(task, *x.shape, 0).fit(x, y)
    assert np.isfinite(predict(fitted, x)).all()


def read_real_table(task, data):
    if task == "regression":
        return load_diabetes(return_X_y=True)
    if task == "binary":
        table = pd.read_csv(data / "radmlbench" / "Song2020.csv.gz").drop(columns="ID")
        return table.drop(columns="Target").fillna(0).to_numpy()[:, ::6], table["Target"].to_numpy()
    digits = pd.read_csv(data / "mfeat" / "mfeat-kar.csv").to_numpy()[:800:3]
    return digits[:, :20], digits[:, -1].astype(int)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ["extra trees", "adaboost", "gbdt"])
def test_held_out_scores_on_real_tables_match_scikit_learns(name, task, data):
    x, y = read_real_table(task, data)
    size = task, *x.shape, 0
    ours, theirs = {
        "extra trees": (entries.ExtraTrees().estimator(*size), plain_extra_trees(task, 0)),
        "adaboost": [k(depth=2).estimator(*size) for k in (entries.FastAdaBoost, entries.AdaBoost)],
        "gbdt": [k(trees=60).estimator(*size) for k in (entries.FastGbdt, entries.Gbdt)],
    }[name]
    scoring = "r2" if task == "regression" else "roc_auc_ovr"
    folds = KFold(3, shuffle=True, random_state=0)
    found, expected = (
        cross_val_score(each, x, y, cv=folds, scoring=scoring).mean() for each in (ours, theirs)
    )
    assert expected > (0.3 if task == "regression" else 0.8)
    assert found == pytest.approx(expected, abs=0.02)


def test_the_compiled_forest_draws_as_release_0_2_0_did():
    """A stored predictor is refitted, so other random draws would change its predictions."""
    x = np.sin(np.arange(240.0).reshape(40, 6) ** 2)
    y = x[:, 0] + x[:, 1] * x[:, 2]
    forest = entries.FastForest(trees=9).estimator("regression", 36, 6, 5).fit(x[:36], y[:36])
    released = [-0.827754075576, 0.390698930089, -0.516953023641, -1.072734617199]
    assert_allclose(forest.predict(x[36:]), released, atol=1e-11)
