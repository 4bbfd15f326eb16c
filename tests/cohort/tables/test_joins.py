"""A table's rows reach the subjects that they name, or the join is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fusion
from fusion import InputError
from fusion.features.table.category_columns import ColumnRules
from fusion.features.table.from_files import given_view
from fusion.features.table.from_study import Inputs
from tests.features.cohorts import QUICK, study_of, table_of

COUNT = 12
VALUES = np.random.default_rng(3).uniform(0.1, 1.9, COUNT).round(5)
SHUFFLED = np.random.default_rng(0).permutation(COUNT)
NUMBERS = list(range(1, COUNT + 1))
SPELLINGS = {
    "plain": str,
    "padded": "{:03}".format,
    "float": "{:.1f}".format,
}
CODES = [f"1.{n}" for n in NUMBERS]


def save(frame, path):
    (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path, index=False)
    return path


@pytest.fixture
def join(tmp_path):
    """Join `columns`, whose rows are in the manifest's order until `order` rearranges them."""

    def joined(subjects, columns, order=SHUFFLED, kinds=("csv", "csv"), extra=(), **cohort):
        labels = np.resize(["a", "b"], len(subjects))
        manifest = pd.DataFrame({"subject": subjects, "label": labels, **dict(extra)})
        table = save(pd.DataFrame(columns).iloc[order], tmp_path / f"v.{kinds[1]}")
        return table_of(save(manifest, tmp_path / f"m.{kinds[0]}"), cohort, views={"v": table.name})

    return joined


def assert_only_x(table, values=VALUES):
    assert table["name"].values.tolist() == ["v_x"]
    assert_allclose(table.values[:, 0], values)


@pytest.mark.parametrize("seed", range(40))
def test_any_header_position_spelling_and_order_gives_each_subject_its_row(join, seed):
    random = np.random.default_rng(seed)
    numbers = random.permutation(COUNT) + random.choice([1, 101, 40_001])
    ours, theirs = (SPELLINGS[name] for name in random.choice(list(SPELLINGS), 2))
    header = random.choice(["subject", "PatientID", "case no", "Proband", "MRN"])
    counts = random.integers(0, 9, COUNT)
    columns = [(header, [*map(theirs, numbers)]), ("x", VALUES), ("nodes", counts)]
    columns = dict(columns[at] for at in random.permutation(3))
    kinds = random.choice(["csv", "xlsx"], 2, p=[0.8, 0.2])
    table = join([*map(ours, numbers)], columns, random.permutation(COUNT), kinds)
    found = dict(zip(table["name"].values, table.values.T, strict=True))
    assert found.keys() == {"v_x", "v_nodes"}
    assert_allclose([found["v_x"], found["v_nodes"]], [VALUES, counts])


@pytest.mark.parametrize("header", ["PatientID", "who"])
@pytest.mark.parametrize("subjects", [CODES, [f"P{n}" for n in NUMBERS], list(range(2001, 2013))])
def test_a_table_may_lack_subjects_and_have_others(join, header, subjects):
    table = join(subjects[:-1], {"x": VALUES, header: subjects}, order=SHUFFLED[SHUFFLED > 0])
    assert_only_x(table, [np.nan, *VALUES[1:-1]])


@pytest.mark.parametrize(
    ("subjects", "names"),
    [(["001", "1", "2"], ["1", "2", "3"]), (["1", "2", "3"], ["01", "1", "2"])],
)
def test_two_ways_to_match_a_number_are_refused(join, subjects, names):
    with pytest.raises(InputError, match="Zeros may have been lost"):
        join(subjects, {"ID": names, "x": VALUES[:3]}, order=[2, 0, 1])


