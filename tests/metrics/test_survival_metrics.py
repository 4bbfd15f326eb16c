"""The metrics of a time to an event, against scikit-survival and lifelines."""

import numpy as np
import pytest

import fusion
from tests.censored import censored_cohort, structured

peers = pytest.importorskip("sksurv.metrics")
lifelines = pytest.importorskip("lifelines")
NAMES = ("c_index", "uno_c", "time_auc", "integrated_brier")
STEPS = np.arange(1, 21) / 20


def score(name, truth, predicted, **settings):
    metric = fusion.create(fusion.Metric, name, **settings)
    return metric.score(truth, np.reshape(predicted, (1, len(truth), -1)))[0]


@pytest.fixture(params=[(seed, tied) for seed in range(4) for tied in (False, True)], ids=str)
def cohort(request):
    """The truth, a risk, and a horizon. With ties, the horizon is the time of some events."""
    seed, tied = request.param
    x, truth = censored_cohort(seed, tied=tied)
    return truth, x[:, 0].round(0 if tied else 9), 4.0 if tied else 8.0


def test_harrells_c_equals_lifelines(cohort):
    truth, risk, _ = cohort
    expected = lifelines.utils.concordance_index(truth[:, 0], -risk, truth[:, 1])
    assert score("c_index", truth, risk) == pytest.approx(expected, abs=1e-12)


def test_unos_c_equals_scikit_survival(cohort):
    truth, risk, horizon = cohort
    y = structured(truth)
    expected = peers.concordance_index_ipcw(y, y, risk, tau=horizon)[0]
    assert score("uno_c", truth, risk, horizon=horizon) == pytest.approx(expected, abs=1e-12)


def test_the_time_dependent_auc_equals_scikit_survival(cohort):
    truth, risk, horizon = cohort
    y = structured(np.vstack([truth, [99, 0]]))  # The peer needs someone left after every event.
    (expected,), _ = peers.cumulative_dynamic_auc(y, y, np.append(risk, 0), horizon)
    found = score("time_auc", np.vstack([truth, [99, 0]]), np.append(risk, 0), horizon=horizon)
    assert found == pytest.approx(expected, abs=1e-12)


def test_the_integrated_brier_score_equals_scikit_survival(cohort):
    truth, risk, horizon = cohort
    truth[0, 0], times = 0, horizon * STEPS  # The peer takes no time before the first duration.
    y, survival = structured(truth), np.exp(-np.outer(np.exp(risk), times) / 10)
    expected = peers.integrated_brier_score(y, y, survival, times)
    found = score("integrated_brier", truth, survival, horizon=horizon)
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_tiny_folds_give_a_share_or_nothing(name):
    """These have no events, no survivors, and censoring weights that reach 0."""
    rng, found = np.random.default_rng(0), []
    for size in rng.integers(1, 7, 300):
        truth = rng.integers(0, [4, 2], (size, 2)).astype(float)
        settings = {} if name == "c_index" else {"horizon": rng.integers(1, 10) / 2}
        found.append(score(name, truth, rng.random((size, 20)), **settings))
    defined = np.array(found)[~np.isnan(found)]
    assert len(defined) > 50
    assert ((defined >= 0) & (defined <= 1 + 1e-12)).all()


def test_an_event_tied_with_the_last_censoring_keeps_a_finite_weight():
    truth = np.array([[1.0, 1], [2, 1], [2, 0]])
    assert score("uno_c", truth, [3.0, 1, 2], horizon=5) == pytest.approx(2 / 3)


def test_censoring_moves_harrells_c_but_not_the_weighted_scores():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    death, end = rng.exponential(np.exp(-1.5 * risk)), rng.exponential(1, len(risk))
    whole = np.column_stack([death, np.ones(len(risk))])
    cut = np.column_stack([np.minimum(death, end), death < end])
    assert score("c_index", cut, risk) > score("c_index", whole, risk) + 0.015
    survival = np.exp(-np.outer(np.exp(1.5 * risk), STEPS))
    for name, predicted in zip(NAMES[1:], (risk, risk, survival), strict=True):
        expected = score(name, whole, predicted, horizon=1)
        assert score(name, cut, predicted, horizon=1) == pytest.approx(expected, abs=0.006)
