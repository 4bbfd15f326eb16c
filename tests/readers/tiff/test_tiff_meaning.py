"""What a TIFF's numbers and resolutions mean, QPTIFF, and whole files that do not open."""

import gzip
from io import BytesIO

import numpy as np
import pytest
import tifffile
from imagecodecs import jpeg8_encode
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from scipy.ndimage import gaussian_filter

from fusion import InputError, Reader, read_image, spacing_of
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion_plugins.readers import lazy

STORED = np.random.default_rng(0).integers(0, 2**16, (32, 48), dtype=np.uint16)
SMOOTH = gaussian_filter(np.random.default_rng(0).normal(size=(32, 48, 3)), (6, 6, 0))
COLOURS = Image.fromarray((128 + 90 * SMOOTH / np.abs(SMOOTH).max()).astype(np.uint8))


@pytest.fixture(params=["at once", "lazily"])
def path(request, monkeypatch, tmp_path):
    if request.param == "lazily":
        monkeypatch.setattr(lazy, "LARGE_VALUES", 1000)
        monkeypatch.setattr(lazy, "LARGE_PLANE", 1000)
    return tmp_path / "a.tif"


def as_first_edition(path):
    return Readers.installed().read(Address(path), ReadOptions(conventions=1))


def colours_of(path):
    image = read_image(path)
    assert image["channel"].values.tolist() == ["red", "green", "blue"]
    return image.transpose("y", "x", "channel").values.astype(int)


@pytest.mark.parametrize("order", "<>")
def test_imagej_signed_values(path, order):
    about = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(path, STORED, imagej=True, metadata=about, byteorder=order)
    expected = (STORED.astype(int) - 32768).astype(np.int16)
    assert_array_equal(read_image(path).values, expected, strict=True)
    assert_array_equal(as_first_edition(path), STORED)


@pytest.mark.parametrize(
    ("about", "meaning"),
    [
        ({"cf": 0, "c0": -33792, "c1": 1}, lambda x: x - 33792),
        ({"cf": 0, "c0": -50, "c1": 0.01, "zeroclip": True}, lambda x: (x / 100 - 50).clip(0)),
        ({"cf": 1, "c0": 1, "c1": 2, "c2": 3}, lambda x: 1 + 2 * x + 3 * x * x),
        ({"cf": 5, "c0": 2, "c1": 0.5}, lambda x: 2 * np.sqrt(x)),
        ({"cf": 20, "vunit": "Gray Value"}, lambda x: x),
    ],
)
def test_imagej_calibrations_apply_to_images_and_not_to_masks(path, about, meaning):
    tifffile.imwrite(path, STORED, imagej=True, metadata=about)
    image = read_image(path)
    assert_allclose(image, meaning(STORED.astype(float)), rtol=1e-6)
    assert_array_equal(Readers.installed().read_mask(Address(path), ReadOptions(), image), STORED)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_white_is_zero(path, dtype):
    pixels = STORED.astype(dtype)
    tifffile.imwrite(path, pixels, photometric="miniswhite")
    assert_array_equal(read_image(path).values, np.iinfo(dtype).max - pixels, strict=True)
    assert_array_equal(as_first_edition(path), pixels)


def test_one_bit_images_and_imagejs_inverted_tables_keep_their_values(path):
    tifffile.imwrite(path, STORED > 9999)
    assert_array_equal(read_image(path), STORED > 9999)
    about = {"description": "ImageJ=1.54f\n", "metadata": None}
    tifffile.imwrite(path, STORED, photometric="miniswhite", **about)
    assert_array_equal(read_image(path), STORED)


