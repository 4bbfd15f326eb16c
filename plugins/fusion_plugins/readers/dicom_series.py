"""From the frames of one DICOM series to an image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Floats, InputError, as_image, check_size
from fusion_plugins.readers.dicom_files import File, numbers

if TYPE_CHECKING:
    from pydicom import Dataset
    from xarray import DataArray

UNEVEN = 0.25
"""How far a slice may lie from its place on an even grid, in slices. Positions are rounded."""


@dataclass(frozen=True)
class Frame:
    name: str
    position: list[float]
    orientation: list[float]
    """The directions of x, then of y."""
    spacing: list[float]
    """Along y, then x."""
    thickness: list[float]
    slope: float
    intercept: float


def assemble(files: Sequence[File]) -> DataArray:
    """The files' frames, rescaled, and sorted along the normal of their plane."""
    tags = files[0].tags
    plane = (int(tags.Rows), int(tags.Columns), *([3] if tags.get("SamplesPerPixel") == 3 else []))
    counts = [int(max([1, *file.numbers("NumberOfFrames")])) for file in files]
    check_size((sum(counts), *plane))
    if "MOSAIC" in files[0].text("ImageType"):
        raise InputError("Its slices are tiled as a mosaic. Convert it to NIfTI.")
    frames = [frame for file, n in zip(files, counts, strict=True) for frame in _frames(file, n)]
    first = frames[0]
    spacing = dict(zip("yx", first.spacing, strict=False))
    order, affine = np.arange(len(frames)), None
    unplaced = [frame for frame in frames if not _is_placed(frame)]
    if not unplaced:
        order, affine, spacing["z"] = _place(frames)
    elif len(files) > 1:
        raise InputError(
            f"{unplaced[0].name} does not say where it lies, so the series cannot be sorted. "
            "Name one file, or export the series with its positions."
        )
    pixels = _rescale(_stack(files, counts, plane, order), [frames[at] for at in order])
    depth = [] if len(frames) == 1 else ["unknown_0" if unplaced else "z"]
    image = as_image(
        pixels if depth else pixels[0],
        [*depth, *("y", "x", "channel")[: len(plane)]],
        spacing=spacing,
        unit="mm" if first.spacing else "pixel",
        channels=RGB if len(plane) == 3 else None,
        affine=affine,
    )
    if unplaced and depth and first.spacing and first.thickness:
        image.attrs["spacing"]["z"] = abs(first.thickness[0])  # In case `axes` calls it z.
    image.attrs["frame_of_reference"] = files[0].text("FrameOfReferenceUID")
    image.attrs["series"] = files[0].text("SeriesInstanceUID")
    return image


def _frames(file: File, count: int) -> list[Frame]:
    own = file.tags.get("PerFrameFunctionalGroupsSequence")
    shared = file.tags.get("SharedFunctionalGroupsSequence") or []
    if not own:
        return [_frame(file.name, file.tags, shared, alone=count == 1)] * count
    if len(own) != count:
        raise ValueError(f"{file.name} describes {len(own)} of its {count} frames")
    return [
        _frame(f"{file.name} frame {at + 1}", file.tags, [groups, *shared], alone=True)
        for at, groups in enumerate(own)
    ]


def _frame(name: str, tags: Dataset, groups: Sequence[Dataset], alone: bool) -> Frame:
    """An enhanced file keeps values in functional groups, and a classic one at its top level."""

    def find(group: str, *keywords: str) -> list[float]:
        places = [*(item for each in groups for item in each.get(group) or ()), tags]
        return next(filter(None, (numbers(at, word) for word in keywords for at in places)), [])

    measures, rescale = "PixelMeasuresSequence", "PixelValueTransformationSequence"
    return Frame(
        name,
        find("PlanePositionSequence", "ImagePositionPatient") if alone else [],
        find("PlaneOrientationSequence", "ImageOrientationPatient"),
        [size for size in find(measures, "PixelSpacing", "ImagerPixelSpacing") if size > 0],
        find(measures, "SpacingBetweenSlices", "SliceThickness"),
        (find(rescale, "RescaleSlope", "DoseGridScaling") or [1])[0] or 1,
        (find(rescale, "RescaleIntercept") or [0])[0],
    )


