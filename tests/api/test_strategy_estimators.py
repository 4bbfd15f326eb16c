"""Strategies as scikit-learn estimators. The data are simulated."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fusion
from fusion import StrategyClassifier, StrategyRegressor
from fusion.registry import catalogue

VIEWS = {"ct": "ct_*", "pet": "pet_*"}
STRATEGIES = [each.name for each in catalogue().listings if each.kind == "strategy"]


def cohort(classes=2, subjects=24):
    """Three near copies of each subject. Only `ct` follows the label."""
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(subjects), 3)
    values = rng.normal(size=(subjects, 6))[ids] + 0.01 * rng.normal(size=(len(ids), 6))
    values[:, :3] += 3 * (ids % classes)[:, None]
    names = [f"{view}_{number}" for view in VIEWS for number in range(3)]
    return pd.DataFrame(values, columns=names), ids % classes, ids


class Watched(fusion.Strategy):
    """Scores each view in the inner folds, by the nearest neighbour."""

    seen: ClassVar[list] = []

    def predict(self, fold, subsets, model):
        noise = fold.cross_predict(fusion.create(fusion.Model, "knn", neighbours=1), [(1,)])[0]
        self.seen.append(np.mean(noise == fold.targets))
        return fold.predict(model, subsets)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [StrategyClassifier, StrategyRegressor])
@pytest.mark.parametrize(
    "given",
    [{}, {"views": {"all": slice(None), "last": [-1]}, "strategy": "late", "model": "ridge"}],
)
def test_scikit_learn_checks(kind, given):
    results = check_estimator(kind(subject_per_row=True, **given), on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize("classes", [2, 12])
def test_concatenation_is_a_scaled_model(classes):
    X, y, ids = cohort(classes)
    y = np.array(["control", "case", *"nadefghijk"])[y]
    model = LogisticRegression(tol=1e-10, max_iter=999)
    ours = StrategyClassifier(VIEWS, "concatenation", model).fit(X, y, subjects=ids)
    plain = make_pipeline(StandardScaler(), model).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X + 1), plain.predict_proba(X + 1), atol=1e-5)
    assert (ours.predict(X) == plain.predict(X)).all()


def test_regression_takes_the_named_columns():
    X, y, ids = cohort(4)
    views = {"b": ["pet_2"], "a": slice(0, 2)}
    ours = StrategyRegressor(views, model=LinearRegression()).fit(X, y, subjects=ids)
    used = X[["pet_2", "ct_0", "ct_1"]]
    np.testing.assert_allclose(ours.predict(X), LinearRegression().fit(used, y).predict(used))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_learns(strategy):
    X, y, ids = cohort()
    X.iloc[:3, 3:] = np.nan
    for kind, metric, least in ((StrategyClassifier, "roc_auc", 0.8), (StrategyRegressor, "r2", 0)):
        found = cross_validate(
            kind(VIEWS, strategy, "ridge"),
            X,
            y,
            groups=ids,
            params={"subjects": ids},
            cv=GroupKFold(3),
            scoring=metric,
            error_score="raise",
        )
        assert found["test_score"].mean() > least


def test_inner_folds_keep_subjects_whole_through_routing():
    X, y, ids = cohort(subjects=60)
    Watched.seen.clear()
    StrategyClassifier(VIEWS, Watched(), subject_per_row=True).fit(X, y)
    assert Watched.seen.pop() > 0.85  # A row's copies give its label away.
    steps = SimpleImputer().set_output(transform="pandas"), StrategyClassifier(VIEWS, Watched())
    grid = {"strategyclassifier__model": ["ridge", {"use": "knn", "neighbours": 3}]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=GroupKFold(3), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        clone(search).fit(X, y, groups=ids, subjects=ids)
    assert np.mean(Watched.seen) < 0.65


def test_stages_and_chosen_views():
    X, y, ids = cohort(3)
    order = ["none", "mild", "severe"]
    y = np.array(order)[y]
    fitted = StrategyClassifier(VIEWS, "greedy", "ordinal", order=order).fit(X, y, subjects=ids)
    assert fitted.views_[0] == "ct"
    assert fitted.classes_.tolist() == sorted(order)
    assert fitted.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"views": {"mr": "mr_*"}}, "names among: ct_0"),
        ({"views": {"mr": [6]}}, "below 6"),
        ({"views": {"mr": slice(6, 9)}}, "no columns"),
        ({"strategy": "stackng"}, "Did you mean 'stacking'"),
        ({"order": [0]}, "List every class"),
        ({"subject_per_row": True}, "Pass subjects="),
    ],
)
def test_bad_input(given, message):
    X, y, ids = cohort()
    with pytest.raises(fusion.InputError, match=message):
        StrategyClassifier(**given).fit(X, y, subjects=ids)


def test_subjects_are_required():
    with pytest.raises(fusion.InputError, match="subject_per_row=True"):
        StrategyRegressor().fit(*cohort()[:2])
