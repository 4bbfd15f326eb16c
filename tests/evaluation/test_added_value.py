"""The direct test of what views add, against exact sums, classical tests and simulated cohorts."""

import tracemalloc
from functools import partial
from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks import adds
from benchmarks.adds import cohort, dataset_of
from fusion.evaluation.added_value import AddedValue, added_value
from fusion.evaluation.added_value.cohort import prepare
from fusion.evaluation.added_value.flips import flip_test
from fusion.evaluation.added_value.given import LabelModel
from fusion.evaluation.added_value.kernels import RATIOS, Kernel, _inverse_root
from fusion.tasks import Runner
from tests.folds import dataset


def direct(*arguments, **more):
    return added_value(dataset_of(**cohort(*arguments, **more)))


def test_one_added_feature_gets_the_p_value_of_a_regression():
    ours, classical = [], []
    for rng in np.random.default_rng(0).spawn(10):
        given, added, noise = rng.normal(size=(3, 400, 1))
        label = (given + 0.12 * added + noise)[:, 0]
        ours.append(direct([given, added], label).others_add[0])
        classical.append(sm.OLS(label, sm.add_constant(np.hstack([given, added]))).fit().pvalues[2])
    np.testing.assert_allclose(stats.norm.isf(ours), stats.norm.isf(classical), atol=0.4)


def test_the_moments_give_the_share_of_all_flips_that_do_as_well():
    signs = np.array(list(product((1, -1), repeat=14)))
    for rng in np.random.default_rng(1).spawn(8):
        label = rng.choice([-1.0, 1.0], (14, 1))
        feature = rng.normal(size=(14, 1)) + 0.5 * label
        scores = (label * feature)[:, 0]
        exact = np.mean(np.abs(signs @ scores) >= abs(scores.sum()) - 1e-9)
        found = flip_test(label, [feature], np.empty((14, 0)), np.arange(14))
        assert stats.norm.isf(found / 2) == pytest.approx(stats.norm.isf(exact / 2), abs=0.2)


def test_the_ratio_of_variances_is_that_of_a_mixed_model():
    rng = np.random.default_rng(2)
    group, term = np.arange(120) % 12, rng.normal(size=(120, 1))
    label = rng.normal(size=12)[group] + term[:, 0] + rng.normal(size=120)
    (contrast,) = prepare(dataset_of(**cohort([term, term], label, np.arange(100, 220))))[1]
    kernel = Kernel.of(contrast.settle(np.eye(12)[group]))
    axis = contrast.settle(term) / np.linalg.norm(contrast.settle(term))
    model = LabelModel.fit(kernel, axis, contrast, contrast.freedom - 1)
    mixed = sm.MixedLM(contrast.label[:, 0], sm.add_constant(term), group).fit(reml=True)
    ratio = (1 / model.noise_share[0, 0] - 1) / kernel.squares[0]
    assert abs(np.log(ratio * mixed.scale / mixed.cov_re[0, 0])) < np.log(RATIOS[2] / RATIOS[1])


@pytest.mark.parametrize(
    "name",
    [name for name in adds.NO_GAINS if name not in adds.ONE_VIEW and "own function" not in name],
)
def test_nothing_adds_to_the_view_that_holds_all_of_the_signal(name):
    found = [adds.direct_tests(adds.NO_GAINS[name], seed).others_add[0] for seed in range(30)]
    false = int(np.sum(np.array(found) <= 0.05))
    assert stats.binomtest(false, 30, 0.05, alternative="greater").pvalue > 0.01


