from itertools import permutations

import numpy as np
import pytest

import fusion
from benchmarks.cohorts import simulate
from fusion.analysis.contributions import sampled_shapley

COHORT = simulate((16, 16), 0, patches=2, views=4, effect=0.9)

SMOOTHERS = ["knn", "ridge", "kernel_ridge"]


@pytest.fixture(scope="module")
def result():
    costs = {"v0": 5, "v1": 1, "v2": 2, "v3": 1.5}
    return fusion.compare(**COHORT, models=["ridge"], costs=costs, permutations=0)


@pytest.fixture(scope="module")
def value(result):
    pairs = zip(result.scores["views"], result.scores["value"], strict=True)
    return {frozenset(): 0.5} | {frozenset(views.split("+")): score for views, score in pairs}


def test_shapley_values_are_the_mean_gain_over_every_order(result, value):
    found = result.summary["contributions"]
    orders = list(permutations(COHORT["views"]))
    for view, share in found["shapley"].items():
        before = [frozenset(order[: order.index(view)]) for order in orders]
        assert share == pytest.approx(np.mean([value[b | {view}] - value[b] for b in before]))
    assert found["exact"]


def test_sampling_is_exact_for_pairwise_games():
    def worth(subsets):
        return np.array([sum(subset) + 10 * ({1, 4} <= set(subset)) for subset in subsets], float)

    expected = {view: view + 5 * (view in (1, 4)) for view in range(9)}
    assert sampled_shapley(tuple(range(9)), worth, 0) == pytest.approx(expected)


def test_an_incomplete_table_gives_sampled_values_and_says_so():
    cohort = simulate((16, 16), 0, patches=1, views=12, effect=2)
    summary = fusion.compare(**cohort, models=["ridge"], repeats=1).summary
    shares = summary["contributions"]["shapley"]
    assert not summary["contributions"]["exact"]
    assert max(shares, key=shares.get) == "v0"
    assert summary["candidates"] == 12 * 13 // 2
    assert summary["picked"]["v0"] == 1


def test_a_copy_of_a_view_is_wholly_redundant():
    views = {"a": COHORT["views"]["v0"], "copy": COHORT["views"]["v0"]}
    result = fusion.compare(**COHORT | {"views": views}, models=["ridge"], permutations=0)
    (pair,) = result.summary["contributions"]["pairs"]
    assert pair["synergy"] == pytest.approx(0)
    assert pair["redundancy"] == pytest.approx(result.scores["value"][0] - 0.5)
    assert result.summary["best"]["views"] in (["a"], ["copy"])


def test_views_that_only_work_together_show_synergy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    summary = fusion.compare({"a": a, "b": b}, a * b > 0, range(200), repeats=1).summary
    assert summary["contributions"]["pairs"][0]["synergy"] > 0.3
    assert summary["smallest_sufficient"]["views"] == ["a", "b"]


def test_best_for_each_size_and_budget(result, value):
    for size, found in enumerate(result.summary["best_by_size"], start=1):
        assert found["value"] == max(v for views, v in value.items() if len(views) == size)
    costs, front = result.study.compare.costs, result.summary["best_by_budget"]
    for budget in np.arange(1, 10, 0.5):
        open_to_it = [
            v for views, v in value.items() if views and sum(map(costs.get, views)) <= budget
        ]
        chosen = [each for each in front if each["cost"] <= budget][-1]
        assert chosen["value"] == pytest.approx(max(open_to_it))


@pytest.mark.parametrize("patches", [10, 120])
def test_splitting_by_patch_claims_success_on_noise(patches):
    cohort = simulate((11, 11), 0, patches, views=3)
    summary = fusion.compare(**cohort, models=SMOOTHERS, repeats=1).summary
    assert summary["split_by_patch"] > 0.95
    assert summary["estimate"]["low"] < 0.5


@pytest.mark.parametrize("patches", [10, 120])
def test_splitting_by_patch_flatters_the_default_model_too(patches):
    cohorts = (simulate((11, 11), seed, patches, views=3) for seed in range(6))
    summaries = [fusion.compare(**each, repeats=1, permutations=0).summary for each in cohorts]
    assert np.mean([each["split_by_patch"] for each in summaries]) > 0.95
    assert np.mean([each["estimate"]["value"] for each in summaries]) < 0.65


def test_noise_that_makes_a_score_perfect_is_not_needed():
    for seed in range(5):
        cohort = simulate((15, 15), seed, 1, effect=2)
        summary = fusion.compare(**cohort, models=SMOOTHERS, repeats=2).summary
        assert summary["smallest_sufficient"]["views"] == ["v0"]
