"""Names what describes each sample's acquisition, as the feature table holds it.

A descriptor must not follow the specimen, or it would explain a true finding away. Where the
specimen hides it, it is unknown: NaN for a quantity, and "" for a category.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusion.features.extraction.steps.apply_steps import SampleInfo
from fusion.features.inspection.cohort_levels import background_levels, merge_close, shared_ceiling
from fusion.features.inspection.stored_bands import Band
from fusion.interfaces import Floats

# These describe an image column.
MISSING = "missing or blank file"
PIXEL_SIZE = "pixel size"
SLICE_SPACING = "slice spacing"
CALIBRATION = "calibration"
DIMENSIONS = "dimensions"
CHANNELS = "number of channels"
STORED_TYPE = "stored type"
BIT_DEPTH = "bit depth"
COMPRESSION = "compression"
VALUE_UNIT = "unit of values"
PADDING = "padding"
# These describe a band, which has its column's name if it is the only one.
BLANK_CHANNEL = "blank channel"
BACKGROUND = "background level"
WHITE_LEVEL = "white level"
NOISE = "background noise"
SATURATION = "saturation"
CEILING = "range of values"
HOT_PIXELS = "presence of hot pixels"

SAME_SIZE = 0.005
"""Pixel sizes that spread by no more than this share count as one."""
HEAVILY_SATURATED, HARDLY_SATURATED = 0.05, 0.001
"""Between these shares of the region, saturation may just as well be bright tissue."""
RARELY_HOT = 0.05
"""In a smaller share of the samples, lone bright pixels are specks, and no fault of a camera."""

Values = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Acquisition:
    values: dict[str, Values] = field(default_factory=dict)
    """Each descriptor's value in every sample."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each descriptor that has one."""


def descriptor(what: str, source: str) -> str:
    """Return the name under which the table holds `what` for a column or a band."""
    return f"{what} of {source}"


def describe_acquisition(samples: Sequence[SampleInfo], columns: Sequence[str]) -> Acquisition:
    """Describe the samples' files in these image columns, and leave out what no sample shows."""
    found = Acquisition()
    for column in columns if samples else ():
        files = [{n: b for n, b in s.bands.items() if b.column == column} for s in samples]
        is_grey = [column in s.forms and s.forms[column]["colours"] == "grey" for s in samples]
        described = [(column, *each) for each in _describe_files(files, is_grey)]
        for name in dict.fromkeys(name for file in files for name in file):
            bands = [file.get(name) for file in files]
            described += [(name, *each) for each in _describe_bands(bands, name != column)]
        for source, what, values in described:
            if (values != "").any() if values.dtype.kind == "U" else not np.isnan(values).all():
                found.values[descriptor(what, source)] = values
        if unit := next((b.unit for f in files for b in f.values() if b.unit != "pixel"), ""):
            sizes = (descriptor(what, column) for what in (PIXEL_SIZE, SLICE_SPACING))
            found.units.update((name, unit) for name in sizes if name in found.values)
    return found


def _describe_files(
    files: Sequence[dict[str, Band]], is_grey: Sequence[bool]
) -> Iterator[tuple[str, Values]]:
    """Yield what the bands of one column's files have in common."""
    shown = [[band for band in file.values() if not band.is_blank] for file in files]
    firsts = [bands[0] if bands else None for bands in shown]
    yield MISSING, _categories([not bands for bands in shown], "yes", "no")

    sized = [band if band and band.unit != "pixel" else None for band in firsts]
    yield PIXEL_SIZE, _sizes([np.sqrt(np.prod(b.spacing[-2:])) if b else np.nan for b in sized])
    yield SLICE_SPACING, _sizes([b.spacing[0] if b and b.shape[2:] else np.nan for b in sized])
    if any(sized):
        is_sized = [band and band.unit != "pixel" for band in firsts]
        yield CALIBRATION, _categories(is_sized, "pixel size stated", "no pixel size")
    yield DIMENSIONS, np.array([f"{len(band.shape)}D" if band else "" for band in firsts])
    # A grey file has three equal bands in a cohort of colour images.
    counts = [1 if grey else len(file) for file, grey in zip(files, is_grey, strict=True)]
    yield CHANNELS, np.array([str(n) if b else "" for n, b in zip(counts, firsts, strict=True)])
    yield STORED_TYPE, np.array([band.dtype if band else "" for band in firsts])
    depths = [{band.depth for band in bands} - {""} for bands in shown]
    yield BIT_DEPTH, np.array([each.pop() if len(each) == 1 else "" for each in depths])
    yield COMPRESSION, _categories([b and b.is_lossy for b in firsts], "lossy", "lossless")
    yield VALUE_UNIT, np.array([band.value_unit if band else "" for band in firsts])
    # How much padding there is depends on the size of the crop, and so on the specimen.
    is_padded = [any(band.is_padded for band in bands) if bands else None for bands in shown]
    yield PADDING, _categories(is_padded, "padded", "not padded")

    tags: dict[str, list[Any]] = defaultdict(lambda: [None] * len(files))
    for at, band in enumerate(firsts):
        for tag, value in band.scanner.items() if band else ():
            tags[tag][at] = value
    for tag, values in tags.items():
        if any(isinstance(value, str) for value in values):
            yield tag, np.array(["" if value is None else str(value) for value in values])
        else:
            yield tag, np.array(values, float)


def _describe_bands(
    bands: Sequence[Band | None], is_one_of_several: bool
) -> Iterator[tuple[str, Values]]:
    """Yield what the pixels of one band show in each sample."""
    if is_one_of_several and any(band and band.is_blank for band in bands):
        yield BLANK_CHANNEL, _categories([band and band.is_blank for band in bands], "yes", "no")
    bands = [None if band is None or band.is_blank else band for band in bands]
    is_bright_field = 2 * sum(b.is_bright_field for b in bands if b) > sum(map(bool, bands))
    alike = [band if band and band.is_bright_field == is_bright_field else None for band in bands]
    level, noise = background_levels(alike)
    yield WHITE_LEVEL if is_bright_field else BACKGROUND, _rounded(level, 6)
    yield NOISE, _rounded(noise, 3)
    # Empty glass is often saturated, and how much of it there is depends on the specimen.
    if not is_bright_field:
        yield SATURATION, np.array([_saturation(band.saturated) if band else "" for band in bands])
    if (ceiling := shared_ceiling(bands)) is not None:
        is_above = [band and band.highest > ceiling for band in bands]
        yield CEILING, _categories(is_above, f"above {ceiling:g}", f"up to {ceiling:g}")
    hot = [band.highest for band in bands if band and band.has_hot_pixels]
    if len(hot) >= max(2, RARELY_HOT * len(bands)):
        usual = float(np.median(hot))
        yield HOT_PIXELS, np.array([_hot_pixels(band, usual) if band else "" for band in bands])


def _hot_pixels(band: Band, usual_value: float) -> str:
    """A specimen as bright as the cohort's hot pixels may hide one."""
    return "yes" if band.has_hot_pixels else "no" if band.highest < usual_value else ""


def _saturation(share: float) -> str:
    return "heavy" if share > HEAVILY_SATURATED else "none" if share < HARDLY_SATURATED else ""


def _categories(answers: Sequence[object], true: str, false: str) -> Values:
    return np.array(["" if answer is None else true if answer else false for answer in answers])


def _sizes(sizes: Sequence[float]) -> Floats:
    return _rounded(np.exp(merge_close(np.log(sizes), SAME_SIZE)), 4)


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values])
