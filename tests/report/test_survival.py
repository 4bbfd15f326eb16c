"""The report of a time to an event, against lifelines and simulated truths."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fusion
from fusion.hazards import kaplan_meier, martingale_residuals
from fusion.report.survival import risk_groups as groups
from fusion.report.survival import tables
from fusion.results.hazard_ratios import hazard_ratios, truth_of
from tests.censored import censored_cohort, structured

lifelines = pytest.importorskip("lifelines")
LEFTOVERS = re.compile(
    r"\b(class|misclassified|ROC|confusion|sensitivity|specificity|accuracy|R²|MAE|threshold"
    r"|nan|None\b(?! of| were))\b"
)


def compare(x, truth, **more):
    settings = {"subjects": range(len(x)), "repeats": 3, "permutations": 19, "jobs": 1} | more
    outcome = {"durations": pd.Series(truth[:, 0], name="months"), "events": truth[:, 1]}
    return fusion.compare({"a": x[:, :2], "b": x[:, 2:]}, **outcome, **settings)


def held_out(truth, risk, **more):
    """Return predictions as a run's table has them."""
    columns = {"method": "estimate", "repeat": 0, "fold": 0, "subject": range(len(risk))}
    columns |= {"duration": truth[:, 0], "event": truth[:, 1], "prediction": risk}
    return pd.DataFrame(columns | {"risk_group": np.where(risk > 0, "high", "low")} | more)


def text_of(folder):
    page = re.sub(r"(?s)<(style|script).*?</\1>", "", (folder / "report.html").read_text("utf-8"))
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.fixture(scope="module")
def result():
    return compare(*censored_cohort(0, rows=120, width=4, tied=True, effect=1.2))


@pytest.mark.parametrize("tied", [False, True])
def test_a_curve_with_its_limits_and_counts_equals_lifelines(tied):
    _, truth = censored_cohort(1, tied=tied)
    peer, found = lifelines.KaplanMeierFitter().fit(*truth.T), groups.curve(truth)
    expected = [peer.event_table[["at_risk", "observed", "censored"]], peer.survival_function_]
    expected = pd.concat([*expected, peer.confidence_interval_], axis=1).loc[found["time"]]
    assert found.drop(columns="time").to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.filterwarnings("ignore:Starting with pandas")
@pytest.mark.parametrize("tied", [False, True])
def test_a_test_sets_hazard_ratios_equal_lifelines(tied):
    x, truth = censored_cohort(2, tied=tied)
    rows = held_out(truth, x[:, 0], acquisition_group=np.arange(len(x)) % 3)
    found = hazard_ratios(rows, "external")
    for name, values in {"groups": x[:, 0] > 0, "per_sd": x[:, 0] / x[:, 0].std()}.items():
        frame = rows[["duration", "event", "acquisition_group"]].assign(x=values)
        peer = lifelines.CoxPHFitter().fit(frame, "duration", "event", strata="acquisition_group")
        columns = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
        expected = peer.summary.loc["x", columns].tolist()
        assert list(found[name].values()) == pytest.approx(expected, rel=2e-3)


def test_cross_validation_doubles_the_variance_and_repeats_do_not_shrink_it():
    x, truth = censored_cohort(3)
    rows = held_out(truth, x[:, 0])
    plain, once = (hazard_ratios(rows, scheme)["groups"] for scheme in ("external", "kfold"))
    assert norm.isf(plain["p_value"] / 2) / norm.isf(once["p_value"] / 2) == pytest.approx(2**0.5)
    repeated = pd.concat([rows.assign(repeat=each) for each in range(7)])
    assert hazard_ratios(repeated, "kfold")["groups"] == pytest.approx(once)


