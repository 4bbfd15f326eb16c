"""Converts the numbers that a TIFF stores to the values or colours that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import InputError
from fusion_plugins.readers.tiff.imagej_calibration import calibrate

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

WHITE_IS_ZERO, CMYK, YCBCR, LAB = 0, 5, 6, (8, 9, 10)
"""Values of the tag PhotometricInterpretation."""
JPEG = (6, 7, 33007, 34892)
APERIO_JPEG_2000 = (33003, 33005)
"""Values of the tag Compression."""
COEFFICIENTS, REFERENCE_BLACK_WHITE, INK_SET = 529, 532, 332


def stored_in_colours(page: TiffPage) -> bool:
    """Whether a page holds colours as CMYK, YCbCr or CIELAB, which need converting to RGB."""
    samples = page.samplesperpixel - len(page.extrasamples)
    if page.photometric == CMYK:
        return samples == 4 and page.tags.valueof(INK_SET, 1) == 1
    return samples == 3 and page.photometric in (YCBCR, *LAB)


def needs_libtiff(page: TiffPage) -> bool:
    """Whether a page is YCbCr with subsampled colours, which tifffile cannot unpack."""
    return page.photometric == YCBCR and page.is_subsampled and page.compression not in JPEG


def to_rgb(samples: Any, axis: int, page: TiffPage) -> Any:
    """Convert CMYK, YCbCr or CIELAB samples along `axis`. They may be a Dask array."""
    if page.photometric == YCBCR and _decoded_as_rgb(page):
        return samples
    if samples.dtype.kind != "u" or page.photometric == LAB[-1]:
        raise InputError("Its colour space is not supported at this data type. Save it as RGB.")
    white = 2 ** int(np.max(page.bitspersample)) - 1
    if page.photometric == CMYK:
        convert = _from_cmyk
    elif page.photometric == YCBCR:
        weights = _rationals(page, COEFFICIENTS, (0.299, 0.587, 0.114))
        middle = (white + 1) / 2
        ranges = _rationals(page, REFERENCE_BLACK_WHITE, (0, white, *(middle, white) * 2))
        convert = partial(_from_ycbcr, weights=weights, ranges=ranges)
    else:
        convert = partial(_from_lab, signed=page.photometric == LAB[0])
    in_block = partial(_convert_block, convert, axis, white)
    if isinstance(samples, np.ndarray):
        return in_block(samples)
    samples = samples.rechunk({axis: -1})
    chunks = [*samples.chunks[:axis], (3,), *samples.chunks[axis + 1 :]]
    return samples.map_blocks(
        in_block, chunks=chunks, meta=np.empty((0,) * samples.ndim, samples.dtype)
    )


def to_values(pixels: Any, file: TiffFile, page: TiffPage, as_mask: bool) -> Any:
    """Undo white-is-zero, and apply ImageJ's calibration. A mask's labels stay as they are."""
    if file.is_imagej:
        # To ImageJ, white-is-zero is only a way to display the values that it measures.
        return calibrate(pixels, file.imagej_metadata or {}, as_mask)
    # One-bit images are stored as white-is-zero by default, and their ones are the object.
    if page.photometric != WHITE_IS_ZERO or as_mask or pixels.dtype.kind == "b":
        return pixels
    if pixels.dtype.kind == "u":
        return 2 ** int(np.max(page.bitspersample)) - 1 - pixels
    return ~pixels if pixels.dtype.kind == "i" else -pixels


def _decoded_as_rgb(page: TiffPage) -> bool:
    """Whether the decoder has already converted YCbCr to RGB.

    JPEG decoders do so for three interleaved samples, and libtiff for subsampled ones.
    """
    if page.compression in JPEG:
        return page.planarconfig == 1 and not page.extrasamples
    return needs_libtiff(page) or page.compression in APERIO_JPEG_2000


def _rationals(page: TiffPage, tag: int, default: tuple[float, ...]) -> NDArray[np.float64]:
    stated = np.array(page.tags.valueof(tag, default), float)
    return np.asarray(stated[::2] / stated[1::2] if len(stated) == 2 * len(default) else stated)


def _convert_block(
    convert: Callable[..., NDArray[Any]], axis: int, white: int, block: NDArray[Any]
) -> NDArray[Any]:
    colours = convert(np.moveaxis(block, axis, 0).astype(np.float32), white)
    rounded: NDArray[Any] = np.rint(colours).clip(0, white).astype(block.dtype)
    return np.moveaxis(rounded, 0, axis)


def _from_cmyk(inks: NDArray[Any], white: int) -> NDArray[Any]:
    return np.asarray((white - inks[:3]) * (1 - inks[3] / white))


def _from_ycbcr(
    samples: NDArray[Any], white: int, weights: NDArray[Any], ranges: NDArray[Any]
) -> NDArray[Any]:
    """Convert YCbCr to RGB, by section 21 of the TIFF 6.0 specification."""
    spans = (white, white // 2, white // 2)
    luma, cb, cr = (
        (sample - float(low)) * float(span / (high - low))
        for sample, span, (low, high) in zip(samples, spans, ranges.reshape(3, 2), strict=True)
    )
    of_red, of_green, of_blue = map(float, weights)
    red, blue = luma + cr * (2 - 2 * of_red), luma + cb * (2 - 2 * of_blue)
    return np.stack([red, (luma - of_red * red - of_blue * blue) / of_green, blue])


def _from_lab(samples: NDArray[Any], white: int, signed: bool) -> NDArray[Any]:
    from skimage.color import lab2xyz, xyz2rgb

    # CIELAB's a and b are signed numbers, and ICCLAB adds half the range to them.
    opponents = samples[1:] * 256 / (white + 1)
    opponents = (opponents + 128) % 256 - 128 if signed else opponents - 128
    lab = np.stack([samples[0] * 100 / white, *opponents], axis=-1)
    return np.asarray(np.moveaxis(xyz2rgb(lab2xyz(lab)), -1, 0) * white)
