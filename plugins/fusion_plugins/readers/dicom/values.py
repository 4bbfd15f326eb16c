"""Converts the numbers that a DICOM file stores to the values or colours that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.readers.dicom.files import PARAMETRIC_MAP
from fusion_plugins.readers.dicom.frames import Frame

if TYPE_CHECKING:
    from pydicom import Dataset

RESCALE = "PixelValueTransformationSequence"
AIR = -1000
"""The value of air in Hounsfield units."""
PADDING_KINDS = ("Pixel", "FloatPixel", "DoubleFloatPixel")


def interpret(stored: NDArray[Any], frame: Frame) -> NDArray[Any]:
    """Apply a file's palette, or its modality table and polarity, to its (frames, y, x) pixels."""
    from pydicom.pixels.processing import apply_modality_lut

    tags, colours = frame.file.tags, frame.file.text("PhotometricInterpretation")
    if colours == "PALETTE COLOR":
        return _apply_palette(stored, tags)
    if stored.ndim > 3:
        return _expand_video_range(stored) if colours.startswith("YBR_PARTIAL") else stored
    bits = None
    if tables := tags.get("ModalityLUTSequence"):
        # The entries always take 16 bits, though scanners state 10, 12 or 14 here.
        count, first, bits = tables[0].LUTDescriptor
        tables[0].LUTDescriptor = [count, first, 8 if bits == 8 else 16]
        stored = apply_modality_lut(stored.astype(np.int64), tags)
    is_negative = colours == "MONOCHROME1" or frame.file.text("PresentationLUTShape") == "INVERSE"
    if not is_negative or _has_physical_units(frame):
        return stored
    if stored.dtype.kind == "u":
        return np.asarray(2 ** (bits or tags.BitsStored) - 1 - stored)
    return -stored if stored.dtype.kind == "f" else ~stored


def _has_physical_units(frame: Frame) -> bool:
    """Whether the values are Hounsfield units, counts or doses, which must never be inverted."""
    modality = frame.file.text("Modality")
    if modality == "CT":
        return bool(frame.numbers(RESCALE, "RescaleIntercept"))
    return modality in ("PT", "NM", "RTDOSE") or frame.file.sop_class == PARAMETRIC_MAP


def _apply_palette(indices: NDArray[Any], tags: Dataset) -> NDArray[Any]:
    """Look up the palette's colours. Eight-bit indices give eight-bit colours, as in RGB files."""
    from pydicom.pixels.processing import apply_color_lut

    every = np.arange(2**tags.BitsStored, dtype=np.min_scalar_type(2**tags.BitsStored - 1))
    palette = apply_color_lut(every, tags)[:, :3]
    if tags.BitsStored <= 8:
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    return np.asarray(palette[indices])


def _expand_video_range(ybr: NDArray[Any]) -> NDArray[Any]:
    """Convert YCbCr whose luminance runs from 16 to 235, which pydicom leaves as it is."""
    from skimage.color import ycbcr2rgb

    return np.asarray(np.rint(255 * ycbcr2rgb(ybr.astype(np.float32)).clip(0, 1)), np.uint8)


def find_padding(stored: NDArray[Any], frame: Frame) -> Mask | None:
    """Return which of a file's (frames, y, x) pixels only fill the image out to a rectangle."""
    file, tags = frame.file, frame.file.tags
    kind = next((kind for kind in PADDING_KINDS if f"{kind}PaddingValue" in tags), None)
    if kind is None or stored.ndim > 3 or file.text("PhotometricInterpretation") == "PALETTE COLOR":
        return None
    stated = [tags.get(f"{kind}Padding{part}") for part in ("Value", "RangeLimit")]
    ends = [_as_stored(value, stored, tags) for value in stated if isinstance(value, int | float)]
    if not ends:
        return None
    low, high = min(ends), max(ends)
    if file.text("LossyImageCompression") == "01" and file.text("Modality") == "CT":
        # Lossy compression blurs the value. Whatever is nearer to it than to air is padding.
        slope, intercept = stated_rescale(frame)
        if high * slope + intercept < 1.2 * AIR:
            low, high = -np.inf, (high + (AIR - intercept) / slope) / 2
    padding: Mask = (stored >= low) & (stored <= high)
    if low == high and padding.any() and ((stored == low - 1) | (stored == low + 1)).any():
        # The value is also a real one, as 0 is for air. Inside the image, it is no padding.
        padding = np.array([_touching_border(plane) for plane in padding])
    return padding if padding.any() else None


def _as_stored(value: float, stored: NDArray[Any], tags: Dataset) -> float:
    """Return a padding value with the sign of the pixels. Writers often give 63536 for -2000."""
    if stored.dtype.kind == "f":
        return value
    span = 2 ** min(tags.BitsStored, 16)
    if stored.dtype.kind == "u":
        return value % 2**16
    if value >= 2**15:
        return value - 2**16
    return value - span if span // 2 <= value < span else value


def _touching_border(plane: Mask) -> Mask:
    from scipy.ndimage import label

    parts, count = label(plane)
    touches = np.zeros(count + 1, bool)
    touches[parts[[0, -1]]] = touches[parts[:, [0, -1]]] = True
    return np.asarray(touches[parts] & plane)


def stated_rescale(frame: Frame) -> tuple[float, float]:
    """Return the frame's slope and intercept."""
    slope = [*frame.numbers(RESCALE, "RescaleSlope", "DoseGridScaling"), 1][0] or 1
    return slope, [*frame.numbers(RESCALE, "RescaleIntercept"), 0][0]


def meant_rescale(frame: Frame) -> tuple[float, float]:
    """Return the slope and intercept that give a frame's real values.

    They are those of `stated_rescale`, unless a lookup table replaces them or the file is a
    parametric map with a scale of its own.
    """
    if frame.file.tags.get("ModalityLUTSequence"):
        return 1, 0
    if frame.file.sop_class == PARAMETRIC_MAP:
        for mapping in frame.items("RealWorldValueMappingSequence"):
            if slope := mapping.get("RealWorldValueSlope"):
                return slope, mapping.get("RealWorldValueIntercept") or 0
    return stated_rescale(frame)


def rescale(stored: NDArray[Any], rescales: Sequence[tuple[float, float]]) -> NDArray[Any]:
    """Apply each frame's slope and intercept.

    Whole numbers stay integers, in the narrowest signed type of 16 bits or more.
    """
    scales = np.array(rescales, float)
    if (scales == (1, 0)).all():
        return stored
    dtype = np.result_type(stored.dtype, np.float32)
    if stored.dtype.kind != "f" and not (scales % 1).any():
        ends = scales[:, :1] * [float(stored.min()), float(stored.max())] + scales[:, 1:]
        dtype = np.result_type(np.int16, np.min_scalar_type(-int(np.abs(ends).max()) - 1))
    if dtype.kind == "i" and (scales[:, 0] == 1).all():
        # The sum fits the type, so it is right even where a term wraps round.
        shifts = scales[:, 1].astype(np.int64).astype(dtype).reshape(-1, *[1] * (stored.ndim - 1))
        return np.asarray(np.add(stored, shifts, dtype=dtype, casting="unsafe"))
    values = np.empty(stored.shape, dtype)
    for out, plane, (slope, intercept) in zip(values, stored, scales, strict=True):
        out[:] = plane * slope + intercept
    return values
