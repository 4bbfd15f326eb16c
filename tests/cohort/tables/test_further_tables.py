"""`tables`: further sheets whose columns are used like the manifest's own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import fusion
from fusion import InputError
from fusion.features.table.schema import covariates_of
from tests.cli.conftest import cli  # noqa: F401

IDS = [f"P{number:02}" for number in range(1, 21)]
QUICK = "--model ridge --folds 2 --repeats 1 --permutations 0 --jobs 1"
GENERATOR = np.random.default_rng(0)
SCANS = pd.DataFrame({"patient": IDS, "ct_mean": GENERATOR.normal(size=20).round(4)})
CLINIC = pd.DataFrame(
    {
        "Patient ID": IDS,
        "Diagnosis": ["ill", "well"] * 10,
        "Age": np.tile([70, 40], 10) + GENERATOR.normal(size=20).round(2),
        "Centre": list("AABB" * 5),
    }
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(SCANS, "scans.csv")
    save(CLINIC[::-1], "clinic.csv")


def save(frame, name, **options):
    Path(name).parent.mkdir(exist_ok=True)
    frame.to_csv(name, index=False, **options)
    return name


def workbook(name, merges=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merges:
        book.worksheets[0].merge_cells(cells)
    book.save(name)
    return name


def rows_of(frame):
    return [list(frame), *frame.to_numpy().tolist()]


def study(tables="clinic.csv", views=None, **cohort):
    roles = {"manifest": "scans.csv", "subject": "patient", "label": "diagnosis", "tables": tables}
    compare = {"models": "ridge", "folds": 2, "repeats": 1, "permutations": 0}
    views = views or {"ct": "ct_*", "clinic": "age"}
    return fusion.Study.checked({"cohort": roles | cohort, "views": views, "compare": compare})


def table(*arguments, **options):
    return fusion.feature_table(study(*arguments, **options), jobs=1)


def ages(found):
    return np.asarray(found.values[:, -1])


def assert_clean(found):
    assert found["label"].values.tolist() == CLINIC["Diagnosis"].tolist()
    assert ages(found) == pytest.approx(CLINIC["Age"].to_numpy())


@pytest.mark.parametrize("seed", range(8))
def test_any_rows_in_any_order_give_what_pandas_merges(seed):
    generator = np.random.default_rng(seed)
    scans = SCANS.iloc[generator.integers(0, 20, 30)].assign(ct_mean=generator.normal(size=30))
    clinic = CLINIC.sample(16, random_state=seed)
    save(scans, "scans.csv")
    save(clinic.drop(columns="Age"), "labels.csv")
    save(clinic[["Age", "Patient ID"]][::-1], "ages.csv", sep=";", decimal=",")
    found = table(["labels.csv", "ages.csv"], site="centre", covariates="age", views={"ct": "ct_*"})
    merged = scans.merge(clinic, "left", left_on="patient", right_on="Patient ID")
    assert found["label"].values.tolist() == merged["Diagnosis"].fillna("").tolist()
    assert found["site"].values.tolist() == merged["Centre"].fillna("").tolist()
    typed = [float(age or "nan") for age in covariates_of(found)["age"]]
    assert typed == pytest.approx(merged["Age"].to_numpy(), nan_ok=True)
    [first, _] = found.attrs["tables"]
    assert set(first["not_in_table"]) == set(scans["patient"]) - set(clinic["Patient ID"])
    assert set(first["not_in_manifest"]) == set(clinic["Patient ID"]) - set(scans["patient"])


def test_a_run_lists_who_did_not_match_and_can_be_repeated(cli):  # noqa: F811
    save(CLINIC.replace({"Patient ID": {"P07": "Q07"}}), "data/clinic.csv")
    line = "--table data/clinic.csv --label diagnosis --subject patient --view c=Age"
    printed = " ".join(cli(f"compare scans.csv {line} {QUICK} --out run").split())
    result = fusion.load("run")
    for text in (printed, Path("run/report.html").read_text()):
        assert "no row for 1 in the manifest: P07" in text
        assert "lacks 1 of its rows: Q07" in text
    assert result.summary["tables"] == [
        {
            "name": "clinic.csv",
            "joined_by": ["Patient ID"],
            "matched": 19,
            "not_in_table": ["P07"],
            "not_in_manifest": ["Q07"],
        }
    ]
    [excluded] = result.summary["excluded"]
    assert (excluded["subject"], excluded["reason"]) == ("P07", "it has no label")
    assert "data/clinic.csv" in [each["name"] for each in result.provenance.inputs]
    assert fusion.run("run/study.toml", jobs=1).scores.equals(result.scores)
    assert "input" in cli(f"extract scans.csv {line} --out data/clinic.csv --force", 2)


def test_each_file_keeps_its_own_notation_within_one_view():
    save(pd.DataFrame({"ID": IDS, "lab_a": "1,5"}), "a.csv", sep=";")
    save(pd.DataFrame({"ID": IDS, "lab_b": ["1,250.5", "1,250"] * 10}), "b.csv")
    found = table(["clinic.csv", "a.csv", "b.csv"], {"lab": "lab_*"}, label=None)
    assert found.values[:2].tolist() == [[1.5, 1250.5], [1.5, 1250]]


def test_messages_name_the_file_and_row_that_was_typed():
    rows = rows_of(CLINIC[::-1])
    rows[3][2] = "n.d."
    with pytest.raises(InputError, match=r"book.xlsx, row 5: 'n.d.' .* 'Age' \(cell C5\)"):
        table(workbook("book.xlsx", only=[["Title"], *rows]))
    rows[3][1:3] = "#REF!", 40
    with pytest.raises(InputError, match=r"book.xlsx, row 4, column 'Diagnosis' \(cell B4\)"):
        table(workbook("book.xlsx", only=rows))
    save(CLINIC.assign(Centre=["", *CLINIC["Centre"][1:]])[::-1], "clinic.csv")
    with pytest.raises(InputError, match=r"clinic.csv, row 21, column 'Centre': the site is miss"):
        table(site="centre")


def test_a_bad_cell_in_a_row_that_the_manifest_lacks_does_not_matter():
    stranger = pd.DataFrame([["Q01", "#REF!", "old", ""]], columns=CLINIC.columns)
    assert_clean(table(save(pd.concat([stranger, CLINIC]), "more.csv")))


def test_a_column_in_two_files_must_agree_where_it_is_used():
    again = CLINIC.assign(Diagnosis=CLINIC["Diagnosis"].str.upper())
    assert_clean(table(["clinic.csv", save(again, "again.csv", sep=";", decimal=",")]))
    again.loc[4, "Age"] = 1
    save(again, "again.csv")
    both = r"'Age': \S*clinic.csv, row 17, .* but \S*again.csv, row 6, column 'Age' has '1.0'"
    for uses in ({}, {"views": {"ct": "ct_*"}, "covariates": "age"}):
        with pytest.raises(InputError, match=both):
            table(["clinic.csv", "again.csv"], **uses)
    notes = table(["clinic.csv", "again.csv"], {"ct": "ct_*"}).attrs["notes"]
    assert any("different values" in note and "Age" in note for note in notes)
    save(SCANS.assign(diagnosis="ill"), "scans.csv")
    with pytest.raises(InputError, match=r"disagree on the column 'diagnosis'.* 9 more"):
        table()


def test_files_fill_each_others_gaps():
    save(SCANS.assign(diagnosis=["ill"] + [""] * 19), "scans.csv")
    one, other = save(CLINIC[:8], "a.csv"), save(CLINIC[8:], "b.csv", sep=";", decimal=",")
    assert_clean(table([one, other]))


def test_every_sheet_of_a_workbook_that_names_subjects_is_joined():
    ages = [[name, age, 1] for name, age in zip(IDS, CLINIC["Age"], strict=True)]
    book = workbook(
        "book.xlsx",
        ["A2:A3", "B2:C2"],
        Baseline=[
            ["Table S1. The cohort"],
            ["Patient ID ", "At diagnosis"],
            [None, "Age\n(years) ", "Stage"],
            *ages[::-1],
            [],
            ["Ages were taken from the hospital's records."],
        ],
        Legend=[["Code", "Meaning"], *([1, "yes"], [0, "no"]) * 10],
        Outcomes=rows_of(CLINIC[["Diagnosis", "Patient ID"]]),
    )
    found = table(book, {"clinic": "Age (years)"})
    assert_clean(found)
    assert found["name"].values.tolist() == ["clinic_Age (years)"]
    names = [each["name"] for each in found.attrs["tables"]]
    assert names == ["book.xlsx (sheet 'Baseline')", "book.xlsx (sheet 'Outcomes')"]
    assert any("passed over" in note and "Legend" in note for note in found.attrs["notes"])


def test_a_sheet_that_was_passed_over_explains_a_missing_column():
    labels = [*rows_of(CLINIC[["Patient ID", "Diagnosis"]]), ["P01", "well"]]
    book = workbook("book.xlsx", A=rows_of(CLINIC[["Patient ID", "Age"]]), B=labels)
    with pytest.raises(InputError, match=r"(?s)no label column.*\(sheet 'B'\) has several rows"):
        table(book)


def test_the_manifests_own_workbook_gives_its_other_sheets():
    book = workbook("book.xlsx", Scans=rows_of(SCANS), Clinic=rows_of(CLINIC[::-1]))
    found = table(book, manifest=book, label=None)
    assert ages(found) == pytest.approx(CLINIC["Age"].to_numpy())
    assert len(found.attrs["tables"]) == 1


def test_several_rows_for_a_subject_need_a_column_that_tells_them_apart():
    visits = [("before", 0), ("after", 100)]
    save(
        pd.concat(SCANS.assign(visit=v, ct_mean=SCANS.ct_mean + n) for v, n in visits), "scans.csv"
    )
    clinic = pd.concat(CLINIC.assign(Visit=v, Age=CLINIC["Age"] + n) for v, n in visits)
    found = table(save(clinic[::-1], "clinic.csv"))
    assert ages(found) == pytest.approx(clinic["Age"].to_numpy())
    with pytest.raises(InputError, match="several rows for P01"):
        table(save(clinic[::-1].drop(columns="Visit"), "clinic.csv"))


def test_a_row_that_was_typed_twice_counts_once_unless_the_two_differ():
    found = table(save(pd.concat([CLINIC[::-1], CLINIC[2:3]]), "clinic.csv"))
    assert_clean(found)
    assert found.attrs["tables"][0]["not_in_manifest"] == []
    save(pd.concat([CLINIC, CLINIC[2:3].assign(Age=1)]), "clinic.csv")
    with pytest.raises(InputError, match="Those of P03 are rows 4, 22"):
        table()


@pytest.mark.parametrize("kind", [int, float, "{:05}".format])
def test_subjects_match_whatever_became_of_their_zeros(kind):
    save(SCANS.assign(patient=[f"{number:03}" for number in range(7, 27)]), "scans.csv")
    clinic = CLINIC.assign(**{"Patient ID": list(map(kind, range(7, 27)))})[::-1]
    assert_clean(table(save(clinic, "clinic.csv")))
    assert_clean(table(workbook("book.xlsx", only=rows_of(clinic))))


@pytest.mark.parametrize("footnote", ["* estimated", "†Died", "Ages are from the records."])
def test_a_footnote_is_no_subject(footnote):
    Path("clinic.csv").write_text(f"{CLINIC.to_csv(index=False)}{footnote}\n", encoding="utf-8")
    for file in ("clinic.csv", workbook("book.xlsx", only=[*rows_of(CLINIC), [footnote]])):
        found = table(file)
        assert_clean(found)
        assert found.attrs["tables"][0]["not_in_manifest"] == []


@pytest.mark.parametrize("counter", [{}, {"No.": range(1, 21)}])
def test_a_table_without_names_is_never_taken_in_order(counter):
    by_age = CLINIC.sort_values("Age").drop(columns="Patient ID").assign(**counter)
    with pytest.raises(InputError, match="has no column that names the manifest's rows"):
        table(save(by_age, "clinic.csv"))


def test_a_view_of_bare_numbers_is_taken_in_order_with_a_note():
    found = table(views={"clinic": save(CLINIC[["Age"]], "ages.csv")})
    assert_clean(found)
    assert "ages.csv has no column of names" in found.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("header", "typed"),
    [
        ("Age", "centre,age"),
        ("Age (years, at scan)", "Centre, Age (years, at scan)"),
        ("Age, years", ["Centre", "age, years"]),
        ("Age [years]", "Centre,age [years]"),
        ("Age \N{EN DASH} years", "Centre,age - years"),
        ("Age at scan", "Centre,age_at_scan"),
    ],
)
def test_a_view_lists_its_columns_as_they_can_be_typed(header, typed):
    found = table(save(CLINIC.rename(columns={"Age": header})[::-1], "clinic.csv"), {"c": typed})
    assert found["name"].values.tolist() == ["c_Centre", f"c_{header}"]
    assert_clean(found)


def test_a_star_never_slips_a_tables_columns_in_among_the_manifests_features():
    with pytest.raises(InputError, match=r"would mix .*\(Age, Centre\).* --view ct=scans.csv"):
        table(views={"ct": "*"})
    assert table(views={"ct": "scans.csv"})["name"].values.tolist() == ["ct_mean"]
    save(CLINIC[["Patient ID", "Diagnosis"]], "clinic.csv")
    assert table(views={"ct": "*"})["name"].values.tolist() == ["ct_mean"]


def test_a_column_that_is_left_out_is_named_with_its_own_file():
    save(SCANS[["patient"]], "scans.csv")
    notes = table(save(CLINIC.assign(os_days=CLINIC["Age"]), "c.csv"), {"c": "*"}).attrs["notes"]
    assert any(note.startswith("In c.csv") and "os_days" in note for note in notes)


def test_a_full_stop_makes_no_new_level():
    save(CLINIC.assign(Grade=["High.", "Low", "High", "Low"] * 5), "clinic.csv")
    assert table(views={"c": "grade"}).values.ravel().tolist() == [0, 1] * 10


def test_a_covariate_that_is_also_named_in_a_view_is_explained():
    with pytest.raises(InputError, match="'Age' is the study's covariate"):
        table(covariates="age")


def test_one_table_may_give_the_subjects_by_which_the_next_is_joined():
    samples = [f"scan{number}x" for number in range(20)]
    save(SCANS.drop(columns="patient").assign(sample=samples), "scans.csv")
    key = save(pd.DataFrame({"sample": samples, "patient": IDS})[::-1], "key.csv")
    found = table([key, "clinic.csv"])
    assert found["subject"].values.tolist() == IDS
    assert_clean(found)


def test_a_test_set_is_joined_too_or_is_marked_in_the_table():
    save(CLINIC.assign(Cohort=["training"] * 14 + ["validation"] * 6), "clinic.csv")
    marked = table(test_where={"cohort": "validation"})
    apart = table(manifest=save(SCANS[:14], "train.csv"), test=save(SCANS[14:], "test.csv"))
    for found in (marked, apart):
        assert_clean(found)
        assert found["external"].values.tolist() == [False] * 14 + [True] * 6
        assert found.attrs["tables"][0]["not_in_manifest"] == []


def test_a_table_of_other_subjects_is_refused():
    strangers = CLINIC.assign(**{"Patient ID": [f"Q{number}" for number in range(20)]})
    with pytest.raises(InputError, match="names no row of the manifest"):
        table(save(strangers, "clinic.csv"))


def test_a_column_called_label_is_found_in_a_table(cli):  # noqa: F811
    save(CLINIC.rename(columns={"Diagnosis": "label"}), "clinic.csv")
    assert "10 ill" in cli("check scans.csv --subject patient --table clinic.csv --view c=age")


@pytest.mark.parametrize("way", ["named", "beside", "own columns"])
def test_new_samples_take_their_features_from_a_table(way):
    result = fusion.run(study(views={"clinic": "age"}), jobs=1)
    new = pd.DataFrame({"patient": ["P01", "N2", "N3"], "Age": [40, 70, 40]})
    if way == "own columns":  # The training table beside it must not speak for P01.
        calls = fusion.predict(result, save(new, "new.csv"))
    else:
        manifest = save(new[["patient"]], "new/scans.csv")
        with pytest.raises(InputError, match="name it with --table"):
            fusion.predict(result, manifest)
        file = save(new[::-1], "new/clinic.csv" if way == "beside" else "ages.csv")
        calls = fusion.predict(result, manifest, tables=file if way == "named" else None)
        with pytest.raises(InputError, match="input"):
            fusion.predict(result, manifest, file, tables=file, force=True)
    assert calls["prediction"].tolist() == ["well", "ill", "well"]


@pytest.mark.parametrize("file", ["later.csv", "elsewhere/later.csv"])
def test_a_view_of_the_manifests_own_file_is_read_from_the_new_manifest(file):
    save(pd.DataFrame({"patient": IDS, "mean": CLINIC["Age"]}), "scans.csv")
    result = fusion.run(study(views={"ct": "scans.csv"}), jobs=1)
    save(pd.DataFrame({"patient": ["P01", "P02"], "mean": [40, 70]}), file)
    assert fusion.predict(result, file)["prediction"].tolist() == ["well", "ill"]


LUNGS = "Mets \N{EN DASH} lungs"


def labels_of(cells, **cohort):
    save(pd.DataFrame({"ID": IDS[: len(cells)], "Outcome": cells}), "clinic.csv")
    found = table(views={"ct": "ct_*"}, label="outcome", **cohort)
    assert set(found["label"].values[len(cells) :]) == {""}  # They have no row, so no label.
    codes = {"": "?", "all others": "0"}
    return "".join(codes.get(label, "1") for label in found["label"].values[: len(cells)])


@pytest.mark.parametrize(
    ("cells", "values", "blank_means", "expected"),
    [
        ([LUNGS, "Mets - bone", "Local", "mets \N{EN DASH} LUNGS "], "mets - lungs", None, "1001"),
        ([LUNGS, "Mets - lungs", "mets-lungs.", "Mets"], LUNGS, None, "1110"),
        ([LUNGS, "Mets - bone", "Local", "none"], "Mets*", None, "1100"),
        ([LUNGS, "Bone", "Local", "unknown", "N/A"], [LUNGS, "local"], None, "101??"),
        ([LUNGS, "Bone", "--", "\N{EM DASH}"], LUNGS, "none", "1000"),
        ([LUNGS, "Bone", "--", ""], LUNGS, "unknown", "10??"),
        ([LUNGS, "Bone", "--", ""], LUNGS, "none", "100?"),
        ([LUNGS, "Bone", "", "?"], LUNGS, "none", "100?"),
        (["+", "++", "-"], ["+", "++"], None, "110"),
        (["1", "2", "3.0", "4"], [3, 4], None, "0011"),
        (["AA", "Aa", "aa"], "aa", None, "001"),
    ],
)
def test_some_values_against_all_others(cells, values, blank_means, expected):
    assert labels_of(cells, versus_rest=values, blank_means=blank_means) == expected


@pytest.mark.parametrize("blank", ["--", "-", ""])
def test_what_a_blank_label_means_is_never_guessed(blank):
    with pytest.raises(InputError, match=r"in 2 rows, .* --blank-means none"):
        labels_of([LUNGS, "Bone", blank, blank], versus_rest=LUNGS)


def test_a_value_that_no_label_has_is_refused():
    with pytest.raises(InputError, match=r"No label is 'lung'. Did you mean 'lungs'"):
        labels_of(["lungs", "bone", "none"], versus_rest="lung")


@pytest.mark.parametrize("value", ["AB-", "normal", "tumour"])
def test_the_named_value_is_the_positive_class(value):
    save(CLINIC.assign(Diagnosis=["AB-", "normal", "tumour", "other"] * 5), "clinic.csv")
    assert fusion.run(study(versus_rest=value), jobs=1).summary["positive"] == value