@pytest.mark.parametrize("mode", ["YCbCr", "CMYK"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
def test_other_colour_spaces_become_rgb(path, mode, compression):
    quality = {"quality": 98} if compression == "jpeg" else {}
    COLOURS.convert(mode).save(path, compression=compression, **quality)
    assert_allclose(colours_of(path), COLOURS, atol=6 if quality else 3)
    if not compression:
        assert_array_equal(as_first_edition(path).transpose("y", "x", ...), COLOURS.convert(mode))


def test_black_ink_and_planes(path):
    inks = np.random.default_rng(0).integers(0, 256, (32, 48, 4), dtype=np.uint8)
    expected = Image.frombytes("CMYK", (48, 32), inks.tobytes()).convert("RGB")
    tifffile.imwrite(path, np.moveaxis(inks, 2, 0), photometric="separated", planarconfig=2)
    assert_allclose(colours_of(path), expected, atol=1)


def test_cielab_agrees_with_littlecms(path):
    profiles = map(ImageCms.createProfile, ("sRGB", "LAB"))
    ImageCms.profileToProfile(COLOURS, *profiles, outputMode="LAB").save(path)
    assert np.abs(colours_of(path) - COLOURS).mean() < 3


def test_subsampled_ycbcr(path):
    tifffile.imwrite(path, np.array(COLOURS), compression="jpeg", compressionargs={"level": 98})
    assert_allclose(colours_of(path), COLOURS, atol=8)

    # Each block of 2 x 2 pixels is stored as four values of Y, one of Cb and one of Cr.
    blocks = np.asarray(COLOURS.convert("YCbCr")).reshape(16, 2, 24, 2, 3).swapaxes(1, 2)
    packed = np.dstack([blocks[..., 0].reshape(16, 24, 4), blocks[..., 1:].mean((2, 3)).round()])
    tifffile.imwrite(path, np.array(COLOURS), photometric="ycbcr", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
        file.pages.first.tags["StripByteCounts"].overwrite(packed.size)
        start = file.pages.first.dataoffsets[0]
    path.write_bytes(path.read_bytes()[:start] + packed.astype(np.uint8).tobytes())
    assert np.abs(colours_of(path) - COLOURS).mean() < 3


@pytest.mark.parametrize("dpi", [72, 96, 150, 300, 600])
@pytest.mark.parametrize(("unit", "per_inch"), [("inches", 1), ("cm", 2.54), ("um", 25400)])
def test_a_default_resolution_is_no_pixel_size(tmp_path, dpi, unit, per_inch):
    path, size = tmp_path / "a.tif", float(f"{25400 / dpi:.4g}")
    for options in (
        {"imagej": True, "resolution": (dpi / per_inch,) * 2, "metadata": {"unit": unit}},
        {"ome": True, "metadata": {"PhysicalSizeX": size, "PhysicalSizeY": size}},
    ):
        tifffile.imwrite(path, STORED, **options)
        assert read_image(path).attrs["unit"] == "pixel"
        assert spacing_of(as_first_edition(path)) == pytest.approx((size, size), rel=1e-3)


@pytest.mark.parametrize("size", [350, 127, 100, 85, 0.3528])
def test_a_coarse_calibration_is_kept(tmp_path, size):
    about = {"imagej": True, "resolution": (1000 / size,) * 2, "metadata": {"unit": "mm"}}
    tifffile.imwrite(tmp_path / "a.tif", STORED, **about)
    assert spacing_of(read_image(tmp_path / "a.tif")) == pytest.approx((size, size))


def write_qptiff(path, planes, markers, **tags):
    """The channels, a thumbnail, the channels at half the size, an overview and a label."""

    def write(pixels, kind, marker="", **options):
        fields = f"<ImageType>{kind}</ImageType><Name>DAPI</Name><Biomarker>{marker}</Biomarker>"
        fields += "<ScanProfile><PixelSizeMicrons>0.25</PixelSizeMicrons></ScanProfile>"
        root = "PerkinElmer-QPI-ImageDescription"
        xml = f'<?xml version="1.0" encoding="utf-16"?>\n<{root}>{fields}</{root}>'
        file.write(pixels, software="PerkinElmer-QPI", description=xml, metadata=None, **options)

    with tifffile.TiffWriter(path) as file:
        for plane, marker in zip(planes, markers, strict=True):
            write(plane, "FullResolution", marker, tile=(16, 16), compression="lzw", **tags)
        write(np.asarray(COLOURS)[:5, :7], "Thumbnail")
        for plane in planes:
            write(plane[::2, ::2], "ReducedResolution", tile=(16, 16), subfiletype=1)
        for kind in ("Overview", "Label"):
            write(np.asarray(COLOURS)[:9, :9], kind)
    return path


def test_qptiff_has_markers_sizes_and_levels(path):
    planes, tags = (
        [STORED, STORED // 2, STORED // 3],
        {"resolution": (2e4, 2e4), "resolutionunit": 3},
    )
    slide = write_qptiff(path.with_suffix(".qptiff"), planes, ["", "CD8", "PanCK"], **tags)
    for level, step in enumerate([1, 2]):
        image = read_image(slide, level=level)
        assert_array_equal(image, np.array(planes)[:, ::step, ::step])
        assert image["channel"].values.tolist() == ["DAPI", "CD8", "PanCK"]
        assert spacing_of(image) == pytest.approx((0.5 * step,) * 2)
    image = read_image(write_qptiff(path, planes, ["", "CD8", ""]))
    assert image["channel"].values.tolist() == ["DAPI_1", "CD8", "DAPI_2"]
    assert spacing_of(image) == (0.25, 0.25)
    assert "channel" not in as_first_edition(path).coords
    assert_array_equal(colours_of(write_qptiff(slide, [np.asarray(COLOURS)], [""])), COLOURS)


def saved_as(kind):
    COLOURS.save(buffer := BytesIO(), kind)
    return buffer.getvalue()


NRRD = b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.png", saved_as("TIFF"), r"\.tif file"),
        ("a.tif", saved_as("PNG"), r"\.png file"),
        ("a.jpg", saved_as("WEBP"), "WebP"),
        ("a.nii", gzip.compress(b"voxels"), "gzip"),
        ("a.nii.gz", b"version https://git-lfs", "Git LFS"),
        ("a.hdr", b"ENVI\nsamples = 2\n", "ENVI"),
        ("a.jpg", jpeg8_encode(STORED >> 4, bitspersample=12), "12-bit"),
        ("a.nrrd", NRRD + b"encoding: bzip2\n\nBZh", "bzip2"),
        ("a.nrrd", NRRD + b"space: RAS\nspace directions: (1,0,0) (0,1,0)\n\n", "fewer axes"),
        ("a.nhdr", NRRD + b"encoding: raw\ndata file: b.raw\n", r"b\.raw"),
        ("a.mhd", b"NDims = 1\nDimSize = 2\nElementType = MET_CHAR\nElementDataFile = b", "'b'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_whole_file_is_not_called_damaged(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words) as refused:
        read_image(tmp_path / name)
    assert "damaged" not in str(refused.value).removeprefix(str(tmp_path))


@pytest.mark.parametrize("codec", [32809, 34661, 34676, 12345])
def test_an_unknown_codec_is_named(tmp_path, refusal, codec):
    tifffile.imwrite(path := tmp_path / "a.tif", STORED, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["Compression"].overwrite(codec)
    assert "damaged" not in refusal(path)
    assert str(codec) in refusal(path)


class Faulty(Reader):
    suffixes = (".odd",)

    def read(self, path, choose):
        return {}["pixels"]


def test_a_plugins_fault_is_not_laid_on_the_file(tmp_path):
    (tmp_path / "a.odd").touch()
    with pytest.raises(InputError, match="because the reader Faulty raised KeyError") as refused:
        Readers((Faulty(),)).read(Address(tmp_path / "a.odd"), ReadOptions())
    assert "damaged" not in str(refused.value)
