"""Reads PNG, JPEG and BMP files."""

from __future__ import annotations

import logging
import struct
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Choose, InputError, Reader, as_image, check_size
from fusion_plugins.readers.signatures import refuse_other_format

if TYPE_CHECKING:
    from xarray import DataArray

PNG, JPEG, BMP = b"\x89PNG", b"\xff\xd8", b"BM"
PNG_PALETTE = 3
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
ORIENTATION = 274
"""The number of the EXIF tag for the orientation."""

# libpng remarks on colour profiles, which would reach stderr for want of a handler.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Picture(Reader):
    """A picture's pixels as stored, without alpha. A palette gives colours, with indices as
    `label`.
    """

    suffixes = (".png", ".jpg", ".jpeg", ".bmp")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        data = path.read_bytes()
        if not data.startswith((PNG, JPEG, BMP)):
            refuse_other_format(path)
            raise ValueError("it does not start as a PNG, JPEG or BMP file does")
        image = _read_png(data) if data.startswith(PNG) else _through_pillow(data)
        return image if self.as_mask or "alpha" not in image.coords else image.drop_vars("alpha")


def _read_png(data: bytes) -> DataArray:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    check_size((height, width))
    if data.rfind(PNG_END) < 0:
        raise ValueError("it lacks the end of a PNG file")
    chunks = _chunks(data)
    if b"acTL" in chunks:
        raise InputError("It is an animation. Save one frame as a file of its own.")
    if bits < 8 or colour_type == PNG_PALETTE:
        image = _through_pillow(data)
    else:
        # Pillow would narrow 16-bit colour to 8 bits.
        from imagecodecs import png_decode

        image = _wrap(png_decode(data))
    return _with_orientation(image, chunks.get(b"eXIf"))


def _chunks(png: bytes) -> dict[bytes, memoryview]:
    """Return the content of the last chunk of each type."""
    chunks: dict[bytes, memoryview] = {}
    at = 8
    while b"IEND" not in chunks:
        length, kind = struct.unpack_from(">I4s", png, at)
        chunks[kind] = memoryview(png)[at + 8 : at + 8 + length]
        at += length + 12
    return chunks


def _through_pillow(data: bytes) -> DataArray:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    # `Image.open` would apply Pillow's own, far lower, limit on pixels.
    formats: dict[bytes, type[PngImageFile | JpegImageFile | BmpImageFile]]
    formats = {PNG: PngImageFile, JPEG: JpegImageFile, BMP: BmpImageFile}
    opener = next(formats[magic] for magic in formats if data.startswith(magic))
    try:
        picture = opener(BytesIO(data))
    except SyntaxError as error:
        # Pillow has no other sign for a valid JPEG of 12 or 16 bits.
        raise (NotImplementedError if "cannot handle" in str(error) else ValueError)(
            error
        ) from None
    with picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        if picture.mode == "P":
            colours = _wrap(np.array(picture.convert("RGBA")))
            image = colours.assign_coords(label=(("y", "x"), np.array(picture)))
        elif picture.mode == "1":
            image = _wrap(np.asarray(picture.convert("L")) != 0)
        else:
            image = _wrap(np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture))
        if isinstance(picture, JpegImageFile):
            step = float(np.mean(picture.quantization[min(picture.quantization)]))
            image.attrs |= {"lossy": True, "scanner": {"JPEG quantisation step": round(step, 1)}}
        return _with_orientation(image, picture.info.get("exif"))


def _wrap(pixels: NDArray[Any]) -> DataArray:
    """Wrap pixels as an image, with a second or a fourth band as the coordinate `alpha`."""
    if pixels.ndim == 2:
        return as_image(pixels, ("y", "x"))
    if pixels.shape[2] < len(RGB):
        image = as_image(pixels[..., 0], ("y", "x"))
    else:
        image = as_image(pixels[..., : len(RGB)], ("y", "x", "channel"), channels=RGB)
    if pixels.shape[2] in (2, 4):
        return image.assign_coords(alpha=(("y", "x"), pixels[..., -1]))
    return image


def _with_orientation(image: DataArray, exif: bytes | memoryview | None) -> DataArray:
    if exif:
        from PIL.Image import Exif

        # Viewers pass over EXIF data that they cannot parse, and show the picture as stored.
        with suppress(SyntaxError, struct.error, OSError):
            (tags := Exif()).load(bytes(exif))
            if (orientation := tags.get(ORIENTATION)) in range(2, 9):
                image.attrs["exif_orientation"] = orientation
    return image
