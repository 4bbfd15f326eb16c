"""Columns that recode the label or count the rows are left out, and measurements stay."""

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion.features.screening.screen_table import leaking_columns
from fusion.features.table.from_arrays import table_of

ROWS = 48
TWO, THREE = np.repeat([0, 1], ROWS // 2), np.repeat([0, 1, 2], ROWS // 3)
COUNT = np.arange(ROWS)
RNG = np.random.default_rng(0)
AMOUNT, NOISE = RNG.uniform(1, 9, ROWS), RNG.normal(size=(ROWS, 4))
QUICK = {"repeats": 2, "permutations": 0, "models": ["ridge"], "jobs": 1}


def leaks(columns, labels, subjects=None, **rows):
    """Whether each column is left out, when it stands beside noise."""
    noise = np.random.default_rng(1).normal(size=(len(labels), 3))
    views = {"noise": noise, "tried": columns}
    table = table_of(views, {"label": labels, "subject": subjects, **rows}, subjects is None)
    found = leaking_columns(table, [])
    assert not found[:3].any()
    return found[3:].tolist()


def with_blanks(column):
    return np.where(COUNT % 7 == 3, np.nan, column)


COPIES = {
    "signs": (2 * TWO - 1, TWO),
    "reversed": (2 - TWO, TWO),
    "fractions": (0.37 * TWO - 4.1, np.array(["sham", "stroke"])[TWO]),
    "one or blank": (np.where(TWO, 1, np.nan), TWO),
    "one-hot": (THREE == 1, THREE),
    "merged": (THREE > 0, np.array(["AA", "Aa", "aa"])[THREE]),
    "eight numbered classes": (np.array([5, 1, 7, 2, 0, 3, 6, 4])[COUNT % 8], COUNT % 8),
    "linear": (32 - 1.8 * AMOUNT, AMOUNT),
    "logarithm": (np.log(AMOUNT), AMOUNT),
    "rounded": (AMOUNT.round(1), AMOUNT),
    "cut": (AMOUNT > 5, AMOUNT),
}
COUNTERS = {
    "from zero": COUNT,
    "descending": 1000.0 - COUNT,
    "tens": 10 * COUNT,
    "standardised": (COUNT - COUNT.mean()) / COUNT.std(),
    "scaled": COUNT / COUNT.max(),
    "with gaps": np.sort(RNG.choice(70, ROWS, replace=False)),
    "within classes": COUNT % 24 + 1,
    "in each class's hundreds": COUNT % 24 + 101 + 100 * TWO,
}


@pytest.mark.parametrize("name", [*COPIES, *COUNTERS])
def test_a_copy_or_counter_is_found_with_blanks_and_in_any_order(name):
    column, labels = COPIES.get(name) or (COUNTERS[name], TWO)
    columns = np.column_stack([column] if "blank" in name else [column, with_blanks(column)])
    order = np.random.default_rng(2).permutation(ROWS)
    for each in columns.T:
        assert leaks(each, labels) == leaks(each[order], labels[order]) == [True]


SPARSE = np.sort(np.random.default_rng(5).choice(5000, ROWS, replace=False))


def test_accession_numbers_are_found_but_a_table_may_be_sorted_by_a_count():
    assert leaks(np.column_stack([SPARSE + 2_100_000, SPARSE]), TWO) == [True, False]


def test_a_dataframe_loses_the_identifiers_and_dates_that_a_file_does(tmp_path):
    numbers = np.random.default_rng(7).permutation(SPARSE)
    lost = dict.fromkeys(["index", "Unnamed: 0", "PatientID", "MRN", "lesion_id"], numbers)
    lost |= {"scan_date": 40_000.25 + numbers, "StudyDate": 20200101 + COUNT % 9}
    kept = {"X": numbers, "ID2": numbers, "glcm_Id": AMOUNT / 10, "days from date": numbers}
    frame = pd.DataFrame(lost | kept)
    assert leaks(frame, TWO) == [name in lost for name in frame]
    frame.assign(label=TWO).to_csv(tmp_path / "m.csv", index=False)
    cohort = {"manifest": tmp_path / "m.csv", "label": "label", "subject_per_row": True}
    table = fusion.feature_table(fusion.Study(cohort=cohort, views={"v": "*"}), jobs=1)
    assert table["name"].values.tolist() == [f"v_{name}" for name in kept]


@pytest.mark.parametrize("labels", [COUNT + 9 * NOISE[:, 0], COUNT + 9 * NOISE[:, 0] > 24])
def test_a_series_of_doses_stays(labels):
    assert leaks(pd.DataFrame({"c": COUNT / 4, "dose": 10 * COUNT}), labels) == [False, False]


def test_several_shuffled_counters_do_not_pass_for_ranks():
    order = np.random.default_rng(6).permutation(ROWS)
    assert all(leaks(order[:, None] + [0, 1, 1000], TWO[order]))


def test_counters_of_subjects_and_of_their_cells_are_found():
    subject = np.repeat(np.arange(12), 8)
    names = [f"mouse {n}" for n in subject]
    columns = np.column_stack([subject + 1, np.tile(np.arange(8), 12), AMOUNT[subject].round()])
    assert leaks(columns, subject // 6, names) == [True, True, False]


def test_the_subjects_own_numbers_are_no_feature():
    numbers = np.random.default_rng(3).choice(10**6, ROWS, replace=False)
    assert leaks(numbers, TWO, [f"{n:07}" for n in numbers]) == [True]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (NOISE[:, 0] + 50 * TWO, TWO),
        (np.sort(NOISE[:, 0]), TWO),
        (np.where(COUNT == 5, 1, TWO), TWO),
        (RNG.poisson(3 + 60 * TWO), TWO),
        (np.sort(RNG.integers(30, 90, ROWS)), TWO),
        (np.sort(RNG.integers(0, 50_000, ROWS)), COUNT % 2),
        (np.where(COUNT % 24 == 0, NOISE[:, 0], np.nan), TWO),
        (np.where(TWO, NOISE[:, 0], np.nan), TWO),
        (AMOUNT + 0.05 * NOISE[:, 0], AMOUNT),
        (AMOUNT.max() == AMOUNT, AMOUNT),
        (np.ones(ROWS), TWO),
        (COUNT + 0.5, TWO),
        (COUNT / 4, TWO),
        (np.arange(8), np.arange(8) % 2),
        (np.array([1, 2, 3, 5, 6, 7]), np.repeat([0, 1], 3)),
        (np.array([1.0, 2.3, 2.9, 4.4, 5.1, 7.0]), np.array([1.1, 2, 3, 4, 5.5, 7.2])),
    ],
)
def test_a_measurement_stays_however_strong(column, labels):
    assert leaks(column, labels) == [False]


