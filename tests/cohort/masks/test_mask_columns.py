"""Masks are not measured as images, and a region holds for all of its modality."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import fusion
from fusion.cohort.masks.content import Content, content_of
from tests.cohort.studies import features, texture, tiff

BOX = np.zeros((16, 16), "u1")
BOX[4:8, 4:9] = 1
TPEF = {"tpef": {"bands": {"nadh": "blue", "fad": "green"}}}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def images(count=3):
    return [tiff(f"{n}.tif", texture(n)) for n in range(count)]


def outlines(pixels=BOX, count=3):
    return [tiff(f"outline{n}.tif", np.roll(pixels, n, axis=0)) for n in range(count)]


@pytest.mark.parametrize("header", ["roi", "x_seg", "GTV", "annotation"])
@pytest.mark.parametrize(
    "pixels", [BOX, 255 * BOX, BOX.astype("f4"), BOX + 2 * np.roll(BOX, 7, axis=0)]
)
def test_a_column_of_masks_is_refused_under_any_header(header, pixels):
    with pytest.raises(fusion.InputError, match=f"column {header} are masks.*'x_mask'"):
        features({"x": images(), header: outlines(pixels)})


def test_coloured_masks_are_masks_too():
    for n in range(3):
        Image.fromarray(np.roll(BOX, n, axis=0)[..., None] * np.uint8([200, 0, 90])).save(
            f"{n}.png"
        )
    with pytest.raises(fusion.InputError, match="are masks"):
        features({"x": images(), "drawn": [f"{n}.png" for n in range(3)]})


def test_a_mask_in_a_column_of_images_is_named():
    with pytest.raises(fusion.InputError, match=r"these are masks: outline0\.tif"):
        features({"x": [*images(), *outlines(count=1)]})


def test_masks_are_measured_if_the_user_or_an_extractor_asks():
    columns = {"x": images(), "roi": outlines()}
    named = features(columns, cohort={"images": ["x", "roi"]})
    assert named["roi_firstorder_Mean"].tolist() == pytest.approx([20 / 256] * 3)
    assert features(columns, "cells")["roi_count"].tolist() == [1, 1, 1]
    assert "roi_vessels" in features(columns, "vessels")


def test_cropped_images_under_the_header_roi_are_images():
    crops = [tiff(f"crop{n}.tif", BOX * texture(10 + n)) for n in range(3)]
    assert "roi_firstorder_Mean" in features({"x": images(), "roi": crops})


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.2, 2, 20])
def test_photon_counts_are_no_mask(rate):
    for seed in range(20):
        counts = np.random.default_rng(seed).poisson(rate, (64, 64))
        assert content_of(counts) in (Content.INTENSITIES, Content.BLANK)


def test_real_masks_and_images_are_told_apart(data):
    for folder, masks in [("chase-db1", "mask"), ("sts-pet-ct-mr", "mask"), ("pshg-breast", "-")]:
        header, *rows = (data / folder / "manifest.csv").read_text().splitlines()
        for column, cell in zip(header.split(","), rows[0].split(","), strict=True):
            if (data / folder / cell).is_file():
                content = content_of(fusion.read_image(data / folder / cell).values)
                assert content == (Content.BINARY if masks in column else Content.INTENSITIES)
    labels = next((data / "nuclei-stardist").glob("*mask*"))
    assert content_of(tifffile.imread(labels)) == Content.LABELS


@pytest.mark.parametrize("header", ["mask", "x_mask", "Mask X"])
@pytest.mark.parametrize("cell", ["", "NA", "to do"])
def test_a_mask_column_without_files_is_refused(header, cell):
    with pytest.raises(fusion.InputError, match=f"mask column '{header}' names no file"):
        features({"x": images(), header: [cell] * 3})


def field():
    """Cells of redox ratio 0.25 fill the left quarter. The background's ratio is about 0.5."""
    rng, inside = np.random.default_rng(0), np.broadcast_to(np.arange(64) < 16, (64, 64))
    bands = [rng.poisson(np.where(inside, counts, 3)).astype("u2") for counts in (300, 100)]
    tiff("cells.tif", inside.astype("u1"))
    tiff("both.tif", np.stack(bands))
    return {"blue": [tiff("blue.tif", bands[0])], "green": [tiff("green.tif", bands[1])]}


def means(frame, *channels):
    return [frame[f"{channel}_firstorder_Mean"].iloc[0] for channel in channels]


