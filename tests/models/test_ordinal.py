"""The cumulative link model against statsmodels, and on awkward training sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import fusion
from benchmarks.ordinal import ordered_model, staged, stepwise


def fit(x, y, subjects=None, **settings):
    model = fusion.create(fusion.Model, "ordinal", **settings)
    return model.estimator("multiclass", *x.shape, seed=0).fit(x, y, subjects)


@pytest.mark.parametrize("stages", [2, 3, 6])
def test_agrees_with_statsmodels(stages):
    x, y = staged(120, 5)
    y = {2: y > 0, 3: y, 6: 2 * y + (np.arange(120) % 2)}[stages].astype(int)
    ours, theirs = fit(x, y, stepwise=False, penalty=0), ordered_model(x, y, range(5), gtol=1e-8)
    assert_allclose(ours.coef_, theirs.params[:5], atol=1e-4)
    cuts = theirs.model.transform_threshold_params(theirs.params)[1:-1]
    assert_allclose(ours.thresholds_, cuts, atol=1e-4)
    assert_allclose(ours.predict_proba(x), theirs.predict(x), atol=1e-5)
    assert ours.aic_ == pytest.approx(theirs.aic)


@pytest.mark.parametrize("seed", range(3))
def test_takes_the_features_that_fitting_every_change_takes(seed):
    x, y = staged(75, 14, seed)
    assert sorted(term[0] for term in fit(x, y, penalty=0).terms_) == stepwise(x, y)


def test_drops_a_feature_that_later_ones_explain():
    x, y = staged(600, 3)
    proxy = x @ [1.2, -0.8, 0.6] + np.random.default_rng(1).normal(0, 0.7, 600)
    x = np.column_stack([x, proxy])
    assert fit(x, y, most=1).terms_ == [(3,)]
    assert sorted(term[0] for term in fit(x, y, penalty=0).terms_) == stepwise(x, y) == [0, 1, 2]


@pytest.mark.parametrize("features", [4, 90])
def test_with_two_stages_it_is_penalised_logistic_regression(features):
    x, y = staged(30, features)
    expected = LogisticRegression(C=0.5, tol=1e-10, max_iter=1000).fit(x, y > 0)
    assert_allclose(fit(x, y > 0, stepwise=False, penalty=2).coef_, expected.coef_[0], atol=1e-5)


def test_copies_of_a_subjects_rows_add_no_evidence():
    x, y = staged(50, 20)
    rows = np.repeat(np.arange(50), 1 + np.arange(50) % 9)
    once, copied = fit(x, y), fit(x[rows], y[rows], rows)
    assert copied.terms_ == once.terms_
    assert copied.aic_ == pytest.approx(once.aic_)
    assert len(fit(x[rows], y[rows]).terms_) > len(once.terms_)


def test_finds_an_interaction():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    y = np.digitize(x[:, 0] + x[:, 2] + 2 * x[:, 0] * x[:, 2] + rng.logistic(size=300), [-1, 1])
    fitted = fit(x, y, interactions=True)
    assert fitted.coef_[fitted.terms_.index((0, 2))] == pytest.approx(2, abs=0.5)
    assert fitted.score(x, y) > fit(x, y).score(x, y)


@pytest.mark.parametrize("penalty", [0, 1])
@pytest.mark.parametrize("search", [True, False])
@pytest.mark.parametrize("width", [0, 500])
def test_separated_stages_among_constant_copied_and_many_features(penalty, search, width):
    y = np.repeat([0, 2, 3], 6)
    signal = np.repeat([-3.0, 0, 3], 6)
    noise = np.random.default_rng(0).normal(size=(18, width))
    x = np.column_stack([signal, signal, np.zeros(18), np.ones(18), noise])
    fitted = fit(x, y, stepwise=search, penalty=penalty)
    shares = fitted.predict_proba(np.vstack([x, 1e6 * x]))
    assert shares.min() >= 0
    assert_allclose(shares.sum(axis=1), 1)
    assert fitted.score(x, y) == 1


def test_nothing_to_learn_gives_the_shares_of_the_stages():
    fitted = fit(np.zeros((8, 2)), np.array([0, 0, 0, 0, 1, 1, 2, 2]))
    assert fitted.terms_ == []
    assert_allclose(fitted.predict_proba(np.ones((1, 2))), [[0.5, 0.25, 0.25]])
