"""A time to an event, through whole runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import fusion
from fusion.evaluation.outcomes import read_labels
from fusion.evaluation.outcomes.risk_rule import fit_risk_rules, survival_at
from fusion.evaluation.outcomes.survival import Survival
from fusion.prediction.file import read
from tests.censored import structured


def simulated(effect, subjects=80, seed=0):
    """Return views, the keywords for their outcome, and the true log hazard."""
    rng = np.random.default_rng(seed)
    views = {name: rng.normal(size=(subjects, 3)) for name in ("risky", "noise")}
    risk = effect * views["risky"][:, 0]
    death, end = rng.exponential(np.exp(-risk)), rng.exponential(2, subjects)
    return views, {"durations": np.minimum(death, end), "events": death < end}, risk


def compare(views, outcome, **more):
    settings = {"repeats": 2, "permutations": 199, "jobs": 1, "subjects": range(80)} | more
    return fusion.compare(views, **outcome, **settings)


def harrell(outcome, risk):
    truth = np.column_stack([outcome["durations"], outcome["events"]]).astype(float)
    return fusion.create(fusion.Metric, "c_index").score(truth, risk[None, :, None])[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_c_index_is_harrells_with_ties_in_time_and_in_risk(seed):
    peer = pytest.importorskip("sksurv.metrics").concordance_index_censored
    durations, events, risk = np.random.default_rng(seed).integers(0, [9, 2, 6], (60, 3)).T
    found = harrell({"durations": durations, "events": events}, risk.astype(float))
    assert found == pytest.approx(peer(events == 1, durations, risk)[0], abs=1e-12)


def test_a_run_finds_the_risk_and_keeps_it(tmp_path):
    views, outcome, risk = simulated(effect=1.5)
    result = compare(views, outcome)
    summary = result.summary
    assert (summary["task"], summary["metric"]) == ("survival", "c_index")
    assert summary["events"] == outcome["events"].sum()
    assert "risky" in summary["best"]["views"]
    assert summary["estimate"]["value"] == pytest.approx(harrell(outcome, risk), abs=0.06)
    assert summary["p_value"] == 1 / 200
    assert not summary["permutation"]["refitted"]
    assert result.held_out["target"].values.tolist() == ["risk"]
    held_out = result.predictions.query("method == 'estimate'")
    assert spearmanr(held_out["prediction"], risk[held_out["subject"].astype(int)])[0] > 0.7

    result.save(tmp_path / "run")
    assert "a time to an event" in (tmp_path / "run" / "report.html").read_text()
    assert read(tmp_path / "run").data.outcome == Survival(horizon=summary["horizon"])
    fresh = dict(zip(views, np.random.default_rng(1).normal(size=(2, 30, 3)), strict=True))
    predicted = result.predictor().predict(fresh)
    assert spearmanr(predicted, fresh["risky"][:, 0])[0] > 0.8
    assert fusion.run(tmp_path / "run" / "study.toml", jobs=1).summary["estimate"] == pytest.approx(
        summary["estimate"]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"strategies": ["stacking", "late", "greedy", "kernel"]},
        {"models": ["tree"], "selectors": ["anova"], "keep": [2], "refit_permutations": True},
        {"scheme": "leave-one-site-out", "sites": ["a", "b"] * 40, "harmonise": True},
        {"covariates": {"age": np.arange(80.0), "sex": ["f", "m"] * 40}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_survival_goes_with_the_other_options(options):
    summary = compare(*simulated(effect=1.5)[:2], repeats=1, permutations=19, **options).summary
    assert not summary["failed"]
    assert summary["estimate"]["value"] > 0.65
    assert summary["p_value"] == 1 / 20


def test_single_features_are_tested_against_survival_with_its_censoring():
    outcome, truth = read_labels(["5", "5+", "9"], range(3), task="survival")
    died, censored, _ = outcome.label_numbers(truth)
    assert died - censored == pytest.approx(1)


def test_survival_without_a_signal_claims_nothing():
    summary = compare(*simulated(effect=0)[:2]).summary
    assert summary["estimate"]["low"] < 0.5 < summary["estimate"]["high"]
    assert summary["p_value"] > 0.05


def test_survival_refuses_a_metric_of_another_outcome():
    with pytest.raises(fusion.InputError, match="'r2' is not for survival labels"):
        compare(*simulated(effect=0)[:2], metrics=["r2"])


@pytest.mark.parametrize("seed", range(4))
def test_each_fold_gets_its_share_of_the_events(seed):
    views, outcome, _ = simulated(effect=0, seed=seed)
    outcome["events"] &= np.random.default_rng(seed).random(80) < 0.5
    held_out = compare(views, outcome, models="ridge", permutations=0).predictions
    events = held_out.query("method == 'estimate'").groupby(["repeat", "fold"])["event"].sum()
    assert len(events) == 10
    assert events.max() - events.min() <= 2


def test_fusion_helps_only_where_a_second_view_bears_on_the_hazard():
    views, outcome, _ = simulated(effect=1.5, subjects=150)
    assert compare(views, outcome, subjects=range(150)).summary["fusion_verdict"] != "helps"
    part = np.random.default_rng(1).normal(size=150)
    views["risky"][:, 0] -= part
    views["noise"][:, 0] = part
    assert compare(views, outcome, subjects=range(150)).summary["fusion_verdict"] == "helps"


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_differences_of_dates_count_in_days(unit):
    views, outcome, _ = simulated(effect=1)
    days = np.ceil(100 * outcome["durations"])
    spans = days.astype("timedelta64[D]").astype(f"timedelta64[{unit}]")
    for durations in (spans, pd.Series(spans, name="follow_up")):
        result = compare(views, outcome | {"durations": durations}, models="ridge", repeats=1)
        held_out = result.predictions.query("method == 'estimate'")
        assert sorted(held_out["duration"]) == sorted(days)
        assert result.summary["unit"] == "days"


@pytest.mark.parametrize(("tick", "horizon"), [(1, 3), (6, 18), (0.5, 1.7)])
def test_survival_takes_the_whole_jump_where_times_are_coarse(tick, horizon):
    lifelines = pytest.importorskip("lifelines")
    rng = np.random.default_rng(0)
    truth = np.column_stack([tick * rng.integers(1, 9, 200), rng.random(200) < 0.7]) * 1.0
    rules = fit_risk_rules(truth, np.zeros((1, 200)), np.ones(200), horizon)
    times = np.append(tick * np.arange(9.0), horizon)
    oracle = lifelines.NelsonAalenFitter(nelson_aalen_smoothing=False).fit(*truth.T)
    expected = np.exp(-oracle.cumulative_hazard_at_times(times).to_numpy())
    assert survival_at(np.zeros((1, 1)), rules, times)[0, 0] == pytest.approx(expected)


def test_a_pair_of_columns_is_no_label():
    views, outcome, _ = simulated(effect=1)
    truth = np.column_stack([outcome["durations"], outcome["events"]])
    for labels in (truth, structured(truth)):
        with pytest.raises(fusion.InputError, match="durations= and events="):
            compare(views, {"labels": labels})


@pytest.mark.filterwarnings("ignore:These samples have the very features")
def test_survival_has_a_column_for_each_time_that_is_asked_for():
    views, outcome, _ = simulated(effect=1)
    predictor = compare(views, outcome, repeats=1).predictor()
    late, start, early = predictor.predict_survival(views, [1, 0, 0.5]).T
    assert (start == 1).all() and (late < early).all() and (early < 1).all()
    with pytest.raises(fusion.InputError, match="each time once"):
        predictor.predict_survival(views, [1, 1])
