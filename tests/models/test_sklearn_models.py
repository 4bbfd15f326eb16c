"""The scikit-learn models learn simulated effects and survive awkward training sets."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import NuSVC

from fusion_plugins.models.sklearn_entries import Bayes, Lda, Logistic, Mlp, NuSvm, Qda, Svm
from fusion_plugins.models.trees.entries import (
    AdaBoost,
    ExtraTrees,
    FastAdaBoost,
    FastForest,
    FastGbdt,
    Forest,
    Gbdt,
    LightGbm,
    Tree,
)

pytestmark = pytest.mark.filterwarnings("error")

MODELS = [Logistic(), Svm(), NuSvm(), Bayes(), Lda(), Qda(), Mlp(iterations=30), Tree()]
MODELS += [Forest(trees=10), AdaBoost(trees=10), Gbdt(trees=20), LightGbm(trees=30)]
MODELS += [FastForest(trees=10), ExtraTrees(trees=10), FastAdaBoost(trees=10), FastGbdt(trees=20)]


def cases(*tasks):
    return [
        pytest.param(model, task, id=f"{type(model).__name__}-{task}")
        for model in MODELS
        for task in tasks
        if task in model.tasks
    ]


def simulate(sizes, features, effect=3.0, seed=0):
    """Standardised rows in which class k is shifted along every len(sizes)-th feature."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), features))
    rows += effect * (labels[:, None] == np.arange(features) % len(sizes))
    return stats.zscore(rows), labels


def fit(model, task, rows, labels):
    return clone(model.estimator(task, *rows.shape, seed=0)).fit(rows, labels)


def scores(fitted, rows):
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(fitted, name) for name in methods if hasattr(fitted, name))(rows)


@pytest.mark.parametrize(("model", "task"), cases("binary", "multiclass"))
def test_learns_classes_repeatably(model, task):
    sizes = [20] * (2 if task == "binary" else 3)
    train, (test, labels) = simulate(sizes, 9), simulate(sizes, 9, seed=1)
    fitted = fit(model, task, *train)
    assert fitted.score(test, labels) > 0.8
    assert hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function")
    assert_array_equal(scores(fitted, test), scores(fit(model, task, *train), test))


@pytest.mark.parametrize(("model", "task"), cases("regression"))
@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_learns_a_target_in_any_unit(model, task, unit):
    (train, labels), (test, _) = simulate([30, 30], 6), simulate([30, 30], 6, seed=1)
    target = unit * (labels + 50.0)
    assert fit(model, task, train, target).score(test, target) > 0.6


AWKWARD = {
    "one row a class": simulate([1, 1], 3),
    "imbalanced": simulate([2, 15], 5, effect=0),
    "a lone row among three classes": simulate([1, 4, 12], 5),
    "wide": simulate([4, 4], 600, effect=0),
    "one feature": simulate([9, 9], 1, effect=0),
    "some constant": (simulate([5, 5], 4)[0] * [1, 0, 0, 1], np.repeat([0, 1], 5)),
    "all constant": (np.zeros((8, 3)), np.repeat([0, 1], 4)),
    "shared rows": (np.tile([[-1.0], [1.0]], (4, 1)), np.repeat([0, 1], 4)),
    "constant in each class": (np.repeat([[-1.0], [1.0]], 4, axis=0), np.repeat([0, 1], 4)),
}


@pytest.mark.parametrize(("model", "task"), cases("multiclass", "regression"))
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_training_sets(model, task, name):
    rows, labels = AWKWARD[name]
    fitted = fit(model, task, rows, labels.astype(float) if task == "regression" else labels)
    predicted = scores(fitted, np.random.default_rng(0).normal(size=(6, rows.shape[1])))
    assert len(predicted) == 6
    assert np.isfinite(predicted).all()


@pytest.mark.parametrize("features", [3, 40])
def test_lda_equals_scikit_learns_as_shrinkage_vanishes(features):
    rows, labels = simulate([30, 50, 40], features, effect=0.5)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(rows, labels).predict_proba(rows)
    fitted = fit(Lda(shrinkage=1e-7), "multiclass", rows, labels)
    assert_allclose(fitted.predict_proba(rows), expected, atol=1e-5)


@pytest.mark.parametrize("features", [3, 20])
def test_qda_equals_the_full_gaussian_densities(features):
    (rows, labels), (test, _) = simulate([5, 9], features, 0.5), simulate([4, 4], features, 0, 1)
    densities = []
    for own in (rows[labels == 0], rows[labels == 1]):
        covariance = 0.3 * np.cov(own.T, bias=True) + 0.7 * np.eye(features)
        gaussian = stats.multivariate_normal(own.mean(axis=0), covariance)
        densities.append(gaussian.logpdf(test) + np.log(len(own)))
    fitted = fit(Qda(shrinkage=0.7), "binary", rows, labels)
    assert_allclose(fitted.predict_proba(test), special.softmax(densities, axis=0).T)


@pytest.mark.parametrize("sizes", [[5, 9], [1, 20, 7]])
def test_bayes_equals_scikit_learns(sizes):
    rows, labels = simulate(sizes, 6, effect=0.5)
    rows = rows * np.arange(6)
    expected = GaussianNB(var_smoothing=0.01).fit(rows, labels).predict_proba(rows + 1)
    fitted = fit(Bayes(smoothing=0.01), "multiclass", rows, labels)
    assert_allclose(fitted.predict_proba(rows + 1), expected, atol=1e-12)


def test_adaboost_has_importances_and_bayes_has_none():
    rows, labels = simulate([10, 14], 5, effect=1)
    plain = AdaBoostClassifier(n_estimators=50, learning_rate=0.5, random_state=0).fit(rows, labels)
    fitted = fit(AdaBoost(), "binary", rows, labels)
    assert_allclose(fitted.feature_importances_, plain.feature_importances_)
    assert fit(AdaBoost(), "binary", 0 * rows, labels).feature_importances_.tolist() == [0] * 5
    assert not hasattr(type(fit(Bayes(), "binary", rows, labels)), "feature_importances_")


def test_lightgbm_is_quiet_and_learns_from_a_dozen_rows(capfd):
    fitted = fit(LightGbm(), "binary", *simulate([6, 6], 4))
    assert fitted.score(*simulate([20, 20], 4, seed=1)) > 0.8
    assert capfd.readouterr() == ("", "")


def test_a_feasible_nu_is_kept():
    rows, labels = simulate([10, 14], 5, effect=1)
    expected = NuSVC(nu=0.4).fit(rows, labels).decision_function(rows)
    assert_allclose(scores(fit(NuSvm(nu=0.4), "binary", rows, labels), rows), expected)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_cost_grows_with_the_data(model):
    assert 0 < model.cost(20, 10) < model.cost(200, 10) < model.cost(200, 1000)


def test_loading_the_models_does_not_import_scikit_learn():
    code = (
        "import sys, fusion_plugins.models.sklearn_entries, fusion_plugins.models.trees.entries;"
        "sys.exit('sklearn' in sys.modules or 'lightgbm' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
