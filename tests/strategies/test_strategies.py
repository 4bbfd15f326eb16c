"""Each strategy beside the same steps written out with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cross_decomposition import CCA
from sklearn.ensemble import StackingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fusion
from benchmarks.cohorts import simulate
from fusion import Model, Strategy, create
from fusion.evaluation import splits
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.search.stepwise import all_subsets
from tests.folds import dataset, first_split, fold_of, random_cohort, raw

SEEDS = st.integers(0, 10**6)


def predict(strategy, model, fold, subset, **settings):
    fused = create(Strategy, strategy, **settings).predict(fold, [subset], create(Model, model))
    return fused[0, :, 0]


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))


@settings(max_examples=10)
@given(seed=SEEDS)
def test_stacking_equals_scikit_learns_given_folds_by_subject(seed):
    data = dataset(**random_cohort(seed, subjects=20))
    fold, rows = fold_of(data), raw(data, (0, 1, 2))
    subject = data.subject[fold.train_rows]
    inner = [
        (np.flatnonzero(each.train[subject]), np.flatnonzero(each.test[subject]))
        for each in splits.inner(data, first_split(data))
    ]
    bases = [
        (
            str(at),
            make_pipeline(FunctionTransformer(lambda x, block=block: x[:, block]), logistic()),
        )
        for at, block in enumerate(data.sets["default"].blocks)
    ]
    stack = StackingClassifier(bases, logistic(), cv=inner)
    stack.fit(rows[fold.train_rows], fold.targets[:, 0])
    expected = stack.predict_proba(rows[fold.test_rows])[:, 1]
    np.testing.assert_allclose(
        predict("stacking", "logistic", fold, (0, 1, 2)), expected, atol=5e-3
    )


def test_base_models_are_fitted_once_per_fold_whatever_the_subsets(monkeypatch):
    fits, plain = [], sklearn_fit.fit
    monkeypatch.setattr(sklearn_fit, "fit", lambda m, *a: fits.append(m) or plain(m, *a))
    fold, model = fold_of(dataset(**random_cohort(0, subjects=20))), create(Model, "tree")
    for name, given_settings in [("stacking", {"second": "knn"}), ("stacking", {}), ("late", {})]:
        create(Strategy, name, **given_settings).predict(fold, all_subsets((0, 1, 2))[3:], model)
    assert sum(each is model for each in fits) == 3 * (1 + 4)


@given(seed=SEEDS)
def test_late_fusion_averages_the_views_that_a_row_has(seed):
    data = dataset(**random_cohort(seed, widths=(3, 4), missing=True))
    fold, scores = fold_of(data), []
    for view, width in enumerate((3, 4)):
        rows = raw(data, (view,))
        has = ~np.isnan(rows[:, 0])
        train = fold.train_rows[has[fold.train_rows]]
        model = make_pipeline(StandardScaler(), Ridge(width)).fit(
            rows[train], data.targets[train, 0]
        )
        scores.append(np.where(has, model.predict(np.nan_to_num(rows)), np.nan)[fold.test_rows])
    np.testing.assert_allclose(predict("late", "ridge", fold, (0, 1)), np.nanmean(scores, axis=0))


def test_score_weights_are_each_views_inner_auc_above_chance():
    data = dataset(**simulate((15, 15), 0, patches=1, views=3, effect=0.8))
    fold, model, singles = fold_of(data), create(Model, "ridge"), [(0,), (1,), (2,)]
    inner = fold.cross_predict(model, singles)[..., 0]
    for split in splits.inner(data, first_split(data)):
        inner[:, split.test[fold.train_rows]] -= data.truth[split.train].mean()
    weights = [max(roc_auc_score(fold.targets, scores) - 0.5, 0) for scores in inner]
    expected = np.average(fold.predict(model, singles)[..., 0], axis=0, weights=weights)
    found = predict("late", "ridge", fold, (0, 1, 2), weights="score")
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("model", ["ridge", "kernel_ridge"])
@given(seed=SEEDS)
def test_kernel_fusion_is_ridge_on_the_weighted_sum_of_kernels(model, seed):
    data = dataset(**random_cohort(seed, widths=(2, 50)))
    fold, kernel = fold_of(data), 0
    for view, weight in enumerate((0.75, 0.25)):
        rows = raw(data, (view,))
        rows, width = StandardScaler().fit(rows[fold.train_rows]).transform(rows), rows.shape[1]
        own = (
            linear_kernel(rows) / width if model == "ridge" else rbf_kernel(rows, gamma=0.5 / width)
        )
        kernel = kernel + weight * own[:, fold.train_rows]
    ridge = KernelRidge(kernel="precomputed").fit(
        kernel[fold.train_rows], fold.targets - fold.prior
    )
    expected = ridge.predict(kernel[fold.test_rows]) + fold.prior
    found = predict("kernel", model, fold, (0, 1), weights={"v0": 3})
    np.testing.assert_allclose(found, expected[:, 0], atol=1e-9)


def test_kernel_fusion_keeps_a_small_view_from_drowning():
    cohort = simulate((30, 30), 0, patches=1, views=1, effect=1.5)
    cohort["views"]["wide"] = np.random.default_rng(1).normal(size=(60, 2048))
    options = {
        "strategies": ["concatenation", "kernel"],
        "models": ["knn", "ridge", "kernel_ridge"],
    }
    scores = fusion.compare(**cohort, **options, nested=False, repeats=2).scores
    fused = scores[scores["views"] == "v0+wide"].groupby("strategy")["value"]
    assert fused.min()["kernel"] > 0.9 > 0.8 > fused.max()["concatenation"]


@settings(max_examples=15)
@given(seed=SEEDS)
def test_cca_predicts_from_the_sums_of_canonical_variates(seed):
    data = dataset(**random_cohort(seed, widths=(3, 4), subjects=40))
    fold = fold_of(data)
    cca = CCA(2, max_iter=20_000, tol=1e-18).fit(*fold.train)
    scalers = [StandardScaler().fit(scores) for scores in cca.transform(*fold.train)]
    train, test = (
        sum(s.transform(x) for s, x in zip(scalers, cca.transform(*part), strict=True))
        for part in (fold.train, fold.test)
    )
    expected = (
        make_pipeline(StandardScaler(), Ridge(2)).fit(train, fold.targets[:, 0]).predict(test)
    )
    found = predict("cca", "ridge", fold, (0, 1), components=2, shrinkage=0)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_greedy_is_one_candidate_that_finds_the_planted_view():
    cohort = simulate((15, 15), 0, patches=2, views=4, effect=3)
    result = fusion.compare(**cohort, strategies=["greedy"], models=["ridge"], repeats=1)
    assert sorted(result.scores["views"]) == ["v0", "v0+v1+v2+v3", "v1", "v2", "v3"]
    fold = fold_of(dataset(**cohort))
    expected = fold.predict(create(Model, "ridge"), [(0,)])[0, :, 0]
    for direction in ("forward", "backward"):
        found = predict("greedy", "ridge", fold, (0, 1, 2, 3), direction=direction)
        np.testing.assert_allclose(found, expected)
