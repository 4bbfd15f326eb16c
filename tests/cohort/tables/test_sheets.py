import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from fusion import InputError
from fusion.cohort.tables.numbers import read_numbers, to_number
from fusion.cohort.tables.read import read_sheet
from fusion.spelling import one_spelling
from fusion.storage import write_csv

CLEAN = "id,label,x\n007,a,1.5\nP2,b,-2.25\n"
WORDS = st.text("ab é,;\t|\"'=+-@1.\n", max_size=6).map(lambda text: f"{text}z".strip())


@pytest.fixture(scope="module")
def sheet_of(tmp_path_factory):
    def read(content, name="t.csv", expected=()):
        path = tmp_path_factory.mktemp("sheet") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet(path, expected)

    return read


def workbook(*rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


SAVED_AS = {
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty-rows.csv": CLEAN.replace("\n", "\n,,\n\n"),
    "title.csv": "My cohort, 2024\n\n" + CLEAN,
    "padded-title.csv": "My cohort,,\n" + CLEAN,
    "footnotes.csv": CLEAN + "\nNotes\nx was measured on two days\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "book.xlsx": workbook(["Title"], ["id", "label", "x"], ["007", "a", 1.5], ["P2", "b", -2.25]),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_reads_as_the_clean_file(sheet_of, name):
    sheet = sheet_of(SAVED_AS[name], name, ["id"])
    assert sheet.headers == ["id", "label", "x"]
    assert sheet.texts(0) == ["007", "P2"]
    assert read_numbers(sheet, [2]).ravel().tolist() == [1.5, -2.25]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "has no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "t.csv", "row 3: the cells do not match"),
        ('a,b\n1,2\n3,"4\n5,6\n', "t.csv", "row 3: .*quotation mark"),
        ("a,b\né,2\n".encode("latin-1"), "t.csv", "not UTF-8"),
        (CLEAN.encode("utf-16"), "t.csv", "not UTF-8"),
        (CLEAN, "t.xlsx", "cannot be read"),
        (gzip.compress(CLEAN.encode())[:10] + b"\xff" * 30, "t.csv.gz", "cannot be read"),
    ],
    ids=["empty", "ragged", "quote", "latin-1", "utf-16", "not-xlsx", "gzip"],
)
def test_bad_files_are_refused(sheet_of, content, name, message):
    with pytest.raises(InputError, match=message):
        sheet_of(content, name)


def test_headers_match_whatever_their_case_and_spacing(sheet_of):
    sheet = sheet_of("Patient ID ,x,x\n1,2,3\n")
    assert sheet.find("patient id") == sheet.find("patient_id") == 0
    with pytest.raises(InputError, match="several columns called 'x'"):
        sheet.find("x")


def test_row_names_and_one_column_keep_their_header(sheet_of):
    assert sheet_of(",x\nP1,1\nP2,2\n").headers == ["", "x"]


@pytest.mark.parametrize("expected", [(), ["x"]])
def test_row_names_without_a_cell_in_the_header(sheet_of, expected):
    """As R's write.table saves them."""
    sheet = sheet_of('"x"\t"y"\n"P1"\t1\t3\n"P2"\t2\t4\n', expected=expected)
    assert sheet.headers == ["", "x", "y"]
    assert sheet.columns == [("P1", "P2"), ("1", "2"), ("3", "4")]


def test_names_take_their_commonest_spelling():
    assert one_spelling(["Tumor", "tumor ", "Tumor", "P1"]) == ["Tumor", "Tumor", "Tumor", "P1"]


def test_a_text_cell_among_numbers_is_named(sheet_of):
    with pytest.raises(InputError, match="row 3: '<2' in the column 'x'"):
        read_numbers(sheet_of("id,x\na,1\nb,<2\n"), [1])


def test_an_ambiguous_mark_needs_the_setting(sheet_of):
    sheet = sheet_of("id;x\na;1,234\nb;5\n")
    with pytest.raises(InputError, match=r"row 2: '1,234'.*--decimal"):
        read_numbers(sheet, [1])
    assert read_numbers(sheet, [1], ",")[0, 0] == 1.234
    assert read_numbers(sheet, [1], ".")[0, 0] == 1234


def test_a_decimal_comma_leaves_a_workbooks_numbers_alone(sheet_of):
    sheet = sheet_of(workbook(["id", "x"], ["a", 1.234], ["b", "2,5"]), "t.xlsx")
    assert read_numbers(sheet, [1], ",").ravel().tolist() == [1.234, 2.5]


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_quoted_text_survives_any_separator(sheet_of, rows, separator):
    file = io.StringIO()
    body = [(f"r{first}", f"r{second}") for first, second in rows]
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("id", "note"), *body])
    sheet = sheet_of(file.getvalue(), expected=["id"])
    assert list(zip(sheet.texts(0), sheet.texts(1), strict=True)) == body


@given(st.lists(WORDS, min_size=1, max_size=5))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("written") / "t.csv"
    write_csv(pd.DataFrame({"name": names, "x": -1.5}), path)
    assert not pd.read_csv(path)["name"].str.match("[=+@-]").any()
    assert read_sheet(path, ["name"]).texts(0) == names


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=5), st.sampled_from(".,"))
def test_numbers_read_back_exactly(sheet_of, numbers, mark):
    text = "".join(f"r;{number!r}\n" for number in [0.5, *numbers]).replace(".", mark)
    np.testing.assert_array_equal(read_numbers(sheet_of(f"id;x\n{text}"), [1])[1:, 0], numbers)


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_thousands_separators(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert to_number(text, marks[1]) == cents / 100


@given(st.text('ab1,.;\t"\n\r #-', max_size=40))
def test_any_text_is_a_rectangle_or_is_refused(sheet_of, text):
    try:
        sheet = sheet_of(text)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert [len(column) for column in sheet.columns] == [len(sheet.lines)] * len(sheet.headers)


def test_a_row_of_totals_is_no_sample_unless_the_word_is_a_value(sheet_of):
    assert sheet_of(CLEAN + "Total,,-0.75\n").texts(0) == ["007", "P2"]
    surgery = sheet_of("resection,id\npartial,P1\npartial,P2\ntotal,P3\n")
    assert surgery.texts(1) == ["P1", "P2", "P3"]


def test_a_complex_number_is_read_only_if_it_is_real():
    assert [to_number(cell, ".") for cell in ("(0.84+0j)", "(-2e-3-0j)", "(1+2j)")] == [
        0.84,
        -0.002,
        None,
    ]


def test_no_row_of_two_columns_is_taken_for_their_header(tmp_path):
    path, rows = tmp_path / "t.csv", "P1,0.5\nP2,0.7\nP3,0.1\n"
    path.write_text(f"My study,\nid,x\n{rows}")
    assert read_sheet(path).headers == ["id", "x"]
    path.write_text(f"id,\n{rows}")
    with pytest.raises(InputError, match="row 2, 3, 4: the cells do not match the header"):
        read_sheet(path)
