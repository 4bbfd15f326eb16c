import json

import numpy as np
import pytest
import tifffile
import zarr

import fusion
from fusion import InputError
from fusion_plugins.readers import lazy
from tests.features.cohorts import noise
from tests.readers.pyramids import write_ome_tiff, write_ome_zarr

PIXELS = noise(0, (2, 3, 64, 96))


@pytest.fixture(autouse=True, params=["at once", "lazily"])
def _both_ways(request, monkeypatch):
    if request.param == "lazily":
        for name in ("LARGE_VALUES", "LARGE_PLANE", "CHUNK_PIXELS"):
            monkeypatch.setattr(lazy, name, 1000)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_has_axes_sizes_names_and_levels(tmp_path, version):
    levels = [PIXELS[None], PIXELS[None, ..., ::2, ::2]]
    path = write_ome_zarr(tmp_path / "a.zarr", levels, "tczyx", version, "millimeter", ["a", "b"])
    for level, size in enumerate([500, 1000]):
        image = fusion.read_image(path, level=level)
        assert isinstance(image.data, np.ndarray)
        np.testing.assert_array_equal(image, levels[level][0])
        assert image.dims == ("channel", "z", "y", "x")
        assert image["channel"].values.tolist() == ["a", "b"]
        assert image.attrs == {"spacing": {"z": 3000, "y": size, "x": size}, "unit": "µm"}
    with pytest.raises(InputError, match="no level 2"):
        fusion.read_image(path, level=2)


def test_a_converted_file_lists_its_series(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    for number in range(2):
        write_ome_zarr(tmp_path / f"a.zarr/{number}", [PIXELS[number, 0]], "yx", "0.4", unit=None)
    with pytest.raises(InputError, match="2 parts"):
        fusion.read_image(tmp_path / "a.zarr")
    image = fusion.read_image(tmp_path / "a.zarr", scene=2)
    np.testing.assert_array_equal(image, PIXELS[1, 0])
    assert image.attrs["unit"] == "pixel"


def test_unusable_zarr_is_refused(tmp_path):
    zarr.create_array(tmp_path / "bare.zarr", data=PIXELS)
    with pytest.raises(InputError, match="without OME's"):
        fusion.read_image(tmp_path / "bare.zarr")
    path = write_ome_zarr(tmp_path / "a.zarr", [PIXELS[0, 0]], "yx", "0.4")
    (path / "0/1.1").write_bytes(b"broken")
    with pytest.raises(InputError, match=r"a\.zarr: It is truncated, damaged"):
        fusion.read_image(path)
    header = json.loads((path / "0/.zarray").read_text())
    (path / "0/.zarray").write_text(json.dumps({**header, "compressor": {"id": "pickle"}}))
    with pytest.raises(InputError, match=r"No Zarr data type.*pickle"):
        fusion.read_image(path)


def test_a_tiff_pyramid_gives_each_level(tmp_path):
    path = write_ome_tiff(tmp_path / "a.ome.tif", PIXELS, "CZYX")
    for level, step in enumerate([1, 2]):
        image = fusion.read_image(path, level=level)
        np.testing.assert_array_equal(image, PIXELS[..., ::step, ::step])
        assert image.attrs["spacing"]["x"] == 0.5 * step


def test_a_slide_passes_over_its_thumbnail(tmp_path):
    colours = np.moveaxis(PIXELS[0], 0, -1).astype(np.uint8)
    about = {"description": "Aperio Image Library\n96x64 |MPP = 0.25", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(colours, tile=(16, 16), compression="zlib", **about)
        file.write(colours[::8, ::8], **about)
        file.write(colours[::4, ::4], tile=(16, 16), compression="zlib", **about)
    for level, step in enumerate([1, 4]):
        image = fusion.read_image(tmp_path / "a.svs", level=level)
        np.testing.assert_array_equal(image, PIXELS[0, :, ::step, ::step])
        assert image.attrs["spacing"] == {"y": 0.25 * step, "x": 0.25 * step}


@pytest.mark.parametrize("options", [{}, {"tile": (32, 32)}, {"compression": "zlib"}])
def test_big_endian_and_truncated_files(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS[0, 0], byteorder=">", **options)
    np.testing.assert_array_equal(fusion.read_image(path), PIXELS[0, 0])
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        fusion.read_image(path)
