"""The test against a reference: no credit for repeating it, and power for what is new."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import adds, reference
from benchmarks.adds import cohort, dataset_of
from fusion.cohort.manifest.events import label_of
from fusion.evaluation.added_value import LEVEL, added_to_reference, added_value
from fusion.evaluation.added_value.algebra import axes_of, unit_length, without
from fusion.evaluation.added_value.indices import _best_cuts
from fusion.tasks import Runner

OUTCOMES = list(reference.OUTCOMES)


def against(*arguments, runner=None, **more):
    return added_to_reference(dataset_of(**cohort(*arguments, **more)), (0,), runner)


@pytest.mark.parametrize("case", reference.CASES)
def test_no_outcome_gives_credit_for_what_the_reference_holds(case):
    found = np.array([reference.p_value(outcome, case, 200, 0) for outcome in OUTCOMES])
    false = int((found <= LEVEL).sum())
    assert stats.binomtest(false, len(found), LEVEL, alternative="greater").pvalue > 0.001
    assert found.min() > 1e-4


@pytest.mark.parametrize("case", reference.GAINS)
def test_every_outcome_finds_what_is_new(case):
    assert max(reference.p_value(outcome, case, 200, 0) for outcome in OUTCOMES) <= LEVEL


def test_one_added_feature_gets_the_p_value_of_a_cox_model():
    lifelines = pytest.importorskip("lifelines")
    ours, classical = [], []
    for rng in np.random.default_rng(0).spawn(8):
        given, added = rng.normal(size=(2, 300, 1))
        event, end = rng.exponential([np.exp(-1.2 * given - 0.15 * added)[:, 0], np.ones(300)])
        table = pd.DataFrame({"time": np.minimum(event, end), "event": event <= end})
        labels = list(map(label_of, table["time"], table["event"]))
        ours.append(against([given, added], labels, task="survival").p_value)
        # Flipping the subjects' scores takes their variance as it is, as the sandwich does.
        table = table.assign(given=given, added=added)
        fit = lifelines.CoxPHFitter().fit(table, "time", "event", robust=True)
        classical.append(fit.summary.loc["added", "p"])
    np.testing.assert_allclose(stats.norm.isf(ours), stats.norm.isf(classical), atol=0.5)


def test_running_sums_find_the_cuts_that_trying_each_one_finds():
    for rng in np.random.default_rng(1).spawn(5):
        feature, other, target = rng.normal(size=(3, 60, 1)).round(1)
        beside = axes_of(np.hstack([np.ones_like(other), other, feature]))[0]
        target, hinges = without(beside, target), (np.unique(feature)[1:] - feature).clip(0)
        for ours, every in zip(
            _best_cuts(feature, target, beside), (hinges > 0, hinges), strict=True
        ):
            shares = [np.square(target.T @ unit_length(without(beside, c))) for c in (ours, every)]
            assert shares[0].item() == pytest.approx(shares[1].max())


def test_only_gaps_that_matter_cost_subjects_and_never_most_of_them():
    rng, labels = np.random.default_rng(2), np.arange(200) % 2
    clinical = rng.normal(size=(200, 2)) + [2, 0] * labels[:, None]
    copy = adds.noisy(rng, clinical[:, :1], 0.3)

    def left_out(rows, columns):
        gapped = clinical.copy()
        gapped[:rows, columns] = np.nan
        return against([gapped, copy], labels).left_out

    assert left_out(40, 0) == left_out(40, [0, 1]) == 40
    assert left_out(40, 1) == left_out(120, 0) == 0


def test_copies_and_constants():
    rng, labels = np.random.default_rng(3), np.arange(40) % 2
    view, constant = rng.normal(size=(40, 4)) + 2 * labels[:, None], np.ones((40, 2))
    assert against([view, np.exp(view)], labels).p_value > 0.5
    assert against([view, constant], labels).p_value > 0.5
    assert against([constant, view], labels).p_value < 0.001
    assert against([view[:4], view[4:8]], labels[:4]) is None


def test_labels_that_vary_within_subjects():
    def p_value(effects, seed):
        simulated = adds.cells(np.random.default_rng(seed), 14, effects=effects)
        return added_to_reference(dataset_of(**simulated), (0,)).p_value

    false = sum(p_value((1, 0), seed) <= LEVEL for seed in range(20))
    assert stats.binomtest(false, 20, LEVEL, alternative="greater").pvalue > 0.01
    assert p_value((0, 3), 0) < 0.01


@pytest.mark.parametrize("case", ["A threshold of age", "Gaps in age, and a V shape"])
def test_the_order_of_rows_and_the_workers_change_nothing(case):
    rng = np.random.default_rng(4)
    found = reference.CASES[case](rng, 150)
    labels = reference.classes(rng, found)["labels"]

    def p_value(rows, runner=None):
        views = [found[name][rows] for name in ("clinical", "imaging")]
        return against(views, labels[rows], rows, runner=runner).p_value

    assert p_value(rng.permutation(150), Runner(2)) == pytest.approx(p_value(np.arange(150)))


def test_random_small_cohorts_give_p_values_that_agree_with_the_table_of_all_views():
    for rng in np.random.default_rng(5).spawn(25):
        subjects, widths = rng.integers(8, 40), rng.integers(1, 12, 3)
        views = [rng.normal(size=(subjects, width)).round(rng.integers(3)) for width in widths]
        for view in views:
            view[rng.random(view.shape) < rng.choice([0, 0.3])] = np.nan
        labels = rng.normal(size=subjects)
        data = dataset_of(**cohort(views, labels))
        found, table = added_to_reference(data, (0,)), added_value(data, reference=(0,))
        assert 0 < found.p_value <= found.corrected().min() <= 1
        assert found.p_value == table.others_add[0]


def test_without_a_reference_too_uneven_censoring_gives_a_copy_no_credit():
    cells = [
        (outcome, "A sum of eight columns", 300) for outcome in OUTCOMES if "censored" in outcome
    ]
    found = [reference.p_value(*cell, seed, plain=True) for cell in cells for seed in range(30)]
    said = int(np.count_nonzero(np.array(found) <= LEVEL))
    assert stats.binomtest(said, len(found), LEVEL, alternative="greater").pvalue > 0.01
