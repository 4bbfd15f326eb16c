"""Reads which instrument made a series, how it was set, and what its values mean."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from fusion_plugins.readers.dicom.files import PARAMETRIC_MAP
from fusion_plugins.readers.dicom.frames import MEASURES, Frame
from fusion_plugins.readers.dicom.pet.suv import SUV, is_pet, stored_scale
from fusion_plugins.readers.dicom.values import RESCALE

TIMING = "MRTimingAndRelatedParametersSequence"
TEXTS = {
    "scanner maker": ("", "Manufacturer"),
    "scanner model": ("", "ManufacturerModelName"),
    "reconstruction kernel": ("CTReconstructionSequence", "ConvolutionKernel"),
    "reconstruction method": ("", "ReconstructionMethod"),
    "pulse sequence": ("", "ScanningSequence"),
}
NUMBERS = {
    "slice thickness": (MEASURES, "SliceThickness"),
    "tube voltage": ("CTXRayDetailsSequence", "KVP"),
    "field strength": ("", "MagneticFieldStrength"),
    "repetition time": (TIMING, "RepetitionTime"),
    "echo time": ("", "EchoTime"),
    "inversion time": ("", "InversionTime"),
    "flip angle": (TIMING, "FlipAngle"),
}
"""Each setting's functional group, if it has one, and its element.

Whatever follows the patient's body, as tube current, dose and field of view do, is left out.
"""
MR_MAPS = {"ADC", "EADC", "FA", "T1 MAP", "T2 MAP", "T1_MAP", "T2_MAP", "T2_STAR_MAP", "P", "PHASE"}
"""Image types whose values are a quantity, and do not follow the scanner's gain."""


def describe(frame: Frame, stored_units: bool) -> dict[str, Any]:
    """Return the attributes `scanner`, `value_unit`, `bits` and `lossy`, where they are known."""
    found = {
        "scanner": _settings(frame),
        "value_unit": value_unit(frame, stored_units),
        "bits": frame.file.tags.get("BitsStored"),
        "lossy": frame.file.text("LossyImageCompression") == "01",
    }
    return {name: value for name, value in found.items() if value}


def value_unit(frame: Frame, stored_units: bool) -> str:
    if is_pet(frame):
        return stored_scale(frame).unit if stored_units else SUV
    is_scaled = frame.file.text("Modality") == "CT" and frame.numbers(RESCALE, "RescaleIntercept")
    return "HU" if is_scaled and frame.text(RESCALE, "RescaleType") in ("", "HU") else ""


def stated_modality(frame: Frame, stored_units: bool) -> str:
    """Return the name of the modality that suits the frame's values, or "" if none does."""
    file = frame.file
    if file.tags.get("BitsAllocated", 0) <= 8 or file.tags.get("SamplesPerPixel") != 1:
        return ""
    if file.text("Modality") == "MR":
        is_map = file.sop_class == PARAMETRIC_MAP or MR_MAPS & {*file.text("ImageType").split("\\")}
        return "" if is_map else "mri"
    if stored_units and is_pet(frame):
        return ""
    return {"HU": "ct", SUV: "pet"}.get(value_unit(frame, stored_units), "")


def _settings(frame: Frame) -> dict[str, str | float]:
    found: dict[str, str | float] = {}
    for name, (group, keyword) in TEXTS.items():
        if value := frame.text(group, keyword):
            found[name] = value.replace("\\", " ")
    for name, (group, keyword) in NUMBERS.items():
        with suppress(ValueError):  # A setting that is no number must not stop the reading.
            if values := frame.numbers(group, keyword):
                found[name] = values[0]
    for echo in frame.items("MREchoSequence"):
        if echo.get("EffectiveEchoTime"):
            found.setdefault("echo time", float(echo.EffectiveEchoTime))
    if is_pet(frame) and (unit := stored_scale(frame).unit):
        found["stored PET units"] = unit
    return found
