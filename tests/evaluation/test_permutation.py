from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from benchmarks.cohorts import fit_plainly, scores_of, simulate, subsets
from fusion.evaluation import splits
from fusion.evaluation.inference import permutation
from fusion.evaluation.inference.permuted_labels import draw
from tests.folds import dataset, random_cohort, raw

QUICK = {"nested": False, "repeats": 1}


def test_the_p_value_equals_refitting_scikit_learn_on_every_labelling():
    cohort = simulate((3, 4), seed=2, patches=3, views=2, effect=1.0)
    summary = fusion.compare(**cohort, models=["knn", "ridge"], **QUICK).summary
    data = dataset(**cohort)
    blind = splits.kfold(data, np.ones(7, bool), 5, 3, 0, blind=True)

    def statistic(positives):
        labels = np.isin(data.subject, positives).astype(int)
        best = -1
        for model in ("knn", "ridge"):
            for subset in subsets((0, 1)):
                rows, scores, truth = raw(data, subset), [], []
                for split in blind:
                    train, test = split.train[data.subject], split.test[data.subject]
                    fitted = fit_plainly(model, rows[train], labels[train])
                    centred = (
                        scores_of(fitted, rows[test]) - (model == "knn") * labels[train].mean()
                    )
                    scores += [*centred.reshape(-1, 3).mean(axis=1)]
                    truth += [*labels[test][::3]]
                best = max(best, np.corrcoef(scores, truth)[0, 1])
        return best

    observed = statistic(np.flatnonzero(data.truth))
    every = np.array([statistic(chosen) for chosen in combinations(range(7), 4)])
    assert summary["permutation"]["statistic"] == pytest.approx(observed)
    assert summary["p_value"] == pytest.approx(np.mean(every >= observed - 1e-9))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward"])
def test_the_smoother_path_equals_refitting_each_labelling(task, search, monkeypatch):
    cohort = random_cohort(4, task, missing=True)
    settings = {"strategies": ["concatenation", "late", "kernel", "cca"], "permutations": 16}
    settings |= {"models": ["kernel_ridge"], "search": search, **QUICK}
    fast = fusion.compare(**cohort, **settings).summary
    monkeypatch.setattr(permutation, "is_smoother", lambda *_: False)
    slow = fusion.compare(**cohort, **settings, jobs=1).summary
    assert fast["p_value"] == slow["p_value"]
    assert fast["permutation"]["statistic"] == pytest.approx(slow["permutation"]["statistic"])


@pytest.mark.parametrize(("sizes", "smallest"), [((4, 4), 2 / 70), ((3, 5), 1 / 56)])
def test_few_labellings_are_enumerated_and_a_strong_effect_is_found(sizes, smallest):
    summary = fusion.compare(**simulate(sizes, seed=0, effect=6), **QUICK).summary
    assert summary["permutation"]["complete"]
    assert summary["permutation"]["labellings"] == comb(8, sizes[0])
    assert summary["p_value"] == summary["permutation"]["smallest_p"] == pytest.approx(smallest)


@given(seed=st.integers(0, 1000))
def test_labels_are_exchanged_only_within_sites(seed):
    rng = np.random.default_rng(seed)
    labels, sites = np.arange(24) % 3, rng.integers(3, size=24)
    data = dataset({"a": rng.normal(size=24)}, labels, range(24), site=sites)
    codes = draw(data, 50, seed).codes
    for site in range(3):
        here = np.sort(codes[:, data.site == site], axis=1)
        assert (here == here[0]).all()


def test_labels_that_vary_within_subjects_move_as_whole_vectors():
    subjects, labels = list("AABBCCC"), [0, 1, 1, 1, 0, 0, 1]
    data = dataset({"a": np.arange(7.0)}, labels, subjects)
    labellings = draw(data, 999, 0)
    # A and B swap or not, the mixed pair has two orders, and C has three.
    assert labellings.complete
    assert len(np.unique(labellings.codes, axis=0)) == 2 * 2 * 3
    sums = {tuple(np.bincount(data.subject, codes)) for codes in labellings.codes}
    assert sums == {(1, 2, 1), (2, 1, 1)}


def test_a_site_effect_alone_is_significant_only_if_sites_are_ignored():
    rng = np.random.default_rng(0)
    sites = np.repeat([0, 1], 30)
    labels = np.repeat([0, 1, 0, 1], [24, 6, 6, 24])
    ignoring, within, scores = [], [], []
    for _ in range(12):
        views = {"a": rng.normal(size=(60, 4)) + 3 * sites[:, None]}
        ignoring.append(fusion.compare(views, labels, range(60), **QUICK).summary["p_value"])
        summary = fusion.compare(views, labels, range(60), sites=sites, repeats=1).summary
        within.append(summary["p_value"])
        scores.append((summary["acquisition"]["value"], summary["estimate"]["value"]))
    assert max(ignoring) <= 0.05
    assert sum(p <= 0.05 for p in within) <= 2
    assert np.mean(scores, axis=0) == pytest.approx([0.8, 0.5], abs=0.1)
    assert [row["subjects"] for row in summary["sites"]["table"]] == [
        {"0": 24, "1": 6},
        {"0": 6, "1": 24},
    ]


def test_there_is_no_p_value_if_no_site_holds_both_classes():
    cohort = simulate((5, 5), seed=0, views=1)
    summary = fusion.compare(**cohort, sites=cohort["labels"], repeats=1).summary
    assert summary["p_value"] is None
    assert summary["sites"]["within_site"] is None
    assert summary["estimate"] is None
    assert summary["acquisition"]["causes"] == ["site"]


def test_other_models_are_covered_only_when_refitted():
    cohort = simulate((6, 6), seed=0, patches=2, views=2, effect=4) | {"models": ["tree"], **QUICK}
    assert not fusion.compare(**cohort).summary["permutation"]["covers_best"]
    summary = fusion.compare(**cohort, refit_permutations=True, permutations=39).summary
    assert summary["permutation"]["covers_best"]
    assert summary["permutation"]["models"] == ["tree"]
    assert summary["p_value"] <= 0.05
