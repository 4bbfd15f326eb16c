"""The rim holds the tissue within a true distance of the lesion, and nothing else."""

import numpy as np
import pytest

import fusion
from fusion.report.figures import contact_sheet
from fusion_plugins.steps.masks.rim import Rim
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, views
from tests.regions.scans import PLAIN, SHAPE, SPACING, ball, manifest, save, tissue, within
from tests.steps.drawn import sample_of

pytestmark = pytest.mark.renders

FIRST, SECOND = ball((14, 20, 13), 6), ball((14, 20, 25), 4)


def scan_of(pixels, mask, spacing, unit="mm"):
    sizes = dict(zip("zyx"[-mask.ndim :], spacing, strict=True))
    return sample_of({"ct": pixels}, {"ct": mask}, spacing=sizes, unit=unit)


def rim_of(mask, spacing, mm=5, unit="mm"):
    sample = scan_of(tissue(0, mask.shape), mask, spacing, unit)
    return Rim(mm=mm).apply(sample).masks["ct_rim"].values


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1.0, 0.4, 0.6)])
def test_the_rim_of_a_sphere_is_a_shell(spacing):
    shape = tuple(int(34 / size) for size in spacing)
    rim = rim_of(ball((17, 17, 17), 10, shape, spacing), spacing)
    assert not (rim & ~ball((17, 17, 17), 15, shape, spacing)).any()
    volume = rim.sum() * np.prod(spacing)
    assert volume == pytest.approx(4 / 3 * np.pi * (15**3 - 10**3), rel=0.08)


@pytest.mark.parametrize("seed", range(8))
def test_any_mask_on_any_grid_has_the_rim_of_a_nearest_neighbour_search(seed):
    rng = np.random.default_rng(seed)
    shape = (9, 20, 24)[seed % 2 :]
    mask, spacing = rng.random(shape) < 0.01, tuple(rng.uniform(0.5, 3, len(shape)))
    assert np.array_equal(rim_of(mask, spacing, 4), within(mask, 4, spacing))


def test_the_width_is_in_millimetres_for_an_image_in_micrometres():
    fine = tuple(1000 * size for size in SPACING)
    assert np.array_equal(rim_of(FIRST, fine, unit="µm"), within(FIRST, 5))


def test_a_cavity_of_the_lesion_is_no_rim():
    hollow = FIRST & ~ball((14, 20, 13), 3)
    assert np.array_equal(rim_of(hollow, SPACING), within(FIRST, 5))
    assert np.array_equal(rim_of(hollow[7], (1, 1)), within(FIRST[7], 5, (1, 1)))
    assert np.array_equal(rim_of(hollow[7:8], SPACING), within(FIRST[7:8], 5))


def test_the_filling_of_an_oblique_scan_is_no_rim():
    z, y, x = np.indices(SHAPE)
    filling = 2 * z + y - x > 33
    assert (filling & within(FIRST, 5)).sum() > 50
    sample = scan_of(np.where(filling, 0, tissue(0)), FIRST, SPACING)
    assert np.array_equal(Rim().apply(sample).masks["ct_rim"], within(FIRST, 5) & ~filling)
    phantom = scan_of(1.0 * within(FIRST, 3) + 2 * FIRST, FIRST, SPACING)
    assert np.array_equal(Rim().apply(phantom).masks["ct_rim"], within(FIRST, 5))


def test_air_and_bone_are_left_out_of_a_rim_in_hounsfield_units():
    pixels = tissue(0)
    pixels[:, :16], pixels[:, 26:] = -1000, 900
    sample = scan_of(pixels, FIRST, SPACING)
    sample.images["ct"].attrs["value_unit"] = "HU"
    expected = within(FIRST, 5)
    assert np.array_equal(Rim(hu="all").apply(sample).masks["ct_rim"], expected)
    expected[:, :16] = expected[:, 26:] = False
    assert np.array_equal(Rim().apply(sample).masks["ct_rim"], expected)


def cohort_of(folder, *masks):
    """One subject, with a row for each mask of one image."""
    image = save(folder, "ct", tissue(0))
    files = [save(folder, f"mask{at}", mask) for at, mask in enumerate(masks)]
    return manifest(
        folder, {"subject": "A", "label": "a", "sample": files, "ct": image, "mask": files}
    )


