"""Classes are called by one rule, at cuts that no held-out label has touched."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn import metrics

import fusion
from fusion.evaluation.outcomes.call_rule import call_classes, cut_of, fit_rules, margins

QUICK = {"repeats": 1, "permutations": 0, "jobs": 1, "models": "ridge"}
SCHEMES = {
    "kfold": {},
    "holdout": {"repeats": 3},
    "leave-one-subject-out": {},
    "leave-one-site-out": {"sites": np.arange(40) % 3},
    "external": {"test": np.arange(40) % 3 == 0},
}


def cohort(sizes, effect=1.0, seed=0):
    """Two views of 10 features, in which each class after the first has a direction of its own."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    shifts = np.array([np.zeros(20), np.ones(20), np.tile([1, -1], 10)])[labels]
    values = np.random.default_rng(seed).normal(size=shifts.shape) + effect * shifts
    return {"a": values[:, :10], "b": values[:, 10:]}, labels


def compare(views, labels, **settings):
    return fusion.compare(views, labels, np.arange(len(labels)), **QUICK | settings)


def rows_of(result, method="estimate"):
    return result.predictions[result.predictions["method"] == method]


def mean_over_splits(rows, score):
    splits = rows.groupby(["repeat", "fold"])
    return np.mean([score(each["label"], each["prediction"]) for _, each in splits])


@pytest.mark.parametrize("shrunk", [1, 1e-4])
@pytest.mark.parametrize("spread", [1, 3])
def test_the_cut_of_normal_scores_makes_sensitivity_and_specificity_equal(spread, shrunk):
    rare, common = (norm.ppf((np.arange(n) + 0.5) / n) for n in (2000, 38000))
    scores = shrunk * np.r_[4 + spread * rare, common][:, None]
    truth = (np.arange(40000) < 2000)[:, None] * 1.0
    cut = cut_of(fit_rules(truth, scores[None], np.ones(40000))[0])
    assert cut / shrunk == pytest.approx(4 / (1 + spread), abs=0.01)


@pytest.mark.parametrize("positive", [2, 8])
def test_separated_scores_are_cut_midway_and_constant_ones_call_the_larger_class(positive):
    truth = (np.arange(10) < positive)[:, None] * 1.0
    scores = np.array([0.1 + 0.2 * truth, 0 * truth])
    rules = fit_rules(truth, scores, np.ones(10))
    assert cut_of(rules[0]) == pytest.approx(0.2)
    assert (call_classes(margins(scores, rules))[1] == (positive > 5)).all()


def test_several_classes_are_called_as_by_naive_bayes_with_common_variances():
    labels = np.repeat([0, 1, 2], [20000, 20000, 2000])
    means, spread = np.array([[1, 0, 0], [0, 1, 0.1], [-1, 2, 0.2]]), np.array([0.7, 0.5, 0.1])
    scores = means[labels] + spread * np.random.default_rng(0).normal(size=(len(labels), 3))
    rules = fit_rules(np.eye(3)[labels], scores[None], np.ones(len(labels)))
    likeliest = norm.logpdf(scores[:, None], means, spread).sum(axis=2).argmax(axis=1)
    assert np.mean(margins(scores, rules[0]).argmax(axis=1) == likeliest) > 0.99


@pytest.mark.parametrize("sizes", [(45, 45, 10), (45, 10, 45)])
def test_a_rare_stage_is_called_though_a_linear_model_hides_it(sizes):
    labels = np.repeat([0, 1, 2], sizes)
    values = np.random.default_rng(0).normal(size=(100, 20)) + 0.8 * labels[:, None]
    rows = rows_of(compare({"a": values}, labels))
    assert metrics.recall_score(rows["label"], rows["prediction"], average=None).min() > 0.65


@pytest.mark.parametrize("sizes", [(85, 15), (15, 85), (45, 45, 10)])
@pytest.mark.parametrize("model", [{}, {"models": {"use": "ridge", "penalty": 100}}])
def test_a_rare_class_is_called(sizes, model):
    rows = rows_of(compare(*cohort(sizes, 0.7), **model))
    assert metrics.recall_score(rows["label"], rows["prediction"], average=None).min() > 0.65


@pytest.mark.parametrize("sizes", [(3, 3), (12, 3), (3, 12), (8, 2), (9, 4, 3), (2, 2, 2)])
def test_a_small_separated_cohort_is_called_without_a_mistake(sizes):
    rows = compare(*cohort(sizes, 6)).predictions
    assert_array_equal(rows["prediction"], rows["label"])