def test_a_view_of_ranks_stays():
    assert not any(leaks(NOISE.argsort(axis=0), TWO))


@pytest.mark.parametrize("rows", [8, 12, 20, 60])
def test_random_counts_and_rounded_values_stay(rows):
    rng = np.random.default_rng(rows)
    labels = np.arange(rows) * 2 // rows
    counts = rng.poisson(rng.uniform(5, 200, 300) * (1 + labels[:, None]))
    columns = np.hstack([counts, rng.normal(labels[:, None], size=(rows, 300)).round(1)])
    assert not any(any(leaks(part, labels)) for part in np.hsplit(columns, 20))


def test_in_a_tiny_cohort_a_marker_stays_if_chance_explains_it():
    labels = np.repeat([0, 1], 4)
    markers = np.column_stack([labels, np.random.default_rng(4).integers(0, 2, (8, 100))])
    assert not any(leaks(markers, labels))
    assert leaks(labels, labels) == [True]


def test_a_test_set_has_no_say():
    external = COUNT % 4 == 0
    assert leaks(np.where(external, 1 - TWO, TWO), TWO, external=external) == [True]


def test_a_comparison_is_that_of_the_clean_table_and_its_predictor_takes_the_same_arrays():
    clean = NOISE + TWO[:, None]
    dirty = np.column_stack([COUNT, clean, 1 - 2 * TWO])
    expected, found = (fusion.compare({"v": x}, TWO, COUNT + 7, **QUICK) for x in (clean, dirty))
    assert found.summary["estimate"] == expected.summary["estimate"]
    notes = " ".join(found.summary["notes"])
    assert "v_5 repeats the label" in notes
    assert "v_0 counts the rows" in notes
    shares = found.predictor().predict_proba({"v": dirty})
    assert shares == pytest.approx(expected.predictor().predict_proba({"v": clean}))


