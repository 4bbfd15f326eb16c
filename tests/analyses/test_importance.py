"""Importances, SHAP values and greedy paths, against planted effects and other computations."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from fusion.analysis import small_folds
from fusion_plugins.analyses.importance import feature_blocks, permutation, shap
from tests.analyses.views import tables_of, view_of
from tests.folds import dataset, random_cohort

QUICK = {"repeats": 1, "nested": False, "permutations": 0}


def evaluated(cohort, **settings):
    return view_of(dataset(**cohort), **{"models": ["ridge"], **QUICK, **settings})


def planted(task="binary", subjects=36, patches=3, seed=0):
    """Only the third feature of the view b follows the label."""
    rng = np.random.default_rng(seed)
    classes = {"binary": 2, "multiclass": 3}.get(task)
    label = np.arange(subjects) % classes if classes else rng.normal(50, 9, subjects)
    subject = np.repeat(np.arange(subjects), patches)
    views = {
        name: pd.DataFrame(rng.normal(size=(len(subject), 4)), columns=list("wxyz"))
        for name in "abc"
    }
    views["b"]["y"] += 2 * ((label - label.mean()) / label.std())[subject]
    return {"views": views, "labels": label[subject], "subjects": subject, "task": task}


def first_fold(run, rows=100):
    return run.small_folds(run.ranking[0].family, rows)[0]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_planted_feature_and_view_come_out_on_top(task):
    cohort = planted(task)
    cohort["views"]["c"].loc[cohort["subjects"] < 5] = np.nan
    strategies = ["concatenation", "stacking"]
    found = fusion.compare(**cohort, **QUICK, models=["ridge"], strategies=strategies, explain=True)
    tables = {name: each.table for name, each in found.explanations.items()}
    for name in ("impurity_by_feature", "permutation_by_feature", "shap"):
        assert list(tables[name].iloc[0][["feature", "channel", "view"]]) == ["b_y", "b", "b"]
        assert len(tables[name]) == 12
        assert found.explanations[name].png.startswith(b"\x89PNG")
    assert tables["impurity_by_channel"].channel[0] == "b"
    assert tables["permutation_by_view"].view[0] == "b"
    assert list(tables["greedy_paths"].query("size == 1").views) == ["b", "b"]
    if task == "regression":
        assert "conditional_probability" not in tables
    else:
        assert tables["conditional_probability"].view[0] == "b"
    rows = tables["shap_by_row"]
    assert np.allclose(rows.base + rows[tables["shap"].feature].sum(axis=1), rows.prediction)
    lacking = rows[rows.subject.astype(int) < 5]
    assert len(lacking)
    assert np.allclose(lacking.filter(like="c_"), 0)


def test_impurity_is_scikit_learns_and_uses_the_runs_own_trees():
    forest = {"use": "rf", "trees": 7}
    run = evaluated(planted(), models=["ridge", forest], folds=2)
    data, found = run.data, tables_of("impurity", run)
    reference = RandomForestClassifier(7, random_state=0)
    reference.fit(data.sets["default"].values, data.targets[:, 0])
    assert np.allclose(found["impurity_by_feature"].importance, reference.feature_importances_)
    assert np.allclose(
        found["impurity_by_channel"].importance, reference.feature_importances_.reshape(3, 4).sum(1)
    )


def test_permutation_importance_agrees_with_scikit_learn_for_one_row_a_subject():
    part = first_fold(evaluated(planted("regression", 60, 1), metrics=["mae"]))
    fold = part.fold
    model = Ridge(alpha=12).fit(np.hstack(fold.train), fold.targets[:, 0])
    truth = part.data.targets[fold.test_rows, 0]
    scoring = "neg_mean_absolute_error"
    reference = permutation_importance(
        model, np.hstack(fold.test), truth, scoring=scoring, n_repeats=100, random_state=0
    )
    (lost,) = permutation.measure_losses([(np.arange(12), 2000)], part)
    error = reference.importances_std / np.sqrt(100)
    assert (np.abs(lost.mean(axis=0) - reference.importances_mean) < 4 * error).all()
    assert reference.importances_mean.max() > 20 * error.max()


def test_a_subject_takes_all_its_values_from_one_other():
    subject = np.repeat([2, 3, 7, 8], [1, 5, 2, 4])
    for seed in range(10):
        donor = subject[
            permutation.choose_donors(subject, np.arange(12), np.random.default_rng(seed))
        ]
        pairs = set(zip(subject, donor, strict=True))
        assert sorted(given for _, given in pairs) == [2, 3, 7, 8]


def test_paired_samples_do_not_keep_their_label_through_an_exchange():
    rng = np.random.default_rng(0)
    label, subject = np.tile([0, 1, 1, 1], 20), np.repeat(np.arange(20), 4)
    views = {"a": rng.normal(size=(80, 1)) + 9 * label[:, None]}
    cohort = {"views": views, "labels": label, "subjects": subject, "sample": label}
    found = tables_of("permutation", evaluated(cohort))
    assert found["permutation_by_view"].importance[0] > 0.3


def enumerated(answers, row, values, background):
    """Shapley's formula, over every coalition."""
    (points, weights), count = background, values.shape[1]
    sets = [each for size in range(count + 1) for each in combinations(range(count), size)]
    asked = [np.where(np.isin(range(count), each), values[row], points) for each in sets]
    predicted = answers([(each, np.full(len(points), row)) for each in asked])
    worth = dict(zip(sets, predicted.reshape(len(sets), -1) @ weights, strict=True))
    return [
        sum(
            (worth[tuple(sorted((*each, one)))] - worth[each]) / count / comb(count - 1, len(each))
            for each in sets
            if one not in each
        )
        for one in range(count)
    ]


