import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from fusion import read_image, spacing_of


def noise(*shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


@pytest.fixture
def tiff(tmp_path):
    def write(pixels, **options):
        tifffile.imwrite(tmp_path / "image.tif", pixels, **options)
        return tmp_path / "image.tif"

    return write


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "lzw"}])
def test_values_and_type_are_unchanged(tiff, dtype, options):
    pixels = (noise(9, 7, dtype="i4") - 100).astype(dtype)
    image = read_image(tiff(pixels, **options))
    assert_array_equal(image.values, pixels, strict=True)
    assert image.attrs["unit"] == "pixel"


def test_ome_gives_axes_names_and_sizes(tiff):
    pixels = noise(5, 2, 9, 7)
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["shg", "tpef"]}, "PhysicalSizeZ": 2}
    metadata |= {"PhysicalSizeY": 0.5, "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
    image = read_image(tiff(pixels, ome=True, metadata=metadata))
    assert image.dims == ("channel", "z", "y", "x")
    assert_array_equal(image.sel(channel="tpef"), pixels[:, 1])
    assert (spacing_of(image), image.attrs["unit"]) == ((2, 0.5, 0.25), "µm")


def test_imagej_gives_axes_names_and_sizes(tiff):
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 3, "Labels": ["nadh", "fad"] * 5}
    image = read_image(tiff(noise(5, 2, 9, 7), imagej=True, resolution=(4, 2), metadata=metadata))
    assert list(image.channel.values) == ["nadh", "fad"]
    assert (spacing_of(image), image.attrs["unit"]) == ((3, 0.5, 0.25), "µm")


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [
        (72, "inch", 1),
        (96, "inch", 1),
        (300, "inch", 1),
        (118.11, "centimeter", 1),
        (20000, "centimeter", 0.5),
        (12700, "inch", 2),
    ],
)
def test_only_a_fine_resolution_tag_is_a_pixel_size(tiff, resolution, unit, size):
    image = read_image(tiff(noise(9, 7), resolution=(resolution,) * 2, resolutionunit=unit))
    assert spacing_of(image) == pytest.approx((size, size))
    assert image.attrs["unit"] == ("pixel" if size == 1 else "µm")


def test_alpha_is_not_a_channel(tiff):
    pixels = noise(9, 7, 4, dtype="u1")
    image = read_image(tiff(pixels, photometric="rgb"))
    assert list(image.channel.values) == ["red", "green", "blue"]
    assert_array_equal(image, np.moveaxis(pixels, 2, 0)[:3])
    grey = tiff(pixels[..., :2], photometric="minisblack", extrasamples=["unassalpha"])
    assert_array_equal(read_image(grey), pixels[..., 0])


@pytest.mark.parametrize(
    ("shape", "planes", "axes"),
    [((3, 9, 7), "separate", "zyx"), ((4, 9, 7), "separate", "cyx"), ((9, 7, 4), "contig", "yxc")],
)
def test_a_bare_array_that_was_written_as_colour_loses_nothing(tiff, refusal, shape, planes, axes):
    path = tiff(noise(*shape), photometric="rgb", planarconfig=planes)
    assert "`axes`" in refusal(path)
    assert read_image(path, axes=axes).size == np.prod(shape)


def test_colour_channels_are_flattened(tiff):
    pixels = noise(2, 9, 7, 3, dtype="u1")
    image = read_image(tiff(pixels, photometric="rgb", metadata={"axes": "CYXS"}))
    assert_array_equal(image.sel(channel="2_green"), pixels[1, ..., 1])


def test_series_are_listed_and_thumbnails_ignored(tiff, refusal):
    tiff(noise(9, 7))
    assert read_image(tiff(noise(3, 2), append=True, subfiletype=1)).shape == (9, 7)
    message = refusal(tiff(noise(20, 30), append=True))
    assert all(part in message for part in ("2 parts", "9 x 7", "20 x 30"))


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.6, 0.8])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("kind", [{}, {"metadata": None}, {"imagej": True}, {"ome": True}])
def test_a_truncated_stack_is_refused(tiff, refusal, kind, compression, kept):
    path = tiff(noise(6, 40, 40), compression=compression, **kind)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert "truncated" in refusal(path, axes="zyx")


def test_a_huge_header_is_refused(tiff, refusal):
    path = tiff(noise(9, 7), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(100_000)
    assert "limit" in refusal(path)


@pytest.mark.parametrize(
    ("name", "dims", "unit"),
    [
        ("formats/imagej/2ch_ij.tif", ("time", "channel", "y", "x"), "pixel"),
        ("formats/imagej/IXMtest_A02_s9.tif", ("channel", "y", "x"), "pixel"),
        ("formats/ome-tiff/s_1_t_1_c_1_z_1.ome.tiff", ("y", "x"), "µm"),
        ("orientationj-collagen/images/collagen.tif", ("y", "x"), "pixel"),
    ],
)
def test_real_files(data, name, dims, unit):
    image = read_image(data / name)
    assert (image.dims, image.attrs["unit"]) == (dims, unit)
    assert_array_equal(image.values, tifffile.imread(data / name), strict=True)


def test_an_overstated_strip_is_no_truncation(tiff):
    path = tiff(noise(9, 7), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["StripByteCounts"].overwrite(999)
    assert_array_equal(read_image(path), noise(9, 7))
