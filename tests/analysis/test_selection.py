from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import SelectKBest, f_classif

import fusion
from benchmarks.cohorts import held_out_subjects, simulate
from fusion_plugins.analyses.selection_stability import stability

QUICK = {"models": "ridge", "repeats": 1, "permutations": 0, "jobs": 1, "nested": False}


class ByF(fusion.Selector):
    def rank(self, training):
        return np.argsort(-f_classif(training.features, training.targets[:, 0])[0])


class First(fusion.Selector):
    def rank(self, training):
        return np.arange(training.features.shape[1])


def test_the_index_by_hand():
    # Variances 0, 1/3, 1/3 and 0, and 5 of 12 selected.
    selected = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]], bool)
    assert stability(selected) == pytest.approx(1 - (1 / 6) / (5 / 12 * 7 / 12))
    assert stability(selected[[0, 0]]) == 1
    assert stability(selected[:1]) is stability(np.ones((3, 4), bool)) is None


@given(seed=st.integers(0, 10**6), keep=st.integers(1, 11))
def test_for_equal_sizes_the_index_is_kuncheva_s_mean_over_pairs(seed, keep):
    selected = np.random.default_rng(seed).random((6, 12)).argsort(axis=1) < keep
    shared = np.mean([(a & b).sum() for a, b in combinations(selected, 2)])
    assert stability(selected) == pytest.approx((shared * 12 - keep**2) / (keep * (12 - keep)))


@pytest.mark.parametrize("strategy", ["concatenation", "late", "cca"])
def test_the_shares_are_those_of_select_k_best_in_each_fold(strategy):
    cohort = simulate((30, 30), 0, patches=1, views=2, features=8)
    rng = np.random.default_rng(0)
    for values in cohort["views"].values():
        values[:] = rng.normal(size=values.shape)
        values[:, [2, 5]] += 0.9 * np.asarray(cohort["labels"])[:, None]
    result = fusion.compare(**cohort, selectors=ByF(), keep=[5], strategies=strategy, **QUICK)
    found = result.summary["selection"]
    views = found["candidate"]["views"]
    assert len(views) == (1 if strategy == "cca" else 2)
    blocks = [cohort["views"][view] for view in views]
    expected = []
    for names in held_out_subjects(result):
        train = ~np.isin(cohort["subjects"].astype(str), names)
        fits = [
            SelectKBest(k=5).fit(block[train], cohort["labels"][train])
            for block in (blocks if strategy == "late" else [np.hstack(blocks)])
        ]
        expected.append(np.concatenate([fit.get_support() for fit in fits]))
    offered = result.features["name"].values[np.isin(result.features["channel"], views)]
    shares = dict(zip(offered, np.mean(expected, axis=0), strict=True))
    assert {row["feature"]: row["share"] for row in found["selected"]} == {
        name: share for name, share in shares.items() if share
    }
    assert found["stability"] == pytest.approx(stability(np.array(expected)))


def test_each_selector_has_an_index_and_the_folds_are_capped():
    cohort = simulate((10, 10), 0, patches=1, views=1, features=40)
    settings = QUICK | {"repeats": 5, "selectors": [ByF(), First()], "keep": [3]}
    found = fusion.compare(**cohort, **settings).summary["selection"]
    by_f, first = found["by_selector"].values()
    assert (found["splits"], found["offered"], first) == (20, 40, 1)
    assert by_f < 0.9
    assert fusion.compare(**cohort, cleanse=True, **QUICK).summary["selection"] is None
