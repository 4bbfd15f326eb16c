import numpy as np
import pandas as pd
import pytest
import SimpleITK
import tifffile
from matplotlib.figure import Figure
from PIL import Image
from scipy.io import savemat

import fusion
from fusion_plugins.analyses.specimens.figure import _picture
from fusion_plugins.demos import skin
from fusion_plugins.modalities.rsom import Rsom

CHANNELS = ["epidermis_2d", "dermis_2d", "epidermis_3d", "dermis_3d"]
VOXEL = dict(zip("zyx", skin.VOXEL, strict=True))
BANDS = {"low": "lf", "high": "hf"}


@pytest.fixture(scope="module")
def scan():
    rng = np.random.default_rng(0)
    drawn = skin.graph(rng, 0.4)
    return drawn, skin.scanned(drawn, rng)


def segmented(bands, spacing=VOXEL, masks=None, **settings):
    modality, dims = Rsom(**settings), "zyx"[-bands[0].ndim :]
    images = [fusion.as_image(band, dims, spacing=spacing, unit="µm") for band in bands]
    channels = modality.channels(dict(zip(("low", "high"), images, strict=False)))
    sample = fusion.Sample("scan", channels, masks or {})
    sample = fusion.create(fusion.Step, "skin_projection").apply(sample)
    return fusion.create(fusion.Step, "skin", **settings).apply(sample)


def table_of(folder, row, rsom=None, **cohort):
    pd.DataFrame([{"subject": "a", **row}]).to_csv(folder / "manifest.csv", index=False)
    study = {
        "cohort": {"manifest": folder / "manifest.csv", "subject": "subject", **cohort},
        "modalities": {"rsom": {"bands": BANDS} if rsom is None else rsom},
    }
    return fusion.feature_table(fusion.Study.checked(study), jobs=1)


def test_three_formats_give_the_same_64_features_of_the_drawn_graph(scan, tmp_path):
    drawn, bands = scan
    for name, band in zip(BANDS.values(), bands, strict=True):
        savemat(tmp_path / f"{name}.mat", {"R": band.transpose(0, 2, 1).astype(float)})
        tifffile.imwrite(tmp_path / f"{name}.tif", band)
        volume = SimpleITK.GetImageFromArray(band)
        volume.SetSpacing([size / 1000 for size in skin.VOXEL[::-1]])
        SimpleITK.WriteImage(volume, tmp_path / f"{name}.nii")
    sizes = {"spacing": skin.VOXEL, "unit": "um"}
    formats = {"mat": {"axes": "zxy", **sizes}, "tif": {"axes": "zyx", **sizes}, "nii": {}}
    first, *others = (
        table_of(tmp_path, {name: f"{name}.{suffix}" for name in BANDS.values()}, **cohort)
        for suffix, cohort in formats.items()
    )
    assert first["channel"].values.tolist() == np.repeat(CHANNELS, 16).tolist()
    assert set(first["extractor"].values) == {"vessels"}
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-5)
    found = dict(zip(first["name"].values, first.values[0], strict=True))
    for view in ("2d", "3d"):
        assert found[f"epidermis_{view}_vessels"] == pytest.approx(len(drawn.capillaries), abs=1)
        assert found[f"dermis_{view}_junctions"] == pytest.approx(drawn.junctions, abs=1)
        assert found[f"dermis_{view}_diameter"] == pytest.approx(44, rel=0.1)
    assert found["epidermis_3d_diameter"] == pytest.approx(28, rel=0.1)
    length = np.linalg.norm(np.diff(drawn.dermal, axis=1), axis=2).sum()
    assert found["dermis_3d_length"] == pytest.approx(length, rel=0.1)


