"""NIfTI and Analyze against nibabel's own reading, and NRRD's units and spaces."""

import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from fusion import read_image, spacing_of
from fusion.cohort.discovery.walk import find_items
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers

VOXELS = np.random.default_rng(0).integers(-100, 100, (7, 9, 5)).astype(np.int16)
"""As nibabel holds them: x, y, z."""
SIZES = np.array([0.5, 0.75, 3])
OBLIQUE = nib.affines.from_matvec(
    Rotation.from_rotvec((0.3, -0.2, 1)).as_matrix() * SIZES, (10, -20, 30)
)


def in_lps(affine):
    return (np.diag([-1, -1, 1, 1]) @ affine)[:, [2, 1, 0, 3]]


def as_first_edition(path):
    return Readers.installed().read(Address(path), ReadOptions(conventions=1))


@pytest.mark.parametrize(
    ("kind", "saved", "named"),
    [
        (nib.Nifti2Image, "a.nii", "a.nii"),
        (nib.Nifti2Image, "a.nii.gz", "a.nii.gz"),
        (nib.Nifti1Pair, "a.img", "a.hdr"),
        (nib.Nifti1Pair, "a.img", "a.img"),
        (nib.Nifti1Pair, "A.IMG", "A.HDR"),
        (nib.Nifti1Pair, "a.img.gz", "a.img.gz"),
        (nib.Nifti2Pair, "a.img", "a.hdr"),
        (nib.Spm2AnalyzeImage, "a.img", "a.img"),
    ],
)
@pytest.mark.parametrize("order", "<>")
def test_each_layout_gives_its_values_and_its_place(tmp_path, kind, saved, named, order):
    scan = kind(VOXELS / 7, OBLIQUE, kind.header_class(endianness=order))
    scan.set_data_dtype(np.int16)  # So that it is stored with a slope.
    scan.to_filename(tmp_path / saved)
    image = read_image(tmp_path / named)
    assert_allclose(image, nib.load(tmp_path / saved).get_fdata().T, atol=1e-5)
    assert_allclose(image.attrs["affine"], in_lps(OBLIQUE), atol=1e-5)
    assert_allclose(spacing_of(image), SIZES[::-1], rtol=1e-6)
    assert set(Readers.installed().files(tmp_path / named)) == set(tmp_path.iterdir())
    assert len(find_items(tmp_path, Readers.installed()).items) == 1


@pytest.mark.parametrize("name", ["a.hdr", "a.nii"])
def test_a_file_without_an_orientation_is_not_flipped(tmp_path, name):
    scan = (nib.AnalyzeImage if name == "a.hdr" else nib.Nifti1Image)(VOXELS, None)
    scan.header.set_zooms(SIZES)
    scan.to_filename(tmp_path / name)
    image = read_image(tmp_path / name)
    assert_array_equal(image, VOXELS.T)
    assert_array_equal(image.attrs["affine"], np.diag([*SIZES, 1])[:, [2, 1, 0, 3]])


def test_half_of_a_pair_names_the_other(tmp_path, refusal):
    nib.Nifti1Pair(VOXELS, OBLIQUE).to_filename(tmp_path / "a.img")
    (tmp_path / "a.img").unlink()
    assert ".img file beside it" in refusal(tmp_path / "a.hdr")


def test_the_sform_wins_and_the_first_edition_follows_simpleitk(tmp_path):
    scan = nib.Nifti1Image(VOXELS, OBLIQUE)
    scan.set_qform(np.diag([2, 2, 2, 1]), 1)
    scan.set_sform(OBLIQUE, 2)
    scan.to_filename(path := tmp_path / "a.nii")
    assert_allclose(read_image(path).attrs["affine"], in_lps(OBLIQUE), atol=1e-5)
    assert_allclose(spacing_of(read_image(path)), SIZES[::-1], rtol=1e-6)
    assert spacing_of(as_first_edition(path)) == sitk.ReadImage(path).GetSpacing() == (2, 2, 2)
    scan.set_sform(OBLIQUE, "mni")
    scan.to_filename(path)
    assert spacing_of(read_image(path)) == (2, 2, 2)


@pytest.mark.parametrize("skew", [2e-4, 1e-2, 0.4])
def test_a_skew_keeps_the_volume_of_a_voxel(tmp_path, skew):
    affine = OBLIQUE @ (np.eye(4) + skew * np.eye(4, k=1) * [1, 1, 1, 0])
    nib.Nifti1Image(VOXELS, affine).to_filename(path := tmp_path / "a.nii")
    for image in (read_image(path), as_first_edition(path)):
        assert_allclose(image.attrs["affine"], in_lps(affine), atol=1e-5)
        assert np.prod(spacing_of(image)) == pytest.approx(SIZES.prod(), rel=1e-5)


