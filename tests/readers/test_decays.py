"""Becker & Hickl and PicoQuant files, and stacks of decays in other formats."""

import struct

import numpy as np
import ptufile
import pytest
import tifffile

import fusion
from tests.decays import decay, stack, write_decays

COUNTS = np.array([stack(decay([t], bins=64), 60, (6, 10), seed=t) for t in (1, 2)])
FORMATS = [("a.sdt", {}), ("a.sdt", {"compress": True}), ("a.ptu", {})]


@pytest.mark.parametrize(("name", "options"), FORMATS)
def test_counts_timing_and_pixel_size(tmp_path, name, options):
    image = fusion.read_image(write_decays(tmp_path / name, COUNTS, pixel_size=0.5, **options))
    assert image.dims == ("channel", "decay", "y", "x")
    np.testing.assert_array_equal(image, COUNTS)
    np.testing.assert_allclose(image["decay"], np.arange(64) * 12.5 / 64, rtol=1e-6)
    assert image.attrs["period"] == pytest.approx(12.5)
    assert (fusion.spacing_of(image), image.attrs["unit"]) == ((0.5, 0.5), "µm")


def test_a_real_file_whose_laser_rate_is_random_bytes(data):
    image = fusion.read_image(data / "flim-tcells/Tcells-002.sdt", axes="zyx")
    assert image.dims == ("decay", "y", "x")
    assert image.attrs["bin_width"] == pytest.approx(0.03909, abs=1e-5)
    assert "period" not in image.attrs
    photons = np.loadtxt(data / "flim-tcells/Tcells-002-Ch2-_photons.asc")
    assert np.corrcoef(image.sum("decay").values.ravel(), photons.ravel())[0, 1] > 0.999


def test_frames_are_summed_without_overflow(tmp_path):
    frames = np.zeros((3, 2, 2, 1, 16), np.uint16)
    frames[:, 0, 1, 0, 5] = 30_000
    ptufile.imwrite(tmp_path / "a.ptu", frames, 12.5e-9, 12.5e-9 / 16)
    image = fusion.read_image(tmp_path / "a.ptu")
    assert image[5, 0, 1] == image.sum() == 90_000


def test_fine_bins_are_merged_and_detectors_keep_their_numbers(tmp_path):
    counts = np.zeros((4, 2000, 2, 3), int)
    counts[2:, 7] = 1
    image = fusion.read_image(write_decays(tmp_path / "a.ptu", counts))
    assert image["channel"].values.tolist() == ["3", "4"]
    assert image.sizes["decay"] == 500
    assert image[:, 1].sum() == image.sum() == 12


@pytest.mark.parametrize(("name", "options"), FORMATS)
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.99])
def test_a_truncated_file_is_refused(tmp_path, name, options, kept):
    whole = (path := write_decays(tmp_path / name, COUNTS, **options)).read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(fusion.InputError, match="truncated, damaged"):
        fusion.read_image(path)


def test_a_huge_size_is_refused_before_it_is_allocated(tmp_path):
    path = write_decays(tmp_path / "a.sdt", np.tile(COUNTS, (2, 1, 1, 1)), compress=True)
    claimed = (struct.pack("<I", each) for each in (COUNTS[0].nbytes, 2**32 - 2))
    path.write_bytes(path.read_bytes().replace(*claimed))
    with pytest.raises(fusion.InputError, match="limit"):
        fusion.read_image(path)
    whole = bytearray((path := write_decays(tmp_path / "a.ptu", COUNTS)).read_bytes())
    struct.pack_into("<q", whole, whole.index(b"ImgHdr_PixY") + 40, 10**8)
    path.write_bytes(whole)
    with pytest.raises(fusion.InputError, match="limit"):
        fusion.read_image(path)


def test_a_measurement_at_one_point_is_no_image(tmp_path):
    with pytest.raises(fusion.InputError, match="no image of decays"):
        fusion.read_image(write_decays(tmp_path / "a.sdt", COUNTS[..., :1, :1]))


@pytest.mark.parametrize("shape", [(20, 30), (32, 32), (32, 20)])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_the_axis_of_the_bins_is_found(tmp_path, shape, order):
    counts = stack(decay([2], bins=32), np.linspace(100, 300, shape[1]), shape)
    np.save(tmp_path / "a.npy", counts.transpose(order))
    np.testing.assert_array_equal(fusion.read_image(tmp_path / "a.npy", decays=True), counts)


@pytest.mark.parametrize("axes", ["TYX", "ZYX", "CYX", "TCYX"])
def test_whatever_imagej_calls_the_bins(tmp_path, axes):
    counts = COUNTS.swapaxes(0, 1) if len(axes) == 4 else COUNTS[0]
    tifffile.imwrite(tmp_path / "a.tif", counts, imagej=True, metadata={"axes": axes})
    image = fusion.read_image(tmp_path / "a.tif", decays=True)
    np.testing.assert_array_equal(image, COUNTS if len(axes) == 4 else COUNTS[0])
    assert "decay" in image.dims


def test_files_of_one_layout_share_no_attributes(tmp_path):
    path = write_decays(tmp_path / "a.sdt", np.ones((1, 16, 2, 3), int))
    first = fusion.read_image(path)
    first.attrs["spacing"]["x"] = first.attrs["scanner"]["number of time bins"] = -1
    second = fusion.read_image(path)
    assert second.attrs["spacing"]["x"] > 0
    assert second.attrs["scanner"]["number of time bins"] == 16
