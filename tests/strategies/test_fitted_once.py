"""A fitted strategy predicts without another fit, and as a search would. The data are simulated."""

import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import fusion
from fusion import Metric, Model, Selector, Strategy, create
from fusion.evaluation.fitting import sklearn_fit, standardise_combat
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.prediction.refit import FittedCandidates
from fusion.registry import catalogue
from fusion.testing import check
from fusion_plugins.models.additive.entry import Additive
from fusion_plugins.models.ranks.entries import RankEnsemble, RankRidge
from fusion_plugins.models.smoothers import kernel_ridge, knn, matrices, ridge
from fusion_plugins.strategies import cca
from tests.folds import dataset, first_split, random_cohort

STRATEGIES = ["concatenation", "stacking", "greedy", "late", "kernel", "cca"]
VIEWS = {"a": [0, 1], "b": [2, 3, 4], "c": [5]}
X = np.random.default_rng(0).normal(size=(24, 6)) + np.arange(24)[:, None] % 3
CLASSES = np.arange(24) % 3


@pytest.fixture
def fits(monkeypatch):
    """Count each kind of learning: estimators, smoothers, solves, axes, rankings and scalings."""
    counts = Counter()

    def count(owner, name):
        plain = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update([name]) or plain(*a, **k))

    count(sklearn_fit, "fit")
    count(matrices, "dposv")
    count(cca, "_principal_axes")
    count(standardise_combat, "_moments")
    count(type(create(Selector, "anova")), "rank")
    for model in (knn.Knn, ridge.Ridge, kernel_ridge.KernelRidge, RankRidge, RankEnsemble):
        count(model, "smooth")
        count(model, "fit_directly")
    count(Additive, "fit_directly")
    return counts


class Median(Strategy):
    """Written for release 0.2.0, where a strategy has only `predict`."""

    def predict(self, fold, subsets, model):
        return [np.median(fold.predict(model, [(v,) for v in each]), axis=0) for each in subsets]


class Squares(Strategy):
    """Also for release 0.2.0. It reads the held-out rows itself."""

    def predict(self, fold, subsets, model):
        return [fold.fit_predict(model, *self.fit(fold, each)) for each in subsets]

    def fit(self, fold, subset):
        return [np.hstack([part[v] ** 2 for v in subset]) for part in (fold.train, fold.test)]


class FirstFeature(Model):
    """A smoother for release 0.2.0, which has no `fit_directly`."""

    smoother = True

    def estimator(self, task, rows, features, seed):
        return DummyRegressor()

    def smooth(self, fold, subsets):
        slopes = [fold.train[each[0]][:, :1].T @ fold.targets / 100 for each in subsets]
        tests = [fold.test[each[0]][:, :1] for each in subsets]
        return fold.prior + np.array(list(map(np.matmul, tests, slopes)))


def compare_with_the_search(strategy, learner, seed, fits):
    """Return the fits made while predicting, after checking the predictions."""
    task = ("binary", "multiclass", "regression")[seed % 3]
    cohort = random_cohort(seed, task, widths=(3, 2, 50), subjects=21, missing=True)
    data = dataset(**cohort, site=cohort["subjects"] % 2)
    metric = create(Metric, data.outcome.default_metrics()[0])
    space = SearchSpace(data, {"s": strategy}, {"m": learner}, metric, "exhaustive", seed % 2 == 1)
    split, subsets, (family,) = first_split(data), [(1,), (0, 1), (0, 1, 2)], space.families
    fold = space.fold(family.features, split)
    expected = space.predict_strictly(fold, family, subsets)

    fitted = FittedCandidates(space, [Candidate(family, each) for each in subsets], split)
    assert fits
    fitted = pickle.loads(pickle.dumps(fitted))
    fits.clear()
    values, site = data.sets[family.features].values[fold.test_rows], data.site[fold.test_rows]
    found = fitted.predict({family.features: values}, site)
    np.testing.assert_allclose(found, expected, atol=1e-8)
    alone = fitted.predict({family.features: values[-1:]}, site[-1:])
    np.testing.assert_allclose(alone, expected[:, -1:], atol=1e-8)
    return fits


def selection(kind):
    selecting = {"selector": create(Selector, "anova"), "keep": 3, "most": 3}
    options = {"cleansed": {"cleanse": True}, "selected": {"cleanse": True, **selecting}}
    return Selection("m", **options[kind]) if kind else None


