"""The default model leaves views out only where the top score is worth choosing by."""

import numpy as np
import pytest
from scipy.stats import pearsonr

import fusion
from fusion.report.wording import details

NAMES = ["a", "b", "c"]


def compare(effect, seed, subjects=40, **more):
    rng = np.random.default_rng(seed)
    labels = np.arange(subjects) % 2
    views = {name: rng.normal(size=(subjects, 6)) for name in NAMES}
    views["a"] += effect * labels[:, None]
    settings = {"repeats": 1, "permutations": 0, "jobs": 1} | more
    return fusion.compare(views, labels=labels, subjects=range(subjects), **settings)


def top_score(result):
    scores = result.scores[result.scores["metric"] == "auc"]
    return scores.loc[scores["value"].idxmax(), "views"].split("+")


def test_noise_keeps_all_views_and_says_so():
    results = [compare(0, seed) for seed in range(6)]
    overruled = [each for each in results if top_score(each) != NAMES]
    assert overruled
    for result in overruled:
        assert result.summary["best"]["views"] == NAMES
        assert result.summary["kept_all_views"]
        assert dict(details(result.summary))["Best"].startswith("No set of views stands out")


@pytest.mark.parametrize("subjects", [8, 40])
def test_a_clear_view_is_picked_alone(subjects):
    summary = compare(6, 0, subjects).summary
    assert summary["best"]["views"] == ["a"]
    assert not summary["kept_all_views"]


@pytest.mark.parametrize("seed", range(8))
def test_views_are_left_out_only_above_a_t_of_three(seed):
    result = compare(0.6, seed)
    held = result.predictions[result.predictions["method"] == "best"]
    r = pearsonr(held["score"], held["label"].astype(int)).statistic
    if result.summary["best"]["views"] != NAMES:
        assert r * np.sqrt(38 / (1 - r**2)) > 3
    else:
        assert result.summary["kept_all_views"] or top_score(result) == NAMES


def test_other_models_are_picked_by_their_score_alone():
    for seed in range(3):
        result = compare(0, seed, models=["ridge"])
        assert (
            result.scores["value"].iloc[0] == result.scores.query("metric == 'auc'")["value"].max()
        )
        assert not result.summary["kept_all_views"]


def test_a_budget_gets_the_top_score_that_it_can_afford():
    summary = compare(0, 0, costs=dict.fromkeys(NAMES, 1)).summary
    values = [each["value"] for each in summary["best_by_budget"]]
    assert summary["kept_all_views"]
    assert values == sorted(values)