@pytest.mark.parametrize(
    "step",
    [
        {"use": "segment", "segmenter": "threshold", "channels": "nadh", "as_regions": True},
        {"use": "segment", "segmenter": "threshold", "as_regions": True},
        {"use": "threshold", "channels": "fad"},
        {"use": "threshold"},
    ],
)
def test_a_region_that_a_step_draws_holds_for_the_whole_modality(step):
    found = features(
        field() | {"x": [tiff("x.tif", texture(0, (64, 64)))]}, modalities=TPEF, steps=[step]
    )
    assert means(found, "nadh", "fad", "redox") == pytest.approx([300, 100, 0.25], rel=0.1)
    if "channels" in step:
        assert means(found, "x") == pytest.approx([texture(0, (64, 64)).mean()])


def test_a_step_can_keep_its_region_to_one_channel():
    step = {"use": "threshold", "channels": "nadh", "whole_modality": False}
    found = features(field(), modalities=TPEF, steps=[step])
    assert means(found, "nadh", "fad") == pytest.approx([300, 27.25], rel=0.02)


@pytest.mark.parametrize("owner", ["blue", "green", "nadh", "redox", "tpef"])
def test_a_mask_of_any_part_of_a_modality_holds_for_all_of_it(owner):
    whole = tiff("whole.tif", np.ones((64, 64), "u1"))
    found = features(field() | {"mask": [whole], f"{owner}_mask": ["cells.tif"]}, modalities=TPEF)
    assert means(found, "nadh", "fad", "redox") == pytest.approx([300, 100, 0.25], rel=0.02)
    assert not any("No image is masked" in note for note in found.attrs["notes"])


def test_a_mask_of_one_channel_of_a_file_holds_for_its_other_channels():
    field()
    columns = {"x": ["both.tif"] * 2, "x_1_mask": ["cells.tif", ""], "subject": ["s"] * 2}
    found = features(columns | {"sample": ["drawn", "not drawn"]})
    assert means(found, "x_1", "x_2") == pytest.approx([300, 100], rel=0.02)
    assert found.iloc[1:].isna().all(axis=None)


def test_each_band_keeps_a_mask_of_its_own():
    columns = field() | {"blue_mask": ["cells.tif"]}
    rest = tiff("rest.tif", 1 - tifffile.imread("cells.tif"))
    found = features(columns | {"green_mask": [rest]}, modalities=TPEF)
    assert means(found, "nadh", "fad", "redox") == pytest.approx([300, 3, 0.25], rel=0.05)


@pytest.mark.parametrize("header", ["tpef_mask", "nadh_mask", "redox_mask", "tumour_mask"])
def test_an_empty_mask_column_of_a_modality_or_a_structure_is_refused(header):
    with pytest.raises(fusion.InputError, match=f"mask column '{header}' names no file"):
        features(field() | {header: [""]}, modalities=TPEF)


def test_other_columns_that_mention_a_mask_stop_nothing():
    assert len(features({"x": images(), "wore_mask": ["yes", "no", ""]})) == 3
    assert len(features({"x": images(), "mask": outlines(), "node_mask": [""] * 3})) == 3


@pytest.mark.parametrize("header", ["mask_path", "Mask file", "mask_filename"])
def test_a_column_of_paths_to_masks_is_not_passed_over(header):
    with pytest.raises(fusion.InputError, match=f"'{header}' would mask no image"):
        features({"x": images(), header: outlines()})


def test_a_region_in_alpha_is_no_image():
    Image.fromarray(np.dstack([np.full_like(BOX, 255)] * 3 + [255 * BOX])).save("roi.png")
    with pytest.raises(fusion.InputError, match="column roi are masks"):
        features({"x": images(1), "roi": ["roi.png"]})


def hills(seed):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(256, 256)), 12)
    return (field - field.mean()) / field.std()


def as_jpeg(pixels):
    Image.fromarray(pixels).save("mask.jpg", quality=80)
    return fusion.read_image("mask.jpg").values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "save",
    [
        lambda inside: inside + 1,
        lambda inside: 2 * inside - 1,
        lambda inside: as_jpeg(np.uint8(255) * inside),
        lambda inside: gaussian_filter(255.0 * inside, 0.6).round().astype("u1"),
    ],
    ids=["from one", "signed", "JPEG", "smoothed"],
)
def test_masks_are_known_however_they_were_saved(save, seed):
    assert content_of(save(hills(seed) > 0.6)) in (Content.BINARY, Content.LABELS)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "draw",
    [
        lambda height, noise: np.pad(np.where(height > 1.8, noise, 255), 1),
        lambda height, noise: np.pad(np.where(height > 1.8, noise, 7), 1),
        lambda height, noise: np.clip(1.5 * height, 0, None).round(),
        lambda height, noise: np.random.default_rng(0).integers(0, 2, noise.shape),
    ],
    ids=["biopsy on white", "offset", "dim and smooth", "one bit of noise"],
)
def test_images_with_flat_areas_are_no_masks(draw, seed):
    pixels = draw(hills(seed), texture(seed, (256, 256))).astype("u1")
    assert content_of(pixels) == Content.INTENSITIES