def test_another_image_of_the_study_keeps_its_radiomics(scan, tmp_path):
    for name, band in zip(("lf", "hf", "photo"), [*scan[1], scan[1][0]], strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", band.max(axis=1) // (1 + (name == "photo")))
    row = {name: f"{name}.tif" for name in ("lf", "hf", "photo")}
    table = table_of(tmp_path, row, spacing=[10, 15], unit="um")
    assert set(zip(table["channel"].values, table["extractor"].values, strict=True)) == {
        ("epidermis_2d", "vessels"),
        ("dermis_2d", "vessels"),
        ("photo", "radiomics"),
    }


def test_a_projection_alone_and_any_gain_give_the_volumes_2d_masks(scan):
    low, high = scan[1]
    whole = segmented([low, high])
    flat = segmented([low.max(axis=1) * 8.0, high.max(axis=1) / 4], {"y": 10, "x": 15})
    assert list(flat.images) == CHANNELS[:2]
    for name in flat.images:
        assert (flat.images[name] == whole.images[name]).all()
        assert (flat.masks[name] == whole.masks[name]).all()


@pytest.mark.parametrize("by_slice", [True, False])
@pytest.mark.parametrize("melanin", [0.3, 2])
def test_the_layer_follows_a_tilted_sheet_which_is_no_vessel(by_slice, melanin):
    z, y, x = np.ogrid[:100, :20, :120]
    top = 15 + 0.1 * x + 0.1 * y
    sheet, vessel = (z >= top) & (z < top + 15), np.hypot((z - 70) / 2, y - 10) + 0 * x < 1.5
    band = melanin * sheet + vessel + np.random.default_rng(0).normal(0, 0.02, sheet.shape)
    sample = segmented([band], plexus=0, by_slice=by_slice)
    layer = sample.masks["epidermis_3d"].values
    assert (layer & sheet).sum() / (layer | sheet).sum() > 0.8
    assert sample.images["epidermis_3d"].sum() < 0.05 * sheet.sum()
    assert sample.images["dermis_3d"].values[vessel].mean() > 0.9


def skin_with(vessels, channel="dermis_3d"):
    """Under a sheet of melanin, in voxels of 5 µm."""
    z = np.arange(len(vessels))[:, None, None]
    band = vessels + 0.4 * ((z > 10) & (z < 30))
    return segmented([band], dict.fromkeys("zyx", 5)).images[channel]


@pytest.mark.parametrize("width", [15, 30, 45, 60])
@pytest.mark.parametrize("power", [1, 2, 8])
def test_a_vessel_has_its_width_at_half_maximum(width, power):
    z, y, x = np.ogrid[:120, :40, :160]
    away = 5 * np.hypot(0.96 * (z - 60) - 0.28 * x, y - 19.3)
    # The nearest slice is 1.5 µm off the axis, which blunts the peak of the projection.
    projected = 2 * np.sqrt(((width / 2) ** power + 1.5**power) ** (2 / power) - 1.5**2)
    for channel, expected in (("dermis_2d", projected), ("dermis_3d", width)):
        mask = skin_with(0.5 ** (2 * away / width) ** power, channel)
        found = fusion.extract([mask], "vessels").iloc[0]
        assert (found["vessels"], found["junctions"]) == (1, 0)
        assert found["diameter"] == pytest.approx(expected, rel=0.1)


def test_a_branch_under_half_as_bright_stays_joined():
    z, y, x = np.ogrid[:130, :30, :120]
    trunk = 0.5 ** (((z - 60) ** 2 + (y - 15) ** 2) / 16)
    branch = 0.45 * 0.5 ** (((x - 60) ** 2 + (y - 15) ** 2) / 16) * (z > 60)
    found = fusion.extract([skin_with(np.maximum(trunk, branch))], "vessels")
    assert found.loc[0, ["vessels", "junctions", "branches_j2e"]].tolist() == [1, 1, 3]


def test_a_run_by_scale_shows_typical_samples_and_skeletons(tmp_path):
    study = fusion.create(fusion.Demo, "rsom", subjects=12).write(tmp_path, 0)
    cohort, _ = study.read_text(encoding="utf-8").split("[compare]")
    compare = '[compare]\nby = "scale"\nmodels = ["ridge"]\nrepeats = 1\nexplain = true'
    study.write_text(cohort + compare, encoding="utf-8")
    result = fusion.run(study, jobs=1)
    assert set(result.summary["views"]) == {"micro", "meso", "macro"}
    assert set(result.explanations["composites"].table["channel"]) == set(CHANNELS)
    assert "before any step" not in result.explanations["composites"].caption
    assert len(result.explanations["vessels"].table) > 10


def test_noise_and_blank_scans_have_no_skin():
    noise = np.random.default_rng(0).normal(size=(80, 20, 60))
    for band in (noise, abs(noise), np.zeros(noise.shape), np.full(noise.shape, np.nan)):
        sample = segmented([band, band[::-1]])
        assert not any(mask.any() for mask in sample.masks.values())


def test_an_upside_down_volume_is_named_and_not_measured(scan):
    sample = segmented([band[::-1] for band in scan[1]])
    for channel in CHANNELS:
        assert not sample.masks[channel].any()
        assert "upside down" in sample.emptied[channel]


def is_called_upside_down(projections, spacing=(10, 15), **settings):
    sample = segmented(projections, dict(zip("yx", spacing, strict=True)), **settings)
    is_named = "upside down" in sample.emptied["dermis_2d"]
    assert sample.masks["epidermis_2d"].any() != is_named
    return is_named


@pytest.mark.parametrize("damage", [0, 0.5, 1])
@pytest.mark.parametrize("slope", [0, 0.2])
def test_an_upside_down_projection_is_named_too(damage, slope):
    rng = np.random.default_rng(0)
    rows = np.arange(140)[:, None] - (slope * np.arange(skin.SHAPE[2])).astype(int)
    bands = [
        np.take_along_axis(band.max(axis=1), rows * ((rows > 0) & (rows < len(band))), axis=0)
        for band in skin.scanned(skin.graph(rng, damage), rng)
    ]
    assert not is_called_upside_down(bands)
    assert is_called_upside_down([band[::-1] for band in bands])
    assert not is_called_upside_down([band[::-1] for band in bands], check_projection=False)


@pytest.mark.parametrize("thickness", [3, 15])
def test_neither_a_hair_nor_a_deep_wide_vessel_turns_a_projection(thickness):
    z, x = np.ogrid[:120, :128]
    sheet = 0.3 * ((z >= 30) & (z < 30 + thickness)) + 0 * x
    hair, deep = 0.5 ** ((z - 0.3 * x) ** 2 / 2) * (z < 30), 0.5 ** ((z - 90) ** 2 / 25)
    oblique = 0.5 ** ((z - 60 - 0.4 * x) ** 2 / 4)
    for band in (sheet, sheet + deep, sheet + hair + oblique):
        assert not is_called_upside_down([band])


@pytest.mark.parametrize(
    ("composite", "shown"),
    [
        ("magenta_green", ("low", "high", "low")),
        ("red_green", ("low", "high", None)),
        ("green_red", ("high", "low", None)),
    ],
)
def test_the_composite_has_the_colours_that_it_is_named_for(scan, composite, shown):
    bands = {
        name: fusion.as_image(band.max(axis=1), "yx", spacing={"y": 10, "x": 15}, unit="µm")
        for name, band in zip(BANDS, scan[1], strict=True)
    }
    before = fusion.create(fusion.Step, "skin_projection").apply(fusion.Sample("scan", bands))
    settings = dict(Rsom(composite=composite, red="high").proposed_steps()[1])
    step = fusion.create(fusion.Step, settings.pop("use"), **settings)
    (exhibit,) = step.explain({"scan": (before, step.apply(before))})
    exhibit.draw(figure := Figure())
    picture = figure.axes[0].images[0].get_array()
    for colour, name in zip(np.moveaxis(picture, 2, 0), shown, strict=True):
        np.testing.assert_allclose(
            colour, bands[name] / bands[name].max() if name else 0, atol=1e-6
        )
    assert f"low frequencies in {composite.partition('_')[0]}" in exhibit.caption


def test_a_region_narrows_the_layers(scan):
    left = np.broadcast_to(np.arange(skin.SHAPE[2]) < 60, skin.SHAPE)
    sample = segmented(scan[1], masks={"low": fusion.as_image(left, "zyx")})
    for mask in sample.masks.values():
        assert mask[..., :60].any()
        assert not mask[..., 60:].any()


@pytest.mark.parametrize(
    ("names", "unit", "message"),
    [
        (("a", "b"), "µm", "by their frequencies"),
        (("x_red", "x_green", "x_blue"), "µm", 'Set red = "low"'),
        (("low", "high"), "pixel", "Give `spacing`"),
    ],
)
def test_unclear_input_is_refused(names, unit, message):
    with pytest.raises(fusion.InputError, match=message):
        Rsom().channels(dict.fromkeys(names, fusion.as_image(np.ones((40, 4)), "yx", unit=unit)))


@pytest.mark.parametrize(
    ("cohort", "rsom", "message"),
    [
        ({"spacing": [10, 15]}, {}, "no voxel size along z"),
        ({"unit": "mm"}, {}, "400,000 µm deep"),
        ({"spacing": [0.01, 0.02, 0.015]}, {}, "0.4 µm deep"),
        ({}, {"layers": "mistyped"}, "mistyped is not a trained segmenter"),
    ],
)
def test_slips_in_the_study_are_named(tmp_path, cohort, rsom, message):
    for name in BANDS.values():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.ones((40, 8, 20), np.uint8))
    cohort = {"axes": "zyx", "spacing": skin.VOXEL, "unit": "um", **cohort}
    with pytest.raises(fusion.InputError, match=message):
        table_of(tmp_path, {"lf": "lf.tif", "hf": "hf.tif"}, {"bands": BANDS, **rsom}, **cohort)


