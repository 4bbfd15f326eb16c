"""Nothing about held-out subjects reaches what is fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.evaluation.data.dataset import FeatureMatrix
from fusion.evaluation.plan import make_plan
from fusion.evaluation.search import nested
from fusion.evaluation.search.candidates import predict
from fusion.study import Compare
from tests.folds import dataset, first_split, fold_of, random_cohort

STRATEGIES = [
    "concatenation",
    "stacking",
    "greedy",
    "late",
    {"use": "late", "weights": "score"},
    "kernel",
    "cca",
]


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward"])
def test_held_out_labels_and_features_change_nothing_that_was_fitted(search):
    cohort = random_cohort(0, subjects=18, missing=True)
    data = dataset(**cohort, site=cohort["subjects"] % 3 == 0)
    models = ["knn", "ridge", "kernel_ridge", "tree"]
    settings = Compare(strategies=STRATEGIES, models=models, search=search, harmonise=True)
    search_space, split = make_plan(data, settings, []).search_space, first_split(data)

    # One held-out subject is left as it is, to probe the fitted models with.
    probe = np.flatnonzero(split.test)[0]
    changed = split.test[data.subject] & (data.subject != probe)
    features = data.sets["default"]
    values = np.where(changed[:, None], 1e3 * np.arange(features.edges[-1]), features.values)
    targets = np.where(split.test[data.subject, None], 1 - data.targets, data.targets)
    other = replace(data, targets=targets, sets={"default": FeatureMatrix(values, features.edges)})
    other = replace(search_space, data=other)

    picks = nested.choose(search_space, split)
    assert nested.choose(other, split) == picks
    everything = [search_space.candidate(family, (0, 1, 2)) for family in search_space.families]
    before, after = (predict(each, everything, split).predicted for each in (search_space, other))
    np.testing.assert_allclose(after[:, 0], before[:, 0], atol=1e-9)
    assert np.abs(after[:, 1:] - before[:, 1:]).max() > 0.1


def test_augmented_rows_train_and_are_never_scored():
    cohort = random_cohort(1)
    rows = len(cohort["labels"])
    twice = {name: np.tile(cohort[name], 2) for name in ("labels", "subjects")}
    views = {name: np.vstack([x, -x]) for name, x in cohort["views"].items()}
    marks = {"augmented": np.arange(2 * rows) >= rows, "sample": np.tile(np.arange(rows), 2)}
    data = dataset(views, **twice, **marks)
    fold = fold_of(data)
    assert data.augmented[fold.train_rows].mean() == 0.5
    assert not data.augmented[fold.test_rows].any()
    assert not set(data.subject[fold.train_rows]) & set(data.subject[fold.test_rows])


@pytest.mark.parametrize("per_row", [False, True])
def test_the_order_of_rows_changes_no_number(per_row):
    cohort = random_cohort(2, missing=True)
    order = np.random.default_rng(0).permutation(len(cohort["labels"]))
    shuffled = {
        "views": {name: x[order] for name, x in cohort["views"].items()},
        **{name: cohort[name][order] for name in ("labels", "subjects")},
    }
    settings = {"models": ["knn", "ridge", "tree"], "repeats": 2}
    if per_row:
        settings |= {"subjects": None, "subject_per_row": True}
    first, second = (fusion.compare(**(each | settings)) for each in (cohort, shuffled))
    pd.testing.assert_frame_equal(first.scores, second.scores, check_exact=True)
    assert first.summary | {"excluded": []} == second.summary | {"excluded": []}


def test_workers_change_no_number(monkeypatch):
    cohort = random_cohort(3) | {"repeats": 2, "strategies": ["concatenation", "late"]}
    serial = fusion.compare(**cohort, jobs=1)
    monkeypatch.setattr("fusion.tasks.WORTH_PROCESSES", 0)
    shared = fusion.compare(**cohort, jobs=2)
    assert shared.summary == serial.summary
    pd.testing.assert_frame_equal(shared.predictions, serial.predictions, check_exact=True)


def test_two_spellings_of_a_subject_stay_on_one_side():
    names = [f"P{n:02}" for n in range(10)] + [f"p{n:02} " for n in range(10)]
    views = {"a": np.random.default_rng(0).normal(size=(20, 2))}
    result = fusion.compare(views, ["Tumor", "normal"] * 5 + ["tumor ", "normal"] * 5, names)
    assert result.summary["subjects"] == 10
    assert sorted(result.summary["classes"].values()) == [5, 5]


def test_a_subject_in_both_the_training_and_the_test_set_is_refused():
    views = {"a": np.arange(12.0)}
    with pytest.raises(fusion.InputError, match=r"both the training and the test set.*: 0\."):
        fusion.compare(views, [0, 1] * 6, [*range(10), 0, 11], test=np.arange(12) >= 10)
