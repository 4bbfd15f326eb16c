"""The models of an adjusted run learn what the features add to the acquisition."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import fusion
from fusion.analysis.confounding.control import allow_for, find_confounding
from fusion.evaluation.fitting.exchange_shifts import deal_groups, exchange_shifts, group_shifts
from fusion.features.table.from_arrays import table_of
from fusion.pipeline.compare import Target, plan_table
from fusion.study import Compare
from tests.folds import first_split

QUICK = {"repeats": 1, "permutations": 0, "jobs": 1, "skipped_analyses": "checklists"}


def measure(rng, labels, has_offset, effect=2.0, width=15):
    """Simulate features of which the label moves five, and the offset a third of all."""
    values = rng.normal(size=(len(labels), width))
    values[:, :5] += effect * labels[:, None]
    values[:, -width // 3 :] += 4 * has_offset[:, None]
    return values


def cohort(seed=0, every=5, **settings):
    """Simulate 60 subjects whose offset follows the label, but for one in `every`."""
    labels = np.arange(60) % 2
    has_offset = labels ^ (np.arange(60) % every == 0)
    return measure(np.random.default_rng(seed), labels, has_offset, **settings), labels, has_offset


def table(values, labels, has_offset, **rows):
    rows = {"label": labels, "subject": np.arange(len(labels)), **rows}
    offset = {"acquisition:offset": ("row", 100.0 + has_offset)}
    return table_of({"v": values}, rows, False).assign_coords(offset)


def plan_of(features):
    whole, _, plan = plan_table(features, Compare(), Target(None, None), [])
    return allow_for(plan, find_confounding(features, whole), len(features), [])


@pytest.mark.parametrize(("model", "width"), [("ridge", 15), ("ridge", 150), ("rf", 15)])
def test_new_samples_with_the_other_classs_offset_get_their_own_class(model, width):
    features, labels = table(*cohort(width=width, effect=1.5)), np.arange(200) % 2
    new = measure(np.random.default_rng(1), labels, 1 - labels, 1.5, width)

    def errors(**settings):
        result = fusion.compare(features, models=[model], nested=False, **QUICK, **settings)
        calls = result.predictor().predict_table(new)["prediction"]
        return np.mean(calls.astype(str) != labels.astype(str))

    # The best possible rule errs in 5%.
    adjusted = errors()
    assert adjusted < 0.17
    assert errors(ignore_acquisition="*") > adjusted + 0.05


@pytest.mark.parametrize("task", ["multiclass", "ordered", "regression"])
def test_the_offset_does_not_move_the_predictions_of_any_outcome(task):
    labels, moves = np.arange(90) % 3, []
    has_offset = (labels == 2) ^ (np.arange(90) % 5 == 0)
    settings = {"order": ["0", "1", "2"]} if task == "ordered" else {}
    for rng in map(np.random.default_rng, range(5)):  # One cohort's shifts are uncertain.
        target = labels + rng.normal(0, 0.1, 90) if task == "regression" else labels
        features = table(measure(rng, labels, has_offset, 1), target, has_offset)
        predictor = fusion.compare(features, nested=False, **QUICK, **settings).predictor()
        new = [measure(rng, labels, np.full(90, each), 1) for each in (0, 1)]
        without, shifted = (predictor.predict_table(x)["prediction"].astype(float) for x in new)
        moves.append((shifted - without).mean())
        assert shifted[labels == 2].mean() > shifted[labels == 0].mean() + 1
    assert abs(np.mean(moves)) < 0.1


def test_a_saved_predictor_refits_to_the_scores_of_its_run(tmp_path):
    values, labels, has_offset = cohort()
    result = fusion.compare(table(values, labels, has_offset, external=np.arange(60) < 20), **QUICK)
    result.save(tmp_path)
    assert fusion.predict(tmp_path, tmp_path / "features.csv").attrs["drift"] < 1e-9
    assert "exchanged among the training subjects" in result.methods.text


def test_only_the_search_of_an_adjusted_run_exchanges_shifts():
    adjusted = plan_of(table(*cohort()))
    assert adjusted.search_space.data.training_group is not None
    assert adjusted.permuted.data.training_group is None
    values, labels, _ = cohort()
    for has_offset in (labels, np.arange(60) // 2 % 2, 0 * labels):
        assert plan_of(table(values, labels, has_offset)).search_space.data.training_group is None


def test_rows_that_are_never_scored_are_in_their_own_acquisitions_group():
    values, labels, has_offset = (np.repeat(each, 2, axis=0) for each in cohort())
    row = np.arange(120)
    features = table(values, labels, has_offset, subject=row // 2)
    flags = {"augmented": ("row", row % 2 == 1), "train_only": ("row", row < 20)}
    data = plan_of(features.assign_coords(flags)).search_space.data
    assert data.augmented.any()
    assert data.train_only.any()
    np.testing.assert_array_equal(data.training_group, has_offset[data.table_row])


def test_held_out_labels_and_groups_change_nothing_in_a_fold():
    space = plan_of(table(*cohort())).search_space
    data, split = space.data, first_split(space.data)
    held = split.test[data.subject]
    other = replace(
        data,
        targets=np.where(held[:, None], 1 - data.targets, data.targets),
        training_group=np.where(held, 7, data.training_group),
    )
    one, two = (replace(space, data=each).fold("default", split) for each in (data, other))
    np.testing.assert_array_equal(one.train[0], two.train[0])
    np.testing.assert_array_equal(one.test[0], two.test[0])


def test_the_shifts_beside_a_clear_effect_are_those_of_least_squares():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    group, targets = np.where(np.arange(90) % 5, labels, (labels + 1) % 3), np.eye(3)[labels]
    values = rng.normal(size=(90, 4)) + 20 * targets @ rng.normal(size=(3, 4)) + group[:, None]
    known = rng.random(values.shape) > 0.2
    shifts = group_shifts(values * known, known, targets, group)
    design = np.column_stack([group == 1, group == 2, targets[:, 1:]])
    for at, has in enumerate(known.T):
        expected = LinearRegression().fit(design[has], values[has, at]).coef_[:2]
        np.testing.assert_allclose(shifts[1:, at] - shifts[0, at], expected, atol=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_every_class_is_dealt_its_share_of_each_group(seed):
    labels, group = np.repeat([0, 1], [20, 40]), np.repeat([0, 1, 2], [15, 15, 30])
    dealt = deal_groups(labels[:, None], group, seed)
    assert np.bincount(dealt).tolist() == [15, 15, 30]
    assert np.bincount(dealt[labels == 0]).tolist() == [5, 5, 10]


def test_gaps_stay_and_patches_move_together_even_if_no_subject_crosses_over():
    values = np.random.default_rng(0).normal(size=(24, 3))
    subject, group = np.arange(24) // 2, np.arange(24) // 12
    values[:12, 0], values[:, 1] = np.nan, 0
    moved = exchange_shifts(values, group[:, None] * 1.0, subject, group, 0) - values
    np.testing.assert_array_equal(np.isnan(moved), np.isnan(values))
    np.testing.assert_allclose(moved[::2], moved[1::2], atol=1e-12)
    assert moved[:, 2].any()