@pytest.mark.parametrize("axis", [1, 2])
def test_real_projections_agree_with_their_published_overlay(data, tmp_path, axis):
    figure = np.array(Image.open(next(data.glob(f"rsom-mip/*ax{axis}.png"))))[..., :3]
    plain, overlay = (half[4:-4, 4:-4] for half in np.split(figure, 2, axis=1))
    Image.fromarray(plain).save(tmp_path / "scan.png")
    table = table_of(tmp_path, {"rsom": "scan.png"}, {"red": "low"}, spacing=[1.5, 6], unit="um")
    assert table.shape == (1, 32)
    assert np.isfinite(table).all()

    sample = segmented([plain[..., 0], plain[..., 1]], {"y": 1.5, "x": 6})
    tinted = overlay[..., 2] > 50
    veiled = tinted & (overlay.min(axis=2) > 100) & (tinted.mean(axis=1, keepdims=True) > 0.9)
    layer, vessels = sample.masks["epidermis_2d"].values, sample.images["dermis_2d"].values
    theirs = tinted & sample.masks["dermis_2d"].values
    dices = [
        2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in ((layer, veiled), (vessels, theirs))
    ]
    assert min(dices) > 0.5
    for spacing in ((1.5, 6), (3, 12), (4, 20), (10, 15), (20, 20)):
        assert not is_called_upside_down([plain[..., 0], plain[..., 1]], spacing)
        assert is_called_upside_down([plain[::-1, :, 0], plain[::-1, :, 1]], spacing)


