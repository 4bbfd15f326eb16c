"""Headers whose pixels lie in other files."""

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_array_equal

from fusion import InputError, read_image
from fusion.cohort.images.reading.readers import Readers

VOXELS = np.random.default_rng(0).integers(0, 9, (3, 20, 20), np.uint8)
HEADERS = {
    "a.nhdr": "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 20 20 3\nencoding: raw\ndata file: ",
    "a.mhd": "NDims = 3\nDimSize = 20 20 3\nElementType = MET_UCHAR\nElementDataFile = ",
}
SLICES = ["s01.raw", "s02.raw", "s03.raw"]


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize(
    ("field", "files"),
    [
        ("raw/all of it.raw", ["raw/all of it.raw"]),
        ("s%02d.raw 1 3 1", SLICES),
        ("\n".join(["LIST", *SLICES]), SLICES),
    ],
)
def test_the_cache_watches_exactly_the_data_files(tmp_path, name, field, files):
    (tmp_path / "raw").mkdir()
    (tmp_path / "s04.raw").write_text("another scan's")
    (header := tmp_path / name).write_text(f"{HEADERS[name]}{field}\n")
    for file, part in zip(files, np.split(VOXELS, len(files)), strict=True):
        part.tofile(tmp_path / file)
    assert_array_equal(read_image(header), VOXELS)
    assert Readers.installed().files(header) == [header, *(tmp_path / file for file in files)]


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_truncated_metaimage_is_refused(tmp_path, name, compressed):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), tmp_path / name, compressed)
    files = Readers.installed().files(tmp_path / name)
    assert len(files) == (2 if name == "a.mhd" else 1)
    files[-1].write_bytes(files[-1].read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4"])
@pytest.mark.parametrize("vector", [False, True])
def test_a_compressed_metaimage_is_checked(tmp_path, name, dtype, vector):
    voxels = VOXELS.astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(voxels, isVector=vector), tmp_path / name, True)
    image = read_image(tmp_path / name).transpose(..., "x", *["channel"] * vector)
    assert_array_equal(image.values, voxels, strict=True)
    data = Readers.installed().files(tmp_path / name)[-1]
    data.write_bytes(data.read_bytes()[:-100] + bytes(100))
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / name)