@pytest.mark.parametrize("order", [SHUFFLED, SHUFFLED[SHUFFLED != 0]])
@pytest.mark.parametrize("stored_as_numbers", ["manifest", "table"])
def test_codes_that_a_workbook_has_shortened_are_refused(join, stored_as_numbers, order):
    sides = {"manifest": CODES, "table": CODES, stored_as_numbers: [*map(float, CODES)]}
    with pytest.raises(InputError, match=r"has 1\.10? where the manifest has 1\.10?\."):
        join(sides["manifest"], {"ID": sides["table"], "x": VALUES}, order, ("xlsx", "xlsx"))


def test_codes_that_a_workbook_holds_as_text_stay_apart(join):
    assert_only_x(join(CODES, {"x": VALUES, "ID": CODES}, kinds=("xlsx", "xlsx")))


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("header", ["row", "Unnamed: 0", "index", "#", "X", "...1", "Sr. No."])
def test_a_row_counter_neither_joins_nor_is_a_feature(join, header, start):
    columns = {header: range(start, start + COUNT), "x": VALUES}
    assert_only_x(join(SHUFFLED + 1, columns, order=np.arange(COUNT)))


@pytest.mark.parametrize("counter", ["", "row", "Nr"])
@pytest.mark.parametrize("header", ["subject", "PatientID"])
def test_a_counter_gives_way_to_an_identifier(join, counter, header):
    columns = {counter: np.argsort(SHUFFLED) + 1, "x": VALUES, header: NUMBERS}
    assert_only_x(join(NUMBERS, columns))


def test_sorted_numbers_are_identifiers_under_a_header_that_says_so(join):
    columns = {"x": VALUES, "PatientID": SHUFFLED + 1}
    assert_only_x(join(SHUFFLED + 1, columns, order=np.argsort(SHUFFLED)))


@pytest.mark.parametrize(
    "headers", [("PatientID", "CaseID"), ("subject", "record_id"), ("a", "b"), ("ID", "b")]
)
def test_columns_that_disagree_are_refused(join, headers):
    columns = {headers[0]: NUMBERS, "x": VALUES, headers[1]: NUMBERS[::-1]}
    with pytest.raises(InputError, match="disagree"):
        join(NUMBERS, columns)


def test_a_sample_under_another_subject_is_refused(join):
    samples = [f"s{n}" for n in NUMBERS]
    columns = {"subject": NUMBERS, "sample": [*samples[1::-1], *samples[2:]], "x": VALUES}
    with pytest.raises(InputError, match="disagree"):
        join(NUMBERS, columns, extra={"sample": samples})


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("PatientID", range(501, 513)),
        ("PatientID", range(10, 22)),
        ("ID", [f"A{n}" for n in NUMBERS]),
        ("who", [f"A{n}" for n in NUMBERS]),
        ("who", range(501, 513)),
        ("who", [*range(1, 11), 77, 99]),
        ("who", [*range(1, 12), 11]),
        ("who", [f"{7 * n + 20:04}" for n in NUMBERS]),
        ("who", 4_100_000 + 977 * SHUFFLED**2),
    ],
)
def test_a_table_with_names_that_do_not_match_is_never_joined_by_order(join, header, names):
    with pytest.raises(InputError, match=r"names no row of the manifest|several rows for 11"):
        join(NUMBERS, {"x": VALUES, header: names})


IRREGULAR = 1000 + 37 * SHUFFLED**2


@pytest.mark.parametrize(
    ("subjects", "names"),
    [
        ([f"M{n}" for n in IRREGULAR], IRREGULAR),
        (IRREGULAR, [f"{n:,}" for n in IRREGULAR]),
        ([f"{n}.10" for n in NUMBERS], [f"{n}.1" for n in NUMBERS]),
        (CODES, [code.replace(".", ",") for code in CODES]),
    ],
)
def test_names_that_another_program_has_changed_are_never_joined_by_order(join, subjects, names):
    with pytest.raises(InputError, match="'who' looks like an identifier"):
        join(subjects, {"x": VALUES, "who": names})