@pytest.mark.parametrize("kind", ["", "cleansed", "selected"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_fitted_candidate_predicts_what_the_search_does_without_a_fit(strategy, kind, fits):
    for seed, model in enumerate(["ridge", "kernel_ridge", "knn", "tree"], len(kind)):
        learner = Learner(create(Model, model), selection(kind))
        assert not compare_with_the_search(create(Strategy, strategy), learner, seed, fits)


@pytest.mark.parametrize("kind", ["", "selected"])
def test_entries_for_interface_1_predict_what_the_search_does(kind, fits):
    learner = Learner(create(Model, "ridge"), selection(kind))
    assert not compare_with_the_search(Median(), learner, 0, fits)  # Its base fits are kept.
    assert compare_with_the_search(Squares(), learner, 1, fits)
    old_model = Learner(FirstFeature(), selection(kind))
    compare_with_the_search(create(Strategy, "stacking"), old_model, 2, fits)


@pytest.mark.parametrize(
    "model", [each.name for each in catalogue().listings if each.kind == "model"]
)
def test_no_model_is_fitted_when_a_classifier_predicts(model, fits):
    if "multiclass" not in create(Model, model).tasks:
        pytest.skip(f"{model} is no classifier.")
    few = {"trees": 3} if "trees" in type(create(Model, model)).model_fields else {}
    fused = fusion.StrategyClassifier(VIEWS, "late", {"use": model, **few}, order=[0, 1, 2])
    fused.fit(X, CLASSES, subjects=range(24))
    assert fits["fit"] + fits["fit_directly"] == 3
    fits.clear()
    assert fused.predict_proba(X[:1]).shape == (1, 3)
    assert not fits


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_is_fitted_when_a_regressor_predicts(strategy, fits):
    fused = fusion.StrategyRegressor(VIEWS, strategy, "svm").fit(X, CLASSES, subjects=range(24))
    assert fits["fit"]
    fits.clear()
    assert np.corrcoef(fused.predict(X), CLASSES)[0, 1] > 0.5
    assert not fits


@pytest.mark.parametrize(("use", "strategies"), [("best", ["late"]), ("blend", STRATEGIES)])
def test_a_runs_predictor_makes_no_fit_when_it_predicts(use, strategies, fits):
    views = {name: X[:, columns] for name, columns in VIEWS.items()}
    options = {"folds": 2, "repeats": 1, "nested": False, "permutations": 0, "jobs": 1}
    options |= {"models": {"use": "fast_rf", "trees": 5}, "selectors": "anova", "keep": 2}
    result = fusion.compare(views, CLASSES > 0, np.arange(24), strategies=strategies, **options)
    predictor = result.predictor(use)
    fits.clear()
    table = predictor.predict_table(views)
    assert ("spread" in table) == (use == "best")
    assert not fits
    assert pickle.loads(pickle.dumps(predictor)).predict_table(views).equals(table)


def test_a_strategy_is_given_the_real_model_beside_a_selector():
    given = []

    class Watching(Median):
        def predict(self, fold, subsets, model):
            given.append(type(model))
            return super().predict(fold, subsets, model)

    views = {name: X[:, columns] for name, columns in VIEWS.items()}
    options = {"repeats": 1, "nested": False, "permutations": 0, "jobs": 1, "keep": 1}
    result = fusion.compare(
        views,
        CLASSES,
        range(24),
        strategies=[Watching()],
        models="knn",
        selectors="anova",
        **options,
    )
    assert set(given) == {knn.Knn}
    assert set(result.scores["model"]) == {"knn on the top 1 by anova"}


class Peeking(fusion.FittableStrategy):
    def fit(self, fold, subsets, model):
        fitted, seen = fold.fit(model, subsets), len(fold.held_out)
        return lambda rows: fitted(rows) + seen


class Careless(ridge.Ridge):
    def fit_directly(self, fold, subset):
        return lambda rows: np.tile(fold.prior, (len(rows), 1))


@pytest.mark.parametrize(
    ("entry", "rule"), [(Peeking(), "after fit what predict does"), (Careless(), "fit_directly")]
)
def test_the_contract_notices_a_fit_that_predicts_otherwise(entry, rule):
    with pytest.raises(AssertionError, match=rule):
        check(entry)
