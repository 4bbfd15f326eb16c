"""PNG, JPEG and BMP."""

from __future__ import annotations

import logging
import struct
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Choose, InputError, Reader, as_image, check_size

if TYPE_CHECKING:
    from xarray import DataArray

PNG, JPEG, BMP = b"\x89PNG", b"\xff\xd8", b"BM"
PNG_PALETTE = 3

# libpng remarks on colour profiles, which would reach stderr for want of a handler.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Picture(Reader):
    """Pixels as stored, without alpha. A palette gives colours, and its indices as `label`."""

    suffixes = (".png", ".jpg", ".jpeg", ".bmp")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        data = path.read_bytes()
        if data.startswith(PNG):
            width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
            check_size((height, width))
            if data.find(b"\0\0\0\x08acTL", 0, data.find(b"IDAT")) >= 0:
                raise InputError("It is an animation. Save one frame as a file of its own.")
            if bits >= 8 and colour_type != PNG_PALETTE:
                # Pillow would narrow 16-bit colour to 8 bits.
                from imagecodecs import png_decode

                return _without_alpha(png_decode(data))
        return _through_pillow(data)


def _through_pillow(data: bytes) -> DataArray:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    # `Image.open` would apply Pillow's own, far lower, limit on pixels.
    formats: dict[bytes, type[PngImageFile | JpegImageFile | BmpImageFile]]
    formats = {PNG: PngImageFile, JPEG: JpegImageFile, BMP: BmpImageFile}
    opener = next((formats[magic] for magic in formats if data.startswith(magic)), None)
    if opener is None:
        raise ValueError("it does not start as a PNG, JPEG or BMP file does")
    with opener(BytesIO(data)) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        if picture.mode == "P":
            colours = _without_alpha(np.array(picture.convert("RGBA")))
            return colours.assign_coords(label=(("y", "x"), np.array(picture)))
        if picture.mode == "1":
            return _without_alpha(np.asarray(picture.convert("L")) != 0)
        return _without_alpha(
            np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        )


def _without_alpha(pixels: NDArray[Any]) -> DataArray:
    if pixels.ndim == 2:
        return as_image(pixels, ("y", "x"))
    if pixels.shape[2] < len(RGB):
        return as_image(pixels[..., 0], ("y", "x"))
    return as_image(pixels[..., : len(RGB)], ("y", "x", "channel"), channels=RGB)