def test_intervals_allow_for_shared_training_where_a_plain_cox_model_does_not():
    """On null cohorts, each fold's risk is a ridge regression on the other folds' events."""
    missed = {"kfold": 0, "external": 0}
    for seed in range(150):
        x, truth = censored_cohort(seed, rows=60, width=10, effect=0)
        fold, residuals = np.arange(60) % 5, martingale_residuals(truth)
        rows = held_out(truth, (x @ x.T * (fold[:, None] != fold)) @ residuals)
        for scheme in missed:
            missed[scheme] += hazard_ratios(rows, scheme)["per_sd"]["p_value"] <= 0.05
    assert missed["kfold"] <= 13  # The 97.5th percentile, at a rate of 5%.
    assert missed["external"] > 13


def test_a_difference_between_sites_is_no_hazard_ratio():
    x, truth = censored_cohort(4, rows=400, effect=0)
    site = np.arange(400) % 2
    truth[site == 1, 0] /= 5
    rows = held_out(truth, x[:, 0] + 2 * site - 1, fold=site)
    assert hazard_ratios(rows, "kfold")["groups"]["low"] > 1
    assert hazard_ratios(rows, "leave-one-site-out")["groups"]["low"] < 1


@pytest.mark.filterwarnings("error")
def test_groups_that_do_not_vary_or_overlap_have_no_ratio():
    _, truth = censored_cohort(5, rows=30)
    for risk in np.zeros(30), truth[:, 1] - 0.5:
        assert set(hazard_ratios(held_out(truth, risk), "kfold")["groups"].values()) == {None}


def test_the_curves_are_those_of_the_middle_repeat():
    x, truth = censored_cohort(6, rows=200, effect=1.5)
    risks = x[:, 0], x[:, 0] + x[:, 1], -x[:, 0]
    rows = pd.concat([held_out(truth, risk, repeat=at) for at, risk in enumerate(risks)])
    assert groups.one_per_subject(rows, "kfold")["repeat"].tolist() == [1] * 200


def test_true_survival_lies_on_the_diagonal_despite_censoring():
    x, truth = censored_cohort(7, rows=20_000)
    true = np.exp(-np.exp(0.8 * x[:, 0]) * 12 / 10)
    bins = groups.calibration(held_out(truth, x[:, 0], survival=true), 12)
    assert bins["count"].tolist() == [2000] * 10
    assert bins["observed"].to_numpy() == pytest.approx(bins["predicted"].to_numpy(), abs=0.035)
    assert bins["predicted"].between(bins["low"], bins["high"]).sum() >= 8


def test_calibration_leaves_out_a_bin_that_nobody_was_followed_in():
    truth = np.column_stack([np.r_[np.ones(10), np.arange(20) + 1], np.arange(30) % 2])
    bins = groups.calibration(held_out(truth, -np.arange(30), survival=np.arange(30) / 30), 5)
    assert bins["count"].tolist() == [10, 10]
    assert bins.iloc[-1]["observed"] == 1 > bins.iloc[-1]["low"]


def test_calibration_does_not_sort_subjects_by_the_baseline_that_they_were_left_out_of():
    x, truth = censored_cohort(11, rows=300, effect=0)
    others = [kaplan_meier(np.delete(truth, row, axis=0), 5) for row in range(300)]
    bins = groups.calibration(held_out(truth, x[:, 0], survival=others), 5)
    assert bins["predicted"].between(bins["low"], bins["high"]).mean() >= 0.8


def test_the_picture_counts_those_at_risk(result):
    shown = groups.risk_groups(result).subjects
    assert sorted(shown["subject"].astype(int)) == list(range(120))
    (axes,) = fusion.plot_kaplan_meier(result).axes
    written = [each.get_text() for each in axes.texts]
    for name, rows in shown.groupby("risk_group"):
        expected = [str((rows["duration"] >= time).sum()) for time in axes.get_xticks()]
        start = written.index(f"{name.capitalize()} risk") + 1
        assert written[start : start + len(expected)] == expected
    assert axes.get_xlabel() == "Time (months)"
    assert f"{result.summary['hazard_ratios']['groups']['value']:.2f}" in axes.get_title()


