import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from fusion.evaluation import splits
from fusion.evaluation.outcomes import read_labels
from tests.folds import dataset

SIZES = st.lists(st.integers(2, 15), min_size=2, max_size=4)


def one_row_each(labels, **more):
    return dataset({"a": np.arange(len(labels), dtype=float)}, labels, range(len(labels)), **more)


@given(sizes=SIZES, seed=st.integers(0, 1000))
def test_folds_partition_the_subjects_and_share_out_each_class(sizes, seed):
    data = one_row_each(np.repeat(np.arange(len(sizes)), sizes))
    everyone = np.ones(data.subjects, bool)
    folds = min(5, splits.most_folds(data, everyone))
    assert folds == min(5, *sizes)
    made = splits.kfold(data, everyone, folds, 2, seed)
    for repeat in (made[:folds], made[folds:]):
        assert (sum(split.test for split in repeat) == 1).all()
        counts = np.array([data.holds[split.test].sum(axis=0) for split in repeat])
        assert counts.min() >= 1
        assert np.ptp(counts, axis=0).max() <= 1
    for split in made:
        assert (split.train ^ split.test).all()
        assert all(((i.train | i.test) == split.train).all() for i in splits.inner(data, split))


@given(only=st.tuples(*[st.integers(0, 6)] * 2), both=st.integers(2, 6), seed=st.integers(0, 99))
def test_every_fold_has_both_classes_when_labels_vary_within_subjects(only, both, seed):
    labels = [0] * only[0] + [1] * only[1] + [0, 1] * both
    subjects = [*range(sum(only)), *np.repeat(100 + np.arange(both), 2)]
    data = dataset({"a": np.arange(len(labels), dtype=float)}, labels, subjects)
    everyone = np.ones(data.subjects, bool)
    made = splits.kfold(data, everyone, splits.most_folds(data, everyone), 1, seed)
    assert data.level == "sample"
    assert all(data.holds[split.test].any(axis=0).all() for split in made)


def test_blind_folds_ignore_the_labels():
    everyone = np.ones(12, bool)
    tests = [
        [split.test for split in splits.kfold(one_row_each(y), everyone, 4, 2, 0, blind=True)]
        for y in ([0, 1] * 6, [0] * 9 + [1] * 3)
    ]
    np.testing.assert_array_equal(*tests)


def test_hold_out_takes_a_quarter_of_each_class():
    data = one_row_each([0] * 12 + [1] * 20)
    made = splits.holdout(data, np.ones(32, bool), 50, 0)
    assert {tuple(data.holds[split.test].sum(axis=0)) for split in made} == {(3, 5)}
    assert len({split.test.tobytes() for split in made}) == 50


def test_continuous_targets_are_spread_over_the_folds():
    data = one_row_each(np.arange(20) + 0.5)
    for split in splits.kfold(data, np.ones(20, bool), 5, 3, 0):
        assert sorted(data.truth[split.test, 0] // 5) == [0, 1, 2, 3]


def test_patches_average_into_samples_and_samples_into_subjects():
    views = {"a": np.array([1.0, 2, 3, 10, 5])}
    data = dataset(views, [0, 0, 0, 0, 1], list("AAAAB"), sample=list("xxxyx"))
    _, means = data.per_unit(np.arange(5), data.sets["default"].values)
    np.testing.assert_allclose(means[:, 0], [(2 + 10) / 2, 5])


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (["lung_mets", "no_lung_mets"], "binary", ("no_lung_mets", "lung_mets")),
        (["Control", "Arthritis"], "binary", ("Control", "Arthritis")),
        (["CD69+", "CD69-"], "binary", ("CD69-", "CD69+")),
        (["1", "0", "1.0"], "binary", ("0", "1")),
        (["-1", "1"], "binary", ("-1", "1")),
        (["10", "9", "2"] * 2, "multiclass", ("2", "9", "10")),
        ([str(n) for n in range(10)] * 3, "multiclass", tuple("0123456789")),
        (["31", "45", "52", "52", "60", "64", "70"], "regression", ()),
    ],
)
def test_labels_give_the_task_and_the_positive_class(labels, task, classes):
    found = read_labels(labels, range(len(labels))).outcome
    assert (found.task, found.classes) == (task, classes)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["a"] * 8, {}, "nothing to separate"),
        (["a"] * 7 + ["b"], {}, "at least two subjects.*: b"),
        (["a", "b"] * 4, {"positive": "bb"}, "Did you mean 'b'"),
        (["a", "b"] * 4, {"metrics": ["r2"]}, "not for binary"),
        (["a", "b"] * 4, {"scheme": "leave-one-site-out"}, "needs a site column"),
        (["a", "b"] * 4, {"harmonise": True}, "needs a site column"),
        (["a", "b"] * 4, {"modles": ["knn"]}, "Did you mean 'models'"),
        (["a", "b"] * 4, {"costs": {"y": 1}}, "Add one for: x"),
        ([*"1234567", "tall"], {}, "not numbers: tall"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(labels, settings, message):
    with pytest.raises(fusion.InputError, match=message):
        fusion.compare({"x": np.sin(np.arange(8))}, labels, range(8), **settings)
