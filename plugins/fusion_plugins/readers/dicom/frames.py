"""Reads from the header where each frame lies, and how large its pixels are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, InputError
from fusion_plugins.readers.dicom.files import File, numbers, text

if TYPE_CHECKING:
    from pydicom import Dataset

MEASURES = "PixelMeasuresSequence"
CENTIMETRES = 3
"""The code for centimetres in an ultrasound region."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a DICOM file.

    An enhanced file keeps a frame's values in functional groups, and a classic file at its top
    level.
    """

    file: File
    index: int
    groups: Sequence[Dataset]
    has_own_header: bool
    """False if several frames share one header, whose position then cannot be this frame's."""

    @property
    def name(self) -> str:
        several = self.has_own_header and self.file.frame_count > 1
        return f"{self.file.name} frame {self.index + 1}" if several else self.file.name

    def items(self, group: str) -> Iterator[Dataset]:
        """Yield the items of a functional group: the frame's own, and then the shared ones."""
        return (item for each in self.groups if group for item in each.get(group) or ())

    def text(self, group: str, keyword: str) -> str:
        places = [*self.items(group), self.file.tags]
        return next(filter(None, (text(place, keyword) for place in places)), "")

    def numbers(self, group: str, *keywords: str) -> list[float]:
        """Return the values of the first of these decimal or integer strings that is present."""
        places = [*self.items(group), self.file.tags]
        return next(filter(None, (numbers(at, word) for word in keywords for at in places)), [])

    @cached_property
    def position(self) -> list[float]:
        found = self.numbers("PlanePositionSequence", "ImagePositionPatient")
        return found if self.has_own_header else []

    @cached_property
    def orientation(self) -> list[float]:
        """The directions of x, then of y."""
        return self.numbers("PlaneOrientationSequence", "ImageOrientationPatient")

    @cached_property
    def spacing(self) -> list[float]:
        """The stated size of a pixel along y, then x, in millimetres."""
        sizes = self.numbers(MEASURES, "PixelSpacing", "ImagerPixelSpacing")
        return [size for size in sizes if size > 0]

    @property
    def thickness(self) -> float:
        """The stated distance to the next slice, or else the slice's thickness, or else 0."""
        return abs([*self.numbers(MEASURES, "SpacingBetweenSlices", "SliceThickness"), 0][0])

    @property
    def is_placed(self) -> bool:
        sizes = len(self.position), len(self.orientation), len(self.spacing)
        return sizes == (3, 6, 2) and any(self.orientation)

    @property
    def normal(self) -> Floats:
        a, b, c, d, e, f = self.orientation
        # np.cross is slow to start.
        normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
        return np.asarray(normal / np.linalg.norm(normal))

    def affine(self, step: Floats, origin: Floats) -> Floats:
        """Return the matrix from (z, y, x, 1) to the patient, for slices that lie `step` apart."""
        along_x, along_y = np.reshape(self.orientation, (2, 3))
        affine = np.eye(4)
        affine[:3].T[:] = step, along_y * self.spacing[0], along_x * self.spacing[1], origin
        return affine


def frames_of(file: File) -> list[Frame]:
    count = file.frame_count
    own = file.tags.get("PerFrameFunctionalGroupsSequence")
    shared = file.tags.get("SharedFunctionalGroupsSequence") or []
    if not own:
        return [Frame(file, at, shared, count == 1) for at in range(count)]
    if len(own) != count:
        raise InputError(
            f"The header of {file.name} describes {len(own)} frames, but counts {count}. Export "
            "it again."
        )
    return [Frame(file, at, [groups, *shared], True) for at, groups in enumerate(own)]


def calibrated_spacing(frame: Frame) -> list[float]:
    """Return a pixel's size in the patient, along y and x in millimetres. Empty if unknown."""
    if frame.numbers(MEASURES, "PixelSpacing") and frame.spacing:
        return frame.spacing
    keywords = "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing"
    sizes = frame.numbers("FramePixelDataPropertiesSequence", *keywords)
    if sizes and min(sizes) > 0:
        # These are measured at the detector, where the patient's shadow is enlarged.
        factors = [*frame.file.numbers("EstimatedRadiographicMagnificationFactor"), 1]
        return [size / max(factors) for size in sizes]
    return _ultrasound_spacing(frame.file.tags)


def _ultrasound_spacing(tags: Dataset) -> list[float]:
    """Return the scale of the regions that show tissue. Traces and spectra have a time axis."""
    regions = [
        region
        for region in tags.get("SequenceOfUltrasoundRegions") or ()
        if all(
            region.get(f"PhysicalUnits{axis}Direction") == CENTIMETRES
            and region.get(f"PhysicalDelta{axis}")
            for axis in "YX"
        )
    ]
    if not regions:
        return []
    sizes = 10 * np.abs([(region.PhysicalDeltaY, region.PhysicalDeltaX) for region in regions])
    ends = [[region.get(f"RegionLocationMax{axis}1") or 0 for axis in "YX"] for region in regions]
    # Regions that outgrow the picture were measured before it was scaled down.
    is_shrunk = (np.max(ends, axis=0) > 1.05 * np.array([tags.Rows, tags.Columns])).any()
    has_one_scale = np.allclose(sizes, sizes[0], rtol=1e-2)
    return sizes[0].tolist() if has_one_scale and not is_shrunk else []
