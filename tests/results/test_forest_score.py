"""A forest's score: the compiled forest, the spread over trees, the threshold and balancing."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fusion
from fusion_plugins.models.trees.entries import FastForest, Forest

QUICK = {"repeats": 1, "permutations": 0, "jobs": 1}
SUBJECT = np.arange(36).repeat(2)
LABEL = 1 * (SUBJECT % 3 > 0)
VALUES = np.random.default_rng(0).normal(size=(72, 6)) + LABEL[:, None] * [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("settings", [{}, {"leaf": 5}, {"depth": 2, "share": 0.6}])
def test_the_compiled_forest_is_as_close_to_scikit_learns_as_another_seed_is(task, settings):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 9)).round(1)
    y = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=500) / 2
    y = y if task == "regression" else np.digitize(y, [-0.5, 0.5])
    found = []
    for seed, kind in enumerate((Forest, Forest, FastForest)):
        forest = kind(**settings).estimator(task, 400, 9, seed).fit(x[:400], y[:400])
        predict = forest.predict if task == "regression" else forest.predict_proba
        found.append((predict(x[400:]), forest.feature_importances_))
    reference, other, ours = found
    assert np.std(ours[0] - reference[0]) < 2 * np.std(other[0] - reference[0])
    np.testing.assert_allclose(ours[1], reference[1], atol=0.12)


def test_a_compiled_tree_cuts_where_scikit_learns_does():
    x = np.arange(6.0).repeat(40)[:, None]
    y = np.array([0, 1, 9, 10, 30, 31.0]).repeat(40)
    between = np.arange(-0.95, 6, 0.1)[:, None]
    ours = FastForest(trees=5).estimator("regression", 240, 1, 0).fit(x, y).predict(between)
    np.testing.assert_allclose(ours, DecisionTreeRegressor().fit(x, y).predict(between))


def test_the_compiled_forest_looks_past_constant_columns_and_gets_gaps_filled():
    x = np.column_stack([np.ones((72, 200)), LABEL + SUBJECT % 2 / 10])
    forest = FastForest(trees=10).estimator("binary", *x.shape, 0)
    np.testing.assert_array_equal(forest.fit(x, LABEL).predict_proba(x)[:, 1], LABEL)
    x[::9, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        forest.fit(x, LABEL)
    result = fusion.compare({"a": x}, LABEL, SUBJECT, models="fast_rf", **QUICK)
    assert result.summary["estimate"]["value"] > 0.95


def test_spread_and_calls_of_an_external_test_set():
    test = SUBJECT >= 24
    forest = {"use": "rf", "trees": 9}
    result = fusion.compare({"a": VALUES}, LABEL, SUBJECT, test=test, models=forest, **QUICK)
    saved = result.saved().data  # It has the training rows in the order that they were fitted in.
    scaler = StandardScaler().fit(train := saved.sets["default"].values)
    fitted = RandomForestClassifier(9, random_state=0).fit(
        scaler.transform(train), saved.targets[:, 0]
    )
    new = scaler.transform(VALUES[test])
    votes = np.array([tree.predict_proba(new)[:, 1] for tree in fitted.estimators_])
    by_subject = votes.reshape(9, -1, 2).mean(axis=2)
    rows = result.predictions.query("method == 'estimate'")
    np.testing.assert_allclose(rows["score"], by_subject.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(rows["spread"], by_subject.std(axis=0), atol=1e-9)
    table = result.predictor().predict_table({"a": VALUES[test]}, subjects=SUBJECT[test])
    np.testing.assert_allclose(table["spread"], votes.std(axis=0), atol=1e-9)
    np.testing.assert_allclose(table["subject_spread"][::2], by_subject.std(axis=0), atol=1e-9)

    called = rows["score"][rows["label"] == "1"] > result.summary["calls"]["cut"]
    assert result.summary["metrics"]["sensitivity"]["value"] == pytest.approx(called.mean())


@pytest.mark.parametrize("label", [SUBJECT % 3, SUBJECT / 7])
def test_spread_with_selection_and_late_fusion(label):
    views = {"a": VALUES[:, :3] + label[:, None], "b": VALUES[:, 3:] + label[:, None]}
    forest = {"models": {"use": "fast_rf", "trees": 8}, "selectors": "anova", "keep": 2}
    result = fusion.compare(views, label, SUBJECT, strategies="late", **forest, **QUICK)
    spread = result.predictions.set_index("method").filter(like="spread")
    assert spread.shape[1] == max(1, len(result.summary["classes"]))
    assert (spread.loc[["estimate", "best"]].mean(skipna=False) > 0.05).all()
    assert spread.loc["blend"].isna().all(axis=None)


def test_balancing_trains_on_equal_classes_and_is_saved(tmp_path):
    result = fusion.compare({"a": VALUES}, LABEL, SUBJECT, balance=True, **QUICK)
    assert (result.held_out["prior"] == 0.5).all()
    assert result.predictions["subject"].nunique() == 36
    result.save(tmp_path / "run")
    table = fusion.load(tmp_path / "run").predictor().predict_table({"a": VALUES})
    assert table.attrs["drift"] < 1e-9
    with pytest.raises(fusion.InputError, match="one class for each subject"):
        fusion.compare({"a": VALUES}, SUBJECT / 7, SUBJECT, balance=True, **QUICK)
