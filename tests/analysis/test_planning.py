"""`fusion.plan` on simulated pilots and on stored runs."""

import shutil
from math import inf
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import fusion
from fusion.analysis.planning.learning_curve import thin
from fusion.evaluation import splits
from fusion.pipeline.after_run.reopen import reopen
from fusion.storage.guard import digest_files

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"repeats": 1, "permutations": 99, "jobs": 1}


def pilot(labels, effects=(0.5, 0.0), patches=1, width=3, **more):
    rng, labels = np.random.default_rng(0), np.asarray(labels)
    views = {
        name: rng.normal(size=(len(labels), width)) + effect * labels[:, None]
        for name, effect in zip(("ct", "pet", "mri"), effects, strict=False)
    }
    subjects = np.arange(len(labels)) // patches
    return fusion.compare(views, labels, subjects, **QUICK | more)


def plan_of(run, **more):
    return fusion.plan(run, jobs=1, **more)


def test_a_pilot_of_noise_says_that_no_size_is_sure():
    plan = plan_of(pilot(np.arange(30) % 2, (0, 0)))
    assert list(plan.questions["kind"]) == ["chance", "helps", "no useful gain", "adds", "adds"]
    assert not plan.questions["settled"].any()
    assert (plan.questions["high"] == inf).all()
    assert repr(plan).count("unbounded") == 5


def test_only_a_run_that_more_subjects_could_settle_points_to_the_plan():
    labels = np.arange(30) % 2
    assert "fusion plan" in repr(pilot(labels, (0, 0)))
    assert "fusion plan" not in repr(pilot(labels, (3,)))
    assert "fusion plan" not in repr(pilot(labels, (0, 0), sites=labels))


def test_fusion_is_not_expected_to_beat_a_perfect_view():
    plan = plan_of(pilot(np.arange(30) % 2, (9, 9)))
    sizes = plan.questions.set_index("kind")["subjects"]
    assert sizes["no useful gain"] < sizes["helps"] == inf
    assert "Learning curve: Flat" in repr(plan)


def test_more_power_takes_more_subjects():
    result = pilot(np.arange(30) % 2, (0.6,))
    less, more = (plan_of(result, power=each).questions["subjects"][0] for each in (0.7, 0.95))
    assert less < more < inf


def test_the_curve_approaches_the_best_possible_auc():
    result = pilot(np.arange(400) % 2, (0.3,), width=20, models="ridge", nested=False)
    curve = plan_of(result).learning_curve
    assert list(curve["training_subjects"]) == [80, 120, 160, 240, 320]
    # This is the AUC of a difference of class means that was learnt from n subjects.
    distance, n = 20 * 0.3**2, curve["training_subjects"]
    expected = norm.cdf(distance / np.sqrt(2 * (distance + 4 * 20 / n)))
    assert ((curve["low"] < expected) & (expected < curve["high"])).all()
    assert curve["value"].iloc[-1] > curve["value"].iloc[0]


def test_the_curve_keeps_subjects_whole():
    """The patches of a subject are nearly equal, so any leak would give an AUC near 1."""
    rng, subjects = np.random.default_rng(0), np.arange(300) // 5
    rows = rng.normal(size=(60, 20))[subjects] + 0.01 * rng.normal(size=(300, 20))
    result = fusion.compare({"ct": rows}, subjects % 2, subjects, models="knn", **QUICK)
    curve = plan_of(result).learning_curve
    assert curve["training_subjects"].max() == 48
    assert curve["value"].max() < 0.7


def test_smaller_training_sets_are_nested_and_keep_the_rare_class():
    data = reopen(pilot((np.arange(50) < 10) * 1, nested=False), [])[0].search_space.data
    for split in splits.kfold(data, data.is_cross_validated, 5, 3, 0):
        small, large = (thin(data, split, size).train for size in (10, 25))
        assert (small <= large).all() and (large <= split.train).all()
        assert [data.holds[each, 1].sum() for each in (small, large)] == [2, 5]


