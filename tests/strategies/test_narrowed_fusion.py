"""Cleansing and selection come before fusing and before importances. The data are simulated."""

import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from fusion import Model, Selector, Strategy, create
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion_plugins.analyses.importance.shap import estimate_shap
from tests.analyses.views import tables_of, view_of
from tests.folds import dataset, fold_of

IDS = np.arange(40)


def cohort():
    """Two features of `a` and one of `b` carry the label. The last of `b` copies its first."""
    values = np.random.default_rng(0).normal(size=(40, 9))
    values[:, [0, 1, 3]] += 3 * (IDS % 2)[:, None]
    values[:, 6] = 2 * values[:, 3]
    return {"a": values[:, :3], "b": values[:, 3:7], "c": values[:, 7:]}


def test_kernel_sums_one_kernel_for_each_view_that_the_selector_leaves():
    fold = fold_of(dataset(cohort(), IDS % 2, IDS))
    selecting = {"selector": create(Selector, "anova"), "keep": 3, "most": 3, "cleanse": True}
    model = create(Model, "kernel_ridge")
    fold = fold.using(Learner(model, Selection("kernel_ridge", **selecting)))
    found = create(Strategy, "kernel", weights={"a": 3}).predict(fold, [(0, 1, 2)], model)

    train, test = np.hstack(fold.train), np.hstack(fold.test)
    assert set(np.argsort(-f_classif(train, fold.targets[:, 0])[0])[:4]) == {0, 1, 3, 6}

    def kernel(rows):
        parts = (0.75, [0, 1]), (0.25, [3])
        return sum(w * rbf_kernel(rows[:, at], train[:, at], 0.5 / len(at)) for w, at in parts)

    ridge = KernelRidge(kernel="precomputed").fit(kernel(train), fold.targets - fold.prior)
    np.testing.assert_allclose(found[0], fold.prior + ridge.predict(kernel(test)), atol=1e-10)


@pytest.mark.parametrize("strategy", ["kernel", "cca"])
def test_views_that_cleansing_empties_have_no_say(strategy):
    views = {"a": cohort()["a"], "flat": np.ones((40, 2)), "level": np.zeros((40, 1))}
    fold = fold_of(dataset(views, IDS % 2, IDS))
    model = create(Model, "ridge")
    fold = fold.using(Learner(model, Selection("ridge", cleanse=True)))
    two, three, none = create(Strategy, strategy).predict(fold, [(0, 1), (0, 1, 2), (1, 2)], model)
    np.testing.assert_allclose(two, three)
    assert np.ptp(two) > 0.3
    np.testing.assert_allclose(none, np.broadcast_to(fold.prior, none.shape))


@pytest.mark.parametrize(
    ("options", "used"),
    [
        ({"models": {"use": "fast_rf", "trees": 9}, "selectors": "anova", "keep": 3}, [0, 1, 3]),
        ({"models": "ridge", "strategies": "kernel", "selectors": "anova", "keep": 3}, [0, 1, 3]),
        ({"models": "ridge", "strategies": "cca"}, [0, 1, 2, 3, 4, 5, 7, 8]),
    ],
)
def test_features_that_the_model_never_sees_have_no_importance(options, used):
    quick = {"folds": 2, "repeats": 1, "permutations": 0, "nested": False, "cleanse": True}
    run = view_of(dataset(cohort(), IDS % 2, IDS), **quick, **options)

    shares = tables_of("impurity", run)["impurity_by_feature"]["importance"].to_numpy()
    assert np.flatnonzero(shares).tolist() == used
    assert shares.sum() == pytest.approx(1)
    shap = np.abs(estimate_shap(run).values).max(axis=(0, 2))
    assert np.flatnonzero(shap > 1e-10).tolist() == used
    lost = tables_of("permutation", run)["permutation_by_feature"]["importance"].to_numpy()
    assert not np.delete(lost, used).any()