def test_any_claim_among_five_views_of_noise_is_rare():
    cohorts = (adds.shifted(rng, 30, (0,) * 5) for rng in np.random.default_rng(3).spawn(60))
    false = sum(np.min(added_value(dataset_of(**each)).corrected()) <= 0.05 for each in cohorts)
    assert stats.binomtest(int(false), 60, 0.05, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize(("subjects", "least"), [(60, 0.5), (120, 0.88)])
def test_two_informative_views_are_found(subjects, least):
    simulate = partial(adds.shifted, subjects=subjects, effects=(1.2, 1.2, 0))
    assert np.mean([adds.direct_tests(simulate, s).p_value <= 0.05 for s in range(80)]) >= least


@pytest.mark.parametrize("kind", ["classes", "stages", "quantity", "v", "product", "sparse"])
def test_each_kind_of_effect_is_found_and_named(kind):
    rng = np.random.default_rng(4)
    first, second = (
        rng.normal(size=(200, 3)),
        rng.normal(size=(200, 500 if kind == "sparse" else 3)),
    )
    a, b = first[:, 0], second[:, 0]
    labels = {
        "classes": (a > 0) * 2 + (b > 0),
        "stages": np.digitize(a + b, [-1, 0, 1]),
        "quantity": np.exp(a + b + rng.normal(size=200)),
        "v": (a + 2 * np.abs(b) > 1.6) * 1,
        "product": (a * b > 0) * 1,
        "sparse": (a + b > 0) * 1,
    }[kind]
    order = {"order": list("0123")} if kind == "stages" else {}
    found = direct([first, second, rng.normal(size=(200, 3))], labels, **order)
    others_add, view_adds = found.corrected()
    assert others_add.max() < 0.01
    assert (view_adds <= 0.05).tolist() == [True, True, False]


def test_many_cells_do_not_stand_in_for_subjects():
    def p_value(subjects):
        simulated = adds.cells(np.random.default_rng(5), subjects, each=100, effects=(1.5, 3))
        return added_value(dataset_of(**simulated))

    few = p_value(4)
    assert few.smallest_p == 1 / 8 <= few.others_add[0]
    assert p_value(14).others_add[0] < 0.01


def test_the_correction_is_hochbergs_and_claims_imply_each_other():
    others_add, view_adds = np.array([0.2, 0.001, 0.02]), np.array([0.001, 0.002, 0.9])
    first, second = AddedValue(others_add, view_adds, 50, 0).corrected()
    assert first == pytest.approx(multipletests(others_add, method="simes-hochberg")[1])
    # The second view cannot add to all the rest while nothing is shown to add to the first.
    assert second == pytest.approx([0.04, 0.2, 0.9])


def test_copies_and_constants_add_nothing():
    rng = np.random.default_rng(6)
    labels = np.arange(40) % 2
    view = rng.normal(size=(40, 4)) + 2 * labels[:, None]
    assert direct([view, np.exp(view)], labels).others_add.min() > 0.5
    found = direct([view, np.ones((40, 2))], labels).others_add
    assert found[0] > 0.5 and found[1] < 0.001
    assert direct([adds.noisy(rng, labels[:, None], 0.01), view], labels).others_add[0] > 0.05


def test_there_is_no_test_without_two_views_or_labels_to_compare():
    view, labels = np.random.default_rng(7).normal(size=(12, 3)), np.arange(12) % 2
    assert direct([view], labels) is None
    assert direct([view[:4], view[4:8]], labels[:4]) is None
    assert direct([view, view[::-1]], labels, sites=labels) is None


def test_the_test_set_the_order_of_rows_and_the_workers_change_nothing():
    simulated = adds.patches(np.random.default_rng(8), 45)
    views, labels, subjects = simulated.values()
    test = subjects % 5 == 0

    def p_values(rows, runner=None):
        parts = {name: values[rows] for name, values in views.items()}
        data = dataset(parts, labels[rows], subjects[rows], external=test[rows])
        return np.concatenate(added_value(data, runner).corrected())

    shuffled = np.random.default_rng(9).permutation(len(labels))
    assert p_values(shuffled, Runner(2)) == pytest.approx(p_values(~test), rel=1e-5)


def test_a_large_cohort_keeps_its_rare_class_in_bounded_memory():
    rng = np.random.default_rng(10)
    labels = (np.arange(20_000) % 400 == 0).astype(int)
    views = [rng.normal(size=(20_000, 5)) + 0.5 * labels[:, None] for _ in range(2)]
    data = dataset_of(**cohort(views, labels))
    tracemalloc.start()
    found = added_value(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.p_value < 0.001
    assert peak < 100e6


@pytest.mark.parametrize("features", [1, 2, 30])
def test_the_landmarks_root_gives_their_pseudo_inverse(features):
    rows = np.random.default_rng(features).normal(size=(40, features)) / np.sqrt(features)
    kernel = np.exp(-np.square(rows[:, None] - rows).sum(axis=2) / 2)
    root, expected = _inverse_root(kernel), np.linalg.pinv(kernel, 1e-8, hermitian=True)
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-6 * np.abs(expected).max())