def test_the_tables_equal_lifelines_and_scikit_survival(result):
    found, summary = groups.risk_groups(result), result.summary
    truth, horizon = truth_of(found.subjects), summary["horizon"]
    high = lifelines.KaplanMeierFitter().fit(*truth[found.subjects["risk_group"] == "high"].T)
    assert [row[2] for row in tables.group_rows(found, summary)[1:]] == [
        f"{high.event_observed.sum():.0f}",
        f"{high.median_survival_time_:g} months",
        f"{high.predict(horizon):.0%}",
    ]
    followed = lifelines.KaplanMeierFitter().fit(truth[:, 0], 1 - truth[:, 1])
    assert f"was {followed.median_survival_time_:g} months" in tables.follow_up(found, summary)
    y, times = structured(np.vstack([[0, 0], truth])), horizon * np.arange(1, 21) / 20
    survival = np.tile(lifelines.KaplanMeierFitter().fit(*truth.T).predict(times), (len(y), 1))
    brier = pytest.importorskip("sksurv.metrics").integrated_brier_score(y, y, survival, times)
    assert float(tables.error_without_features(found, summary)) == round(brier, 2)


def test_a_saved_run_speaks_of_survival_only(result, tmp_path):
    result.save(tmp_path)
    text, methods = text_of(tmp_path), (tmp_path / "methods.md").read_text("utf-8")
    stored = json.loads((tmp_path / "summary.json").read_text("utf-8"))["hazard_ratios"]
    assert stored["groups"]["low"] > 1
    assert f"Hazard ratio {stored['groups']['value']:.2f}" in text
    assert "Kaplan-Meier curves of the held-out risk groups" in methods
    assert not LEFTOVERS.findall(" ".join([text, methods, str(result)]))
    loaded = fusion.load(tmp_path)
    for name in ("kaplan_meier", "hazard_ratios", "calibration"):
        assert len(list((tmp_path / "figures").glob(f"{name}.*"))) == 3
        assert getattr(fusion, f"plot_{name}")(loaded).axes
    with pytest.raises(fusion.InputError, match="It needs"):
        fusion.plot_roc(loaded)


def test_risks_that_do_not_vary_give_one_curve_and_no_ratio(tmp_path):
    x, truth = censored_cohort(8, rows=30, width=4)
    result = compare(x, truth, repeats=1, permutations=0)
    flat = result.predictions.assign(prediction=0.0, risk_group="low", survival=0.5)
    result.predictions[:] = flat
    result.summary["hazard_ratios"] = hazard_ratios(flat, "kfold")
    result.save(tmp_path)
    assert "No finite hazard ratio" in text_of(tmp_path)
    assert set(pd.read_csv(tmp_path / "figures" / "kaplan_meier.csv")["group"]) == {"low"}
    with pytest.raises(fusion.InputError, match="a finite ratio"):
        fusion.plot_hazard_ratios(result)


def test_a_run_without_nesting_has_no_risk_groups():
    result = compare(*censored_cohort(9, width=4), repeats=1, nested=False, permutations=0)
    assert result.summary["hazard_ratios"] is None
    with pytest.raises(fusion.InputError, match="a nested score"):
        fusion.plot_kaplan_meier(result)


def test_under_the_brier_score_guessing_is_one_curve_and_a_useful_gain_is_a_share():
    x, truth = censored_cohort(10, rows=150, width=4, effect=1.2)
    result = compare(x, truth, repeats=1, permutations=0, metrics=["integrated_brier"])
    summary = result.summary
    one_curve = float(tables.error_without_features(groups.risk_groups(result), summary))
    assert summary["contributions"]["chance"] == pytest.approx(one_curve, abs=0.01)
    assert summary["contributions"]["shapley"]["b"] == pytest.approx(0, abs=0.01)
    assert summary["useful_gain"] == pytest.approx(0.02 * summary["alone"]["a"]["value"], rel=0.1)
