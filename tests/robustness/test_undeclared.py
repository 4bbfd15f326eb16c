"""Readers, repeat scans and visits that a study does not declare are never passed over."""

import pytest

import fusion
from tests.features.cohorts import table_of
from tests.regions.scans import PLAIN, ball, manifest, save, tissue


def notes_of(file, cohort=None, **study):
    return " ".join(table_of(file, cohort or {}, **study).attrs["notes"])


def rows_marked(header, marks):
    return [
        {"subject": subject, "label": "a", header: mark, "f": at * 2 + n}
        for at, subject in enumerate("ABC")
        for n, mark in enumerate(marks)
    ]


@pytest.mark.parametrize(
    ("header", "advice"),
    [("Time point", "--visit 'Time point'"), ("reader_id", "--second-reader reader_id")],
)
def test_rows_of_several_visits_or_readers_get_a_note(tmp_path, header, advice):
    views = {"views": {"ct": "f"}}
    file = manifest(tmp_path, rows_marked(header, [1, 2]))
    assert advice in notes_of(file, **views)
    assert advice not in notes_of(file, {"visit": header}, **views)
    assert advice not in notes_of(file, robustness={"retest": header}, **views)
    assert advice not in notes_of(manifest(tmp_path, rows_marked(header, [1, 1])), **views)


def scans(folder, images, masks):
    row = {name: save(folder, name, tissue(at)) for at, name in enumerate(images)}
    row |= {name: save(folder, name, ball((14, 20, 13), 6 + at)) for at, name in enumerate(masks)}
    return manifest(folder, [{"subject": "A", "label": "a", **row}])


def test_columns_of_repeat_scans_and_second_masks_get_a_note(tmp_path):
    notes = notes_of(scans(tmp_path, ["ct", "ct_retest"], ["mask", "mask_2"]), **PLAIN)
    assert "--retest ct=ct_retest" in notes
    assert "--second-reader mask=mask_2" in notes


def test_images_are_not_measured_whole_beside_the_masks_of_readers(tmp_path):
    with pytest.raises(fusion.InputError, match="--second-reader mask=mask_reader2"):
        notes_of(scans(tmp_path, ["ct"], ["mask_reader1", "mask_reader2"]), **PLAIN)


def test_a_file_of_repeats_must_name_its_view(tmp_path):
    file = manifest(tmp_path, rows_marked("x", [1]))
    with pytest.raises(fusion.InputError, match=r"--second-reader VIEW=.*second\.csv"):
        notes_of(file, views={"ct": "f"}, robustness={"second_reader": "second.csv"})
