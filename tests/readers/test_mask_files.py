"""Masks in Slicer's segments, in alpha, and beside photographs that are displayed turned."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from fusion import InputError, as_image, read_image
from fusion.cohort.images.address import Address
from fusion.cohort.images.loading.load_sample import Loader
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from tests.features.cohorts import table_of, write
from tests.readers.drawings import write_drawing

REGION = np.zeros((24, 32), bool)
REGION[2:9, 5:20] = True
PLAIN = as_image(np.zeros(REGION.shape), ("y", "x"))
SQUARE = [[2, 2], [8, 2], [8, 8], [2, 8]]


def region(path, image=PLAIN, label=None, part=None, **choices):
    choices = ReadOptions(mask_label=label, **choices)
    loader = Loader(Readers.installed(), [], None, [], [], choices)
    return loader.mask(Address(path, part), choices, image)


def segmentation(path, layers, *segments):
    """`layers` lie along the last axis. Each segment is a name, a layer and a label value."""
    volume = sitk.GetImageFromArray(layers.astype(np.uint8).squeeze(), isVector=layers.shape[3] > 1)
    volume.SetOrigin((3, 2, 1))
    for number, segment in enumerate(segments):
        for field, value in zip(("Name", "Layer", "LabelValue"), segment, strict=False):
            volume.SetMetaData(f"Segment{number}_{field}", str(value))
    sitk.WriteImage(volume, path)
    return path


@pytest.fixture
def scan(tmp_path):
    """The segmentations are cropped to [1:5, 2:8, 3:11] of it."""
    volume = sitk.GetImageFromArray(np.zeros((6, 10, 12), np.uint8))
    sitk.WriteImage(volume, tmp_path / "scan.nrrd")
    return read_image(tmp_path / "scan.nrrd")


def uncropped(voxels):
    return np.pad(voxels, ((1, 1), (2, 2), (3, 1)))


def test_overlapping_segments_by_name_by_number_and_together(tmp_path, scan):
    layers = np.zeros((4, 6, 8, 2), np.uint8)
    layers[:2, ..., 0], layers[3, :2, :, 0], layers[1:3, :2, :2, 1] = 1, 5, 1
    listed = [("Liver", 0, 1), ("Node", 0, 5), ("Tumour é", 1, 1), ("Cyst", 0, 3)]
    path = segmentation(tmp_path / "a.seg.nrrd", layers, *listed)
    for number, (name, layer, value) in zip((1, 5, 6, 3), listed, strict=True):
        expected = uncropped(layers[..., layer] == value)
        for choice in (name.lower(), number):
            assert_array_equal(region(path, scan, choice), expected)
            assert_array_equal(region(path, scan, "Node", str(choice)), expected)
    objects = np.where(layers[..., 1], 6, layers[..., 0])
    assert_array_equal(region(path, scan, "all")["object"], uncropped(objects))
    for choice in (None, "Spleen", 2):
        with pytest.raises(InputError, match="1: Liver, 3: Cyst, 5: Node, 6: Tumour é"):
            region(path, scan, choice)


def test_older_files_have_a_layer_for_each_segment(tmp_path, scan):
    layers = np.random.default_rng(0).integers(0, 2, (4, 6, 8, 3))
    path = segmentation(tmp_path / "a.nrrd", layers, "a", "b", "c")
    for choice in ("b", 2):
        assert_array_equal(region(path, scan, choice), uncropped(layers[..., 1]))


def test_an_only_segment_needs_no_choice_and_stands_for_no_other(tmp_path, scan):
    layers = np.full((4, 6, 8, 1), 2)
    path = segmentation(tmp_path / "a.seg.nrrd", layers, ("Unused", 0, 1), ("Liver", 0, 2))
    assert region(path, scan).sum() == layers.size
    with pytest.raises(InputError, match="no part 'Tumour'"):
        region(path, scan, "Tumour")


def test_real_segments_equal_their_layers(data):
    folder = data / "formats/slicer"
    image, path = read_image(folder / "CTChest4.nrrd"), folder / "SegmentationOverlapping.seg.nrrd"
    layers = sitk.GetArrayFromImage(sitk.ReadImage(path))
    assert_array_equal(region(path, image, "ribs"), layers[..., 0] == 1)
    assert_array_equal(region(path, image, "overlapping sphere"), layers[..., 1] == 1)
    assert_array_equal(region(path, image, "all"), layers.any(axis=3))


@pytest.mark.parametrize("name", ["a.roi", "a.json", "a.geojson"])
@pytest.mark.parametrize("label", ["Stroma", ""])
def test_an_only_drawing_does_not_stand_in_for_another(tmp_path, name, label):
    path = write_drawing(tmp_path / name, SQUARE, label)
    assert region(path).sum() == 36
    with pytest.raises(InputError, match="no part 'Tumour'"):
        region(path, label="Tumour")


def test_a_name_needs_some_mask_that_has_names(tmp_path):
    Image.fromarray(REGION).save(picture := tmp_path / "a.png")
    drawing = write_drawing(tmp_path / "a.geojson", SQUARE, "Tumour")
    named = segmentation(tmp_path / "a.nrrd", np.ones((2, 2, 2, 1)), ("Tumour", 0, 1))

    def problems(*files, label="tumour"):
        return Readers.installed().check_mask_name(
            [*map(Address, files)], ReadOptions(mask_label=label)
        )

    assert "no mask has a region of that name: a.png" in problems(picture)[0]
    assert problems(picture, drawing) == problems(picture, named) == []
    assert problems(picture, label="all") == problems(picture, label=1) == []
    assert_array_equal(region(picture, label="Tumour"), REGION)


def painted(inside, outside, where=REGION):
    return np.where(where[..., None], inside, outside).astype(np.uint8)


PHOTOGRAPH = np.random.default_rng(0).integers(0, 256, (*REGION.shape, 3), dtype=np.uint8)
IN_ALPHA = {
    "white": painted((255, 255, 255, 255), (255, 255, 255, 0)),
    "black": painted((0, 0, 0, 255), (0, 0, 0, 0)),
    "faint": painted((255, 0, 0, 60), (0, 0, 0, 0)),
    "on hidden white": painted((255, 0, 0, 255), (255, 255, 255, 0)),
    "cut out": np.dstack([PHOTOGRAPH, REGION * np.uint8(255)]),
    "opaque": painted((255, 255, 255, 255), (0, 0, 0, 255)),
    "translucent": painted((255, 0, 0, 128), (0, 0, 0, 128)),
    "unused alpha": painted((255, 255, 255, 0), (0, 0, 0, 0)),
    "clear margin": painted((9, 9, 9, 255), painted((0, 0, 0, 255), 0, np.roll(REGION, 9, 0))),
}


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("kind", IN_ALPHA)
def test_alpha_marks_the_region(tmp_path, name, mode, kind):
    Image.fromarray(IN_ALPHA[kind]).convert(mode).save(tmp_path / name)
    assert_array_equal(region(tmp_path / name), REGION)
    assert "alpha" not in read_image(tmp_path / name).coords


@pytest.mark.parametrize("clear", [0, 1])
@pytest.mark.parametrize("bits", [1, 8])
def test_a_transparent_entry_of_a_palette_is_outside(tmp_path, clear, bits):
    picture = Image.fromarray(np.where(REGION, 1 - clear, clear).astype(np.uint8))
    picture.putpalette([255, 255, 255] * 2)
    picture.save(tmp_path / "a.png", transparency=clear, bits=bits)
    assert_array_equal(region(tmp_path / "a.png"), REGION)


def test_labels_and_soft_edges_on_a_transparent_ground(tmp_path):
    other = np.roll(REGION, 10, axis=0)
    pixels = painted((255, 0, 0, 255), painted((0, 0, 9, 255), (255, 255, 255, 0), other))
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    assert_array_equal(region(path, label=9), other)
    Image.fromarray(painted(255, 255).repeat(3, 2)).save(path, transparency=(255, 255, 255))
    assert not region(path).any()
    alpha = gaussian_filter(REGION * np.uint8(255), 1)
    Image.fromarray(np.dstack([np.full_like(alpha, 255), alpha])).save(path)
    assert_array_equal(region(path), alpha > 127)
    Image.fromarray(painted((0, 0, 0, 255), (255, 255, 255, 0))).save(path)
    with pytest.raises(InputError, match="either part could be the region"):
        region(path)


def test_slices_in_a_folder_may_be_wholly_transparent(tmp_path):
    for z, where in enumerate([REGION, REGION & False, ~REGION]):
        Image.fromarray(painted((0, 0, 0, 255), 0, where)).save(tmp_path / f"{z}.png")
    stack = as_image(np.zeros((3, *REGION.shape)), ("z", "y", "x"))
    assert_array_equal(region(tmp_path, stack, axes="zyx"), [REGION, REGION & False, ~REGION])


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_white_is_zero_mask_keeps_its_labels(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", REGION.astype(dtype), photometric="miniswhite")
    assert_array_equal(region(tmp_path / "a.tif"), REGION)


def photograph(path, stored, orientation):
    """Return the picture as a viewer shows it, after saving it with this orientation."""
    picture = Image.fromarray(stored * np.uint8(255))
    picture.getexif()[274] = orientation
    picture.save(path, exif=picture.getexif())
    return np.asarray(ImageOps.exif_transpose(picture)) > 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("width", [24, 32])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_masks_beside_a_turned_photograph(tmp_path, name, width, orientation):
    stored = REGION[:, :width]
    shown = photograph(tmp_path / name, stored, orientation)
    image = read_image(tmp_path / name)
    assert_array_equal(image > 127, stored)

    y, x = np.nonzero(shown)
    corners = np.array([[x.min(), y.min()], [x.max() + 1, y.max() + 1]]).tolist()
    content = {"shapes": [{"label": "a", "shape_type": "rectangle", "points": corners}]}
    content |= {"imageHeight": shown.shape[0], "imageWidth": shown.shape[1]}
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert_array_equal(region(tmp_path / "a.json", image), stored)
    assert_array_equal(region(tmp_path / "a.json", image)["object"], stored)

    photograph(path := tmp_path / "mask.png", stored, orientation)
    assert_array_equal(region(path, image), stored)
    for pixels in (shown, stored):
        Image.fromarray(pixels).save(path)
        if orientation == 1 or shown.shape != stored.shape:
            assert_array_equal(region(path, image), stored)
            continue
        with pytest.raises(InputError, match="fits in two ways"):
            region(path, image)
        assert_array_equal(region(path, image, conventions=1), pixels)


@pytest.mark.parametrize("modalities", [{}, {"he": {}}])
def test_a_study_measures_alike_however_the_photograph_lies(tmp_path, modalities):
    write_drawing(tmp_path / "a.json", [[3, 2], [20, 2], [20, 9], [3, 9]])
    Image.fromarray(PHOTOGRAPH).save(tmp_path / "upright.png")
    turned = Image.fromarray(np.rot90(PHOTOGRAPH))
    turned.getexif()[274] = 6
    turned.save(tmp_path / "turned.png", exif=turned.getexif())
    rows = ["subject,label,he,mask", "P0,a,upright.png,a.json", "P0,a,turned.png,a.json"]
    sections = {"modalities": modalities, "features": {"f": ["radiomics"]}}
    table = table_of(write(tmp_path / "m.csv", *rows), **sections)
    means = table.values[:, [name.endswith("firstorder_Mean") for name in table["name"].values]]
    assert means.size
    np.testing.assert_allclose(*means, rtol=1e-6)


def test_a_study_refuses_a_name_that_none_of_its_masks_has(tmp_path):
    Image.fromarray(PHOTOGRAPH).save(tmp_path / "a.png")
    Image.fromarray(REGION).save(tmp_path / "b.png")
    write_drawing(tmp_path / "b.json", SQUARE, "Tumour")
    rows = ["subject,label,photo,mask", "P0,a,a.png,b.png", "P0,a,a.png,b.json"]
    assert len(table_of(write(tmp_path / "m.csv", *rows), {"mask_label": "Tumour"})) == 2
    with pytest.raises(InputError, match="no mask has a region of that name"):
        table_of(write(tmp_path / "m.csv", *rows[:2]), {"mask_label": "Tumour"})
