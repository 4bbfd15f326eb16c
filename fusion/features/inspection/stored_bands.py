"""Describes how each band of a sample was stored, before any modality or step changed it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.axes import split_channels
from fusion.cohort.images.common_form import FileForm
from fusion.cohort.images.load_sample import Loaded
from fusion.cohort.images.load_window import Slide
from fusion.cohort.images.orientation import anatomical
from fusion.cohort.images.windows import cut, windows
from fusion.cohort.masks.content import content_of
from fusion.features.inspection.pixel_digest import Fingerprint
from fusion.interfaces import spacing_of

if TYPE_CHECKING:
    from xarray import DataArray

DETECTOR_CEILINGS = (1023, 4095, 16383)
"""The highest values of detectors with 10, 12 and 14 bits, which are stored in wider integers."""


@dataclass(frozen=True)
class Band:
    shape: list[int]
    spacing: list[float]
    unit: str
    dtype: str
    saturated: float
    """The share of the region at the highest value that its integers can take."""


@dataclass(frozen=True)
class Stored:
    pixels: dict[str, str] = field(default_factory=dict)
    """A digest of each image that is not blank, by column."""
    bands: dict[str, Band] = field(default_factory=dict)
    large: bool = False
    read_whole: str = ""
    """Why a large image was not read by windows."""
    forms: dict[str, FileForm] = field(default_factory=dict)
    """How each column's file was saved."""
    conversions: list[str] = field(default_factory=list)
    """What was changed to bring those files to the cohort's common form."""
    contents: dict[str, int] = field(default_factory=dict)
    """The `Content` of each column's file, which tells masks from images."""


def describe_loaded(images: Mapping[str, DataArray], loaded: Loaded) -> Stored:
    masks = {name: mask for part in loaded.parts.values() for name, mask in part.masks.items()}
    stored = Stored()
    for column, as_stored in images.items():
        image = anatomical(as_stored)
        stored.contents[column] = int(content_of(image.values))
        fingerprint = Fingerprint(image.shape)
        for window in windows(image):
            fingerprint.add(window, image.values[..., window[0], window[1]])
        if digest := fingerprint.digest:
            stored.pixels[column] = digest
        for name, band in split_channels(image, column).items():
            mask = anatomical(masks[name]) if name in masks else None
            stored.bands[name] = _describe(band, [_peak(band, mask)])
    return stored


def describe_slide(slide: Slide) -> Stored:
    """Describe a large sample window by window. This reads every pixel, so it finds damaged
    tiles.
    """
    masks, stored = slide.outline.masks, Stored(large=True)
    for column, image in slide.images.items():
        bands, peaks = split_channels(image, column), defaultdict(list)
        fingerprint = Fingerprint(image.shape)
        own = {id(masks[name]): masks[name] for name in bands if name in masks}
        for window in windows(image):
            piece = slide.read(column, window)
            fingerprint.add(window, piece.values)
            content = max(stored.contents.get(column, 0), content_of(piece.values))
            stored.contents[column] = int(content)
            inside = {key: cut(mask, window) for key, mask in own.items()}
            for name, band in split_channels(piece, column).items():
                peaks[name].append(_peak(band, inside.get(id(masks.get(name)))))
        if digest := fingerprint.digest:
            stored.pixels[column] = digest
        stored.bands.update({name: _describe(band, peaks[name]) for name, band in bands.items()})
    return stored


def _peak(band: DataArray, mask: DataArray | None) -> tuple[int, int, int]:
    """Return a band's highest value, the saturated pixels in its region, and the region's size.

    Pixels count as saturated only if the highest value is the ceiling of a type or a detector.
    """
    pixels = band.values
    if pixels.dtype.kind not in "iu" or not pixels.size:
        return 0, 0, 0
    inside = None if mask is None or mask.shape != band.shape else mask.values
    top, count = int(pixels.max()), 0
    if top in (np.iinfo(pixels.dtype).max, *DETECTOR_CEILINGS):
        count = int(np.count_nonzero(pixels == top if inside is None else (pixels == top) & inside))
    return top, count, pixels.size if inside is None else int(np.count_nonzero(inside))


def _describe(band: DataArray, peaks: Sequence[tuple[int, int, int]]) -> Band:
    tops, counts, sizes = zip(*peaks, strict=True)
    highest = max(tops)
    saturated = sum(n for top, n in zip(tops, counts, strict=True) if top == highest)
    unit, share = str(band.attrs.get("unit", "pixel")), saturated / max(sum(sizes), 1)
    return Band(list(band.shape), list(spacing_of(band)), unit, band.dtype.name, share)
