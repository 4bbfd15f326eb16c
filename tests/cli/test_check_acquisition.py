"""What `fusion check` says and draws of the acquisition and of possible batches."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fusion
from fusion.report.figures import acquisition_plots, contact_sheet
from tests.features.cohorts import QUICK, image_cohort, noise, study_of
from tests.features.inspection.fields import camera, cells

COUNT = 24
ROWS = np.arange(COUNT)
LABEL, HALF = ROWS % 2, ROWS // 12
"""The label alternates, and so has nothing to do with the half of the cohort."""


def cohort(folder, offsets=0 * ROWS, **columns):
    rng = np.random.default_rng(0)
    manifest = image_cohort(
        folder, COUNT, x=lambda row: camera(rng, 300 * cells(rng, side=32), 100 + offsets[row])
    )
    pd.read_csv(manifest).assign(**columns).to_csv(manifest, index=False)
    return manifest


def batch_notes(notes):
    return {note.split("'")[1]: note for note in notes if "could be a batch" in note}


def dates(days, form="%Y-%m-%d"):
    return (pd.Timestamp("2025-03-14") + pd.to_timedelta(days, "D")).strftime(form)


def test_an_offset_that_is_the_label_is_named_first(cli, tmp_path):
    cohort(tmp_path, 2 * LABEL)
    said = " ".join(cli("check manifest.csv --jobs 1").split())
    assert said.startswith(
        "The study can run, but its label cannot be told apart from the acquisition."
    )
    assert "background level of x" in said
    assert "no p-value" in said


def test_a_uniform_cohort_has_nothing_to_show(tmp_path):
    check = fusion.check(cohort(tmp_path), jobs=1)
    assert (check.confounding, check.acquisition.empty) == ("uniform", True)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%Y%m%d", "%d.%m.%Y 10:30"])
def test_a_date_that_follows_the_label_is_pointed_out(tmp_path, form):
    manifest = cohort(tmp_path, ScanDate=dates(7 * LABEL + HALF, form))
    (note,) = batch_notes(fusion.check(manifest, jobs=1).notes).values()
    assert "It is linked to the outcome" in note
    assert "--site ScanDate" in note


def test_dates_that_never_repeat_are_grouped_by_month(tmp_path):
    manifest = cohort(tmp_path, date=dates(100 * LABEL + ROWS))
    note = batch_notes(fusion.check(manifest, jobs=1).notes)["date"]
    assert "It is linked to the outcome" in note
    assert "add a column with its month" in note


def test_only_likely_batches_are_pointed_out(tmp_path):
    manifest = cohort(
        tmp_path,
        2 * HALF,
        room=np.array(["north", "south"])[HALF],
        operator=np.array(["Ana", "Bo", "Cy"])[ROWS % 3],
        plate=LABEL + 1,
        batch=np.array(["A", "B"])[LABEL],
        subtype=LABEL + 2 * HALF,
        smoker=ROWS % 3 == 0,
        tumour_site=LABEL,
        date_of_death=dates(100 * LABEL + ROWS),
        last_contact=dates(100 * LABEL + ROWS),
    )
    notes = batch_notes(fusion.check(manifest, jobs=1).notes)
    assert list(notes) == ["plate", "room", "operator"]
    assert "It is linked to the outcome" in notes["plate"]
    assert "The acquisition changes with it: background level of x" in notes["room"]
    assert "no evidence that it is linked to the outcome" in notes["operator"]
    assert "acquisition" not in notes["operator"]


def test_the_site_a_covariate_and_a_feature_are_not_pointed_out(tmp_path):
    manifest = cohort(tmp_path, centre=HALF, hospital=HALF + 5, scanner=ROWS % 3, run=ROWS % 4)
    roles = {"site": "centre", "covariates": ["scanner"]}
    assert not batch_notes(fusion.check(study_of(manifest, roles, views={"v": "run"})).notes)


def test_a_run_mentions_only_the_batch_that_follows_the_label(tmp_path):
    manifest = cohort(tmp_path, plate=LABEL ^ (ROWS < 2), operator=HALF)
    summary = fusion.run(study_of(manifest, compare=QUICK), jobs=1).summary
    assert list(batch_notes(summary["notes"])) == ["plate"]


@pytest.mark.parametrize(
    ("columns", "roles", "axis"),
    [
        ({}, {}, "label"),
        ({"plate": HALF}, {}, "plate"),
        ({"where": HALF}, {"site": "where"}, "where"),
    ],
)
def test_what_varies_is_plotted_by_batch_or_else_by_label(
    tmp_path, monkeypatch, columns, roles, axis
):
    figures, to_figure = [], acquisition_plots.to_figure
    monkeypatch.setattr(
        acquisition_plots, "to_figure", lambda draw: figures.append(to_figure(draw)) or figures[0]
    )
    study = study_of(cohort(tmp_path, 5 * HALF, **columns), roles)
    fusion.check(study, tmp_path / "sheet.png", jobs=1)
    plot = figures[0].axes[0]
    assert (plot.get_title("left"), plot.get_xlabel()) == ("background level of x", axis)
    x, y = plot.collections[0].get_offsets().T
    assert sorted(np.round(y)) == sorted(100 + 5 * HALF)
    assert np.array_equal(np.round(x), y > 102) == (axis != "label")


def test_the_contact_sheet_has_one_grey_scale_for_each_channel(tmp_path):
    manifest = image_cohort(
        tmp_path,
        6,
        dim=lambda row: noise(row, (32, 32)) * np.uint16(1 + row % 2),
        bright=lambda row: noise(9 + row, (32, 32)) * np.uint16(30),
    )
    with Image.open(fusion.check(manifest, tmp_path / "s.png", jobs=1).contact_sheet) as sheet:
        grey = np.array(sheet.convert("L"), float)
    side, gap = contact_sheet.SIDE, contact_sheet.GAP

    def panel(line, column):
        bottom = len(grey) - gap - (1 - line) * (side + contact_sheet.CAPTION + gap)
        return grey[bottom - side : bottom, gap + column * (side + gap) :][:, :side].mean()

    assert panel(1, 0) / panel(0, 0) == pytest.approx(2, rel=0.1)
    assert [panel(0, 1), panel(1, 1)] == pytest.approx([127.5, 127.5], rel=0.1)


def test_check_can_ignore_a_difference_as_compare_can(tmp_path):
    manifest = cohort(tmp_path, 2 * LABEL)
    assert fusion.check(manifest, jobs=1).confounding == "inseparable"
    assert fusion.check(manifest, ignore_acquisition="background*", jobs=1).confounding == "uniform"
    with pytest.raises(fusion.InputError, match=r"under \[compare\]"):
        fusion.check(study_of(manifest), ignore_acquisition="background*", jobs=1)
