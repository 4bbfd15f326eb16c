"""Finds how much of the injected dose was left at the time to which PET values refer.

The rules are those of Vácha et al., Comprehensive manual for SUV computation (2026).
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from fusion_plugins.readers.dicom.pet.header import PetHeader

DAY = 86_400
EARLIEST = -600
"""A dynamic scan may start a little before the injection. This many seconds are accepted."""
AGREEING = 30
"""Times that differ by no more than this many seconds agree."""
MOST_HALF_LIVES = 10
"""After this many half-lives nothing is left to image, so a longer delay is a wrong header."""
HALF_LIVES = {
    ("11", "carbon"): 1221.8,
    ("13", "nitrogen"): 597.9,
    ("15", "oxygen"): 122.24,
    ("18", "fluorine"): 6586.2,
    ("64", "copper"): 45_724,
    ("68", "gallium"): 4062.6,
    ("68", "germanium"): 23_410_000,
    ("82", "rubidium"): 75.45,
    ("89", "zirconium"): 282_280,
    ("124", "iodine"): 360_806,
}
"""In seconds, by mass number and element, for headers that only name the radionuclide."""
GE_SCAN_TIME, GE_INJECTION_TIME, SIEMENS_DECAY_TIME = 0x0009100D, 0x0009103B, 0x00711022
_TIME = re.compile(r"(\d\d)(\d\d)?(\d\d(?:\.\d*)?)?")
_DATE_TIME = re.compile(r"(\d{8})(\d{4}[\d.]*)([+-]\d{4})?")


class Moment(NamedTuple):
    day: int | None
    """The date as a count of days, or None if it is not stated."""
    seconds: float
    """The time since that day's midnight."""


def shares_left(headers: Sequence[PetHeader]) -> list[float]:
    """Return, for each frame of a series, the share of the dose that its values refer to."""
    first = headers[0]
    enhanced = {"YES": "START", "NO": "NONE"}.get(first.text("DecayCorrected"))
    correction = first.text("DecayCorrection").upper() or enhanced
    if correction == "ADMIN":
        return [1.0] * len(headers)
    if correction not in ("START", "NONE"):
        raise first.lacks("DecayCorrection")
    clock = _Clock(first)
    if correction == "START":
        delays = _delays_to_start(headers, clock)
    else:
        delays = [_delay_to_mean_count_rate(header, clock) for header in headers]
    for header, delay in zip(headers, delays, strict=True):
        if not clock.is_plausible(delay):
            raise header.refusal(
                f"puts the scan {delay / 3600:.1f} hours after the injection time, when less than "
                "a thousandth of the dose was left"
            )
    return [0.5 ** (delay / clock.half_life) for delay in delays]


class _Clock:
    """Counts the seconds since a series' injection."""

    def __init__(self, header: PetHeader) -> None:
        injection = (
            _parse_date_time(header.text("RadiopharmaceuticalStartDateTime"), header)
            or _parse("", header.text("RadiopharmaceuticalStartTime"))
            or _parse_date_time(header.private(GE_INJECTION_TIME, "GEMS"), header)
        )
        if injection is None:
            raise header.lacks("RadiopharmaceuticalStartTime")
        self.injection, self.half_life = injection, _half_life(header)

    def delay(self, moment: Moment) -> float:
        """Return the seconds from the injection to a moment.

        Dates count only if they are plausible, because anonymisers often shift some and not others.
        Otherwise an injection at a later time of day was given before midnight.
        """
        by_time = moment.seconds - self.injection.seconds
        if moment.day and self.injection.day:
            by_date = (moment.day - self.injection.day) * DAY + by_time
            # A long-lived tracer may have been given days earlier, so the time alone says nothing.
            if self.is_plausible(by_date) or self.is_plausible(DAY):
                return by_date
        return (by_time - EARLIEST) % DAY + EARLIEST

    def is_plausible(self, delay: float) -> bool:
        return EARLIEST <= delay <= MOST_HALF_LIVES * self.half_life

    def time_to_mean_count_rate(self, duration: float) -> float:
        """Return when, within a frame, the count rate equals its mean over the frame."""
        rate = math.log(2) / self.half_life
        return math.log(rate * duration / -math.expm1(-rate * duration)) / rate


