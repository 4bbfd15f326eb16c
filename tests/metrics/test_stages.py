"""Scores of ordered classes against scikit-learn and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import somersd
from sklearn import metrics

from fusion_plugins.metrics.stages import Concordance, StageError, WeightedKappa


@pytest.mark.parametrize("present", [[0, 1], [0, 1, 2], [0, 1, 4]])
@pytest.mark.parametrize("seed", range(3))
def test_against_references(present, seed):
    rng, stages = np.random.default_rng(seed), np.arange(present[-1] + 1)
    true = rng.choice(present, 40)
    shares = rng.multinomial(7, np.ones(len(stages)) / len(stages), (4, 40))
    first = int(len(stages) == 2)
    truth, predicted = np.eye(len(stages))[true, first:], shares[..., first:] / 7
    calls = shares.argmax(axis=2)
    for weights in ("linear", "quadratic"):
        kappas = [metrics.cohen_kappa_score(true, c, labels=stages, weights=weights) for c in calls]
        assert_allclose(WeightedKappa(weights=weights).score(truth, predicted), kappas, atol=1e-12)
    errors = [metrics.mean_absolute_error(true, each) for each in calls]
    assert_allclose(StageError().score(truth, predicted), errors)
    ranks = [(1 + somersd(true, each @ stages).statistic) / 2 for each in shares]
    assert_allclose(Concordance().score(truth, predicted), ranks)


@pytest.mark.parametrize("metric", [Concordance(), WeightedKappa(), StageError()], ids=repr)
def test_a_missing_prediction_spoils_only_its_candidate(metric):
    truth = np.eye(3)[[0, 1, 2, 1]]
    predicted = np.array([truth, truth])
    predicted[0, 1] = np.nan
    assert np.isnan(metric.score(truth, predicted)).tolist() == [True, False]


@pytest.mark.parametrize("metric", [Concordance(), WeightedKappa()], ids=repr)
def test_one_stage_has_no_score(metric):
    assert np.isnan(metric.score(np.eye(3)[[1, 1, 1]], np.eye(3)[None])).all()