def test_a_table_of_mostly_other_subjects_is_not_joined_by_order(join):
    numbers = np.random.default_rng(0).choice(900, 70, replace=False)
    with pytest.raises(InputError, match="'who' looks like an identifier"):
        join(numbers[:40], {"x": np.sin(numbers[30:]), "who": numbers[30:]}, np.arange(40))


@pytest.mark.parametrize("spell", ["{:.18e}".format, "{:g}".format])
@pytest.mark.parametrize("header", ["subject", "who", "score"])
def test_numbers_with_exponents_are_identifiers_too(join, spell, header):
    numbers = 250_000 * (SHUFFLED + 1)
    assert_only_x(join(numbers, {"x": VALUES, header: [*map(spell, numbers)]}))


def test_row_names_that_r_has_read_back_give_way_to_the_subjects(join):
    assert_only_x(join(NUMBERS, {"X": NUMBERS[::-1], "x": VALUES, "who": NUMBERS}))


@pytest.mark.parametrize("order", [SHUFFLED, np.arange(COUNT), np.arange(COUNT) ^ 1])
@pytest.mark.parametrize(("header", "values"), [("visit", [1, 2]), ("label", ["a", "b"])])
def test_a_column_of_both_files_tells_a_subjects_rows_apart(join, order, header, values):
    subjects, shared = np.repeat(list("ABCDEF"), 2), {header: np.resize(values, COUNT)}
    assert_only_x(join(subjects, {"subject": subjects, "x": VALUES, **shared}, order, extra=shared))


def test_a_measurement_of_both_files_stays_a_feature_of_rows_that_are_in_order(join):
    subjects, shared = np.repeat(list("AB"), 6), {"x": np.resize([3, 5, 5, 8], COUNT)}
    table = join(subjects, {"subject": subjects, **shared}, np.arange(COUNT), extra=shared)
    assert_only_x(table, shared["x"])


def test_numbers_under_any_header_of_the_manifest_join(join):
    shared = {"Fall": 20 + 7 * SHUFFLED}
    assert_only_x(join(list("ABCDEFGHIJKL"), {"x": VALUES, **shared}, extra=shared))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("rank", SHUFFLED + 1),
        ("score", [2, 1, 4, 3, 6, 5]),
        ("age", [61, 55, 57, 58, 60, 54, 62, 59]),
        ("RawIntDen", 4_100_000 + 977 * SHUFFLED**2),
    ],
)
def test_a_measurement_that_looks_numbered_neither_joins_nor_is_lost(join, header, values):
    table = join(NUMBERS[: len(values)], {header: values}, np.arange(len(values)))
    assert_allclose(table.values[:, 0], values)


