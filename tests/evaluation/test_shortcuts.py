"""Every shortcut equals the plain scikit-learn computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from benchmarks.cohorts import held_out_subjects, plain_table, simulate
from fusion.evaluation.fitting import fold_cache
from fusion.evaluation.search.stepwise import all_subsets
from fusion_plugins.models.smoothers import knn
from tests.folds import dataset, fold_of, random_cohort, raw

SMOOTHERS = ["knn", "ridge", "kernel_ridge"]
TASKS = st.sampled_from(["binary", "multiclass", "regression"])
WIDTHS = st.lists(st.sampled_from([1, 2, 7, 60]), min_size=1, max_size=3)


def plain(name, data, fold, subset):
    rows = raw(data, subset)
    has = ~np.isnan(rows).all(axis=1)
    train = fold.train_rows[has[fold.train_rows]]
    targets = data.targets[train]
    model = {
        "knn": KNeighborsRegressor(5),
        "ridge": Ridge(alpha=rows.shape[1]),
        "kernel_ridge": KernelRidge(alpha=1, kernel="rbf", gamma=0.5 / rows.shape[1]),
    }[name]
    pipeline = make_pipeline(StandardScaler(), SimpleImputer(), model)
    pipeline.fit(rows[train], targets - targets.mean(axis=0))
    predicted = pipeline.predict(rows[fold.test_rows]).reshape(len(fold.test_rows), -1)
    prior = data.targets[fold.train_rows].mean(axis=0)
    return np.where(has[fold.test_rows, None], predicted + targets.mean(axis=0), prior)


@pytest.mark.parametrize("name", SMOOTHERS)
@given(seed=st.integers(0, 10**6), task=TASKS, widths=WIDTHS, missing=st.booleans())
def test_smoothers_equal_scikit_learn(name, seed, task, widths, missing):
    # Rows that lack a view tie in it, and scikit-learn does not say how it breaks ties.
    data = dataset(**random_cohort(seed, task, widths, missing=missing and name != "knn"))
    fold, subsets = fold_of(data), all_subsets(tuple(range(len(widths))))
    expected = [plain(name, data, fold, subset) for subset in subsets]
    predicted = fold.predict(fusion.create(fusion.Model, name), subsets)
    np.testing.assert_allclose(predicted, expected, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", SMOOTHERS)
def test_the_table_equals_a_scikit_learn_script(name):
    cohort = simulate((7, 9), seed=1, patches=4, views=3, effect=0.7)
    result = fusion.compare(**cohort, models=[name], repeats=2, permutations=0, nested=False)
    expected = plain_table(cohort, held_out_subjects(result), name)
    assert result.scores.set_index("views")["value"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("name", SMOOTHERS)
def test_tight_memory_changes_no_prediction(name, monkeypatch):
    data = dataset(**random_cohort(3, widths=(60, 2, 60)))
    model, subsets = fusion.create(fusion.Model, name), all_subsets((0, 1, 2))
    expected = fold_of(data).predict(model, subsets)
    monkeypatch.setattr(fold_cache, "REMEMBERED_BYTES", 0)
    monkeypatch.setattr(knn, "DISTANCES_AT_ONCE", 200)
    np.testing.assert_allclose(fold_of(data).predict(model, subsets), expected, atol=1e-12)


def test_constant_and_empty_features_change_no_neighbour():
    cohort = random_cohort(5, widths=(4,))
    expected = fusion.compare(**cohort, models=["knn"], permutations=0).held_out.values
    rows = len(cohort["labels"])
    extra = [cohort["views"]["v0"], np.full((rows, 1), 0.1), np.full((rows, 1), np.nan)]
    cohort["views"] = {"v0": np.hstack(extra)}
    np.testing.assert_allclose(
        fusion.compare(**cohort, models=["knn"], permutations=0).held_out.values, expected
    )
