"""Folders of numbered files, and parts of files."""

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from fusion import InputError, read_image
from tests.features.cohorts import feature, noise, table_of, write


def folder_of(folder, names):
    folder.mkdir(exist_ok=True)
    for at, name in enumerate(names):
        Image.fromarray(noise(at)).save(folder / name)
    return folder


@pytest.mark.parametrize(
    ("name", "axes", "dim"),
    [("bone-microct/slices", "zyx", "z"), ("srs-celegans/CElegans", "cyx", "channel")],
)
def test_real_folders(data, name, axes, dim):
    image = read_image(data / name, axes=axes)
    assert image.dims == (dim, "y", "x")
    assert_array_equal(image.values, tifffile.imread(sorted((data / name).iterdir())), strict=True)
    with pytest.raises(InputError, match="Set `axes`"):
        read_image(data / name)


@given(st.integers(0, 998), st.integers(1, 5), st.sampled_from(["{}.png", "P7 s{:03}_c2.tif"]))
def test_files_go_in_the_order_of_their_numbers(tmp_path_factory, start, step, pattern):
    numbers = range(start, start + 12 * step, step)
    folder = folder_of(tmp_path_factory.mktemp("stack"), map(pattern.format, numbers))
    for stray in ("overview.png", "._1.png", "scan1.log", "preview2.jpg"):
        (folder / stray).write_text("stray")
    assert_array_equal(read_image(folder, axes="zyx"), [noise(at) for at in range(12)])
    assert read_image(folder, axes="cyx").channel.values.tolist() == list(map(str, numbers))


def test_bands_may_be_irregular_and_slices_may_not(tmp_path):
    folder_of(tmp_path, ["2845.tif", "2930.tif", "3060.tif"])
    assert read_image(tmp_path, axes="cyx").channel.values.tolist() == ["2845", "2930", "3060"]
    with pytest.raises(InputError, match=r"gap between 2930\.tif and 3060\.tif"):
        read_image(tmp_path, axes="zyx")


@pytest.mark.parametrize("axes", ["zyx", "cyx"])
@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("1.png 2.png 4.png", "gap between 2.png and 4.png"),
        ("a1.png a2.png b1.png", "2 series of names, such as a1.png, b1.png"),
        ("1.png 2.png 1.tif 2.tif", "2 series of names"),
        ("z1c1.png z1c2.png z2c1.png", "More than one number changes"),
        ("1.png 01.png 2.png", "01.png and 1.png have the same number"),
        ("1.png", "no series of numbered images"),
    ],
)
def test_doubtful_names_are_refused(tmp_path, names, words, axes):
    with pytest.raises(InputError, match=words):
        read_image(folder_of(tmp_path, names.split()), axes=axes)


def test_an_unlike_or_damaged_file_is_named(tmp_path):
    folder_of(tmp_path, ["1.tif", "2.tif"])
    for pixels, words in [(noise(0, (8, 9)), "shape"), (noise(0) / 2, "numeric type")]:
        tifffile.imwrite(tmp_path / "3.tif", pixels)
        with pytest.raises(InputError, match=f"1.tif and 3.tif differ in {words}"):
            read_image(tmp_path, axes="zyx")
    (tmp_path / "3.tif").write_text("damaged")
    with pytest.raises(InputError, match=r"3\.tif: It is truncated"):
        read_image(tmp_path, axes="zyx")


def test_colour_slices_and_volumes_as_bands(tmp_path):
    pixels = noise(0, (2, 4, 5, 3)).astype(np.uint8)
    for kind in ("colour", "volumes"):
        (tmp_path / kind).mkdir()
    for at, each in enumerate(pixels):
        Image.fromarray(each).save(tmp_path / f"colour/{at}.png")
        volume = sitk.GetImageFromArray(each, isVector=False)
        volume.SetOrigin((1, 2, 3))
        sitk.WriteImage(volume, tmp_path / f"volumes/{at}.mhd")
    assert_array_equal(read_image(tmp_path / "colour", axes="zyx"), np.moveaxis(pixels, 3, 0))
    bands = read_image(tmp_path / "volumes", axes="czyx")
    assert_array_equal(bands, pixels)
    assert bands.attrs["affine"][:3, 3].tolist() == [1, 2, 3]


def test_files_known_only_by_their_content(tmp_path):
    for at in range(3):
        np.savetxt(tmp_path / f"band{at}.txt", noise(at))
        (tmp_path / f"log{at}.txt").write_text("laser on")
    assert_array_equal(read_image(tmp_path, axes="cyx"), [noise(at) for at in range(3)])


def test_the_cache_sees_changed_and_added_files(tmp_path):
    manifest = write(tmp_path / "m.csv", "subject,label,ct", "P0,a,stack")
    folder_of(tmp_path / "stack", ["1.tif", "2.tif"])
    for name in ("2.tif", "2.tif", "3.tif"):
        pixels = tifffile.imread(tmp_path / "stack/2.tif") + 9
        tifffile.imwrite(tmp_path / "stack" / name, pixels)
        expected = tifffile.imread(sorted((tmp_path / "stack").iterdir())).mean()
        table = table_of(manifest, {"axes": "zyx"})
        assert feature(table, "ct_firstorder_Mean") == pytest.approx([expected])


@pytest.mark.parametrize("name", ["labels.png", "labels.tif", "labels.nrrd"])
def test_a_masks_part_is_a_label(tmp_path, name):
    labels = np.repeat(np.arange(4, dtype=np.uint8), 16).reshape(8, 8)
    sitk.WriteImage(sitk.GetImageFromArray(labels), tmp_path / name)
    folder_of(tmp_path, ["a.png"])

    def mean(image, part):
        row = f"P0,a,{image},{name}#{part}"
        table = table_of(write(tmp_path / "m.csv", "subject,label,ct,mask", row), {"mask_label": 2})
        return feature(table, "ct_firstorder_Mean")

    for label in (1, 3):
        assert mean("a.png", label) == pytest.approx([noise(0)[labels == label].mean()])
    for image, part, words in [
        ("a.png", 7, "no label 7"),
        ("a.png", "tumour", "no part 'tumour'"),
        ("a.png#2", 1, "no part"),
    ]:
        with pytest.raises(InputError, match=words):
            mean(image, part)
