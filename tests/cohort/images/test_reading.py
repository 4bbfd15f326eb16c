"""What holds for every format: real files, pixel sizes, memory layout and one-bit masks."""

from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

import fusion
from fusion import InputError, as_image, read_image
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from tests.features.cohorts import feature, noise, table_of, write

LARGE_FAMILY = 30


def real_files(data, readers):
    """Every file that a reader claims, but only the first and last of a large family."""
    families = {}
    for path in sorted(data.rglob("*")):
        if path.is_file() and readers.reader_of(path):
            top = path.relative_to(data).parts[0]
            families.setdefault((top, path if top == "formats" else path.suffix), []).append(path)
    for files in families.values():
        yield from files if len(files) < LARGE_FAMILY else (files[0], files[-1])


def test_every_real_file_opens_or_is_refused_by_name(data, capfd):
    readers, opened = Readers.installed(), set()
    blank = as_image(np.zeros((2048, 2048), bool), ("y", "x"))
    for path in real_files(data, readers):
        drawn_on = path.with_suffix(".jpg")
        canvas = read_image(drawn_on)[0] if drawn_on.exists() else blank
        for read in (
            partial(readers.read, choices=ReadOptions()),
            partial(readers.read, choices=ReadOptions(axes="zyx", scene="1")),
            partial(readers.read_mask, choices=ReadOptions(mask_label="all"), image=canvas),
            partial(readers.read_mask, choices=ReadOptions(mask_label="class_1"), image=canvas),
        ):
            try:
                image = read(Address(path))
            except InputError as error:
                assert str(path) in str(error)
                assert "truncated" not in str(error)
                continue
            assert image.size
            assert image.dims[-2:] == ("y", "x")
            opened.add(path.suffix)
            break
    assert opened >= {".czi", ".lif", ".nd2", ".lsm", ".dcm", ".roi", ".zip", ".json", ".geojson"}
    assert capfd.readouterr().err == ""


def sizes(path, **options):
    image = read_image(path, axes="zyx", **options)
    return pytest.approx(fusion.spacing_of(image)), image.attrs["unit"]


def test_spacing_fills_only_what_a_file_leaves_unstated(tmp_path):
    stack, given = noise(0, (5, 8, 8)), {"spacing": (0.004, 0.003, 0.002), "unit": "mm"}
    np.save(tmp_path / "bare.npy", stack)
    np.save(tmp_path / "flat.npy", stack[0])
    assert sizes(tmp_path / "bare.npy", **given) == ((0.004, 0.003, 0.002), "mm")
    assert sizes(tmp_path / "flat.npy", **given) == ((0.003, 0.002), "mm")
    assert sizes(tmp_path / "bare.npy", spacing=2, unit="um") == ((2, 2, 2), "µm")

    plane = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    (tmp_path / "slices").mkdir()
    for z, pixels in enumerate(stack):
        tifffile.imwrite(tmp_path / f"slices/{z}.tif", pixels, ome=True, metadata=plane)
    assert sizes(tmp_path / "slices", **given) == ((4, 0.5, 0.5), "µm")
    for stated, depth in (({}, 4), ({"PhysicalSizeZ": 1}, 1)):
        tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata={"axes": "ZYX"} | plane | stated)
        assert sizes(tmp_path / "a.ome.tif", **given) == ((depth, 0.5, 0.5), "µm")


def test_a_study_gives_the_spacing(tmp_path):
    np.save(tmp_path / "ct.npy", noise(0, (4, 8, 8)))
    manifest = write(tmp_path / "m.csv", "subject,label,ct", "P0,a,ct.npy")
    for spacing, voxel in (([3, 0.5, 0.5], 0.75), (2, 8)):
        cohort = {"axes": "zyx", "spacing": spacing, "unit": "mm"}
        table = table_of(manifest, cohort, features={"size": [{"use": "shape"}]})
        assert feature(table, "ct_shape_VoxelVolume") == pytest.approx([256 * voxel])


@pytest.mark.parametrize(
    ("spacing", "unit"), [(1, None), (None, "mm"), (0, "mm"), ([1] * 4, "mm"), (1, "inch")]
)
def test_unusable_spacing_is_refused(tmp_path, spacing, unit):
    np.save(tmp_path / "a.npy", noise(0))
    with pytest.raises(InputError, match="`spacing`"):
        read_image(tmp_path / "a.npy", spacing=spacing, unit=unit)


@pytest.mark.parametrize("shape", [(12, 9), (5, 12, 9)])
def test_the_layout_in_memory_changes_no_feature_and_hides_no_duplicate(tmp_path, shape):
    pixels = noise(0, shape)
    for name, order in (("rows", "C"), ("columns", "F")):
        np.save(tmp_path / f"{name}.npy", np.array(pixels, order=order))
        np.save(tmp_path / f"{name}_roi.npy", np.array(pixels > 30, order=order))
    assert read_image(tmp_path / "columns.npy", axes="zyx").values.flags.f_contiguous
    uses = [{"use": name} for name in ("radiomics", "shape", "glcm", "base_texture", "mazda")]
    lines = [
        "subject,label,ct,mask",
        "P0,a,rows.npy,rows_roi.npy",
        "P0,a,columns.npy,columns_roi.npy",
    ]
    table = table_of(write(tmp_path / "m.csv", *lines), {"axes": "zyx"}, features={"all": uses})
    np.testing.assert_allclose(table.values[0], table.values[1], rtol=1e-10)
    lines[2] = lines[2].replace("P0", "P1")
    with pytest.raises(InputError, match="leak"):
        table_of(write(tmp_path / "m.csv", *lines), {"axes": "zyx"})


def test_a_one_bit_mask_has_only_the_label_one(tmp_path):
    np.save(tmp_path / "ct.npy", noise(0))
    Image.fromarray(noise(1) > 99).save(tmp_path / "roi.png")
    manifest = write(tmp_path / "m.csv", "subject,label,ct,mask", "P0,a,ct.npy,roi.png")
    assert table_of(manifest, {"mask_label": 1}).equals(table_of(manifest))
    with pytest.raises(InputError, match="no label 2"):
        table_of(manifest, {"mask_label": 2})


@pytest.mark.parametrize(("header", "voxels"), [("a.mha", "a.mha"), ("a.mhd", "a.raw")])
def test_a_truncated_metaimage_is_refused_quietly(tmp_path, capfd, header, voxels):
    sitk.WriteImage(sitk.GetImageFromArray(noise(0, (3, 8, 8))), tmp_path / header)
    (tmp_path / voxels).write_bytes((tmp_path / voxels).read_bytes()[:-1])
    with pytest.raises(InputError, match="383 of the 384 bytes"):
        read_image(tmp_path / header)
    assert capfd.readouterr() == ("", "")
