"""Compressed DICOM files and tiled slides, against SimpleITK, highdicom and their sources."""

import zlib
from functools import partial
from io import BytesIO

import highdicom as hd
import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from fusion import InputError, read_image, spacing_of
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from tests.readers.scans import STORED, dataset, picture, save

SOURCES = {
    "unsigned": np.tile(STORED[:2], (3, 3)),
    "signed": np.tile(STORED[:2], (3, 3)).astype(np.int16) - 2000,
    "colour": np.tile(np.moveaxis(STORED.reshape(2, 3, 12, 14), 1, 3), (3, 3, 1)).astype(np.uint8),
}


def unsigned(frame):
    return frame.view(f"u{frame.itemsize}")


def lossless_jpeg(frame):
    options = {"colorspace": "RGB", "outcolorspace": "RGB"} if frame.ndim == 3 else {}
    bits = 8 * frame.itemsize
    return imagecodecs.jpeg8_encode(unsigned(frame), lossless=True, bitspersample=bits, **options)


ENCODERS = {
    uid.JPEGLosslessSV1: lossless_jpeg,
    uid.JPEGLSLossless: lambda frame: imagecodecs.jpegls_encode(unsigned(frame), out=10**5),
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True),
    "1.2.840.10008.1.2.4.110": lambda f: imagecodecs.jpegxl_encode(unsigned(f), lossless=True),
    "1.2.840.10008.1.2.8.1": lambda frame: zlib.compress(frame.tobytes(), wbits=-15),
    "1.2.840.10008.1.2.1.98": np.ndarray.tobytes,
}
HAS_OPENJPH = hasattr(imagecodecs, "htj2k_encode")  # The reader needs only OpenJPEG.
if HAS_OPENJPH:
    ENCODERS[uid.HTJ2KLossless] = partial(imagecodecs.htj2k_encode, reversible=True)


def save_compressed(path, tags, frames, syntax):
    """pydicom writes only the syntaxes that it knows, so the syntax is put in afterwards."""
    tags.PixelData = encapsulate([bytes(frame) for frame in frames])
    written = save(path, tags, uid.RLELossless).read_bytes()

    def element(text):
        value = text.encode() + b"\0" * (len(text) % 2)
        return b"UI" + len(value).to_bytes(2, "little") + value

    path.write_bytes(written.replace(element(uid.RLELossless), element(syntax)))
    return path


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("kind", SOURCES)
def test_lossless_codecs_keep_signs_and_colours(tmp_path, syntax, kind):
    pixels = np.ascontiguousarray(SOURCES[kind])
    tags = picture(pixels, 8, "RGB") if kind == "colour" else picture(pixels)
    path = save_compressed(tmp_path / "a.dcm", tags, map(ENCODERS[syntax], pixels), syntax)
    image = read_image(path, axes="zyx").transpose("z", "y", "x", ...)
    assert_array_equal(image.values, pixels, strict=True)


@pytest.mark.parametrize("planar", [0, 1])
def test_jpeg_ls_colours_in_either_layout(tmp_path, planar):
    tags = picture(pixels := SOURCES["colour"][0], 8, "RGB")
    if planar:
        tags.PlanarConfiguration, tags.PixelData = 1, np.moveaxis(pixels, 2, 0).tobytes()
    tags.compress(uid.JPEGLSLossless)
    image = read_image(save(tmp_path / "a.dcm", tags, uid.JPEGLSLossless))
    assert_array_equal(image.transpose("y", "x", ...), pixels)


@pytest.mark.parametrize("variant", ["plain", "adobe", "progressive"])
def test_jpeg_colours_are_converted_once(tmp_path, variant):
    source, stream = Image.new("RGB", (16, 16), (200, 50, 120)), BytesIO()
    source.save(stream, "JPEG", quality=95, progressive=variant == "progressive")
    frame = stream.getvalue()
    if variant == "adobe":  # In place of the JFIF segment.
        frame = frame[:2] + b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01" + frame[20:]
    tags = picture(np.array(source), 8, "RGB")
    tags.PhotometricInterpretation = "YBR_FULL_422"
    syntax = "1.2.840.10008.1.2.4.55" if variant == "progressive" else uid.JPEGBaseline8Bit
    image = read_image(save_compressed(tmp_path / "a.dcm", tags, [frame], syntax))
    assert_allclose(image[:, 8, 8], (200, 50, 120), atol=3)


