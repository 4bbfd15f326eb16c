"""Sorts a series' frames into stacks of slices, one for each time point."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fusion import InputError
from fusion_plugins.readers.dicom.frames import Frame

SAME_POSITION = 0.05
"""Frames within this many pixels share a position, since each time point may round differently."""
CONTENT = "FrameContentSequence"
TIME_COUNTERS = ("TemporalPositionIndex", "TemporalPositionIdentifier")
TIMES = (
    *((CONTENT, counter) for counter in TIME_COUNTERS),
    ("TemporalPositionSequence", "TemporalPositionTimeOffset"),
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    ("RespiratorySynchronizationSequence", "NominalPercentageOfRespiratoryPhase"),
    (CONTENT, "NominalPercentageOfCardiacPhase"),
    (CONTENT, "TriggerTime"),
    (CONTENT, "FrameReferenceTime"),
    (CONTENT, "FrameReferenceDateTime"),
    (CONTENT, "FrameAcquisitionDateTime"),
    (CONTENT, "AcquisitionDateTime"),
    (CONTENT, "AcquisitionTime"),
    (CONTENT, "AcquisitionNumber"),
    (CONTENT, "ContentTime"),
)
"""The elements that may hold a frame's time, each with its functional group.

The first that tells apart the frames at one position is used to sort them.
"""
CONTRASTS = (
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MREchoSequence", "EchoTime"),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    ("MRImageFrameTypeSequence", "ImageType"),
)
"""Frames that differ in one of these are different images, even if their times differ too."""


def without_localisers(frames: Sequence[Frame]) -> list[Frame]:
    """Leave out frames that are marked as localisers, and lone ones that cut across the stack."""
    kept = [frame for frame in frames if not frame.file.is_localiser] or list(frames)
    planes = Counter(tuple(frame.orientation) for frame in kept if frame.is_placed)
    if len(planes) < 2:
        return kept
    usual = planes.most_common(1)[0][0]
    normal = next(f.normal for f in kept if f.is_placed and tuple(f.orientation) == usual)
    across = {
        frame
        for frame in kept
        if frame.is_placed
        and planes[tuple(frame.orientation)] == 1
        and abs(frame.normal @ normal) < 0.5
    }
    if 2 * len(across) >= planes[usual]:
        return kept
    return [frame for frame in kept if frame not in across]


def check_parallel(frames: Sequence[Frame]) -> None:
    planes = np.array([[*frame.orientation, *frame.spacing] for frame in frames])
    if (unlike := np.abs(planes - planes[0]).max(axis=1) > 1e-3).any():
        raise InputError(
            f"{frames[0].name} and {frames[unlike.argmax()].name} differ in orientation or pixel "
            "size. Export one stack of parallel slices on its own."
        )


def sort_into_stacks(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Return a stack for each time point, with its frames in order along their normal."""
    check_parallel(frames)
    depths = np.array([frame.position for frame in frames]) @ frames[0].normal
    order = np.argsort(depths, kind="stable")
    starts = np.flatnonzero(np.diff(depths[order]) >= SAME_POSITION * min(frames[0].spacing)) + 1
    if len(starts) + 1 == len(frames):
        return [[frames[at] for at in order]]
    positions = [[frames[at] for at in each] for each in np.split(order, starts)]
    return [list(stack) for stack in zip(*_sort_by_time(positions), strict=True)]


def _sort_by_time(positions: Sequence[Sequence[Frame]]) -> list[list[Frame]]:
    """Sort the frames at each position by time. `positions` has a list of frames for each."""
    _check_one_contrast(positions)
    for group, keyword in TIMES:
        times = [[_time(frame, group, keyword) for frame in here] for here in positions]
        if all(np.isfinite(each).all() and len(set(each)) == len(each) for each in times):
            _check_complete(positions, times, is_counted=keyword in TIME_COUNTERS)
            return [
                [here[at] for at in np.argsort(each)]
                for here, each in zip(positions, times, strict=True)
            ]
    fullest = max(positions, key=len)
    by_time: dict[tuple[str, ...], list[Frame]] = {}
    for frame in fullest:
        by_time.setdefault(tuple(_value(frame, *key) for key in TIMES), []).append(frame)
    first, second, *_ = next((same for same in by_time.values() if len(same) > 1), fullest)
    raise InputError(
        f"{first.name} and {second.name} lie at the same position, and no time sets them apart. "
        "Remove the duplicates."
    )


def _value(frame: Frame, group: str, keyword: str) -> str:
    """Return an element as text. Unlike `Frame.text`, this also reads those stored in binary."""
    values = (place.get(keyword) for place in [*frame.items(group), frame.file.tags])
    return next((str(value) for value in values if value not in (None, "")), "")


def _time(frame: Frame, group: str, keyword: str) -> float:
    """Return a number that grows with time, or NaN if the frame does not state it."""
    value = _value(frame, group, keyword).replace(":", "")
    if value and keyword in ("AcquisitionTime", "ContentTime"):  # A scan may run past midnight.
        date = frame.file.text(keyword.replace("Time", "Date"))
        return float(date[2:] or 0) * 1e6 + float(value)
    if keyword.endswith("DateTime"):  # Drop the century and the time zone.
        value = value[2:].partition("+")[0].partition("-")[0]
    return float(value or "nan")


def _check_one_contrast(positions: Sequence[Sequence[Frame]]) -> None:
    first, *others = max(positions, key=len)
    for group, keyword in CONTRASTS:
        for other in others:
            if _value(other, group, keyword) != _value(first, group, keyword):
                raise InputError(
                    f"{first.name} and {other.name} lie at the same position, and differ in "
                    f"{keyword}. Export each echo or image type into a folder of its own."
                )


def _check_complete(
    positions: Sequence[Sequence[Frame]], times: Sequence[Sequence[float]], is_counted: bool
) -> None:
    """Refuse a series unless every position has as many time points, with the same numbers
    if any.
    """
    full = max(range(len(positions)), key=lambda at: len(positions[at]))
    for here, each in zip(positions, times, strict=True):
        if len(each) < len(times[full]) or (is_counted and set(each) != set(times[full])):
            first, second = positions[full][:2]
            raise InputError(
                f"{first.name} and {second.name} lie at the same position at different times, but "
                f"the position of {here[0].name} lacks some of those times. Add the missing "
                "slices, or export one time point."
            )
