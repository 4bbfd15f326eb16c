"""Cleansing, selection and tuning happen inside the folds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from benchmarks.cohorts import held_out_subjects, simulate
from fusion.evaluation.fitting.drop_redundant import cleanse_columns

QUICK = {"repeats": 1, "permutations": 0, "jobs": 1}
RANKINGS = []


class ByF(fusion.Selector):
    def rank(self, training):
        RANKINGS.append(training)
        return np.argsort(-f_classif(training.features, training.targets[:, 0])[0])


class Fussy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        if X.shape[1] > 5:
            raise ValueError("too\nwide")
        self.fitted_, self.classes_ = LogisticRegression().fit(X, y), np.unique(y)
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X)


@given(seed=st.integers(0, 10**6))
def test_cleansing_keeps_what_pandas_keeps_whatever_the_scale(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 20)) + 0.2 * rng.normal(size=(60, 20))
    values[:, 3], values[2:, 5], values[:, 9] = 7, 0.1, -values[:, 0]
    frame = pd.DataFrame(values)
    expected = []
    for column in frame.columns[frame.apply(lambda x: x.value_counts().max() <= 57)]:
        if (frame[expected].corrwith(frame[column]).abs() <= 0.9).all():
            expected.append(column)
    assert not {3, 5, 9} & set(expected)
    assert cleanse_columns(values * 10.0 ** rng.integers(-6, 6, 20)).tolist() == expected


def test_cleansed_smoothers_ignore_copies_and_keep_their_p_value():
    cohort = simulate((10, 10), 0, patches=3, views=2, effect=1)
    clean = fusion.compare(**cohort, repeats=1)
    cohort["views"] = {name: np.hstack([x, -3 * x, 0 * x]) for name, x in cohort["views"].items()}
    result = fusion.compare(**cohort, repeats=1, cleanse=True)
    pd.testing.assert_frame_equal(result.scores, clean.scores)
    assert result.summary["p_value"] == clean.summary["p_value"]
    assert result.summary["permutation"]["covers_best"]


def test_the_table_equals_a_grid_search_over_a_pipeline():
    cohort = simulate((20, 20), 0, patches=1, views=1, features=12, effect=0.4)
    settings = {"models": "ridge", "selectors": ByF(), "keep": [1, 3, 50], "nested": False}
    result = fusion.compare(**cohort, **settings, **QUICK)
    tests = [np.isin(cohort["subjects"].astype(str), names) for names in held_out_subjects(result)]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), SelectKBest(), Ridge()),
        [{"selectkbest__k": [count], "ridge__alpha": [count]} for count in (1, 3, 12)],
        scoring=lambda model, x, y: fusion.create(fusion.Metric, "auc").score(
            y[:, None].astype(float), model.predict(x)[None, :, None]
        )[0],
        cv=[(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests],
        refit=False,
    ).fit(cohort["views"]["v0"], cohort["labels"])
    scores = result.scores.sort_values("keep")
    assert scores["keep"].tolist() == [1, 3, 12]
    np.testing.assert_allclose(scores["value"], search.cv_results_["mean_test_score"])


def test_one_ranking_serves_every_model_and_count_and_splits_by_subject():
    RANKINGS.clear()
    cohort = simulate((10, 10), 0, patches=3, views=1, features=8)
    fusion.compare(**cohort, selectors=ByF(), keep=[1, 2, 4], nested=False, **QUICK)
    # The table, the inner folds that place the best one's threshold, and the stability.
    assert len(RANKINGS) == 5 + 5 * 4 + 5
    for training in RANKINGS[:5] + RANKINGS[-5:]:
        assert (len(training.features), training.most, len(training.splits)) == (48, 4, 4)
        for train, test in training.splits:
            assert not set(training.subjects[train]) & set(training.subjects[test])


def test_ties_go_to_fewer_features():
    cohort = simulate((10, 10), 0, patches=1, views=1, features=8, effect=30)
    result = fusion.compare(**cohort, models="ridge", selectors=ByF(), keep=[8, 1, 4], **QUICK)
    assert result.scores[["keep", "value"]].to_numpy().tolist() == [[1, 1], [4, 1], [8, 1]]


def test_tuning_spreads_the_grid_but_leaves_given_settings():
    cohort = simulate((10, 10), 0, patches=1, views=1)
    models = ["knn", {"use": "ridge", "penalty": 3}]
    result = fusion.compare(**cohort, models=models, tune=True, **QUICK)
    counts = fusion.create(fusion.Model, "knn").grid["neighbours"]
    expected = {"ridge(penalty=3)", *(f"knn(neighbours={count})" for count in counts)}
    assert set(result.scores["model"]) == expected
    assert {use.label for use in result.study.compare.models} == expected


def test_a_candidate_that_fails_is_recorded_and_stops_nothing(tmp_path):
    cohort = simulate((10, 10), 0, patches=2, views=2, effect=2)
    result = fusion.compare(**cohort, models=[Fussy(), "ridge"], metrics=["auc", "f1"], **QUICK)
    (failed,) = result.summary["failed"]
    assert (failed["views"], failed["model"]) == (["v0", "v1"], "Fussy()")
    assert failed["reason"] == "ValueError: too wide"
    assert result.scores["value"].isna().tolist() == ([False] * 5 + [True]) * 2
    assert result.summary["estimate"]["value"] > 0.9
    result.save(tmp_path / "run")
    assert "passed as an object" in " ".join(fusion.load(tmp_path / "run").summary["notes"])
    assert not (tmp_path / "run" / "study.toml").exists()
    with pytest.raises(fusion.InputError, match=r"Every candidate failed.*too wide"):
        fusion.compare(**simulate((5, 5), 0, features=6), models=Fussy(), **QUICK)


def test_an_estimator_from_python_scores_as_the_registered_model():
    cohort = simulate((10, 10), 0, patches=2, views=2, effect=1)
    named, given = (
        fusion.compare(**cohort, models=[model], **QUICK).scores["value"]
        for model in ("logistic", LogisticRegression(max_iter=2000))
    )
    np.testing.assert_allclose(given, named)


def test_two_views_are_compared_in_pairs_of_folds():
    cohort = simulate((20, 20), 0, patches=1, views=2, effect=1.5)
    result = fusion.compare(**cohort, models="ridge", repeats=3)
    table = result.scores.set_index("views")["value"]
    (difference,) = result.summary["differences"]
    assert result.summary["alone"]["v1"]["value"] == pytest.approx(table["v1"])
    assert difference["views"] == ["v0", "v1"]
    assert difference["value"] == pytest.approx(table["v0"] - table["v1"])
    assert 0 < difference["low"] < difference["value"]
