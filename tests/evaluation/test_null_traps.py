"""Cohorts with no signal, shaped in ways that can pass for one."""

import numpy as np
import pytest

import fusion
from tests.folds import dataset, fold_of

NAMES = [f"s{number:03}" for number in range(60)]
CONTROLS_FIRST = np.repeat([0, 1], 30)


def test_tied_neighbours_share_the_last_place():
    data = dataset({"sex": np.arange(60) % 2}, CONTROLS_FIRST, NAMES)
    fold = fold_of(data)
    predicted = fold.predict(fusion.create(fusion.Model, "knn"), [(0,)])[0]
    same = np.isclose(fold.test[0], fold.train[0].T)
    np.testing.assert_allclose(predicted, same @ fold.targets / same.sum(axis=1, keepdims=True))


def test_names_that_follow_the_label_do_not_reach_the_p_value():
    rng, found = np.random.default_rng(0), 0
    for _ in range(60):
        views = {"flat": np.ones(60), "sex": rng.integers(2, size=60), "a": rng.normal(size=60)}
        result = fusion.compare(views, CONTROLS_FIRST, NAMES, models="knn", nested=False, repeats=1)
        found += result.summary["p_value"] <= 0.05
    assert found <= 7


@pytest.mark.parametrize("model", ["knn", "ridge"])
def test_leaving_one_subject_out_does_not_break_ties_toward_the_truth(model):
    rng, settings = np.random.default_rng(0), {"nested": False, "permutations": 0, "repeats": 1}
    settings |= {"scheme": "leave-one-subject-out", "models": model}
    tables = [
        fusion.compare({"a": rng.normal(size=(60, 5))}, CONTROLS_FIRST, NAMES, **settings).scores
        for _ in range(60)
    ]
    assert np.mean([table["value"] for table in tables]) == pytest.approx(0.49, abs=0.035)


@pytest.mark.parametrize("trap", ["outlier", "gaps"])
def test_uneven_patch_counts_are_evened_out(trap):
    rng, estimates = np.random.default_rng(0), []
    counts = [20] * 11 + [200] * 10 + [2] if trap == "outlier" else [100] * 22
    subjects = np.repeat(np.arange(22), counts)
    for _ in range(12):
        view = rng.normal(size=(len(subjects), 20))
        if trap == "gaps":
            view[(subjects >= 11) & (np.arange(len(subjects)) % 100 >= 5)] = np.nan
        views = {"a": view, "b": rng.normal(size=len(subjects))}
        # The acquisition control would give no estimate at all for such gaps.
        options = {"repeats": 1, "permutations": 0, "ignore_acquisition": ["*"]}
        summary = fusion.compare(views, subjects >= 11, subjects, **options).summary
        estimates.append(summary["estimate"]["value"])
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.12)
    assert [each["follows_label"] for each in summary["missing"]] == [True] * (trap == "gaps")


def test_what_cannot_be_scored_is_said():
    views = {"a": np.arange(22.0), "b": np.arange(22.0) % 3}
    labels, sites = np.arange(22) >= 11, np.repeat(list("ABC"), [8, 6, 8])
    summary = fusion.compare(
        views, labels, range(22), sites=sites, scheme="leave-one-site-out"
    ).summary
    assert "only one label in site A, site C" in " ".join(summary["notes"])
    summary = fusion.compare(views, labels, range(22), test=sites == "C").summary
    assert "only one label in the test set" in " ".join(summary["notes"])
    assert summary["fusion_verdict"] is None


def test_a_quantity_measured_once_for_each_subject_is_a_continuous_target():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(12), 3)
    result = fusion.compare({"a": rng.normal(size=36)}, rng.normal(size=12)[subjects], subjects)
    assert result.summary["task"] == "regression"


def test_augmented_rows_need_no_sample_of_their_own_but_a_subject():
    subjects = np.repeat(np.arange(12), 3)
    cohort = {"views": {"a": subjects % 2 + np.arange(36) / 99}, "labels": subjects % 2}
    result = fusion.compare(**cohort, subjects=subjects, augmented=np.arange(36) % 3 == 2)
    assert result.summary["estimate"]["value"] == 1
    with pytest.raises(fusion.InputError, match="only augmented rows: 0"):
        fusion.compare(**cohort, subjects=subjects, augmented=subjects == 0)
