"""The defaults follow the cohort's size."""

import numpy as np
import pytest

import fusion
from benchmarks.cohorts import simulate
from fusion.evaluation.data.average_patches import average_patches
from fusion.evaluation.plan import make_plan
from fusion.study import Compare
from tests.folds import dataset


def plan_for(sizes, settings=None, **shape):
    notes = []
    data = average_patches(dataset(**simulate(sizes, 0, **shape)), 0, notes)
    return make_plan(data, Compare(**settings or {}), notes), " ".join(notes)


def test_a_small_cohort_gets_the_full_defaults():
    plan, notes = plan_for((11, 17), patches=8, views=10)
    assert (plan.search_space.search, plan.repeats, plan.permutations) == ("exhaustive", 10, 999)
    assert not notes


def test_many_views_are_searched_greedily_and_the_run_says_so():
    plan, notes = plan_for((11, 11), views=14, patches=1)
    assert plan.search_space.search == "forward"
    assert "greedily" in notes
    with pytest.raises(fusion.InputError, match="limit is 250,000"):
        plan_for((11, 11), {"search": "exhaustive"}, views=60, patches=1)


def test_thousands_of_subjects_lose_the_kernel_model_and_the_repeats():
    plan, notes = plan_for((3000, 3000), patches=1)
    assert (list(plan.search_space.models), plan.repeats) == (["knn", "ridge"], 1)
    assert "rank_ensemble was left out" in notes


def test_many_patches_are_averaged_per_subject():
    cohort = simulate((30, 30), 0, patches=40, views=1)
    data = average_patches(dataset(**cohort), 0, [])
    expected = cohort["views"]["v0"].reshape(60, 40, -1).mean(axis=1)
    np.testing.assert_allclose(
        data.sets["default"].values, expected[data.subject_names.astype(int)], atol=1e-12
    )


def test_patch_counts_that_follow_the_label_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    subjects = np.repeat(np.arange(400), np.where(labels, 10, 1))
    views = {"a": rng.normal(size=(len(subjects), 8))}
    summary = fusion.compare(views, labels[subjects], subjects, repeats=1).summary
    assert "follows the label" in " ".join(summary["notes"])
    assert summary["estimate"]["value"] == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("search", ["forward", "backward"])
def test_a_stepwise_path_follows_the_exhaustive_table(search):
    cohort = simulate((20, 20), 1, patches=2, views=4, effect=0.5)
    cohort |= {"models": ["ridge"], "repeats": 3, "permutations": 0, "nested": False}
    table = fusion.compare(**cohort).scores
    value = {
        frozenset(views.split("+")): v for views, v in zip(table.views, table.value, strict=True)
    }
    result = fusion.compare(**cohort, search=search)
    (path,) = result.summary["paths"]
    steps = [frozenset(step["views"]) for step in path]
    assert sorted(map(len, steps)) == [1, 2, 3, 4]
    assert len(result.scores) < len(table)
    for before, step in zip([None, *steps], steps, strict=False):
        options = [s for s in value if len(s) == len(step) and (not before or len(s ^ before) == 1)]
        assert value[step] == pytest.approx(max(map(value.get, options)))


def test_together_is_each_view_alone_and_all_at_once():
    cohort = simulate((8, 8), 1, patches=2, views=3, effect=0.5) | {"models": "ridge", "repeats": 2}
    every = fusion.compare(**cohort).scores.set_index("views")["value"].to_dict()
    result = fusion.compare(**cohort, search="together")
    expected = {views: every[views] for views in ("v0", "v1", "v2", "v0+v1+v2")}
    assert result.scores.set_index("views")["value"].to_dict() == pytest.approx(expected)
    assert result.summary["fusion_gain"] is not None