@pytest.mark.parametrize(
    "column",
    [
        {"seen": [f"{n % 3 + 1:02}.03.2021" for n in NUMBERS]},
        {"scan date": [f"2021-03-{n:02}" for n in NUMBERS]},
        {"StudyDate": [20210300 + n for n in NUMBERS]},
        {"software": ["3.0.1"] * COUNT},
        {"Notes": np.resize(["12 mm", "", "rescan", "3"], COUNT)},
        {"finding": [f"a lesion of {20 + n} mm" for n in NUMBERS]},
        {"": np.resize(["", "", "blurred", ""], COUNT)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_dates_and_free_text_are_passed_over(join, column):
    table = join(NUMBERS, {"x": VALUES, "y": VALUES / 2, **column}, np.arange(COUNT))
    assert_allclose(table.values.T, [VALUES, VALUES / 2])


def test_a_column_of_mostly_numbers_is_refused_however_many_words_it_has(join):
    smoker = [*"010010110", "unknown", "not asked", "?"]
    with pytest.raises(InputError, match="'smoker' is not a number"):
        join(NUMBERS, {"subject": NUMBERS, "x": VALUES, "smoker": smoker})


def test_rows_numbered_from_zero_are_not_subjects_numbered_from_one(join):
    with pytest.raises(InputError, match="could count the rows or name them"):
        join(NUMBERS, {"ID": range(COUNT), "x": VALUES}, order=np.arange(COUNT))


def test_a_join_by_order_is_checked_against_genotypes(join):
    columns = {"label": np.resize(["aa", "Aa"], COUNT), "x": VALUES}
    with pytest.raises(InputError, match="not in the same order"):
        join(NUMBERS, columns, np.arange(COUNT), extra={"label": np.resize(["Aa", "aa"], COUNT)})


def test_whole_numbers_and_remarks_do_not_forbid_a_join_by_order(join):
    counts = {
        "voxels": np.random.default_rng(1).choice(9000, COUNT, replace=False),
        "grade": np.resize([3, 1, 2], COUNT),
        "case": np.resize([0, 0, 1], COUNT),
        "glcm_Id": VALUES / 2,
        "Id": VALUES.round(2) / 2,
        "PT": (11 + VALUES).round(1),
        "biopsy": np.resize([6, 7, 9], COUNT),
    }
    words = {"sex": np.resize(["f", "m"], COUNT), "Comments": [f"seen on day {n}" for n in NUMBERS]}
    table = join(NUMBERS, counts | words, order=np.arange(COUNT))
    assert_allclose(table.values.T, list(counts.values()))


SECOND_IDENTIFIERS = {
    "MRN": 7_000_000 + 37 * SHUFFLED,
    "lesion_id": 3 * SHUFFLED,
    "Accession Number": 900 + 11 * SHUFFLED,
    "key": NUMBERS,
    "serial": 5001 + SHUFFLED,
    "tube": [f"{3 * n:04}" for n in SHUFFLED],
    "initials": [f"A{chr(65 + n)}" for n in SHUFFLED],
}


def test_further_identifiers_are_not_features(join, tmp_path):
    subjects, columns = [f"P{n:03}" for n in NUMBERS], {**SECOND_IDENTIFIERS, "x": VALUES}
    assert_only_x(join(subjects, {"subject": subjects, **columns}))
    manifest = save(
        pd.DataFrame({"subject": subjects, "label": "a", **columns}), tmp_path / "m.csv"
    )
    assert_only_x(table_of(manifest, views={"v": "*"}))
    assert_allclose(table_of(manifest, views={"v": "MRN"}).values[:, 0], columns["MRN"])


def test_a_rank_is_a_feature_beside_the_subject_column(join):
    ranks = np.argsort(np.argsort(VALUES)) + 1
    assert_only_x(join(NUMBERS, {"subject": NUMBERS, "x": ranks}), ranks)


def test_another_identifier_of_the_manifest_joins(join):
    numbers = SECOND_IDENTIFIERS["MRN"]
    assert_only_x(join(NUMBERS, {"x": VALUES, "hospital no": numbers}, extra={"MRN": numbers}))


def test_numbers_that_fit_subjects_and_samples_go_by_their_header(join):
    subjects, samples = np.repeat(NUMBERS, 2), {"sample": range(1, 2 * COUNT + 1)}
    by_subject = join(subjects, {"PatientID": NUMBERS, "x": VALUES}, extra=samples)
    assert_only_x(by_subject, np.repeat(VALUES, 2))
    by_sample = join(subjects, {"scan_id": NUMBERS, "x": VALUES}, extra=samples)
    assert_only_x(by_sample, [*VALUES, *[np.nan] * COUNT])
    with pytest.raises(InputError, match="could hold the manifest's 'subject' or its 'sample'"):
        join(subjects, {"ID": NUMBERS, "x": VALUES}, SHUFFLED[SHUFFLED > 0], extra=samples)


def test_subjects_and_their_scans_join_together_under_other_headers(join):
    subjects, scans = np.repeat(["A", "B", "C"], 4), np.tile(["pre", "d1", "d7", "post"], 3)
    columns = {"x": VALUES, "when": scans, "animal": subjects}
    assert_only_x(join(subjects, columns, extra={"sample": scans}))


def test_one_row_never_reaches_two_subjects(join):
    samples = np.resize(["s1", "s2", "s3"], COUNT)
    with pytest.raises(InputError, match="matches two subjects"):
        join(NUMBERS, {"sample": samples, "x": VALUES}, [2, 0, 1], extra={"sample": samples})


@pytest.fixture
def study_files(tmp_path):
    """A training set of 18 subjects and a test set of 6, whose features share one table."""
    random = np.random.default_rng(2)
    numbers, labels = np.arange(1, 25), np.arange(24) % 2
    cohort = pd.DataFrame({"subject": [f"{n:03}" for n in numbers], "label": labels})
    save(cohort[:18], tmp_path / "m.csv")
    save(cohort[18:], tmp_path / "t.csv")
    features = pd.DataFrame({"x": labels + random.normal(0, 0.1, 24), "PatientID": numbers})
    features["cells"] = random.integers(1, 9, 24)
    save(features.sample(frac=1, random_state=0), tmp_path / "v.csv")
    return features


def test_a_test_set_is_joined_by_identifier(study_files, tmp_path):
    table = table_of(tmp_path / "m.csv", {"test": tmp_path / "t.csv"}, views={"v": "v.csv"})
    assert_allclose(table.values, study_files[["x", "cells"]])


def test_new_samples_are_joined_by_identifier(study_files, tmp_path):
    result = fusion.run(study_of(tmp_path / "m.csv", views={"v": "v.csv"}, compare=QUICK), jobs=1)
    # These counts happen to look like a row counter, but the predictor knows them as a feature.
    save(study_files[18:][::-1].assign(cells=range(1, 7)), tmp_path / "new.csv")
    found = fusion.predict(result, tmp_path / "t.csv", views={"v": "new.csv"}, jobs=1)
    assert found["prediction"].astype(int).tolist() == [0, 1] * 3


def test_an_identifier_that_a_predictor_was_trained_on_stays_its_feature(study_files, tmp_path):
    """Release 0.2.0 made features of such columns, and its predictors still ask for them."""
    manifests = Inputs(study_of(tmp_path / "m.csv", views={"v": "v.csv"})).manifests
    values, _ = given_view(
        "v", ["v.csv"], manifests, ColumnRules(trained=["v_x", "v_PatientID"]), []
    )
    assert_allclose(values, study_files[:18])


def test_incomplete_real_views_equal_a_merge_by_pandas(data, tmp_path):
    targets = pd.read_csv(data / "hancock/targets.csv", index_col="patient_id")
    blood = pd.read_csv(data / "hancock/blood.csv", index_col="patient_id")
    table = blood.assign(Nummer=blood.index).sample(frac=1, random_state=0)
    views = {"blood": str(save(table, tmp_path / "blood.csv"))}
    cohort = {"subject": "patient_id", "label": "survival_status"}
    found = table_of(data / "hancock/targets.csv", cohort, views=views)
    assert_allclose(found.values, blood.reindex(targets.index))


def test_a_few_repeated_subjects_under_an_unknown_header_are_not_joined_by_order(join):
    subjects = np.repeat([3, 5, 8], 4)
    with pytest.raises(InputError, match="Proband"):
        join(subjects, {"Proband": subjects, "x": VALUES})


def test_a_few_counts_that_equal_the_subjects_numbers_move_no_row(join):
    columns = {"foci": [5, 2, 7, 3], "x": VALUES[:4]}
    with pytest.raises(InputError, match="foci"):
        join([2, 3, 5, 7], columns, np.arange(4))


def test_numbers_without_a_header_are_never_joined_by_order(join):
    with pytest.raises(InputError, match="do not match the header"):
        join(NUMBERS, {"x": VALUES, "": range(COUNT)})
    with pytest.raises(InputError, match="names no row of the manifest"):
        join(NUMBERS, {"": range(COUNT), "x": VALUES})