def test_a_rim_is_a_view_beside_the_lesion_and_holds_no_part_of_the_mask(tmp_path):
    table = table_of(cohort_of(tmp_path, FIRST | SECOND), {"rim": 5}, **PLAIN)
    assert views(table) == ["ct", "ct_rim"]
    assert feature(table, "ct_mean") == pytest.approx(tissue(0)[FIRST | SECOND].mean())
    expected = tissue(0)[within(FIRST | SECOND, 5)].mean(dtype=float)
    assert feature(table, "ct_rim_mean") == pytest.approx(expected)


def test_a_lesion_in_another_row_stays_out_of_the_rim(tmp_path):
    alone = table_of(cohort_of(tmp_path, FIRST), {"rim": 5}, **PLAIN)
    table = table_of(cohort_of(tmp_path, FIRST, SECOND), {"rim": 5}, **PLAIN)
    expected = [tissue(0)[within(a, 5) & ~b].mean() for a, b in ((FIRST, SECOND), (SECOND, FIRST))]
    assert feature(table, "ct_rim_mean") == pytest.approx(expected)
    assert feature(alone, "ct_rim_mean")[0] != pytest.approx(expected[0])


@pytest.mark.parametrize(("part", "cohort"), [("#2", {}), ("", {"mask_label": 2})])
def test_a_separate_label_stays_out_of_the_rim_and_the_organ_in_it(tmp_path, part, cohort):
    organ = ball((14, 20, 13), 14)
    labels = np.select([FIRST, SECOND, organ], [2, 3, 1]).astype(np.uint8)
    files = {"ct": save(tmp_path, "ct", tissue(0)), "mask": save(tmp_path, "m", labels) + part}
    file = manifest(tmp_path, [{"subject": "A", "label": "a", **files}])
    table = table_of(file, {"rim": 7, **cohort}, **PLAIN)
    assert (within(FIRST, 7) & SECOND).sum() > 50
    expected = tissue(0)[within(FIRST, 7) & ~SECOND].mean(dtype=float)
    assert feature(table, "ct_rim_mean") == pytest.approx(expected)


def test_a_second_outline_of_the_same_lesion_takes_nothing_from_the_rim(tmp_path):
    table = table_of(cohort_of(tmp_path, FIRST, ball((14, 20, 14), 7)), {"rim": 5}, **PLAIN)
    assert feature(table, "ct_rim_mean")[0] == pytest.approx(tissue(0)[within(FIRST, 5)].mean())


@pytest.mark.parametrize("resample", [False, [1, 1]])
def test_a_missing_tile_and_a_margin_of_a_picture_are_no_rim(tmp_path, resample):
    pixels, spacing = tissue(0, (128, 128)), (0.5, 0.5)
    pixels[:64, 64:] = pixels[:, :16] = 0
    mask = ball((35, 20), 9, pixels.shape, spacing)
    file = image_cohort(tmp_path, 1, ct=lambda _: pixels, mask=lambda _: np.uint8(mask))
    cohort = {"rim": 7, "spacing": 500, "unit": "µm"}
    cohort |= {"resample": [1000 * size for size in resample]} if resample else {}
    around = within(mask, 7, spacing)
    assert (pixels[around] == 0).mean() > 0.1
    table = table_of(file, cohort, **PLAIN)
    expected = pixels[around & (pixels > 0)].mean()
    assert feature(table, "ct_rim_mean") == pytest.approx(expected, rel=3e-3 if resample else 1e-6)


def test_a_resampled_rim_is_averaged_like_the_lesion(tmp_path):
    cohort = {"rim": 6, "resample": [2, 2, 2]}
    table = table_of(cohort_of(tmp_path, FIRST), cohort, **PLAIN)
    # The mean of four voxels has half their spread.
    assert feature(table, "ct_rim_std") == pytest.approx(5, rel=0.1)


def test_a_rim_that_the_image_cuts_off_is_noted(tmp_path):
    table = table_of(cohort_of(tmp_path, ball((14, 20, 3), 3)), {"rim": 5}, **PLAIN)
    assert any("ct_rim" in n and "beyond the image's edge" in n for n in table.attrs["notes"])


