"""Assembles the files of one DICOM series into an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import RGB, Floats, InputError, Mask, as_image, check_size
from fusion_plugins.readers.dicom import values
from fusion_plugins.readers.dicom.files import File
from fusion_plugins.readers.dicom.frames import MEASURES, Frame, calibrated_spacing, frames_of
from fusion_plugins.readers.dicom.pet.suv import is_pet, stored_scale, suv_rescales
from fusion_plugins.readers.dicom.scanner import describe
from fusion_plugins.readers.dicom.slice_steps import even_grid, resample_slices
from fusion_plugins.readers.dicom.stacks import sort_into_stacks, without_localisers

if TYPE_CHECKING:
    from xarray import DataArray

FRAME_TIMES = (0x00181063, 0x00181065)
"""The elements to which a cine loop's Frame Increment Pointer refers."""


Rescales = Callable[[Sequence[Frame]], Sequence[tuple[float, float]]]
"""Gives the slope and intercept of each frame."""


def read_series(
    files: Sequence[File], as_stored: bool = False, labels: bool = False, stored_units: bool = False
) -> DataArray:
    """Return the files' frames, sorted by time and along the normal of their plane.

    With `as_stored`, values are only rescaled and pixel sizes are taken as stated, which is how
    conventions 1 read them. With `labels`, values are never interpolated. With `stored_units`,
    PET is not converted to SUV.
    """
    count = sum(file.frame_count for file in files)
    _check_frames(files[0], count)
    if "MOSAIC" in files[0].text("ImageType"):
        raise InputError("Its slices are tiled as a mosaic. Convert it to NIfTI.")
    frames = without_localisers([frame for file in files for frame in frames_of(file)])
    _check_frames(frames[0].file, count)  # The first file may have been a small localiser.
    rescales = partial(_rescales, as_stored=as_stored, stored_units=stored_units)
    unplaced = [frame for frame in frames if not frame.is_placed]
    if not unplaced:
        image = _read_placed(sort_into_stacks(frames), as_stored, rescales, labels)
    elif frames[0].file is frames[-1].file:
        image = _read_unplaced(frames, as_stored, rescales)
    else:
        raise InputError(
            f"{unplaced[0].name} does not say where it lies, so the series cannot be sorted. "
            "Name one file, or export the series with its positions."
        )
    identify(image, frames)
    if not as_stored:
        image.attrs |= describe(frames[0], stored_units)
    return image


def _rescales(
    frames: Sequence[Frame], as_stored: bool, stored_units: bool
) -> list[tuple[float, float]]:
    if as_stored:
        return list(map(values.stated_rescale, frames))
    if not is_pet(frames[0]):
        return list(map(values.meant_rescale, frames))
    return [stored_scale(frame)[1:] for frame in frames] if stored_units else suv_rescales(frames)


def identify(image: DataArray, frames: Sequence[Frame]) -> None:
    """Record the identifiers by which a segmentation or a structure set refers to this image.

    The attribute `instances` maps each file's UID to its position, which is empty unless the file
    is a single slice that states one.
    """
    image.attrs["frame_of_reference"] = frames[0].file.text("FrameOfReferenceUID")
    image.attrs["series"] = frames[0].file.text("SeriesInstanceUID")
    image.attrs["instances"] = {
        uid: [] if frame.groups else frame.position
        for frame in frames
        if (uid := frame.file.text("SOPInstanceUID"))
    }


def _check_frames(like: File, count: int) -> None:
    samples = [3] if like.tags.get("SamplesPerPixel") == 3 else []
    check_size((count, like.tags.Rows, like.tags.Columns, *samples))


def _read_placed(
    stacks: Sequence[Sequence[Frame]], as_stored: bool, rescales: Rescales, labels: bool
) -> DataArray:
    first = stacks[0][0]
    affine, indices = even_grid(stacks[0])
    pixels, is_padded = _read_pixels(
        [frame for stack in stacks for frame in stack], as_stored, rescales
    )
    pixels = pixels.reshape(len(stacks), -1, *pixels.shape[1:])
    if indices is not None:
        pixels = resample_slices(pixels, indices, nearest=labels)
    spacing = dict(zip("zyx", [float(affine[:3, 0] @ first.normal), *first.spacing], strict=True))
    image = _wrap(pixels, ["time", "z"], spacing, is_padded, affine)
    if indices is not None:
        image.attrs["slice_positions"] = np.array([frame.position for frame in stacks[0]])
    if thickness := first.numbers(MEASURES, "SliceThickness"):
        image.attrs["slice_thickness"] = thickness[0]
    return image