@pytest.mark.parametrize(("unit", "length"), [("micron", 1e-3), ("meter", 1e3), ("unknown", 1)])
def test_nifti_lengths_become_millimetres(tmp_path, unit, length):
    scan = nib.Nifti1Image(VOXELS, OBLIQUE)
    scan.header.set_xyzt_units(unit, "sec")
    scan.to_filename(tmp_path / "a.nii")
    image = read_image(tmp_path / "a.nii")
    assert_allclose(spacing_of(image), SIZES[::-1] * length, rtol=1e-6)
    assert_allclose(image.attrs["affine"][:3], in_lps(OBLIQUE)[:3] * length, rtol=1e-5)


def test_a_fourth_axis_is_time(tmp_path):
    series = np.stack([VOXELS, -VOXELS], axis=-1)
    nib.Nifti2Image(series, OBLIQUE).to_filename(tmp_path / "a.nii")
    assert_array_equal(read_image(tmp_path / "a.nii", time=2), -VOXELS.T)


def test_a_sloppy_header_is_repaired_quietly(tmp_path, capfd):
    nib.Nifti1Image(VOXELS, None).to_filename(path := tmp_path / "a.nii")
    header = nib.load(path).header
    header["pixdim"][:4], header["vox_offset"] = (0, -2, 3, 0), 0
    header["scl_slope"], header["scl_inter"] = 2, np.nan
    path.write_bytes(header.binaryblock + path.read_bytes()[348:])
    assert_array_equal(read_image(path), 2 * VOXELS.T)
    assert spacing_of(read_image(path)) == (1, 3, 2)
    assert capfd.readouterr().err == ""


def nrrd(path, *fields, encoding="raw", sizes=VOXELS.shape):
    lines = ["NRRD0004", "type: short", "endian: little", f"encoding: {encoding}"]
    lines += [f"dimension: {len(sizes)}", f"sizes: {' '.join(map(str, sizes))}", *fields, "\n"]
    voxels = VOXELS.T.astype("<i2").tobytes()
    if encoding == "gzip":
        voxels = gzip.compress(voxels[:100]) + gzip.compress(voxels[100:])
    path.write_bytes("\n".join(lines).encode() + voxels)
    return path


DIRECTIONS = "space directions: (2,0,0) (0,3,0) (0,0,4)"


@pytest.mark.parametrize(
    ("unit", "length"),
    [("microns", 1e-3), ("µm", 1e-3), ("micrometres", 1e-3), ("nm", 1e-6), ("cm", 10), ("", 1)],
)
def test_nrrd_lengths_become_millimetres(tmp_path, unit, length):
    units = " ".join([f'"{unit}"'] * 3)
    for fields in (
        ["space dimension: 3", DIRECTIONS, f"space units: {units}"],
        ["spacings: 2 3 4", f"units: {units}"],
    ):
        path = nrrd(tmp_path / "a.nrrd", *fields)
        assert_allclose(spacing_of(read_image(path)), np.multiply((4, 3, 2), length))
        assert_allclose(read_image(path).attrs["affine"][0, 2], 2 * length)
        assert spacing_of(as_first_edition(path)) == (4, 3, 2)


@pytest.mark.parametrize(("space", "signs"), [("RAS", (-1, -1)), ("LAS", (1, -1)), ("LPS", (1, 1))])
def test_each_anatomical_space_becomes_lps(tmp_path, space, signs):
    in_time = "space directions: (2,0,0,0) (0,3,0,0) (0,0,4,0) (0,0,0,1)"
    for fields, sizes in (
        ([f"space: {space}", DIRECTIONS, "space origin: (5,6,7)"], VOXELS.shape),
        ([f"space: {space}T", in_time, "space origin: (5,6,7,0)"], (*VOXELS.shape, 1)),
    ):
        affine = read_image(nrrd(tmp_path / "a.nrrd", *fields, sizes=sizes)).attrs["affine"]
        assert_allclose(affine @ (1, 1, 1, 1), np.multiply((7, 9, 11, 1), (*signs, 1, 1)))


def test_a_nrrd_may_have_several_gzip_streams(tmp_path):
    assert_array_equal(read_image(nrrd(tmp_path / "a.nrrd", encoding="gzip")), VOXELS.T)