def test_two_unets_learn_from_projections_and_segment_volumes(tmp_path):
    pytest.importorskip("keras")
    study = fusion.create(fusion.Demo, "rsom", subjects=8).write(tmp_path, 0)
    manifest = pd.read_csv(tmp_path / "manifest.csv")[:3]
    manifest.to_csv(tmp_path / "manifest.csv", index=False)
    tubeness = {"use": "tubeness", "sigmas": [12, 20, 32], "pixel": [10, 15]}
    filtered = fusion.segment(tubeness, study, tmp_path / "filter", channels="grey_2d")
    upper = np.broadcast_to(np.arange(112)[:, None] < 35, (112, 128))
    for name, layer in (("epidermis", upper), ("dermis", ~upper)):
        manifest[name] = manifest["subject"] + f"_{name}.tif"
        for shift, file in enumerate(manifest[name]):
            tifffile.imwrite(tmp_path / file, np.roll(layer, shift, 0).astype(np.uint8))
    manifest["filtered"] = "filter/" + filtered["grey_2d_mask"]
    manifest.to_csv(tmp_path / "manifest.csv", index=False)
    unet = {"use": "unet", "width": 2, "depth": 1, "epochs": 1, "least_steps": 2}
    unet |= {"tversky": 0, "gap_weight": 0, "threshold": "otsu", "turns": False}
    for name, masks in (("layers", ["epidermis", "dermis"]), ("vessels", "filtered")):
        fusion.train_segmenter(
            study, tmp_path / name, segmenter=unet, masks=masks, channels="grey_2d", jobs=1
        )

    bands = [tifffile.imread(tmp_path / manifest[band][0]) for band in ("low", "high")]
    sample = segmented(bands, layers=tmp_path / "layers", vessels=tmp_path / "vessels")
    grey = np.mean([band / band.max() for band in bands], axis=0, dtype=np.float32)
    slices = fusion.Sample("slices", {"grey_2d": fusion.as_image(grey.swapaxes(0, 1), "zyx")})
    direct = fusion.SegmentationModel.read(tmp_path / "layers").segment(slices)["epidermis"]
    assert (direct.values.swapaxes(0, 1) == sample.masks["epidermis_3d"].values).mean() > 0.999
    with pytest.raises(fusion.InputError, match="--mask epidermis"):
        segmented(bands, layers=tmp_path / "vessels")

    models = 'layers = "layers", vessels = "vessels", bands ='
    study.write_text(study.read_text().replace("bands =", models))
    table = fusion.feature_table(study, jobs=1)
    assert table["train_only"].sum() >= 2
    assert set(table["extractor"].values) == {"vessels"}


def test_a_specimen_is_shown_from_the_side_as_its_maximum_projection():
    volume, expected = np.zeros((6, 4, 5)), np.zeros((6, 5))
    volume[1, 0, 2], volume[1, 3, 2], volume[4, 2, 0], volume[4, 1, 0] = 3, 7, 5, np.nan
    expected[1, 2], expected[4, 0] = 7, 5
    spacing = (4.0, 10.0, 20.0)
    band = fusion.as_image(volume, "zyx", spacing=dict(zip("zyx", spacing, strict=True)), unit="µm")
    mask = np.zeros(volume.shape, bool)
    mask[:, 0] = mask[0] = True
    mask[5] = False
    region = fusion.Region.of(volume, mask, spacing)
    side = _picture(Rsom().channels({"signal": band})["signal"], region)
    np.testing.assert_array_equal(side.pixels, expected)
    assert side.mask.tolist() == [[True] * 5] * 5 + [[False] * 5]
    assert (side.z, side.extent) == (None, (6 * 4, 5 * 20))
    assert _picture(band, region).pixels.shape == (4, 5)
