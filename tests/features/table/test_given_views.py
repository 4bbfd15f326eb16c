import numpy as np
import pytest

from fusion import InputError
from tests.features.cohorts import feature, table_of, write

NUMBERED = ("subject,label", "1,a", "2,b", "3,a", "4,b")


@pytest.fixture
def joined(tmp_path):
    def join(manifest, view, **cohort):
        write(tmp_path / "v.csv", *view)
        return table_of(write(tmp_path / "m.csv", *manifest), cohort, views={"v": "v.csv"})

    return join


@pytest.mark.parametrize(
    "view",
    [
        ("x,Subject", "4.5,4", "3.5,3", "2.5,2", "1.5,1"),
        ("case,x", "4,4.5", "3,3.5", "2,2.5", "1,1.5"),
        (",x", "4,4.5", "3,3.5", "2,2.5", "1,1.5"),
        (",x", "0,1.5", "1,2.5", "2,3.5", "3,4.5"),
        ("x,label", "1.5,a", "2.5,B", "3.5,a", "4.5,b"),
        ("x", "1.5", "2.5", "3.5", "4.5"),
    ],
    ids=["subject", "other-header", "row-names", "pandas-index", "checked-order", "order"],
)
def test_files_join_by_name_or_else_by_order(joined, view):
    assert joined(NUMBERED, view).values.tolist() == [[1.5], [2.5], [3.5], [4.5]]


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (("x", "1.5", "2.5"), "2 rows for the manifest's 4"),
        (("x,label", "5,b", "6,a", "7,a", "8,b"), "row 2 has the label 'b'"),
        (("subject,x", "1,1", "1,2"), "several rows for 1"),
        (("subject,x", "11,1", "12,2"), "names no row of the manifest"),
        ((",x", "P4,1", "P3,2", "P2,3", "P1,4"), "names no row of the manifest"),
        (("subject,label", "1,a"), "no feature columns"),
    ],
)
def test_files_that_cannot_be_joined_are_refused(joined, view, message):
    with pytest.raises(InputError, match=message):
        joined(NUMBERED, view)


def test_a_column_that_may_count_or_name_the_rows_is_refused(joined):
    with pytest.raises(InputError, match="count the rows or name them"):
        joined(("subject,label", "2,a", "1,b"), (",x", "1,0.5", "2,0.7"))


def test_names_join_exactly_and_strays_are_noted(joined):
    table = joined(("subject,label", "P1,a", "P10,b"), ("subject,x", "p10 ,5", "P100,7"))
    np.testing.assert_array_equal(table.values, [[np.nan], [5]])
    assert "p100" in table.attrs["notes"][0]


def test_a_first_column_that_both_files_have_joins_them(joined):
    manifest, view = ("id,label", "7,a", "9,b"), ("id,x", "9,0.9", "7,0.7")
    table = joined(manifest, view, subject=None, subject_per_row=True)
    assert table.values.tolist() == [[0.7], [0.9]]


def test_an_export_joins_a_manifest_with_other_headers(joined):
    view = ("subject,sample,label,x", "2,row 3,1,0.2", "1,row 2,0,0.1")
    table = joined(("patient,y", "1,0", "2,1"), view, subject="patient", label="y")
    assert table.values.tolist() == [[0.1], [0.2]]


def test_the_label_and_the_subject_are_never_features(tmp_path):
    lines = (
        "subject,label,code,x",
        "1,a,0,0.1",
        "2,b,1,0.2",
        "3,a,0,0.4",
        "4,NA,1,0.3",
        "5,NA,0,1",
    )
    table = table_of(write(tmp_path / "m.csv", *lines), views={"all": "*"})
    assert table["name"].values.tolist() == ["all_x"]
    assert "code repeats the label" in table.attrs["notes"][0]


def test_columns_that_differ_only_in_case_stay_apart(tmp_path):
    manifest = write(tmp_path / "m.csv", "subject,label,v_ID,v_Id", "1,a,5,7", "2,b,6,9")
    assert table_of(manifest, views={"v": "v_*"}).values.tolist() == [[5, 7], [6, 9]]


def test_a_test_file_is_matched_by_header(tmp_path):
    manifest = write(tmp_path / "m.csv", "subject,label,v_a,v_b,v_c", "1,a,5,7,1", "2,b,6,9,4")
    test = write(tmp_path / "t.csv", "label,V_B,subject,v_a", "a,8,3,2")
    table = table_of(manifest, {"test": test}, views={"v": "v_*"})
    assert table["external"].values.tolist() == [False, False, True]
    assert feature(table, "v_b").tolist() == [7, 9, 8]
    assert "test set has no values of v_c" in table.attrs["notes"][0]


def test_words_are_categories_and_other_text_is_passed_over_with_a_note(tmp_path):
    lines = (
        "subject,label,sex,x,seen",
        "1,a,f,0.5,",
        "2,b,m,1.5,moved",
        "3,a,m,2.5,2",
        "4,b,f,3,no",
    )
    table = table_of(write(tmp_path / "m.csv", *lines), views={"v": "*"})
    assert table["name"].values.tolist() == ["v_sex", "v_x"]
    assert table.attrs["levels"] == {"v_sex": ["f", "m"]}
    assert "from subject to subject, and are not features: seen" in table.attrs["notes"][0]
    with pytest.raises(InputError, match=r"no feature columns.*subject to subject.*seen"):
        table_of(tmp_path / "m.csv", views={"v": "seen"})


@pytest.mark.parametrize(
    "cells",
    [
        ("1.5", "failed", "2", "3"),
        ("n.d.", "n.d.", "n.d.", "3"),
        ("5%", "7%", "<1", "12 mm"),
        ("(0.5)", "(1)", "$4", "2 ± 1"),
    ],
)
def test_text_among_numbers_is_still_named(tmp_path, cells):
    rows = (f"{n},a,{cell}" for n, cell in enumerate(cells))
    with pytest.raises(InputError, match="in the column 'x' is not a number"):
        table_of(write(tmp_path / "m.csv", "subject,label,x", *rows), views={"v": "*"})


def test_a_feature_that_is_text_in_the_test_set_is_named(tmp_path):
    manifest = write(tmp_path / "m.csv", "subject,label,x,y", "1,a,5,7", "2,b,6,9")
    test = write(tmp_path / "t.csv", "subject,label,x,y", "3,a,failed,2")
    with pytest.raises(InputError, match=r"t\.csv, row 2: 'failed'"):
        table_of(manifest, {"test": test}, views={"v": "*"})