def test_a_table_of_nothing_else_is_refused():
    with pytest.raises(fusion.InputError, match=r"No feature is left\. v_0 repeats the label"):
        fusion.group_tests({"v": TWO}, TWO, subject_per_row=True)
    with pytest.raises(fusion.InputError, match=r"No feature is left\. v_0 counts the rows"):
        fusion.compare({"v": COUNT}, TWO, subject_per_row=True, **QUICK)


def test_an_estimator_leaves_them_out():
    clean, dirty = (fusion.StrategyClassifier(subject_per_row=True) for _ in range(2))
    with pytest.warns(UserWarning, match="repeats the label"):
        dirty.fit(columns := np.column_stack([TWO, NOISE]), TWO)
    expected = clean.fit(NOISE, TWO).decision_function(NOISE)
    assert dirty.decision_function(columns) == pytest.approx(expected)


def test_a_study_leaves_them_out_but_new_samples_keep_every_feature(tmp_path):
    rows = pd.DataFrame({"x_size": NOISE[:, 0] + TWO, "x_code": 2 - TWO, "x_row": COUNT + 50})
    rows.assign(label=TWO).to_csv(tmp_path / "m.csv", index=False)
    cohort = {"manifest": tmp_path / "m.csv", "label": "label", "subject_per_row": True}
    study = fusion.Study(cohort=cohort, views={"x": "x_*"}, compare={"repeats": 1})
    assert fusion.feature_table(study)["name"].values.tolist() == ["x_size"]
    assert sum("left out" in note for note in fusion.check(study).notes) == 2
    pd.DataFrame({"x_size": range(-4, 5)}).to_csv(tmp_path / "new.csv", index=False)
    assert fusion.predict(fusion.run(study, jobs=1), tmp_path / "new.csv")["score"].nunique() > 1


def test_group_tests_leave_them_out():
    frame = pd.DataFrame({"x": NOISE[:, 0], "code": TWO + 1, "row": COUNT})
    tests = fusion.group_tests({"v": frame}, TWO, subject_per_row=True)
    assert set(tests["feature"]) == {"v_x"}
    assert len(tests.attrs["notes"]) == 2


def test_a_predictor_that_is_fitted_again_leaves_them_out():
    predictor = fusion.compare({"v": NOISE}, TWO, subject_per_row=True, **QUICK).predictor()
    with pytest.warns(UserWarning, match="v_3 repeats the label"):
        predictor.fit({"v": np.column_stack([NOISE[:, :3], TWO])}, TWO)
    assert predictor.trained_.data.sets["default"].names == ("v_0", "v_1", "v_2")


def test_real_tables_lose_only_their_labels(data):
    for path in sorted((data / "radmlbench").glob("*.csv.gz"))[::3]:
        frame = pd.read_csv(path).drop(columns="ID")
        assert frame.columns[leaks(frame, frame["Target"])].tolist() == ["Target"]
    pixels = pd.read_csv(data / "mfeat" / "mfeat-pix.csv")
    assert np.flatnonzero(leaks(pixels, pixels.iloc[:, -1])).tolist() == [240]
