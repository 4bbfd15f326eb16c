"""Kaplan-Meier, Cox's model and Breslow's hazard, against scikit-survival and lifelines."""

import numpy as np
import pandas as pd
import pytest

from fusion import hazards
from tests.censored import censored_cohort, structured

lifelines = pytest.importorskip("lifelines")
CoxPHSurvivalAnalysis = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis
Censoring = pytest.importorskip("sksurv.nonparametric").CensoringDistributionEstimator


@pytest.mark.parametrize("tied", [False, True])
def test_kaplan_meier_of_events_and_of_censoring(tied):
    _, truth = censored_cohort(0, tied=tied)
    times = np.unique(np.r_[0, truth[:, 0], truth[:, 0] / 2])
    expected = lifelines.KaplanMeierFitter().fit(*truth.T).predict(times)
    assert hazards.kaplan_meier(truth, times) == pytest.approx(expected.to_numpy())
    followed = Censoring().fit(structured(truth)).predict_proba(times)
    assert hazards.censoring(truth, times) == pytest.approx(followed)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("width", "penalty"), [(1, 0), (5, 0), (5, 3), (120, 40), (120, 0.5)])
def test_cox_and_breslow_equal_scikit_survival(tied, width, penalty):
    x, truth = censored_cohort(1, width=width, tied=tied)
    peer = CoxPHSurvivalAnalysis(penalty, ties="efron", tol=1e-13).fit(x, structured(truth))
    found = hazards.fit_cox(x, truth, penalty).coefficients
    assert found == pytest.approx(peer.coef_, abs=1e-6)
    times, risk = np.unique(truth[:, 0]), x @ found
    jumps = [truth[truth[:, 0] == t, 1].sum() / np.exp(risk[truth[:, 0] >= t]).sum() for t in times]
    baseline = hazards.cumulative_hazard(risk, truth, times)
    assert baseline == pytest.approx(np.cumsum(jumps))
    if np.ptp(risk) < 20:  # scikit-survival subtracts hazards, and loses digits on unlike ones.
        assert baseline == pytest.approx(peer.cum_baseline_hazard_.y, rel=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_cox_with_weights_and_strata_equals_lifelines():
    x, truth = censored_cohort(2, width=3, tied=True)
    x *= [1, 1000, 0.001]
    rng = np.random.default_rng(0)
    weights, strata = rng.uniform(0.2, 2, len(x)), rng.integers(0, 3, len(x))
    frame = pd.DataFrame(x).assign(t=truth[:, 0], e=truth[:, 1], w=weights, s=strata)
    peer = lifelines.CoxPHFitter().fit(frame, "t", "e", weights_col="w", strata="s")
    found = hazards.fit_cox(x, truth, 0, weights, strata)
    assert found.coefficients == pytest.approx(peer.params_.to_numpy(), rel=1e-4)
    assert found.covariance == pytest.approx(peer.variance_matrix_.to_numpy(), rel=1e-3)


def test_models_fitted_together_equal_those_fitted_alone():
    x, truth = censored_cohort(3, width=4)
    penalties = np.array([[1, 1, np.inf, np.inf], [0, np.inf, 50, 2], [np.inf] * 4])
    for line, found in zip(
        penalties, hazards.PartialLikelihood(truth).maximise(x, penalties), strict=True
    ):
        used = np.isfinite(line)
        assert not found[~used].any()
        if used.any():
            alone = hazards.fit_cox(x[:, used], truth, line[used]).coefficients
            assert found[used] == pytest.approx(alone, abs=1e-8)


@pytest.mark.filterwarnings("error")
def test_cox_stays_finite_without_events_or_variation_or_overlap():
    x, truth = censored_cohort(4, width=2)
    assert not hazards.fit_cox(x, truth * [1, 0]).coefficients.any()
    assert not hazards.fit_cox(np.full((len(x), 1), 0.1), truth).coefficients.any()
    (perfect,) = hazards.fit_cox(-truth[:, :1], truth).coefficients
    assert 10 < perfect < np.inf