def test_a_channel_with_pixels_wider_than_the_rim_gets_one_pixel_or_none(tmp_path):
    coarse = (6.0, 6.0, 6.0)
    row = {
        "subject": "A",
        "label": "a",
        "ct": save(tmp_path, "ct", tissue(0)),
        "ct_mask": save(tmp_path, "ct_mask", FIRST),
        "pet": save(tmp_path, "pet", tissue(1), coarse),
        "pet_mask": save(tmp_path, "pet_mask", FIRST, coarse),
    }
    table = table_of(manifest(tmp_path, [row]), {"rim": 5}, **PLAIN)
    expected = tissue(1)[within(FIRST, 6, coarse)].mean(dtype=float)
    assert feature(table, "pet_rim_mean") == pytest.approx(expected)
    assert any("pet_rim is one pixel wide" in note for note in table.attrs["notes"])
    table = table_of(manifest(tmp_path, [row]), {"rim": 2.9}, **PLAIN)
    assert views(table) == ["ct", "pet", "ct_rim"]
    assert any(note.startswith("pet_rim was not measured") for note in table.attrs["notes"])
    with pytest.raises(fusion.InputError, match="thinner than half a pixel of ct"):
        table_of(manifest(tmp_path, [row]), {"rim": 0.4}, **PLAIN)


def test_an_unknown_pixel_size_and_a_missing_mask_are_named(tmp_path):
    square = np.pad(np.ones((2, 2), np.uint8), 3)
    file = image_cohort(tmp_path, ct=noise, mask=lambda row: square)
    with pytest.raises(fusion.InputError, match=r"needs the pixel size of ct.*`spacing`"):
        table_of(file, {"rim": 2}, **PLAIN)
    assert "ct_rim" in views(table_of(file, {"rim": 2, "spacing": 1, "unit": "mm"}, **PLAIN))
    with pytest.raises(fusion.InputError, match="needs a mask to go around"):
        table_of(image_cohort(tmp_path, ct=noise), {"rim": 2, "spacing": 1, "unit": "mm"})


def test_a_signal_around_the_lesion_is_found_stored_and_predicted(tmp_path):
    around, mask, rows = within(FIRST, 4), save(tmp_path, "mask", FIRST), []
    for at in range(20):
        image = save(tmp_path, f"ct{at}", tissue(at, SHAPE) + np.float32(3 * (at % 2)) * around)
        rows.append({"subject": f"P{at}", "label": "ab"[at % 2], "ct": image, "mask": mask})
    study = study_of(manifest(tmp_path, rows[:16]), {"rim": 4}, compare=QUICK, **PLAIN)
    result = fusion.run(study, tmp_path / "run", jobs=1)
    assert "ct_rim" in result.summary["best"]["views"]
    assert "rim_ct_rim" in result.explanations
    new = fusion.predict(tmp_path / "run", manifest(tmp_path, rows[16:], "new.csv"), jobs=1)
    assert new["prediction"].tolist() == ["a", "b", "a", "b"]
    again = fusion.feature_table(tmp_path / "run" / "study.toml", jobs=1)
    assert np.array_equal(again.values, result.features.values)


def test_the_contact_sheet_shows_both_classes_and_each_rim_beside_its_lesion(tmp_path, monkeypatch):
    texts, mask = [], save(tmp_path, "mask", FIRST)
    monkeypatch.setattr(contact_sheet, "_letter", lambda _, each: texts.extend(t[2] for t in each))
    monkeypatch.setattr(contact_sheet, "MOST_LINES", 2)
    rows = [
        {"subject": at, "label": "ab"[at % 2], "ct": save(tmp_path, at, tissue(at)), "mask": mask}
        for at in range(12)
    ]
    study = study_of(manifest(tmp_path, rows), {"rim": 5}, **PLAIN)
    fusion.check(study, out=tmp_path / "sheet.png", jobs=1)
    assert (texts.count("a"), texts.count("b")) == (6, 6)
    assert texts.count("ct, z 8/16") == texts.count("ct_rim, z 8/16") == 6
