"""The acquisition must not pass for a finding, nor hide one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from sklearn.metrics import r2_score, roc_auc_score

import fusion
from benchmarks.artefacts import ARTEFACTS, write_cohort
from fusion.evaluation.inference.scoring import score
from fusion.evaluation.outcomes.within_groups import average_over_groups, score_deviations
from fusion.features.table.from_arrays import table_of
from fusion.report import wording
from fusion.report.opening import finding
from fusion.report.opening.story import story_of
from fusion.report.terms import GENERAL

QUICK = {"repeats": 2, "permutations": 199, "jobs": 1, "skipped_analyses": "checklists"}


def compare(values, labels, described, subjects=None, test=None, **settings):
    """Compare one view, whose rows were acquired as `described`."""
    subjects = np.arange(len(labels)) if subjects is None else subjects
    table = table_of({"v": values}, {"label": labels, "subject": subjects, "external": test}, False)
    coords = {f"acquisition:{name}": ("row", each) for name, each in described.items()}
    return fusion.compare(table.assign_coords(coords), **QUICK | settings)


def two_scanners(seed, subjects=60, every=5, effect=0.0):
    """The scanner follows the label but for one in `every` subjects, and shifts ten features."""
    rng = np.random.default_rng(seed)
    labels = np.arange(subjects) % 2
    is_new = (labels == 1) ^ (np.arange(subjects) % every == 0)
    values = rng.normal(size=(subjects, 15))
    values[:, :10] += 3 * is_new[:, None]
    values[:, 10:] += effect * labels[:, None]
    return values, labels, {"scanner": np.where(is_new, "new", "old")}


def test_a_label_that_goes_with_the_scanner_gets_no_score_and_the_cause_comes_first(tmp_path):
    values, labels, _ = two_scanners(0, 24)
    result = compare(values, labels, {"scanner": np.where(labels, "new", "old")})
    summary = result.summary
    assert summary["acquisition"]["status"] == "inseparable"
    assert summary["acquisition"]["value"] == 1
    assert summary["p_value"] is summary["estimate"] is summary["fusion_verdict"] is None
    found, instrument, *_ = story_of(result).answers
    assert found.verdict == "No answer is possible"
    assert "the scanner (0: old in 12 of 12; 1: new in 12 of 12)" in instrument.detail
    result.save(tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert page.index("No answer is possible") < page.index("Which view")
    assert "The honest score, on" not in page
    assert fusion.load(tmp_path / "run").summary == summary


@pytest.mark.parametrize(
    ("crossing", "status"), [(0, "inseparable"), (1, "inseparable"), (3, "adjusted")]
)
def test_a_p_value_needs_enough_subjects_who_cross_over(crossing, status):
    values, labels, _ = two_scanners(0, 24)
    is_new = (labels == 1) & (np.arange(24) >= 2 * crossing)
    summary = compare(values, labels, {"scanner": np.where(is_new, "new", "old")}).summary
    assert summary["acquisition"]["status"] == status
    assert (summary["p_value"] is None) == (status == "inseparable")


def test_three_against_three_on_two_days_cannot_be_told_from_the_day():
    values, labels, _ = two_scanners(0, 6)
    summary = compare(values, labels, {"day": np.where(labels, "Monday", "Friday")}).summary
    assert summary["acquisition"]["status"] == "inseparable"


def test_a_descriptor_has_about_the_p_value_of_fishers_exact_test():
    values, labels, described = two_scanners(0, 24, every=3)
    counts = [
        [np.sum((labels == a) & (described["scanner"] == b)) for a in (0, 1)]
        for b in ("new", "old")
    ]
    (found,) = compare(values, labels, described).summary["acquisition"]["descriptors"]
    assert found["p_value"] == pytest.approx(fisher_exact(counts).pvalue, abs=0.04)


def one_confounder(kind, seed, subjects=80):
    """Ten descriptors are irrelevant. One follows the label, and alone drives the features."""
    rng = np.random.default_rng(seed)
    labels, noise = np.arange(subjects) % 2, rng.normal(size=subjects)
    cause = {
        "two values": 1.0 * (labels ^ (rng.random(subjects) < 0.2)),
        "a quantity": noise + 1.5 * labels,
        "a bent quantity": noise * (1 + 2 * labels),
    }[kind]
    trace = abs(cause) if kind == "a bent quantity" else cause
    values = rng.normal(size=(subjects, 10)) + 3 * trace[:, None]
    return (
        values,
        labels,
        {"cause": cause} | {f"other {n}": rng.normal(size=subjects) for n in range(10)},
    )


@pytest.mark.parametrize("kind", ["two values", "a quantity", "a bent quantity"])
def test_one_confounder_among_many_is_no_finding(kind):
    cohorts = [one_confounder(kind, seed) for seed in range(12)]
    fast = {"repeats": 1, "nested": False}
    ignoring = [compare(*each, ignore_acquisition="*", **fast).summary for each in cohorts[:3]]
    assert max(each["p_value"] for each in ignoring) <= 0.05
    found = [(compare(*each, **fast).summary["p_value"] or 1) <= 0.05 for each in cohorts]
    assert sum(found) <= 2  # At 5%, three or more come in 2% of such tests.


def test_a_real_effect_is_found_beside_a_confounder_and_scored_within_its_groups():
    summary = compare(*two_scanners(0, effect=1.5)).summary
    found = summary["acquisition"]
    assert (found["status"], found["causes"]) == ("adjusted", ["scanner"])
    assert found["value"] == pytest.approx(0.8, abs=0.02)  # Four subjects in five follow.
    assert summary["p_value"] <= 0.01
    assert summary["estimate"]["value"] > 0.85
    assert "within groups of like scanner" in dict(wording.details(summary))["Honest score"]


def test_the_score_of_a_pure_confounder_is_chance_within_groups_and_across_them():
    runs = [compare(*two_scanners(seed), permutations=0).summary for seed in range(10)]
    assert np.mean([each["estimate"]["value"] for each in runs]) == pytest.approx(0.5, abs=0.08)
    found = [each["acquisition"] for each in runs]
    assert np.mean([each["value"] for each in found]) > 0.7
    assert np.mean([each["unadjusted"] for each in found]) == pytest.approx(0.5, abs=0.08)


def test_the_view_that_only_shows_the_site_is_not_the_best():
    values, labels, described = two_scanners(0, 100, effect=0.6)
    views = {"stain": values[:, :10], "cells": values[:, 10:]}
    summary = fusion.compare(views, labels, range(100), sites=described["scanner"], **QUICK).summary
    assert summary["alone"]["cells"]["value"] > summary["alone"]["stain"]["value"] + 0.1
    assert summary["estimate"]["value"] == summary["sites"]["within_site"]


def test_an_acquisition_that_neither_follows_the_label_nor_shows_changes_nothing():
    values, labels, _ = two_scanners(0, effect=0.5)
    described = {"operator": np.where(np.arange(60) % 4 < 2, "A", "B")}
    summary, plain = (compare(values[:, 10:], labels, each).summary for each in (described, {}))
    assert summary.pop("acquisition")["status"] == "unrelated"
    assert plain.pop("acquisition") is None
    assert summary == plain


def test_what_is_unknown_is_no_category():
    """A field that is full of tissue has no background, and that is biology."""
    values, labels, _ = two_scanners(0, effect=2)
    summary = compare(values, labels, {"background": np.where(labels, np.nan, 100)}).summary
    assert summary["acquisition"]["status"] == "uniform"
    assert summary["p_value"] <= 0.01


def test_classes_that_lack_equally_many_but_different_values_are_no_finding():
    values, labels, _ = two_scanners(0)
    values[labels == 1, :5] = values[labels == 0, 5:10] = np.nan
    summary = fusion.compare({"v": values}, labels, range(60), **QUICK).summary
    assert summary["acquisition"]["status"] == "inseparable"
    assert summary["acquisition"]["causes"][0].startswith("missing value of v_")


def test_a_continuous_label_that_follows_the_site_has_no_r2_within_sites():
    rng = np.random.default_rng(0)
    sites = np.arange(90) % 3
    views, labels = (
        {"v": rng.normal(size=(90, 5)) + 3 * sites[:, None]},
        sites + rng.normal(0, 0.4, 90),
    )
    summary = fusion.compare(views, labels, range(90), sites=sites, **QUICK).summary
    assert summary["acquisition"]["value"] > 0.6
    assert summary["estimate"]["value"] < 0.05


def test_labels_that_vary_within_subjects_are_checked_by_sample():
    values, labels, _ = two_scanners(0)
    described = {"exposure": 10.0 + 5 * labels}
    summary = compare(values, labels, described, subjects=np.arange(60) // 10).summary
    assert summary["acquisition"]["status"] == "inseparable"


def test_subjects_that_mix_acquisitions_are_compared_by_their_shares():
    rng = np.random.default_rng(0)
    subjects, labels = np.arange(120) // 5, np.arange(120) // 60
    is_deep = np.arange(120) % 5 < 1 + 3 * labels
    values = rng.normal(size=(120, 5)) + 3 * is_deep[:, None]
    summary = compare(values, labels, {"depth": np.where(is_deep, "16", "8")}, subjects).summary
    assert summary["acquisition"]["status"] == "inseparable"


def test_a_confounded_test_set_is_not_scored_and_does_not_sway_the_training():
    values, labels, _ = two_scanners(0, effect=1)
    test = np.arange(60) >= 40
    confounded, clean = (
        compare(values, labels, {"scanner": np.where(new, "new", "old")}, test=test).summary
        for new in (test & (labels == 1), test)
    )
    assert confounded["estimate"] is None
    assert finding.answer(confounded, GENERAL).verdict == "No answer is possible for the test set"
    assert clean["estimate"]["value"] > 0.7
    assert (confounded["best"], confounded["p_value"]) == (clean["best"], clean["p_value"])


def test_leaving_one_subject_out_gives_way_to_k_fold_within_groups():
    summary = compare(*two_scanners(0), scheme="leave-one-subject-out").summary
    assert summary["scheme"] == "kfold"
    assert "held out together" in " ".join(summary["notes"])


@given(seed=st.integers(0, 1000))
def test_a_score_within_groups_ignores_what_each_group_adds(seed):
    rng = np.random.default_rng(seed)
    groups, labels, predicted = np.arange(24) % 3, np.arange(24.0) // 12, rng.normal(size=24)
    shifted = (predicted + rng.normal(0, 9, 3)[groups])[None, :, None]

    def scorer(name):
        return lambda *both: score(fusion.create(fusion.Metric, name), *both)

    areas = [roc_auc_score(labels[groups == each], predicted[groups == each]) for each in range(3)]
    found = average_over_groups(scorer("auc"), labels[:, None], shifted, groups)
    assert found == pytest.approx(np.mean(areas))
    truth = rng.normal(size=24)
    centred = [each - np.bincount(groups, each)[groups] / 8 for each in (truth, predicted)]
    found = score_deviations(scorer("r2"), truth[:, None], shifted, groups)
    assert found == pytest.approx(r2_score(*centred))


@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_an_artefact_in_all_images_of_one_class_is_named(artefact, tmp_path):
    study = write_cohort(tmp_path, 0, artefact, share=1, subjects=12)
    settings = {"repeats": 1, "permutations": 99}
    summary = fusion.run(fusion.Study.checked(study | {"compare": settings}), jobs=1).summary
    assert summary["acquisition"]["status"] == "inseparable"
    assert summary["p_value"] is summary["estimate"] is None


def three_artefacts(seed, share=0.8, subjects=36):
    """A `share` of the cases, and the remaining share of the controls, have one of three."""
    rng, labels = np.random.default_rng(seed), np.arange(subjects) % 2
    is_odd = (labels == 1) == (rng.random(subjects) < share)
    has = is_odd[:, None] & (rng.integers(3, size=(subjects, 1)) == np.arange(3))
    values = rng.normal(size=(subjects, 10)) + has @ (2 + rng.random((3, 10)))
    names = ("offset", "padding", "bit depth")
    return values, labels, dict(zip(names, np.where(has.T, "odd", "plain"), strict=True))


@pytest.mark.slow
def test_a_mix_of_artefacts_is_no_finding():
    """One at a time, none follows the label closely, and over a third of these gave p <= 0.05."""
    found = [compare(*three_artefacts(seed), permutations=39, repeats=1) for seed in range(20)]
    assert sum((each.summary["p_value"] or 1) <= 0.05 for each in found) <= 3
    causes = [name for each in found for name in each.summary["acquisition"]["causes"]]
    assert "mix of differences [offset, padding, bit depth]" in causes


def test_a_mix_is_named_only_where_it_is_the_cause():
    values, labels, described = two_scanners(0)
    described["lamp"] = np.where(np.arange(60) % 7 == 0, "new", "old")
    found = compare(values, labels, described, permutations=0).summary["acquisition"]
    assert found["causes"] == ["scanner"]
    assert [each["name"] for each in found["descriptors"]] == ["scanner", "lamp"]
    assert found["descriptors"][0]["by_class"]["0"] == "old in 24 of 30, else new"


def test_a_subject_that_was_imaged_on_two_days_is_described_by_both():
    subjects = np.repeat(np.arange(12), 2)
    days = np.where(np.arange(24) < 5, "May", "June")
    values = np.random.default_rng(0).normal(size=(24, 3))
    found = compare(values, subjects % 2, {"day": days}, subjects, permutations=0).summary
    assert found["acquisition"]["descriptors"][0]["by_class"] == {
        "0": "June in 4 of 6, else June and May or May",
        "1": "June in 5 of 6, else May",
    }


def test_a_confounded_test_set_casts_no_doubt_on_the_training(tmp_path):
    values, labels, _ = two_scanners(0, 40)
    test = np.arange(40) >= 28
    described = {"scanner": np.where(test & (labels == 1), "new", "old")}
    compare(values, labels, described, test=test, permutations=0).save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "best shows the acquisition" not in page
    assert "varied between the training subjects. In the test set, the label followed" in page