def _read_unplaced(frames: Sequence[Frame], as_stored: bool, rescales: Rescales) -> DataArray:
    first = frames[0]
    sizes = first.spacing if as_stored else calibrated_spacing(first)
    is_cine = first.file.tags.get("FrameIncrementPointer") in FRAME_TIMES
    across = "time" if is_cine else "unknown_0"
    pixels, is_padded = _read_pixels(frames, as_stored, rescales)
    image = _wrap(pixels, [across], dict(zip("yx", sizes, strict=False)), is_padded)
    if len(frames) > 1 and sizes and first.thickness:
        image.attrs["spacing"]["z"] = first.thickness  # This is needed if `axes` calls it z.
    image.attrs["frame_count"] = len(frames)
    return image


def _wrap(
    pixels: NDArray[Any],
    leading: list[str],
    spacing: dict[str, float],
    is_padded: bool,
    affine: Floats | None = None,
) -> DataArray:
    """Wrap pixels as an image. `leading` names the axes before y and x, dropped if of
    length one.
    """
    is_colour = pixels.ndim > len(leading) + 2
    single = tuple(at for at in range(len(leading)) if pixels.shape[at] == 1)
    dims = [dim for at, dim in enumerate(leading) if at not in single]
    image = as_image(
        pixels.squeeze(single),
        [*dims, "y", "x", *(["channel"] if is_colour else [])],
        spacing=spacing,
        unit="mm" if spacing else "pixel",
        channels=RGB if is_colour else None,
        affine=affine,
    )
    return image.assign_attrs(padded=True) if is_padded else image


def _read_pixels(
    frames: Sequence[Frame], as_stored: bool, rescales: Rescales
) -> tuple[NDArray[Any], bool]:
    """Return the frames' values as (frames, y, x[, RGB]), and whether padding made any NaN."""
    by_file: dict[int, list[int]] = {}
    for at, frame in enumerate(frames):
        by_file.setdefault(id(frame.file), []).append(at)
    stack = None
    paddings: list[tuple[int, Mask]] = []
    for places in by_file.values():
        pixels, padding = _read_file([frames[at] for at in places], as_stored)
        if padding is not None:
            paddings += zip(places, padding, strict=True)
        if len(by_file) == 1:
            stack = pixels
            break
        dtype = pixels.dtype.newbyteorder("=")
        if stack is None:
            stack = np.empty((len(frames), *pixels.shape[1:]), dtype)
        if pixels.shape[1:] != stack.shape[1:] or dtype != stack.dtype:
            raise InputError(
                f"{frames[0].file.name} and {frames[places[0]].file.name} differ in shape or "
                "numeric type. Keep one stack of slices in a folder of its own."
            )
        stack[places] = pixels
    assert stack is not None
    stack = values.rescale(stack, rescales(frames))
    if paddings:
        stack = stack.astype(np.result_type(stack.dtype, np.float32), copy=False)
    for at, plane in paddings:
        stack[at][plane] = np.nan
    return stack, bool(paddings)


def _read_file(frames: Sequence[Frame], as_stored: bool) -> tuple[NDArray[Any], Mask | None]:
    """Return these frames of one file, before any rescale, and their padding if they have any."""
    from pydicom.pixels.processing import apply_modality_lut

    from fusion_plugins.readers.dicom.decoding import PixelData

    file, wanted = frames[0].file, [frame.index for frame in frames]
    stored = PixelData(file, heeds_adobe_marker=not as_stored).decode_all()
    if wanted != list(range(len(stored))):
        stored = stored[wanted]
    if not as_stored:
        return values.interpret(stored, frames[0]), values.find_padding(stored, frames[0])
    has_table = "ModalityLUTSequence" in file.tags
    return apply_modality_lut(stored, file.tags) if has_table else stored, None
