"""The default learner, against SciPy and scikit-learn, and on the cases that it is for."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm, pearsonr, rankdata, zscore
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

import fusion
from fusion_plugins.models.ranks.normal_scores import NormalScores
from fusion_plugins.models.ranks.weights import Evidence
from tests.folds import dataset, fold_of, random_cohort

EARLIER = ["knn", "ridge", "kernel_ridge"]


def plain_terms(train, test):
    """Each column's normal scores and their absolute values, for all rows. 0 marks a gap."""
    both = np.zeros((2, len(train) + len(test), train.shape[1]))
    for at, (old, new) in enumerate(zip(train.T, test.T, strict=True)):
        known, values = old[old != 0], np.r_[old, new]
        scores = norm.ppf(rankdata(known) / (len(known) + 1))
        every = np.interp(values, np.sort(known), np.sort(scores))
        for out, term in zip(both, (np.positive, np.abs), strict=True):
            if term(scores).std() > 1e-6:
                out[:, at] = (
                    (term(every) - term(scores).mean()) / term(scores).std() * (values != 0)
                )
    return both


def auc(views, labels, **options):
    options = {"subjects": range(len(labels)), "repeats": 2, "permutations": 0} | options
    return fusion.compare(views, labels=labels, jobs=1, **options).summary["estimate"]["value"]


@pytest.mark.parametrize("seed", range(5))
def test_normal_scores_equal_scipys_with_ties_and_gaps(seed):
    rng = np.random.default_rng(seed)
    values = np.hstack(
        [rng.standard_cauchy((40, 4)), rng.integers(1, 4, (40, 3)), np.ones((40, 1))]
    )
    values[rng.random(values.shape) < 0.15] = 0
    scores = NormalScores(values[:29])
    found = np.hstack([scores.training_terms, scores.terms(values[29:])])
    expected = np.hstack(list(plain_terms(values[:29], values[29:]))).T
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_ensemble_equals_two_of_scikit_learns_kernel_ridges(task):
    rng = np.random.default_rng(0)
    views = {"narrow": rng.normal(size=(45, 2)), "wide": rng.lognormal(size=(45, 70))}
    labels = views["narrow"][:, 0] + rng.normal(size=45)
    fold = fold_of(dataset(views, labels > 0 if task == "binary" else labels, range(45), task))
    rows, centred = len(fold.targets), fold.targets[:, 0] - fold.prior
    even, sparse = [], []
    for train, test in zip(fold.train, fold.test, strict=True):
        terms, width = plain_terms(train, test), train.shape[1]
        even.append(terms[0] / np.sqrt(width))
        for term, odds in zip(terms, (1, 0.5), strict=True):
            r = pearsonr(term[:rows], centred[:, None]).statistic
            sparse.append(term * np.sqrt(expit(rows * r**2 / 2 + np.log(odds / width))))
    expected = fold.prior
    for parts, penalty in (even, 0.3), (sparse, 2):
        x = np.hstack(parts)
        x /= np.sqrt(np.square(x[:rows]).sum(axis=1).mean())
        kernel = linear_kernel(x, x[:rows]) + rbf_kernel(x, x[:rows], gamma=0.5)
        ridge = KernelRidge(alpha=penalty, kernel="precomputed").fit(kernel[:rows], centred)
        expected = expected + ridge.predict(kernel[rows:]) / 2
    found = fold.predict(fusion.create(fusion.Model, "rank_ensemble"), [(0, 1)])
    np.testing.assert_allclose(found[0, :, 0], expected, atol=1e-9)


def test_copies_of_a_subjects_row_add_no_evidence():
    rng = np.random.default_rng(0)
    terms, targets = zscore(rng.normal(size=(6, 20)), axis=1), np.eye(3)[np.arange(20) % 3]
    copies = rng.permutation(np.repeat(np.arange(20), rng.integers(1, 9, 20)))
    once = Evidence(targets, np.arange(20)).log_bayes_factors(terms)
    often = Evidence(targets[copies], copies).log_bayes_factors(terms[:, copies])
    np.testing.assert_allclose(often, once)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_fitted_model_predicts_what_the_search_did_where_views_are_missing(task):
    fold = fold_of(dataset(**random_cohort(3, task, missing=True)))
    model, subsets = fusion.create(fusion.Model, "rank_ensemble"), [(1,), (0, 2), (0, 1, 2)]
    kept = fold.using(None, keep_fits=True).predict(model, subsets)
    np.testing.assert_allclose(kept, fold.predict(model, subsets), atol=1e-9)


def test_the_kernel_strategy_weighs_the_views_of_the_ensemble():
    fold = fold_of(dataset(**random_cohort(0)))
    model = fusion.create(fusion.Model, "rank_ensemble")
    strategy = fusion.create(fusion.Strategy, "kernel", weights={"v0": 1e12})
    fused = strategy.predict(fold, [(0, 2)], model)
    np.testing.assert_allclose(fused, fold.predict(model, [(0,)]), atol=1e-6)


def test_heavy_tails_cost_the_default_nothing():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    values = rng.normal(size=(80, 30)) + 0.5 * labels[:, None]
    tame, wild = (auc({"v": each}, labels) for each in (values, np.sinh(4 * values)))
    assert wild == pytest.approx(tame, abs=0.02)
    assert wild > auc({"v": np.sinh(4 * values)}, labels, models=EARLIER) + 0.05


def test_two_informative_features_are_found_among_a_thousand():
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    values = rng.normal(size=(100, 1000))
    values[:, :2] += 1.5 * labels[:, None]
    best_possible = norm.cdf(1.5)
    assert auc({"v": values}, labels) > best_possible - 0.1


def test_a_wide_view_of_noise_does_not_drown_a_narrow_one():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    views = {"narrow": rng.normal(size=(120, 8)) + 0.6 * labels[:, None]}
    views["wide"] = rng.normal(size=(120, 1000))
    options = {"subjects": range(120), "repeats": 2, "permutations": 0, "nested": False}
    scores = fusion.compare(views, labels=labels, jobs=1, **options).scores.set_index("views")
    assert scores.loc["narrow+wide", "value"] > scores.loc["narrow", "value"] - 0.03


def test_too_many_rows_get_the_models_that_can_take_them():
    rng, labels = np.random.default_rng(0), np.arange(2600) % 2
    views = {"v": rng.normal(size=(2600, 2)) + labels[:, None]}
    options = {"subjects": range(2600), "repeats": 1, "permutations": 9, "nested": False}
    result = fusion.compare(views, labels=labels, jobs=1, **options)
    assert set(result.scores["model"]) == {"knn", "ridge"}
    assert any("rank_ensemble was left out" in note for note in result.summary["notes"])