@pytest.mark.parametrize(
    ("strategy", "model"), [("concatenation", "tree"), ("stacking", "knn"), ("cca", "kernel_ridge")]
)
def test_shap_values_approach_an_exact_enumeration(strategy, model):
    cohort = random_cohort(1, widths=(3, 3), subjects=20)
    part = first_fold(evaluated(cohort, strategies=[strategy], models=[model]))
    values = np.hstack(part.fold.test)[:3]
    background = shap.summarise_background(np.hstack(part.fold.train), 0)
    found, _, predicted = shap.shap_values(
        part.predict, (values, np.arange(3)), background, np.arange(6), 300, 0
    )
    exact = np.array([enumerated(part.predict, row, values, background) for row in range(3)])
    assert np.abs(found[..., 0] - exact).max() < 0.05 * np.abs(exact).max()
    plain = part.search_space.predict_rows(part.fold, part.family, [(0, 1)])[0]
    assert np.allclose(predicted, plain[:3])


def test_shap_values_of_a_linear_model_are_exact_for_all_of_many_features():
    part = first_fold(evaluated(random_cohort(0, widths=(100, 50), subjects=30)), 20)
    train, values = np.hstack(part.fold.train), np.hstack(part.fold.test)
    asked = values, np.arange(len(values))
    found, base, _ = shap.shap_values(
        part.predict, asked, shap.summarise_background(train, 0), np.arange(150), 1, 0
    )
    model = Ridge(alpha=150).fit(train, part.fold.targets[:, 0])
    assert np.allclose(found[..., 0], model.coef_ * (values - train.mean(axis=0)), atol=1e-12)
    assert np.allclose(base, part.fold.prior)
    assert found.all()


@pytest.mark.parametrize(("model", "noisy"), [("ridge", False), ("knn", True)])
def test_the_caption_warns_when_shap_values_are_mostly_sampling_noise(model, noisy, monkeypatch):
    monkeypatch.setattr(shap, "MOST_GROWTH", 1)
    cohort = random_cohort(0, widths=(100, 100), subjects=30)
    found = shap.estimate_shap(evaluated(cohort, models=[model]))
    assert shap._make_exhibits(found)[0].caption.startswith("Do not read") == noisy
    assert noisy or found.noise < 1e-12


def test_noisy_shap_values_get_more_orders(monkeypatch):
    run = evaluated(random_cohort(0, widths=(30, 30), subjects=30), models=["knn"])
    refined = shap.estimate_shap(run)
    monkeypatch.setattr(shap, "MOST_GROWTH", 1)
    assert refined.noise < shap.estimate_shap(run).noise / 2


@pytest.mark.parametrize("strategy", ["concatenation", "stacking", "greedy", "late", "kernel"])
def test_batching_changes_no_prediction(strategy, monkeypatch):
    run = evaluated(random_cohort(2, missing=True), strategies=[strategy])
    part = first_fold(run)
    plain = part.search_space.predict_rows(replace(part.fold), part.family, [(0, 1, 2)])[0]
    monkeypatch.setattr(small_folds, "CELLS_AT_ONCE", 20)
    values = np.hstack(part.fold.test)
    lines = [(values[[row]], np.array([row])) for row in range(len(values))]
    assert np.allclose(part.predict(lines), plain)


