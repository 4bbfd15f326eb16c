"""The model `cox`, against scikit-survival and lifelines."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fusion
from tests.censored import censored_cohort, structured

CoxPHSurvivalAnalysis = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis
lifelines = pytest.importorskip("lifelines")


def fitted(x, truth, penalty=4.0, **about):
    model = fusion.create(fusion.Model, "cox", penalty=penalty)
    return model.estimator("survival", *x.shape, 0).fit(x, truth, **about)


@pytest.mark.parametrize("tied", [False, True])
def test_without_a_penalty_it_is_the_model_of_lifelines(tied):
    x, truth = censored_cohort(0, tied=tied)
    frame = pd.DataFrame(x).assign(t=truth[:, 0], e=truth[:, 1])
    expected = lifelines.CoxPHFitter().fit(frame, "t", "e").params_.to_numpy()
    assert fitted(x, truth, 0).log_hazard_ratios_ == pytest.approx(expected, abs=1e-4)


def test_every_subset_of_a_run_equals_scikit_survival():
    x, truth = censored_cohort(1, width=103, tied=True)
    views = {"narrow": x[:, :3], "wide": x[:, 3:]}
    outcome = {"durations": truth[:, 0], "events": truth[:, 1], "subjects": range(len(x))}
    settings = {"repeats": 1, "permutations": 0, "nested": False, "jobs": 1}
    held = fusion.compare(views, **outcome, models=["cox"], **settings).held_out
    held = held.isel(prediction=held["fold"].values == 0)
    test = held["subject"].values.astype(int)
    train = np.setdiff1d(range(len(x)), test)
    for found in held:
        blocks = [views[name] for name in found["views"].item().split("+")]
        widths = [each.shape[1] for each in blocks]
        rows = np.hstack(blocks)
        rows = (rows - rows[train].mean(axis=0)) / rows[train].std(axis=0)
        peer = CoxPHSurvivalAnalysis(4.0 * np.repeat(widths, widths), ties="efron", tol=1e-13)
        expected = peer.fit(rows[train], structured(truth[train])).predict(rows[test])
        assert found.values[:, 0] == pytest.approx(expected * truth[train, 1].mean(), abs=1e-5)


def test_its_equation_gives_its_risks_and_a_wide_view_needs_no_square_matrix():
    x, truth = censored_cohort(5, rows=40, width=20_000)
    tracemalloc.start()
    model = fitted(x, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes
    equation = fusion.create(fusion.Model, "cox").equation(model)
    assert equation.predict(x)[:, 0] == pytest.approx(model.predict(x))


def test_more_rows_of_a_subject_do_not_weaken_the_penalty():
    x, truth = censored_cohort(2, rows=200)
    rows = np.repeat(range(len(x)), 5)
    repeated = fitted(x[rows], truth[rows], 40, subjects=rows).log_hazard_ratios_
    assert repeated == pytest.approx(fitted(x, truth, 40).log_hazard_ratios_, abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("penalty", [0, 4])
def test_it_stays_finite_with_more_features_than_rows_and_a_constant_view(penalty):
    x, truth = censored_cohort(3, rows=12, width=30)
    x[:, -2:] = 1
    model = fitted(x, truth, penalty, views=np.arange(30) // 28)
    assert np.isfinite(model.predict(x)).all()
    assert not model.coef_[-2:].any()


def test_it_is_refused_for_classes():
    x, truth = censored_cohort(4)
    with pytest.raises(fusion.InputError, match="'cox' is not for binary labels"):
        fusion.compare({"x": x}, labels=truth[:, 1], subjects=range(len(x)), models=["cox"])
