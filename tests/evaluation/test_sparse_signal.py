"""The p-value finds the sparse signal that a selector or the default learner finds."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom, norm, pearsonr, rankdata

import fusion
from fusion.evaluation.inference.sparse_signal import combine, sparse_evidence
from tests.folds import dataset


def test_the_evidence_is_the_mean_bayes_factor_of_the_normal_scores():
    rng = np.random.default_rng(0)
    views = {"a": rng.lognormal(size=(30, 3)), "b": rng.normal(size=(30, 40))}
    labels = rng.normal(size=(30, 4))
    data, expected = dataset(views, labels[:, 0], [f"s{n:02}" for n in range(30)]), []
    for label in labels.T:
        logs = []
        for values in views.values():
            r = pearsonr(norm.ppf(rankdata(values, axis=0) / 31), label[:, None]).statistic
            logs += list(30 * r**2 / 2 - np.log(len(r)))
        expected.append(logsumexp(logs))
    centred = (labels - labels.mean(axis=0))[:, :, None]
    np.testing.assert_allclose(sparse_evidence(data, centred), expected)


def test_the_smaller_p_value_decides_and_the_larger_breaks_ties():
    joined = combine(np.array([9.0, 1, 2, 3]), np.array([5.0, 8, 6, 0]))
    assert np.argsort(-joined).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "options",
    [{}, {"selectors": "anova", "keep": [2]}, {"models": ["ridge", "tree"]}],
    ids=["default", "selector", "tree"],
)
def test_one_strong_feature_among_two_thousand_is_significant(options):
    labels = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(40, 2000))
    values[:, 0] += 3 * labels
    options = options | {"subjects": range(40), "repeats": 1, "jobs": 1}
    summary = fusion.compare({"v": values}, labels=labels, **options).summary
    assert summary["estimate"]["value"] > 0.8
    assert summary["p_value"] <= 0.01


def test_a_feature_that_only_tells_the_sites_apart_is_no_signal():
    found, cohorts = 0, 30
    for seed in range(cohorts):
        rng, site = np.random.default_rng(seed), np.arange(40) % 2
        labels = site ^ (np.arange(40) < 10)
        values = rng.normal(size=(40, 50))
        values[:, 0] += 4 * site
        options = {"subjects": range(40), "repeats": 1, "nested": False, "permutations": 99}
        result = fusion.compare({"v": values}, labels=labels, sites=site, jobs=1, **options)
        found += result.summary["p_value"] <= 0.05
    assert found <= binom.ppf(0.995, cohorts, 0.05)
