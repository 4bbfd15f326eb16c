import numpy as np
import pytest
import tifffile

import fusion

Y, X = np.indices((120, 120))


def channels(bands, **settings):
    images = {n: fusion.as_image(b, "zyx"[-b.ndim :], spacing={"x": 2}) for n, b in bands.items()}
    return fusion.create(fusion.Modality, "confocal", **settings).channels(images)


def test_the_seven_middle_planes_are_projected():
    stack = np.eye(11, dtype=np.uint8)[:, None]
    image = channels({"trap": stack}, intensity_range=(0, 1))["trap"]
    assert image.values.tolist() == [[0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0]]
    assert fusion.spacing_of(image) == (1, 2)


def test_scaling_gamma_and_stretch_by_marker():
    ramp = np.array([[10, 35, 74, 110]])
    settings = {"gamma": {"trap": 0.5}, "threshold": {"TRAP": 0.5}}
    kept = channels({"alp": ramp, "trap": ramp}, **settings)
    np.testing.assert_allclose([kept["alp"], kept["trap"]], [ramp, [[10, 10, 70, 110]]], atol=1e-4)
    found = channels({"alp": ramp, "trap": ramp}, stretch=True, **settings)
    np.testing.assert_allclose(found["alp"], [[0, 0.25, 0.64, 1]], atol=1e-6)
    np.testing.assert_allclose(found["trap"], [[0, 0, 0.6, 1]], atol=1e-6)
    with pytest.raises(fusion.InputError, match="not a band"):
        channels({"alp": ramp}, gamma={"trap": 2})


@pytest.mark.parametrize("settings", [{}, {"gamma": 0.5}, {"threshold": 0.1}, {"clahe": True}])
def test_a_difference_in_brightness_is_kept(settings):
    stack = np.random.default_rng(0).poisson(
        3 + 30 * (np.hypot(Y - 40, X - 70) < 30), (7, *Y.shape)
    )
    dim, bright = (channels({"trap": gain * stack}, **settings)["trap"].values for gain in (1, 2))
    np.testing.assert_allclose(bright, 2 * dim, rtol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"gamma": 0.5}, {"threshold": 0.1}, {"clahe": True}])
@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("stretch", [False, True])
def test_scaling_invents_no_cells(settings, count, stretch):
    cell = np.hypot(Y - 40, X - 70) < 6
    stack = np.random.default_rng(0).poisson(3 + 30 * count * cell, (7, *cell.shape))
    image = channels({"trap": stack}, stretch=stretch, **settings)["trap"]
    assert np.median(image) < (0.5 if stretch else 30)
    assert fusion.extract([image], "cells")["count"][0] == count


def features(folder, images, masks=None, more=""):
    files = {**images, **(masks or {})}
    for name, pixels in files.items():
        axes = {"axes": "ZYX"[-pixels.ndim :]}
        tifffile.imwrite(folder / f"{name}.tif", pixels.astype("u1"), imagej=True, metadata=axes)
    cells = ",".join(f"{name}.tif" for name in files)
    (folder / "m.csv").write_text(f"mouse,{','.join(files)}\na,{cells}\n")
    bands = ", ".join(f'{name} = "{name}"' for name in images)
    (folder / "study.toml").write_text(
        'format = 1\n[cohort]\nmanifest = "m.csv"\nsubject = "mouse"\nspacing = 2\nunit = "um"\n'
        f"[modalities]\nconfocal = {{ bands = {{ {bands} }} }}\n{more}"
    )
    table = fusion.feature_table(folder / "study.toml", jobs=1)
    return dict(zip(table["name"].values, table.values[0], strict=True))


def scene():
    rng = np.random.default_rng(0)
    nuclei = (np.hypot(Y % 10 - 5, X % 10 - 5) < 3) & (Y < 60)
    shapes = {"trap": (abs(Y - 60) < 6) & (X < 30), "dapi": nuclei, "shg": Y >= 60}
    return {name: rng.poisson(3 + 50 * each, (3, *Y.shape)) for name, each in shapes.items()}


def test_default_settings_give_cell_measurements(tmp_path):
    row = features(tmp_path, scene())
    assert (row["trap_count"], row["dapi_count"]) == (1, 72)
    assert row["trap_bone_coverage"] == pytest.approx(25, abs=1)
    assert row["shg_area"] == pytest.approx(60 * 120 * 4, rel=0.01)


def test_without_shg_the_bone_is_where_all_is_dark(tmp_path):
    row = features(tmp_path, {name: each for name, each in scene().items() if name != "shg"})
    assert row["bone_mask_count"] == 1
    # The nuclei end at row 57 and the osteoclast at row 65. The mask overlaps each by two rows.
    assert row["bone_mask_area"] / 4 == pytest.approx(64 * 90 + 56 * 30, rel=0.03)
    assert 20 < row["trap_bone_coverage"] < 35


def test_named_masks_replace_the_thresholds(tmp_path):
    masks = {"bone_mask": X < 30, "osteoclasts_mask": Y < 0, "other_mask": (Y < 12) & (X < 40)}
    more = '[features]\ncells = [{ use = "cells", masks = { dapi = "other_mask" } }]'
    row = features(tmp_path, scene(), masks, more)
    assert (row["trap_count"], row["trap_bone_coverage"]) == (0, 0)
    assert (row["dapi_count"], row["dapi_bone_coverage"]) == (1, 10)
    assert row["shg_area"] == 30 * 120 * 4


def test_a_mask_with_a_channels_name_must_say_what_it_is_for(tmp_path):
    step = '[[steps]]\nuse = "segment"\nsegmenter = "threshold"\n'
    with pytest.raises(fusion.InputError, match='masks = "trap_mask"'):
        features(tmp_path, scene(), more=step + 'channels = "trap"\nmasks = "trap"')


def test_masks_from_the_step_segment(tmp_path):
    step = '[[steps]]\nuse = "segment"\nsegmenter = { use = "threshold", level = 200 }\n'
    for naming in ('channels = "trap"', 'channels = "trap"\nmasks = "osteoclasts"'):
        row = features(tmp_path, scene(), more=step + naming)
        assert (row["trap_count"], row["trap_bone_coverage"], row["dapi_count"]) == (0, 0, 72)
