import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from fusion import read_image, spacing_of

VOXELS = np.random.default_rng(0).integers(-100, 100, (5, 9, 7)).astype(np.int16)


def write(path, voxels=VOXELS, vector=False):
    scan = sitk.GetImageFromArray(voxels, isVector=vector)
    if scan.GetDimension() == 3:
        scan.SetSpacing((0.5, 0.75, 3))
        scan.SetOrigin((10, -20, 30))
        scan.SetDirection(Rotation.from_rotvec((0.3, -0.2, 1)).as_matrix().ravel())
    sitk.WriteImage(scan, path)
    return path


def patch(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def assert_as_simpleitk(path):
    image, scan = read_image(path), sitk.ReadImage(path)
    assert_array_equal(image.values, sitk.GetArrayFromImage(scan), strict=True)
    assert_allclose(spacing_of(image), scan.GetSpacing()[::-1])
    ndim = image.ndim
    point = image.attrs["affine"] @ (4 if ndim == 3 else 0, 3, 2, 1)
    assert_allclose(point[:ndim], scan.TransformIndexToPhysicalPoint((2, 3, 4)[:ndim]))
    assert image.attrs["unit"] == "mm"


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_an_oblique_scan_matches_simpleitk(tmp_path, name, dtype):
    assert_as_simpleitk(write(tmp_path / name, VOXELS.astype(dtype)))


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd"])
def test_other_numbers_of_axes(tmp_path, name):
    assert_as_simpleitk(write(tmp_path / name, VOXELS[0]))
    pair = np.stack([VOXELS, -VOXELS])
    vectors = read_image(write(tmp_path / name, np.moveaxis(pair, 0, 3), vector=True))
    stacked = read_image(write(tmp_path / name, pair), axes="czyx")
    for image in (vectors, stacked):
        assert image.dims == ("channel", "z", "y", "x")
        assert_array_equal(image, pair)


def test_stored_values_are_scaled(tmp_path):
    assert_as_simpleitk(patch(write(tmp_path / "a.nii"), 112, "<2f", 0.25, -1024))


def test_big_endian_nifti(tmp_path):
    header = bytearray(352)
    struct.pack_into(">i", header, 0, 348)
    struct.pack_into(">8h", header, 40, 3, *VOXELS.shape[::-1], 1, 1, 1, 1)
    struct.pack_into(">3h9f", header, 70, 4, 16, 0, 1, 0.5, 0.75, 3, 1, 1, 1, 1, 352)
    header[344:347] = b"n+1"
    (tmp_path / "a.nii").write_bytes(header + VOXELS.astype(">i2").tobytes())
    assert_as_simpleitk(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_nan_and_infinity_survive(tmp_path, name):
    voxels = VOXELS.astype(np.float32)
    voxels[0, 0, :2] = np.nan, np.inf
    assert_array_equal(read_image(write(tmp_path / name, voxels)), voxels)


@pytest.mark.parametrize("name", ["a.nii.gz", "b.NII.GZ"])
def test_gzip_in_several_members(tmp_path, name):
    content = write(tmp_path / "plain.nii").read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(content[:500]) + gzip.compress(content[500:]))
    assert_array_equal(read_image(tmp_path / name), VOXELS)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.95])
def test_a_truncated_scan_is_refused(tmp_path, refusal, name, kept):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert "truncated" in refusal(path)


def test_a_huge_header_is_refused(tmp_path, refusal):
    assert "limit" in refusal(patch(write(tmp_path / "a.nii"), 42, "<3h", 9000, 9000, 9000))
    path = write(tmp_path / "a.nrrd")
    path.write_bytes(path.read_bytes().replace(b"sizes: 7 9 5", b"sizes: 9000 9000 9000"))
    assert "limit" in refusal(path)


@pytest.mark.parametrize(
    "name",
    [f"sts-pet-ct-mr/STS_001/{name}.nii.gz" for name in ("ct", "pet", "mr_t1", "mr_t1_mask")]
    + ["ibsi/ct_phantom/nifti/image/phantom.nii.gz", "pyradiomics/brain1_image.nrrd"],
)
def test_real_files(data, name):
    assert_as_simpleitk(data / name)