def test_only_the_test_sets_own_rows_are_explained_and_it_never_trains():
    cohort = planted(patches=4)
    test, augmented = cohort["subjects"] >= 26, np.arange(144) % 4 > 1
    run = evaluated({**cohort, "external": test, "augmented": augmented})
    rows = shap.estimate_shap(run).rows
    assert rows.subject.astype(int).value_counts().to_dict() == dict.fromkeys(range(26, 36), 2)
    whole = run.training_fold(run.ranking[0].family)
    assert len(first_fold(run).fold.targets) == len(whole.fold.targets) == 104


def test_a_large_cohort_is_cut_to_the_caps_and_keeps_its_classes():
    run = evaluated(planted("multiclass", 4000, 1))
    parts = run.small_folds(run.ranking[0].family, 100)
    assert [len(part.fold.targets) for part in parts] == [2000] * 5
    for part in parts:
        assert sorted(part.data.targets[part.fold.test_rows].sum(axis=0)) == [6, 7, 7]


def test_very_wide_sets_are_explained_in_blocks_within_views(monkeypatch):
    monkeypatch.setattr(feature_blocks, "MOST_SINGLE_FEATURES", 7)
    found = shap.estimate_shap(evaluated(planted()))
    assert list(found.features.view) == list("aabbcc")
    assert found.features.feature[np.abs(found.values).mean(axis=(0, 2)).argmax()] == "b_w to b_y"
    assert np.allclose(found.base + found.values.sum(axis=1), found.predicted)


def test_conditional_probability_follows_from_the_runs_own_predictions():
    run = evaluated(random_cohort(3, subjects=40), strategies=["stacking"])
    scoreboard, truth = run._evaluation.scoreboard, run.data.truth
    accuracy = fusion.create(fusion.Metric, "accuracy")
    ruled = scoreboard.with_rules(scoreboard.candidates)
    called = [each.seen_by(run._evaluation.data_for(accuracy), accuracy) for each in ruled]
    right = np.hstack([(each.predicted == truth[each.units])[..., 0] for each in called])
    by_views = {each.views: right[place] for each, place in scoreboard.place.items()}
    (table,) = tables_of("strategies", run).values()
    expected = {f"v{view}": by_views[view,][by_views[0, 1, 2]].mean() for view in range(3)}
    assert dict(table[["view", "probability"]].values) == pytest.approx(expected)
    assert len(set(expected.values())) > 1


@pytest.mark.parametrize(
    "settings", [{}, {"search": "forward"}, {"strategies": ["greedy"]}], ids=str
)
def test_greedy_paths_are_scikit_learns(settings):
    cohort = random_cohort(0, "regression", widths=(1,) * 4, subjects=40)
    first = np.unique(cohort["subjects"], return_index=True)[1]
    cohort["views"] = {name: values[first] for name, values in cohort["views"].items()}
    cohort |= {"labels": cohort["labels"][first], "subjects": np.arange(40)}
    weak = {"use": "ridge", "penalty": 1e-9}
    run = evaluated(cohort, models=[weak], metrics=["mae"], **settings)
    data, before = run.data, run._evaluation.scoreboard.candidates
    steps = tables_of("greedy_paths", run)["greedy_paths"]
    assert run._evaluation.scoreboard.candidates == before
    folds = [(s.train.nonzero()[0], s.test.nonzero()[0]) for s in run.splits]
    for step in steps.query("size < 4").itertuples():
        selector = SequentialFeatureSelector(
            make_pipeline(StandardScaler(), Ridge(1e-9)),
            n_features_to_select=step.size,
            direction=step.direction,
            scoring="neg_mean_absolute_error",
            cv=folds,
        ).fit(data.sets["default"].values, data.targets[:, 0])
        assert step.views == "+".join(np.array(data.views)[selector.get_support()])
    assert len(steps) == 8


def test_the_smallest_cohort_with_one_feature_is_explained():
    views = {"only": np.array([[0.0], [0.2], [1.0], [1.3]])}
    found = fusion.compare(views, [0, 0, 1, 1], list("abcd"), permutations=0, explain=True)
    assert "greedy_paths" not in found.explanations
    assert list(found.explanations["impurity_by_channel"].table.importance) == [1]
    assert found.explanations["shap"].table.importance[0] > 0


def test_workers_change_nothing(monkeypatch):
    monkeypatch.setattr("fusion.tasks.WORTH_PROCESSES", 0)
    runs = [evaluated(planted(), jobs=jobs) for jobs in (1, 2)]
    one, two = map(shap.estimate_shap, runs)
    assert np.array_equal(one.values, two.values)
    one, two = (tables_of("permutation", run)["permutation_by_feature"] for run in runs)
    assert one.equals(two)
