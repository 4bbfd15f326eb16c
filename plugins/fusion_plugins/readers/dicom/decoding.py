"""Decodes DICOM pixels. It is also the plugin through which pydicom uses imagecodecs."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import Decoder, DecodeRunner, get_decoder
from pydicom.pixels.utils import as_pixel_options

from fusion import InputError
from fusion_plugins.readers.dicom.files import File

JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
JPEG_2000 = (
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)
RETIRED_JPEG = tuple(f"1.2.840.10008.1.2.4.{number}" for number in range(52, 57))
"""The transfer syntaxes of progressive JPEG and its relatives, which decode as extended JPEG."""
JPEG_XL = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112))
UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    "1.2.840.10008.1.2.1.98": bytes,  # Encapsulated, but not compressed.
    "1.2.840.10008.1.2.8.1": lambda frame: zlib.decompress(frame, -zlib.MAX_WBITS),
    **dict.fromkeys(JPEG_XL, lambda frame: imagecodecs.jpegxl_decode(frame).tobytes()),
}
"""A function from a frame to its plain bytes, for each transfer syntax that pydicom lacks."""
RLE_HEADER = 64
ADOBE_YCBCR = re.compile(rb"\xff\xee\x00\x0eAdobe.{6}\x01", re.DOTALL)
END_OF_IMAGE = b"\xff\xd9"


class PixelData:
    """Decodes a file's stored values. YCbCr is returned as RGB."""

    def __init__(self, file: File, heeds_adobe_marker: bool = True) -> None:
        self._file, self._tags = file, file.tags
        self._syntax = file.tags.file_meta.TransferSyntaxUID
        self._heeds_adobe_marker = heeds_adobe_marker
        self._is_native = self._syntax in uid.UncompressedTransferSyntaxes
        self._overrides: dict[str, Any] = {"allow_excess_frames": False}
        samples, bits = file.tags.get("SamplesPerPixel"), file.tags.get("BitsAllocated")
        if samples not in (1, 3, None) or bits not in (1, 8, 16, 32, 64, None):
            raise InputError(
                f"Its pixels have {samples} samples of {bits} bits, which is not read. Export it "
                "as grey or RGB, with 8 or 16 bits."
            )
        self._shape = (file.tags.Rows, file.tags.Columns, *([3] if samples == 3 else []))
        self._is_binary = bits == 1
        if file.text("PhotometricInterpretation") == "YBR_PARTIAL_422" and self._is_native:
            # pydicom knows this layout only under the other name.
            self._overrides |= {"photometric_interpretation": "YBR_FULL_422", "raw": True}

    def decode_all(self) -> NDArray[Any]:
        """Return all frames, as (frames, y, x[, RGB])."""
        count = self._file.frame_count
        if self._is_native and not self._is_binary:
            with self._naming_file():
                pixels, _ = get_decoder(self._syntax).as_array(self._tags, **self._overrides)
            return pixels.reshape(count, *self._shape)
        first = self.decode(0)
        pixels = np.empty((count, *first.shape), first.dtype)
        for index in range(count):
            pixels[index] = self.decode(index) if index else first
        return pixels

    def decode(self, index: int) -> NDArray[Any]:
        """Return one frame, as (y, x[, RGB])."""
        with self._naming_file():
            if self._is_binary:
                return self._decode_bits(index)
            if self._is_native:
                decoder = get_decoder(self._syntax)
                return decoder.as_array(self._tags, index=index, **self._overrides)[0]
            return self._decompress(self._encoded[index])

    @cached_property
    def _options(self) -> dict[str, Any]:
        return as_pixel_options(self._tags, pixel_keyword="PixelData", **self._overrides)

    @cached_property
    def _encoded(self) -> list[bytes]:
        """Each frame's compressed bytes."""
        if self._syntax not in UNPACKERS:
            _decoder(self._syntax)  # Video is not stored frame by frame, so it is refused first.
        count, offsets = self._file.frame_count, self._options.get("extended_offsets")
        data = self._tags.PixelData
        frames = list(generate_frames(data, number_of_frames=count, extended_offsets=offsets))
        if len(frames) < count:
            raise ValueError(f"it holds {len(frames)} of its {count} frames")
        return frames

    def _decompress(self, frame: bytes) -> NDArray[Any]:
        options: dict[str, Any] = {**self._options, "number_of_frames": 1}
        options.pop("extended_offsets", None)
        if self._is_binary:
            options |= {"bits_allocated": 8, "bits_stored": 8}
        if len(self._shape) == 3:
            options.setdefault("planar_configuration", 0)
        if self._syntax in JPEG_XL and len(self._shape) == 3:
            options |= {"photometric_interpretation": "RGB", "planar_configuration": 0}
        if unpack := UNPACKERS.get(self._syntax):
            return get_decoder(uid.ExplicitVRLittleEndian).as_array(unpack(frame), **options)[0]
        if self._syntax == uid.JPEGBaseline8Bit and self._heeds_adobe_marker:
            # Pillow converts such a frame to RGB, and pydicom would then convert it again.
            options["raw"] = bool(ADOBE_YCBCR.search(frame))
        return _decoder(self._syntax).as_array(encapsulate([frame]), **options)[0]

    def _decode_bits(self, index: int) -> NDArray[Any]:
        """Decode one frame of one-bit pixels. An uncompressed frame may start within a byte."""
        from highdicom.frame import decode_frame

        rows, columns = self._shape[:2]
        if self._is_native:
            start, stop = index * rows * columns // 8, -(-(index + 1) * rows * columns // 8)
            packed = self._tags.PixelData[start:stop]
        elif self._syntax == uid.RLELossless:
            packed, index = imagecodecs.packbits_decode(self._encoded[index][RLE_HEADER:]), 0
            if len(packed) >= rows * columns:  # Some writers give each pixel a byte.
                return np.frombuffer(packed, np.uint8, rows * columns).reshape(rows, columns)
        elif self._syntax in UNPACKERS and self._syntax not in JPEG_XL:
            packed, index = UNPACKERS[self._syntax](self._encoded[index]), 0
        else:
            return self._decompress(self._encoded[index])
        plain = uid.ExplicitVRLittleEndian
        return decode_frame(packed, plain, rows, columns, 1, 1, 1, "MONOCHROME2", index=index)

    @contextmanager
    def _naming_file(self) -> Iterator[None]:
        """Add the file's name to decoding errors, since it may be one of many in a folder."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, RuntimeError, zlib.error) as error:
            cause = str(error).splitlines()[-1].strip()
            raise ValueError(f"{self._file.name}: {cause}") from error


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    if syntax in (uid.JPEGBaseline8Bit, uid.RLELossless):
        return get_decoder(syntax)
    known = uid.JPEGExtended12Bit if syntax in RETIRED_JPEG else syntax
    if not is_available(known):
        raise InputError(f"Its compression ({syntax.name}) is not read. Export it uncompressed.")
    decoder = Decoder(known)
    decoder.add_plugin("imagecodecs", (__name__, "decode_with_imagecodecs"))
    return decoder


def is_available(syntax: str) -> bool:
    """Tell pydicom which transfer syntaxes this plugin decodes."""
    return syntax in (*JPEG, *JPEG_LS, *JPEG_2000)


def decode_with_imagecodecs(source: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax in JPEG_2000:
        pixels = imagecodecs.jpeg2k_decode(source)
    elif runner.transfer_syntax in JPEG_LS:
        pixels = imagecodecs.jpegls_decode(source)
    elif END_OF_IMAGE not in source:
        raise ValueError("a JPEG frame ends early")  # The library would fill the rest with grey.
    else:
        # The same space in and out: pydicom converts colours, as the header says.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg_decode(source, colorspace=space, outcolorspace=space)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()
