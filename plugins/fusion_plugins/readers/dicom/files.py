"""Opens DICOM files, leaving their pixels on disk."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fusion import InputError

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".ima")
PIXEL_DATA = (0x7FE00010, 0x7FE00008, 0x7FE00009)
UNDEFINED_LENGTH = 0xFFFFFFFF
SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
"""The SOP classes of binary or fractional segmentations, and of label maps."""
PARAMETRIC_MAP = "1.2.840.10008.5.1.4.1.1.30"
STRUCTURE_SET = "1.2.840.10008.5.1.4.1.1.481.3"


@dataclass(frozen=True)
class File:
    name: str
    tags: Dataset

    @property
    def has_pixels(self) -> bool:
        return any(tag in self.tags for tag in PIXEL_DATA)

    @property
    def sop_class(self) -> str:
        return text(self.tags.file_meta, "MediaStorageSOPClassUID") or self.text("SOPClassUID")

    @property
    def kind(self) -> str:
        """The name of the file's SOP class, such as "CT Image Storage"."""
        from pydicom.uid import UID

        return UID(self.sop_class).name

    @property
    def is_segmentation(self) -> bool:
        return self.sop_class in SEGMENTATIONS

    @property
    def is_localiser(self) -> bool:
        return "LOCALIZER" in self.text("ImageType")

    @property
    def is_tiled(self) -> bool:
        return "TotalPixelMatrixRows" in self.tags

    @property
    def frame_count(self) -> int:
        return int(max([1, *self.numbers("NumberOfFrames")]))

    def text(self, keyword: str) -> str:
        return text(self.tags, keyword)

    def numbers(self, keyword: str) -> list[float]:
        return numbers(self.tags, keyword)


def text(tags: Dataset, keyword: str) -> str:
    """Return an ASCII element as it is stored, which is far quicker than pydicom's conversion."""
    from pydicom.datadict import keyword_dict
    from pydicom.multival import MultiValue

    element = tags.get_item(keyword_dict[keyword])
    if element is None or (value := element.value) is None:
        return ""
    if isinstance(value, bytes):
        return value.decode("latin-1").strip("\0 ")
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)


def numbers(tags: Dataset, keyword: str) -> list[float]:
    """Return the values of a decimal or integer string. An absent or empty element has none."""
    stored = text(tags, keyword).replace(",", ".")  # Some exporters write their locale's comma.
    return list(map(float, stored.split("\\"))) if stored else []


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM, judged by its suffix or by the mark after its preamble."""
    if path.name.startswith(".") or not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return False
    if path.suffix.lower() in SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def open_files(path: Path) -> list[File]:
    """Open the file, or the DICOM files that lie directly inside the folder."""
    if not path.is_dir():
        return [_open(path)]
    files = []
    for each in filter(is_dicom, sorted(path.iterdir())):
        try:
            files.append(_open(each))
        except InputError as error:
            raise InputError(f"{each.name}: {error}") from None
        except Exception as error:
            raise ValueError(f"{each.name}: {error}") from error
    return files


def _open(path: Path) -> File:
    from pydicom import dcmread, uid
    from pydicom.dataelem import RawDataElement

    # Older systems write no preamble, and then use the standard's default encoding.
    tags = dcmread(path, defer_size=2**14, force=True)
    if "TransferSyntaxUID" not in tags.file_meta:
        tags.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    file = File(path.name, tags)
    # pydicom stops at the end of a truncated file without complaint.
    if not len(tags) or not (file.has_pixels or file.kind):
        raise ValueError("it has no complete DICOM header")
    if not file.has_pixels:
        _check_without_pixels(file)
    last = next(reversed(list(tags.values())))
    if (
        isinstance(last, RawDataElement)
        and last.length != UNDEFINED_LENGTH
        and last.value_tell + last.length > path.stat().st_size
        and tags.file_meta.TransferSyntaxUID != uid.DeflatedExplicitVRLittleEndian
    ):
        raise ValueError("it is shorter than its header promises")
    return file


def _check_without_pixels(file: File) -> None:
    """Refuse a file that lacks what its class must hold."""
    if "PixelDataProviderURL" in file.tags:
        raise InputError("Its pixels are kept on a server. Export it with its pixels.")
    if "Image Storage" in file.kind or file.sop_class in (*SEGMENTATIONS, PARAMETRIC_MAP):
        raise ValueError("it ends before its pixels")
    if file.sop_class == STRUCTURE_SET and "ROIContourSequence" not in file.tags:
        raise ValueError("it ends before its contours")
