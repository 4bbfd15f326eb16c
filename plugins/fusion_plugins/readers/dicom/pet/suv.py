"""Converts PET values to the standardised uptake value (SUV) by body weight.

The rules are those of Vácha et al., Comprehensive manual for SUV computation (2026).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fusion_plugins.readers.dicom.files import PARAMETRIC_MAP, text
from fusion_plugins.readers.dicom.frames import Frame
from fusion_plugins.readers.dicom.pet.decay import shares_left
from fusion_plugins.readers.dicom.pet.header import PetHeader
from fusion_plugins.readers.dicom.values import RESCALE, meant_rescale

SUV, ACTIVITY, COUNTS, COUNT_RATE = "SUV", "Bq/ml", "counts", "counts/s"
UNITS = {
    SUV: ("BW", "g/ml{SUVbw}", "g/ml"),
    ACTIVITY: ("BQML", "Bq/ml"),
    "SUV (Janmahasatian lean body mass)": ("LBMJANMA", "g/ml{SUVlbm(Janma)}"),
    "SUV (James lean body mass)": ("LBMJAMES128", "g/ml{SUVlbm(James128)}"),
    "SUV (Morgan lean body mass)": ("LBM", "g/ml{SUVlbm}"),
    "SUV (ideal body weight)": ("IBW", "g/ml{SUVibw}"),
    "SUV (body surface area)": ("BSA", "CM2ML", "cm2/ml{SUVbsa}"),
    COUNTS: ("CNTS", "{counts}"),
    COUNT_RATE: ("CPS", "{counts}/s"),
}
"""The units that can be converted, the simplest first, with their codes in classic and enhanced
files."""
_UNIT_OF = {code.upper(): unit for unit, codes in UNITS.items() for code in codes}
BODY_MASSES: dict[str, Callable[[float, float], tuple[float, float]]] = {
    "LBM": lambda w, h: (1.10 * w - 120 * (w / h) ** 2, 1.07 * w - 148 * (w / h) ** 2),
    "LBMJAMES128": lambda w, h: (1.10 * w - 128 * (w / h) ** 2, 1.07 * w - 148 * (w / h) ** 2),
    "LBMJANMA": lambda w, h: (
        9270 * w / (6680 + 216 * w / (h / 100) ** 2),
        9270 * w / (8780 + 244 * w / (h / 100) ** 2),
    ),
    "IBW": lambda w, h: (48.0 + 1.06 * (h - 152), 45.5 + 0.91 * (h - 152)),
}
"""A man's and a woman's mass in kg, from weight in kg and height in cm, for each type of SUV."""
PHILIPS_SUV_FACTOR, PHILIPS_ACTIVITY_FACTOR = 0x70531000, 0x70531009
MOST_KILOGRAMS, MOST_METRES, MOST_MEGABECQUERELS = 1000, 3, 10_000
"""Larger numbers were entered in grams, centimetres and becquerels."""


class Scale(NamedTuple):
    """What a frame's stored numbers mean, once multiplied by `slope` and added to `intercept`."""

    unit: str
    slope: float
    intercept: float


def is_pet(frame: Frame) -> bool:
    """Whether a frame holds uptake, and is neither a screenshot nor a map of another quantity."""
    file = frame.file
    if file.text("Modality") != "PT" or "MONOCHROME" not in file.text("PhotometricInterpretation"):
        return False
    return file.sop_class != PARAMETRIC_MAP or stored_scale(frame).unit in UNITS


def stored_scale(frame: Frame) -> Scale:
    """Return a PET frame's own scale. Its unit is one of `UNITS`, or else the file's own code."""
    header = PetHeader(frame)
    mapped = [
        Scale(
            _unit(text(code, "CodeValue") or text(code, "LongCodeValue")),
            mapping.RealWorldValueSlope,
            mapping.get("RealWorldValueIntercept") or 0,
        )
        for mapping in frame.items("RealWorldValueMappingSequence")
        for code in mapping.get("MeasurementUnitsCodeSequence") or ()
        if mapping.get("RealWorldValueSlope")
    ]
    if usable := [scale for unit in UNITS for scale in mapped if scale.unit == unit]:
        return usable[0]
    code = header.text("Units")
    if mapped and not code:
        return mapped[0]
    code = code or frame.text(RESCALE, "RescaleType")
    if code.upper() == "GML":
        code = header.text("SUVType") or "BW"
    return Scale(_unit(code), *meant_rescale(frame))