@pytest.mark.parametrize("sizes", [(30, 10), (20, 12, 8)])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_score_of_calls_is_that_of_the_table_of_predictions(scheme, sizes):
    asked = {"scheme": scheme, "metrics": ["auc", "accuracy"], **SCHEMES[scheme]}
    result = compare(*cohort(sizes, 0.4), **asked)
    rows = result.predictions
    if len(sizes) == 2:
        assert_array_equal(rows["prediction"] == "1", rows["score"] > rows["cut"])
    stated = {
        "estimate": result.summary["metrics"]["accuracy"]["value"],
        "best": result.scores.query("metric == 'accuracy'")["value"].iloc[0],
    }
    for method, value in stated.items():
        assert value == pytest.approx(
            mean_over_splits(rows_of(result, method), metrics.accuracy_score)
        )


@pytest.mark.parametrize("search", ["exhaustive", "forward"])
def test_a_metric_of_calls_picks_by_the_same_cuts_nested_or_not(search):
    views, labels = cohort((32, 8), 0.5)
    asked = {"metrics": "balanced_accuracy", "search": search}
    nested, plain = (compare(views, labels, nested=each, **asked) for each in (True, False))
    best = rows_of(plain, "best")
    assert_allclose(best["cut"], rows_of(nested, "best")["cut"])
    expected = mean_over_splits(best, metrics.balanced_accuracy_score)
    assert plain.scores["value"][0] == pytest.approx(expected)
    expected = mean_over_splits(rows_of(nested), metrics.balanced_accuracy_score)
    assert nested.summary["estimate"]["value"] == pytest.approx(expected)


def test_the_nested_choice_finds_the_cuts_that_a_run_without_it_finds():
    asked = {"metrics": ["auc", "sensitivity"], "models": ["ridge", "knn"]}
    nested, plain = (compare(*cohort((32, 8), 0.5), nested=each, **asked) for each in (True, False))
    pd.testing.assert_frame_equal(nested.scores, plain.scores)


@pytest.mark.parametrize("nested", [True, False])
def test_held_out_labels_do_not_move_their_cuts(nested):
    views, labels = cohort((30, 12), 0.5)
    sites = np.arange(42) % 3
    changed = labels.copy()
    changed[sites == 0] = labels[sites == 0][::-1]
    asked = {"sites": sites, "scheme": "leave-one-site-out", "nested": nested}
    before, after = (compare({"a": views["a"]}, y, **asked).predictions for y in (labels, changed))
    same = before["cut"] == after["cut"]
    assert_array_equal(same, before["site"] == "0")


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("sizes", [(45, 15), (30, 20, 10)])
def test_the_predictor_calls_an_external_test_set_as_the_run_did(sizes, balance):
    views, labels = cohort(sizes, 0.4)
    test = np.arange(60) % 3 == 0
    result = compare(views, labels, test=test, balance=balance)
    table = result.predictor().predict_table({name: each[test] for name, each in views.items()})
    rows = rows_of(result).sort_values("subject", key=lambda names: names.astype(int))
    assert_array_equal(table["prediction"], rows["prediction"])
    if len(sizes) == 2:
        assert_allclose([table["cut"], rows["cut"]], result.summary["calls"]["cut"])
        assert_array_equal(table["probability"] > table["threshold"], table["prediction"] == "1")


def test_sites_are_scored_by_the_same_calls():
    result = compare(*cohort((48, 12), 0.4), sites=np.arange(60) % 2, metrics="balanced_accuracy")
    for site in result.summary["sites"]["table"]:
        rows = rows_of(result).query("site == @site['site']")
        expected = metrics.balanced_accuracy_score(rows["label"], rows["prediction"])
        assert site["value"] == pytest.approx(expected)


def test_subgroups_are_scored_by_the_same_calls():
    ward = np.array(["east", "west"])[np.arange(60) % 2]
    result = compare(*cohort((48, 12), 0.4), covariates={"ward": ward})
    rows, subgroups = rows_of(result), result.summary["covariates"]["subgroups"]
    right = (rows["label"] == rows["prediction"]).groupby(ward[rows["subject"].astype(int)])
    assert [each["metrics"]["accuracy"]["value"] for each in subgroups] == list(right.mean())


def test_a_metric_that_does_not_ask_for_calls_gets_the_scores():
    class MeanScore(fusion.Metric):
        def score(self, truth, predicted):
            return predicted[:, truth[:, 0] == 1, 0].mean(axis=1)

    result = compare(*cohort((30, 10), 0.4), metrics=["auc", "brier", MeanScore()])
    rows = rows_of(result)
    _, brier, mean = (each["value"] for each in list(result.summary["metrics"].values())[:3])
    assert brier == pytest.approx(
        metrics.brier_score_loss(rows["label"] == "1", rows["score"].clip(0, 1))
    )
    assert mean == pytest.approx(rows["score"][rows["label"] == "1"].mean())
