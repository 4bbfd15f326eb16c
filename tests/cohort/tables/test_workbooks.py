"""Merged cells, errors, formulas and numbers stored as text give their value or name their cell."""

import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl import Workbook
from openpyxl.worksheet.formula import ArrayFormula

from fusion import InputError
from tests.features.cohorts import table_of, write

ROWS = [
    ["subject", "label", "x", "y", "unused"],
    ["P1", "a", 1.5, 10, 0],
    ["P2", "a", 2.5, 20, 0],
    ["P3", "b", 3.5, 30, 0],
    ["P4", "b", 4.5, 40, 0],
]
VALUES = [row[2:4] for row in ROWS[1:]]


@pytest.fixture
def workbook(tmp_path):
    """`xml` replaces patterns in the sheet's source, to store what openpyxl does not write."""

    def save(rows=ROWS, merged=(), xml=(), shown=(), **cells):
        book, path = Workbook(), tmp_path / "m.xlsx"
        for row in rows:
            book.active.append(row)
        for name, value in cells.items():
            book.active[name] = value
        for name, number_format in dict(shown).items():
            book.active[name].number_format = number_format
        for each in merged:
            book.active.merge_cells(each)
        book.save(path)
        with ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with ZipFile(path, "w") as archive:
            for name, text in parts.items():
                for pattern, replacement in dict(xml).items():
                    text = re.sub(pattern, replacement, text)
                archive.writestr(name, text)
        return path

    return save


def read(path, views=("x", "y"), **cohort):
    return table_of(path, cohort, views={"v": list(views)})


def test_cells_merged_downwards_fill_their_rows(workbook):
    table = read(workbook(merged=["A2:A3", "B2:B3", "B4:B5", "D3:D5"]))
    assert table["subject"].values.tolist() == ["P1", "P1", "P3", "P4"]
    assert table["label"].values.tolist() == ["a", "a", "b", "b"]
    assert table.values[:, 1].tolist() == [10, 20, 20, 20]


def test_a_value_merged_across_columns_is_named(workbook):
    with pytest.raises(InputError, match=r"cell D3\) is merged with C3"):
        read(workbook(merged=["C3:D3"]))
    assert np.isnan(read(workbook(merged=["C3:D3"], C3="N/A")).values[1]).all()


def test_a_merged_title_and_footnote_are_passed_over(workbook):
    rows = [["Our cohort"], [], *ROWS, [], ["Notes"], ["Both were measured by one reader."]]
    assert_allclose(read(workbook(rows, ["A1:E2", "A10:E10"])).values, VALUES)


@pytest.mark.parametrize(
    ("above", "below", "merged"),
    [
        (["subject", "label"], [None, None], ["A1:A2", "B1:B2"]),
        (["subject", "label"], [None, None], []),
        ([None, None], ["subject", "label"], []),
    ],
)
def test_groups_of_headers_name_their_columns(workbook, above, below, merged):
    headers = [[*above, "CT", None, "PET", None], [*below, "mean", "sd", "mean", "sd"]]
    body = [[*row[:4], -row[2], -row[3]] for row in ROWS[1:]]
    table = read(workbook(headers + body, [*merged, "C1:D1", "E1:F1"]), ["PET_*"])
    assert table["name"].values.tolist() == ["v_PET_mean", "v_PET_sd"]
    assert_allclose(table.values, -np.array(VALUES))


def test_distinct_headers_keep_their_names_under_a_group(workbook):
    path = workbook([["Patient", None, "Measured"], *ROWS], ["A1:B1", "C1:E1"])
    assert_allclose(read(path).values, VALUES)


def test_a_header_merged_over_two_columns_loses_neither(workbook):
    assert_allclose(read(workbook(merged=["C1:D1"]), ["x*"]).values, VALUES)


@pytest.mark.parametrize("value", ["#REF!", "#DIV/0!", "#WERT!", "=E3*2"])
@pytest.mark.parametrize("cell", ["A3", "B3", "C3"])
def test_an_error_or_an_unsaved_formula_is_named_where_it_is_used(workbook, cell, value):
    with pytest.raises(InputError, match=rf"row 3, column .*\(cell {cell}\) holds"):
        read(workbook(**{cell: value}))


@pytest.mark.parametrize("value", ["#REF!", "=C3*2"])
def test_bad_cells_elsewhere_stop_nothing(workbook, value):
    assert_allclose(read(workbook(E2=value, E3=value, merged=["E4:F4"])).values, VALUES)


@pytest.mark.parametrize("value", ["#VALUE!", "=C2"])
def test_a_whole_column_of_bad_cells_is_not_taken_for_text(workbook, value):
    with pytest.raises(InputError, match="cell D2"):
        read(workbook(**{f"D{row}": value for row in range(2, 6)}), ["*"])