COHORTS = {
    "three classes": lambda: pilot(np.arange(36) % 3, (0.4, 0.2, 0)),
    "stages": lambda: pilot(np.arange(36) % 3, order=["0", "1", "2"], models="ridge"),
    "a quantity": lambda: pilot(np.linspace(-1, 1, 30)),
    "an error": lambda: pilot(np.linspace(-1, 1, 30), metrics="mae"),
    "patches": lambda: pilot(np.arange(90) // 3 % 2, (0.2, 0), patches=3),
    "labels within subjects": lambda: pilot(np.arange(60) % 2, (0.3, 0), patches=4),
    "sites": lambda: pilot(np.arange(40) % 2, sites=np.arange(40) // 20),
    "a test set": lambda: pilot(np.arange(40) % 2, test=np.arange(40) >= 28),
    "no p-value": lambda: pilot(np.arange(30) % 2, permutations=0),
    "a selector": lambda: pilot(np.arange(30) % 2, selectors="anova", keep=[2], models="ridge"),
    "an object": lambda: pilot(np.arange(20) % 2, models=LogisticRegression(), folds=2),
}


@pytest.mark.parametrize("cohort", COHORTS)
def test_every_kind_of_pilot_gets_a_plan_that_agrees_with_it(cohort):
    result = COHORTS[cohort]()
    plan, summary = plan_of(result), result.summary
    found = plan.questions.set_index("question")
    assert ((found["low"] <= found["subjects"]) & (found["subjects"] <= found["high"])).all()
    still_open = found[~found["settled"]]
    assert (still_open["subjects"] > summary["subjects"]).all()
    assert (still_open["high"] == inf).all()
    if summary["p_value"]:
        assert found["settled"]["Better than chance"] == (summary["p_value"] <= 0.05)
    assert "Better than chance" in repr(plan)
    verdicts = found[found["kind"].isin(["helps", "no useful gain"]) & found["settled"]]
    assert [*verdicts["kind"], "this cohort cannot tell"][0] == summary["fusion_verdict"]
    estimate, widths = summary["estimate"], plan.by_size["interval_width"]
    assert widths[0] == pytest.approx(estimate["high"] - estimate["low"])
    assert widths.is_monotonic_decreasing
    assert plan.learning_curve["views"].nunique() == len(summary["views"]) + 1
    assert bool(plan.notes) == (cohort == "an object")


def test_the_smallest_cohort_has_no_curve_and_says_so():
    plan = plan_of(pilot([0, 0, 1, 1]))
    assert plan.learning_curve.empty
    assert plan.questions["high"][0] == inf
    assert "too small" in repr(plan)


def test_a_label_that_goes_with_the_site_is_not_cured_by_more_subjects(tmp_path):
    labels = np.arange(30) % 2
    plan = plan_of(pilot(labels, (2, 2), sites=labels), out=tmp_path)
    assert repr(plan).startswith("More of the same will not help: The label goes with the site")
    assert plan.questions.empty and plan.learning_curve.empty
    assert not (tmp_path / "plan.png").exists()


def test_a_run_without_a_study_keeps_what_it_was_told_to_ignore():
    labels = np.arange(30) % 2
    sites = np.where(np.arange(30) < 6, 1 - labels, labels)
    first = pilot(
        labels, sites=sites, ignore_acquisition="site", models={"use": "knn", "neighbours": 3}
    )
    again = fusion.compare(
        first.features, ignore_acquisition="site", models={"use": "knn", "neighbours": 3}, **QUICK
    )
    assert again.study is None
    pd.testing.assert_frame_equal(plan_of(first).learning_curve, plan_of(again).learning_curve)
    assert reopen(again, [])[0].search_space.data.group is None


@pytest.mark.parametrize(
    "run", ["release_0_2_0/pictures", "release_0_2_0/volumes", "modalities_0_2_0"]
)
def test_a_run_of_0_2_0_is_planned_without_its_images_and_left_as_it_is(run, tmp_path):
    folder = shutil.copytree(
        STORED / run, tmp_path / "run", ignore=shutil.ignore_patterns("cohort")
    )
    before = digest_files(folder)
    plan = plan_of(folder)
    assert plan.questions["question"][0] == "Better than chance"
    assert plan.by_size["subjects"][0] == plan.pilot["subjects"]
    assert digest_files(folder) == before


@pytest.mark.parametrize("power", [80, 0.2, 1, float("nan"), "high"])
def test_a_power_that_is_no_share_is_refused(power):
    with pytest.raises(fusion.InputError, match=r"from 0\.5 to 0\.99"):
        fusion.plan("run", power=power)