def _is_placed(frame: Frame) -> bool:
    sizes = len(frame.position), len(frame.orientation), len(frame.spacing)
    return sizes == (3, 6, 2) and any(frame.orientation)


def _place(frames: Sequence[Frame]) -> tuple[NDArray[np.intp], Floats, float]:
    """The frames' order, the affine, and the distance between their planes."""
    first = frames[0]
    planes = np.array([[*frame.orientation, *frame.spacing] for frame in frames])
    if (unlike := np.abs(planes - planes[0]).max(axis=1) > 1e-3).any():
        raise InputError(
            f"{first.name} and {frames[unlike.argmax()].name} differ in orientation or pixel "
            "size. Keep one stack of slices, without its localiser, in a folder of its own."
        )
    along_x, along_y = planes[0, :3], planes[0, 3:6]
    (a, b, c), (d, e, f) = along_x.tolist(), along_y.tolist()
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])  # np.cross is slow to start.
    normal /= np.linalg.norm(normal)
    positions = np.array([frame.position for frame in frames])
    order = np.argsort(positions @ normal, kind="stable")
    positions = positions[order]
    if len(frames) > 1:
        _check_even(positions, normal, [frames[at].name for at in order])
        step = (positions[-1] - positions[0]) / (len(frames) - 1)
    else:
        step = normal * (abs(first.thickness[0]) if any(first.thickness) else 1)
    affine = np.eye(4)
    affine[:3].T[:] = step, along_y * first.spacing[0], along_x * first.spacing[1], positions[0]
    return order, affine, float(step @ normal)


def _check_even(positions: Floats, normal: Floats, names: Sequence[str]) -> None:
    gaps = np.diff(positions @ normal)
    if gaps[at := int(gaps.argmin())] < 1e-4:
        raise InputError(
            f"{names[at]} and {names[at + 1]} lie at the same position. Remove the duplicates, "
            "or export one echo or time point."
        )
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    at = int(np.abs(gaps - usual).argmax())
    if abs(gaps[at] - usual) > UNEVEN * usual:
        raise InputError(
            f"{names[at]} and {names[at + 1]} lie {gaps[at]:g} mm apart, and other slices "
            f"{usual:g} mm. Add the missing slices, or keep an evenly spaced run of them."
        )
    even = np.linspace(positions[0], positions[-1], len(names))
    strays = np.linalg.norm(positions - even, axis=1)
    if strays.max() > UNEVEN * usual:
        raise InputError(
            f"{names[strays.argmax()]} lies {strays.max():g} mm from its place in an even stack. "
            "Keep an evenly spaced run of slices, or resample the scan."
        )


def _stack(
    files: Sequence[File], counts: Sequence[int], plane: tuple[int, ...], order: NDArray[np.intp]
) -> NDArray[Any]:
    from pydicom.pixels.processing import apply_modality_lut

    from fusion_plugins.readers.dicom_codecs import decode

    stack = None
    for file, places in zip(files, np.split(order.argsort(), np.cumsum(counts)[:-1]), strict=True):
        try:
            pixels = decode(file.tags)
        except (ValueError, RuntimeError) as error:
            if isinstance(error, InputError):
                raise
            raise ValueError(f"{file.name}: {str(error).splitlines()[-1].strip()}") from error
        if "ModalityLUTSequence" in file.tags:
            pixels = apply_modality_lut(pixels, file.tags)
        if len(files) == 1 and (order[1:] > order[:-1]).all():
            return pixels.reshape(len(order), *plane)
        if stack is None:
            stack = np.empty((len(order), *plane), pixels.dtype.newbyteorder("="))
        if pixels.shape[-len(plane) :] != plane or pixels.dtype.newbyteorder("=") != stack.dtype:
            raise InputError(
                f"{files[0].name} and {file.name} differ in shape or numeric type. Keep one stack "
                "of slices in a folder of its own."
            )
        stack[places] = pixels
    assert stack is not None
    return stack


def _rescale(stored: NDArray[Any], frames: Sequence[Frame]) -> NDArray[Any]:
    """Whole numbers stay integers, in the narrowest signed type of 16 bits or more."""
    scales = np.array([(frame.slope, frame.intercept) for frame in frames])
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