def test_unsaved_formulas_that_build_file_names_are_named(workbook):
    with pytest.raises(InputError, match="cell E2"):
        table_of(workbook(**{f"E{row}": f'=A{row}&".tif"' for row in range(2, 6)}))


def test_saved_formulas_give_their_values(workbook):
    saved = {
        r"(<f>C2\*2</f>)<v ?/>": r"\1<v>3</v>",
        r"(<f>C3\*0</f>)<v ?/>": r"\1<v>0</v>",
        '<c r="D4"': '<c r="D4" t="str"',
    }
    table = read(workbook(xml=saved, D2="=C2*2", D3="=C3*0", D4='=""'))
    assert_allclose(table.values[:, 1], [3, 0, np.nan, 40])


def test_zero_is_a_placeholder_only_in_a_workbook_that_was_never_calculated(workbook):
    zeros = {"</f><v ?/>": "</f><v>0</v>"}
    with pytest.raises(InputError, match=r"cell D2\) holds a formula"):
        read(workbook(xml=zeros, D2="=C2*2"))
    with pytest.raises(InputError, match=r"cell D2\) holds a formula"):
        read(workbook(xml={"(=?1.5</f>)<v ?/>": r"\1<v>1.5</v>"} | zeros, C2="=1.5", D2="=C2*2"))
    calculated = zeros | {' fullCalcOnLoad="1"': ""}
    assert read(workbook(xml=calculated, D2="=C2*0")).values[0, 1] == 0


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"C2": "1,5", "D2": "3.250"}, [1.5, 3250]),
        ({"C2": "1.5", "D2": "3,250"}, [1.5, 3250]),
        ({"C2": "1,5", "D2": "3.250", "D3": "20.5"}, [1.5, 3.25]),
        ({"C2": "1.125", "D2": " 12 "}, [1.125, 12]),
        ({"C2": 1.125, "D2": "1\N{NO-BREAK SPACE}200,5"}, [1.125, 1200.5]),
    ],
)
def test_numbers_stored_as_text(workbook, cells, expected):
    assert read(workbook(**cells), ["[xy]"]).values[0].tolist() == expected


def test_text_that_could_be_thousands_needs_the_setting(workbook):
    path = workbook(D3="3.250")
    with pytest.raises(InputError, match=r"cell D3.*--decimal"):
        read(path)
    assert read(path, decimal=",").values[1].tolist() == [2.5, 3250]


def test_a_covariate_keeps_its_stored_decimals(workbook):
    table = read(workbook(D2=1.125, D3=2.375), ["x"], covariates=["y"], decimal=",")
    assert table["covariate:y"].values.tolist() == ["1.125", "2.375", "30", "40"]


def test_identifiers_are_read_as_they_are_shown(workbook):
    path = workbook(A2=1.1, A3=1.1, A4=7, shown={"A3": "0.00", "A4": "000", "C2": "0"})
    table = read(path)
    assert table["subject"].values.tolist() == ["1.1", "1.10", "007", "P4"]
    assert_allclose(table.values, VALUES)


@pytest.mark.parametrize("row", ["#REF!,b,2", "P2,#NAME?,2", "P2,b,#DIV/0!", "P2,Err:502,2"])
def test_errors_in_a_text_export_are_named(tmp_path, row):
    with pytest.raises(InputError, match=r"row 3, column .* holds the spreadsheet error"):
        read(write(tmp_path / "m.csv", "subject,label,x", "P1,a,1", row), ["*"])


def test_the_published_sarcoma_workbook(data):
    cohort = {"subject": "Patient ID", "label": "Sex"}
    table = read(data / "sts-clinical/INFOclinical_STS.xlsx", ["Age", "*MRI*"], **cohort)
    expected = pd.read_csv(data / "sts-clinical/clinical.csv")
    assert table["subject"].values.tolist() == expected["subject"].tolist()
    assert_allclose(table.values[:, 0], expected["age"])


def test_the_cells_that_an_array_formula_fills_are_formulas_too(workbook):
    cells = {"C2": ArrayFormula("C2:D2", "=2*E2:F2"), "D2": 0}
    with pytest.raises(InputError, match=r"cell D2\) holds a formula"):
        read(workbook(xml={"</f><v ?/>": "</f><v>0</v>"}, **cells), ["y"])
    calculated = {"</f><v ?/>": "</f><v>3</v>", ' fullCalcOnLoad="1"': ""}
    assert read(workbook(xml=calculated, **cells | {"D2": 8}), ["[xy]"]).values[0].tolist() == [
        3,
        8,
    ]