def _unit(code: str) -> str:
    return _UNIT_OF.get(code.upper(), code)


def suv_rescales(frames: Sequence[Frame]) -> list[tuple[float, float]]:
    """Return the slope and intercept that turn each frame's stored numbers into SUV."""
    headers, scales = list(map(PetHeader, frames)), list(map(stored_scale, frames))
    shares: list[float] = []
    rescales = []
    for at, (header, scale) in enumerate(zip(headers, scales, strict=True)):
        factor = _suv_per_unit(header, scale.unit)
        if factor is None:
            factor = _activity_per_unit(header, scale.unit) * 1000 * _kilograms(header)
            factor /= _becquerels(header)
            shares = shares or shares_left(headers)
            factor /= shares[at]
        rescales.append((scale.slope * factor, scale.intercept * factor))
    return rescales


def _suv_per_unit(header: PetHeader, unit: str) -> float | None:
    """Return the factor for values that already allow for the dose, and None for other values."""
    if unit == SUV:
        return 1.0
    if unit == COUNTS:
        return _philips_factor(header, PHILIPS_SUV_FACTOR)
    if unit in (ACTIVITY, COUNT_RATE):
        return None
    if unit not in UNITS:
        if header.text("Units") or unit not in ("", "US", "SUV"):
            raise header.refusal(f"is in the units {unit}, which no formula turns into activity")
        raise header.lacks("Units")
    kind, weight, height = UNITS[unit][0], _kilograms(header), header.positive("PatientSize")
    height *= 100 if height <= MOST_METRES else 1
    if kind == "BSA":  # Du Bois' formula, in square metres.
        return float(1000 * weight / (1e4 * 0.007184 * height**0.725 * weight**0.425))
    man, woman = BODY_MASSES[kind](weight, height)
    mass = {"M": man, "F": woman, "O": (man + woman) / 2}.get(header.text("PatientSex").upper())
    if mass is None:
        raise header.lacks("PatientSex")
    if mass <= 0:
        raise header.refusal(f"has a weight and a height for which {unit} is undefined")
    return weight / mass


def _activity_per_unit(header: PetHeader, unit: str) -> float:
    """Return the Bq/ml for each unit of activity, counts or count rate."""
    if unit == ACTIVITY:
        return 1.0
    if unit == COUNTS and (factor := _philips_factor(header, PHILIPS_ACTIVITY_FACTOR)):
        return factor
    corrections = header.text("CorrectedImage")
    if "ATTN" not in corrections and header.text("AttenuationCorrected") != "YES":
        raise header.refusal(f"holds {unit} that are not corrected for attenuation")
    factor = 1.0 if "DCAL" in corrections else header.positive("DoseCalibrationFactor")
    if unit == COUNTS:
        if not header.duration:
            raise header.lacks("ActualFrameDuration")
        factor /= header.duration
    if len(header.frame.spacing) != 2:
        raise header.lacks("PixelSpacing")
    return factor / (math.prod(header.frame.spacing) * header.positive("SliceThickness") / 1000)


def _philips_factor(header: PetHeader, tag: int) -> float | None:
    """Return one of Philips' scale factors. It writes 0 for one that it could not compute."""
    return float(header.private(tag, "PHILIPS") or 0) or None


def _kilograms(header: PetHeader) -> float:
    weight = header.positive("PatientWeight")
    return weight / 1000 if weight > MOST_KILOGRAMS else weight


def _becquerels(header: PetHeader) -> float:
    dose = header.positive("RadionuclideTotalDose")
    return dose if dose > MOST_MEGABECQUERELS else dose * 1e6
