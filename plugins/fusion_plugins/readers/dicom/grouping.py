"""Reads the tags that tell to which patient, study and series a DICOM file belongs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusion_plugins.readers.dicom.files import STRUCTURE_SET, File, open_files

if TYPE_CHECKING:
    from pydicom import Dataset

_METHODS = {"PT": "PET"}
_NOT_MEASURED = ("RTDOSE", "RTIMAGE", "SR", "PR", "KO", "DOC")
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"


def series_name(tags: Dataset) -> str:
    """Return the name by which a series is chosen among those of its folder."""
    return str(tags.get("SeriesDescription") or tags.get("Modality") or "unnamed")


def describe_series(path: Path) -> dict[str, Any]:
    """Return what `GroupsSeries.series_of` promises."""
    [file] = open_files(path)
    tags, modality = file.tags, file.text("Modality")
    found = {
        "kind": _kind(file),
        "series": file.text("SeriesInstanceUID"),
        "subject": str(tags.get("PatientID") or "").strip(),
        "study": file.text("StudyInstanceUID"),
        "date": file.text("StudyDate"),
        "method": _METHODS.get(modality, modality or "image"),
        "description": str(tags.get("SeriesDescription") or ""),
        "name": series_name(tags),
        "frames": file.frame_count,
        "space": file.text("FrameOfReferenceUID"),
    }
    return found | _describe_mask(file) if found["kind"] == "mask" else found


def _kind(file: File) -> str:
    if file.is_segmentation or file.sop_class == STRUCTURE_SET:
        return "mask"
    # A scanner saves its dose report and its screen as pictures, under the scan's modality.
    is_screen = file.sop_class == _SECONDARY_CAPTURE and file.text("Modality") in ("CT", "MR", "PT")
    is_other = file.is_localiser or is_screen or file.text("Modality") in _NOT_MEASURED
    return "image" if file.has_pixels and not is_other else "other"


def _describe_mask(file: File) -> dict[str, Any]:
    tags = file.tags
    regions = tags.get("StructureSetROISequence") or ()
    names = [each.get("ROIName") for each in regions]
    names += [
        each.get("SegmentLabel") or each.get("SegmentDescription")
        for each in tags.get("SegmentSequence") or ()
    ]
    series = list(tags.get("ReferencedSeriesSequence") or ())
    for space in tags.get("ReferencedFrameOfReferenceSequence") or ():
        for study in space.get("RTReferencedStudySequence") or ():
            series += study.get("RTReferencedSeriesSequence") or ()
    spaces = [str(each.get("ReferencedFrameOfReferenceUID") or "") for each in regions]
    return {
        "structures": tuple(str(name or "unnamed") for name in names),
        "drawn_on": tuple(str(each.get("SeriesInstanceUID")) for each in series),
        "space": next(filter(None, spaces), file.text("FrameOfReferenceUID")),
    }
