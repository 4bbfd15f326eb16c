"""The exported bytes hold nothing of a single training subject."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from fusion.evaluation.data.dataset import FeatureMatrix
from fusion.evaluation.fitting.rare_values import hide_rare_values
from tests.export.cohorts import cohort, compare, flat, outcome


def numbers_in(file):
    """Every number in the text, wherever it stands and whatever its sign."""
    text = re.sub(r'"sha256": "\w+"', "", file.read_text(encoding="utf-8"))
    return np.array(re.findall(r"\d+\.?\d*(?:e[+-]?\d+)?", text), float)


def found_among(values, numbers, tolerance=1e-7):
    values = np.abs(np.ravel(values))
    return values[np.isclose(values[:, None], numbers, tolerance, 0).any(axis=1)].tolist()


@pytest.mark.parametrize("kind", ["binary", "ordered", "continuous", "survival"])
def test_no_value_label_name_or_path_of_the_training_cohort_is_in_the_file(kind, tmp_path):
    views, hidden = cohort(count=61)  # With an odd number, a median is one subject's value.
    views["scan"]["level"] -= 1e5
    views["clinic"].loc[0, "place"], views["clinic"].loc[[1, 2], "place"] = "earlobe", "eyelid"
    views["clinic"]["lone_dose"] = np.where(np.arange(61) == 4, 73.219, 0)
    views["clinic"]["two_assays"] = np.r_[11.731, 17.937, np.full(59, np.nan)]
    sites = np.resize(["Saint Elsewhere", "Northern General"], 61)
    result = compare(kind, views, hidden, sites=sites, harmonise=True, search="together")
    result.save(run := tmp_path / "secret-folder") if kind == "binary" else (run := result)
    exported = fusion.export(run, file := tmp_path / "model.json", jobs=1)

    text, numbers = file.read_text(encoding="utf-8"), numbers_in(file)
    assert "clinic_place = trunk" in text
    words = ["Patient-", "earlobe", "eyelid", "Elsewhere", "Northern", "secret", str(tmp_path)]
    assert [word for word in words if word in text] == []
    assert [name for name in ("lone_dose", "two_assays") if name in text] == []
    raw = (
        flat(views).select_dtypes("number").drop(columns=["clinic_lone_dose", "clinic_two_assays"])
    )
    labels = outcome(kind, hidden)
    secrets = [raw, (raw - raw.mean()) / raw.std(ddof=0), labels.get("durations", 100 + 7 * hidden)]
    secrets.append(result.predictions.filter(regex="^(score|prediction)").select_dtypes("number"))
    secrets.append(exported.predictor().predict_table(flat(views)).filter(regex="^score"))
    assert [found_among(each, numbers) for each in secrets] == [[]] * len(secrets)
    # The same search finds them in the run's own predictor.
    stored = np.abs(next(iter(result.saved().data.sets.values())).values).ravel()
    assert len(found_among(raw, stored)) == raw.notna().sum().sum()
    assert "harmonised its sites" in exported.notes[0]


def test_the_file_does_not_grow_with_the_cohort(tmp_path):
    counts = []
    for count in (40, 400):
        x = np.random.default_rng(0).normal(size=(count, 4))
        result = compare("continuous", {"v": x}, x[:, 0], models="ridge")
        fusion.export(result, file := tmp_path / f"{count}.json", jobs=1)
        counts.append(len(numbers_in(file)))
    assert counts[0] == counts[1]


def test_the_stored_ranges_do_not_follow_the_most_extreme_subjects(tmp_path):
    x, stored = np.random.default_rng(0).normal(size=(40, 2)), []
    for size in (10, 1000):
        x[0], x[1] = size, -size
        result = compare("continuous", {"v": x}, np.arange(40.0), models="ridge")
        fusion.export(result, file := tmp_path / f"{size}.json", jobs=1)
        stored.append(pd.DataFrame(json.loads(file.read_bytes())["features"]))
    pd.testing.assert_frame_equal(*stored)


def test_the_baseline_hazard_has_round_times_with_several_events_between():
    lifelines = pytest.importorskip("lifelines")
    views, hidden = cohort(count=300)
    labels = outcome("survival", hidden)
    exported = fusion.export(compare("survival", views, hidden, horizon=200), jobs=1)
    durations, events = labels["durations"], labels["events"]
    times = np.array(re.findall(r"survival_(\S+) =", exported.equation), float)
    assert 200 in times
    assert not (times % 50).any()
    assert np.histogram(durations[events], times)[0].min() >= 3
    assert (durations >= times[-1]).sum() >= 3
    predictor, between = exported.predictor().set_params(withhold=False), [130, 333, 777]
    with pytest.warns(UserWarning, match="lack a view"):
        survival = predictor.predict_survival(flat(views), between).mean(axis=0)
    peer = lifelines.KaplanMeierFitter().fit(durations, events).survival_function_at_times(between)
    np.testing.assert_allclose(survival, peer, atol=0.03)
    with pytest.raises(fusion.InputError, match="later survival is not known"):
        predictor.predict_survival(flat(views), durations.max())


@given(st.integers(0, 10**6), st.integers(1, 16), st.integers(1, 3))
def test_a_quantity_is_hidden_unless_three_subjects_differ_from_its_commonest_value(seed, n, rows):
    rng = np.random.default_rng(seed)
    by_subject = rng.choice([0, 1, 2.5, np.nan], (n + 2, 30), p=[0.5, 0.2, 0.1, 0.2])
    subject = np.repeat(np.arange(n + 2), rng.integers(1, rows + 1, n + 2))
    features = FeatureMatrix(by_subject[subject], (0, 30))
    hidden = hide_rare_values(features, np.flatnonzero(subject < n), subject).values
    counts = [pd.Series(column).value_counts() for column in by_subject[:n].T]
    is_kept = np.array(
        [each.iloc[1:].sum() >= 3 and each.sum() >= min(10, n - 1) for each in counts]
    )
    np.testing.assert_array_equal(hidden, np.where(is_kept, features.values, np.nan))


def test_a_tiny_cohort_is_refused():
    x = np.random.default_rng(0).normal(size=(7, 2))
    with pytest.raises(fusion.InputError, match="from 7 subjects would give their features away"):
        fusion.export(compare("continuous", {"v": x}, x.sum(axis=1), models="ridge"), jobs=1)


def test_a_class_of_two_subjects_is_refused():
    labels = ["rare"] * 2 + ["ill", "well"] * 10
    x = np.random.default_rng(0).normal(size=(22, 2))
    result = compare("multiclass", {"v": x}, x[:, 0], labels=labels, models="ridge")
    with pytest.raises(fusion.InputError, match=r"fewer than 3 subjects.*rare"):
        fusion.export(result, jobs=1)