def _delays_to_start(headers: Sequence[PetHeader], clock: _Clock) -> list[float]:
    """Return the delay from the injection to the time to which each frame was decay-corrected."""
    first = headers[0]
    stated = (
        _parse_date_time(first.text("DecayCorrectionDateTime"), first)
        or _parse_date_time(first.private(GE_SCAN_TIME, "GEMS"), first)
        or _parse_date_time(first.private(SIEMENS_DECAY_TIME, "SIEMENS"), first)
    )
    if stated:
        return [clock.delay(stated)] * len(headers)
    starts = [clock.delay(moment) for moment in map(_acquired, headers) if moment]
    counted = _count_back(headers, starts, clock)
    if series := _parse(first.text("SeriesDate"), first.text("SeriesTime")):
        # Post-processing replaces the series time with its own, which may be on a later day.
        delay, acquired = clock.delay(series), _acquired(first)
        is_later_day = bool(acquired and acquired.day and (series.day or 0) > acquired.day)
        is_altered = is_later_day or _contradict(counted, delay, first.duration or 0)
        if not starts or (EARLIEST <= delay <= min(starts) + 1 and not is_altered):
            return [delay] * len(headers)
    if len(starts) < len(headers):
        raise next(each for each in headers if not _acquired(each)).lacks("AcquisitionTime")
    return counted or [min(starts)] * len(headers)


def _count_back(
    headers: Sequence[PetHeader], starts: Sequence[float], clock: _Clock
) -> list[float]:
    """Return each frame's delay to the start, from its own times, or [] if any lacks them."""
    offsets = [header.number("FrameReferenceTime") or 0 for header in headers]
    durations = [header.duration or 0 for header in headers]
    # An offset of 0 shows that offsets count to the start of each frame, not to its middle.
    if len(starts) < len(headers) or not (all(offsets) and all(durations)):
        return []
    return [
        start + clock.time_to_mean_count_rate(duration) - offset / 1000
        for start, duration, offset in zip(starts, durations, offsets, strict=True)
    ]


def _contradict(counted: Sequence[float], delay: float, duration: float) -> bool:
    """Tell whether the frames agree on another start. Makers differ by up to a frame's duration."""
    if not counted or max(counted) - min(counted) > AGREEING:
        return False
    return abs(counted[0] - delay) > max(duration, AGREEING)


def _delay_to_mean_count_rate(header: PetHeader, clock: _Clock) -> float:
    start, duration = _acquired(header), header.duration
    if start and duration:
        return clock.delay(start) + clock.time_to_mean_count_rate(duration)
    if reference := _parse_date_time(header.text("FrameReferenceDateTime"), header):
        return clock.delay(reference)
    raise header.lacks("ActualFrameDuration" if start else "AcquisitionTime")


def _half_life(header: PetHeader) -> float:
    if not header.number("RadionuclideHalfLife"):
        name = header.radionuclide.lower()
        for (mass, element), seconds in HALF_LIVES.items():
            if mass in re.findall(r"\d+", name) and element in name:
                return seconds
    return header.positive("RadionuclideHalfLife")


def _acquired(header: PetHeader) -> Moment | None:
    return (
        _parse_date_time(header.text("FrameAcquisitionDateTime"), header)
        or _parse(
            header.text("AcquisitionDate") or header.text("SeriesDate"),
            header.text("AcquisitionTime"),
        )
        or _parse_date_time(header.text("AcquisitionDateTime"), header)
    )


def _parse(day: str, time: str) -> Moment | None:
    """Read a DICOM date and time. The date may be missing; without a time there is no moment."""
    if not (parts := _TIME.fullmatch(time.replace(":", ""))):
        return None
    hours, minutes, seconds = (float(part or 0) for part in parts.groups())
    number = None
    with suppress(ValueError):
        number = date.fromisoformat(day.replace(".", "")).toordinal()
    return Moment(number, 3600 * hours + 60 * minutes + seconds)


def _parse_date_time(value: str, header: PetHeader) -> Moment | None:
    """Read a DICOM date-time, in the time zone of the file's other times."""
    if not (parts := _DATE_TIME.fullmatch(value)) or not (moment := _parse(parts[1], parts[2])):
        return None
    if parts[3] and (zone := header.text("TimezoneOffsetFromUTC")):
        return Moment(moment.day, moment.seconds + _zone_seconds(zone) - _zone_seconds(parts[3]))
    return moment


def _zone_seconds(zone: str) -> float:
    hours, minutes = divmod(abs(int(zone)), 100)
    return math.copysign(3600 * hours + 60 * minutes, int(zone))