@pytest.mark.parametrize("syntax", ENCODERS)
def test_a_frame_that_ends_early_is_refused(tmp_path, refusal, syntax, caplog):
    caplog.set_level("CRITICAL", "pydicom")
    frame = bytes(ENCODERS[syntax](pixels := SOURCES["unsigned"][0]))
    path = save_compressed(tmp_path / "a.dcm", picture(pixels), [frame[: len(frame) // 2]], syntax)
    assert "truncated" in refusal(path)


def test_what_is_whole_but_not_read_is_not_called_damaged(tmp_path, refusal):
    video = save_compressed(tmp_path / "a.dcm", picture(STORED), [b"video"], uid.MPEG4HP41)
    private = save_compressed(tmp_path / "b.dcm", picture(STORED), [b"data"], "1.2.3.4")
    packed = picture(STORED)
    packed.BitsAllocated = 12
    remote = dataset(SOPClassUID=uid.CTImageStorage, PixelDataProviderURL="elsewhere")
    for path, words in [
        (video, "MPEG-4"),
        (private, "compression (1.2.3.4)"),
        (save(tmp_path / "c.dcm", packed), "12 bits"),
        (save(tmp_path / "d.dcm", remote), "on a server"),
    ]:
        assert words in refusal(path)
        assert "damaged" not in refusal(path)


@pytest.mark.parametrize("name", ["693_*", "emri_*", "JPEG-LL*"])
def test_real_grey_files_match_simpleitk(data, name):
    files = sorted((data / "formats/dicom").glob(name))
    assert files
    for file in files:
        image, reference = read_image(file, axes="zyx"), sitk.ReadImage(file)
        expected = sitk.GetArrayFromImage(reference).squeeze()
        assert_array_equal(image, np.where(expected == -3024, np.nan, expected))  # Padding.
        assert_allclose(image.attrs["spacing"]["x"], reference.GetSpacing()[0])


def test_real_htj2k_matches_another_decoder(data):
    path = data / "formats/dicom/HTJ2KLossless_08_RGB.dcm"
    assert read_image(path).shape == (3, 480, 640)
    if not HAS_OPENJPH:
        pytest.skip("this imagecodecs has no second decoder")
    (frame,) = pydicom.encaps.generate_frames(pydicom.dcmread(path).PixelData)
    expected = imagecodecs.htj2k_decode(frame, planar=False)  # OpenJPH, where we use OpenJPEG.
    assert_array_equal(read_image(path).transpose("y", "x", ...), expected)


def test_real_files_that_are_cut_anywhere_are_refused(data, tmp_path):
    for file in [*(data / "formats/dicom").iterdir(), *(data / "formats/dicom-seg").glob("*.dcm")]:
        whole = file.read_bytes()
        for size in np.linspace(0, len(whole) - 200, 12).astype(int):
            (tmp_path / file.name).write_bytes(whole[:size])
            with pytest.raises(InputError, match="truncated"):
                read_image(tmp_path / file.name, axes="zyx")


def test_a_real_slide_matches_highdicom(data):
    path = data / "formats/dicom/sm_image.dcm"
    image = read_image(path)
    expected = hd.imread(path).get_total_pixel_matrix(apply_icc_profile=False)
    assert_array_equal(image.transpose("y", "x", ...), expected)
    assert (*spacing_of(image), image.attrs["unit"]) == pytest.approx((0.499, 0.499, "µm"))


def sparse_slide(path, plane, side, size=None):
    """Tiles in reverse order, with their positions. `size` may be larger than they reach."""
    corners = [(y, x) for y in range(0, len(plane), side) for x in range(0, plane.shape[1], side)]
    padded = np.pad(plane, [(0, side), (0, side)])
    tags = picture(np.array([padded[y : y + side, x : x + side] for y, x in corners[::-1]]))
    tags.TotalPixelMatrixRows, tags.TotalPixelMatrixColumns = size or plane.shape
    tags.PerFrameFunctionalGroupsSequence = [
        dataset(
            PlanePositionSlideSequence=[
                dataset(
                    ZOffsetInSlideCoordinateSystem=x / 100,
                    RowPositionInTotalImagePixelMatrix=y + 1,
                    ColumnPositionInTotalImagePixelMatrix=x + 1,
                )
            ]
        )
        for y, x in corners[::-1]
    ]
    return save(path, tags)


def test_the_files_of_a_slide_are_its_levels(tmp_path, refusal):
    sparse_slide(tmp_path / "a.dcm", STORED[0, ::2, ::2], 5)
    sparse_slide(tmp_path / "b.dcm", STORED[0], 5)
    assert_array_equal(read_image(tmp_path), STORED[0])
    assert_array_equal(read_image(tmp_path, level=1), STORED[0, ::2, ::2])
    assert "no level 2" in refusal(tmp_path, level=2)


def test_a_large_slide_is_read_by_windows(tmp_path):
    plane = np.tile(STORED[0], (50, 50))
    path = sparse_slide(tmp_path / "a.dcm", plane, 256, size=(90_000, 80_000))
    image = Readers.installed().read(Address(path), ReadOptions(), lazy=True)
    assert image.shape == (90_000, 80_000)
    assert_array_equal(image[250:530, 100:690], plane[250:530, 100:690])
