"""Describes how each band of a sample was stored, before any modality or step changed it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fusion.cohort.images.axes import is_rgb, split_channels
from fusion.cohort.images.common_form import FileForm
from fusion.cohort.images.foreground.canvas import BLANK_BANDS, CANVAS
from fusion.cohort.images.foreground.lone_pixels import has_hot_pixels
from fusion.cohort.images.foreground.padding import find_padding
from fusion.cohort.images.loading.load_window import Slide
from fusion.cohort.images.loading.loaded import Loaded
from fusion.cohort.images.orientation import anatomical
from fusion.cohort.images.windows import cut, windows
from fusion.cohort.masks.content import content_of
from fusion.features.inspection.background import Background, find_background
from fusion.features.inspection.bit_depth import depth_in_use, is_clipped
from fusion.features.inspection.channel_signatures import Signature, describe_unnamed
from fusion.features.inspection.pixel_digest import Fingerprint
from fusion.features.inspection.probe import MOST_PROBED, Probe, join_probes, take_probe
from fusion.interfaces import Mask, spacing_of

if TYPE_CHECKING:
    from xarray import DataArray

DETECTOR_CEILINGS = (1023, 4095, 16383)
"""The highest values of detectors with 10, 12 and 14 bits, which are stored in wider integers."""


@dataclass(frozen=True)
class Band:
    """Its fields are kept in the cache as JSON, so they are plain values and never NaN."""

    shape: list[int]
    """As it was stored, before any margin was cropped."""
    spacing: list[float]
    unit: str
    dtype: str
    saturated: float
    """The share of the region at the highest value that its integers can take."""
    column: str
    is_blank: bool
    """Whether it has only one value, or its mask marks nothing."""
    is_padded: bool
    is_lossy: bool
    depth: str
    """The scale of its values, such as "8-bit times 257". It is empty if they do not show it."""
    highest: float
    is_clipped: bool
    """Whether its pixels pile up at `highest`."""
    has_hot_pixels: bool
    """Whether `highest` is the value of one."""
    background: Background | None
    is_bright_field: bool
    """Whether `background` is that of empty glass, and not of a dark field."""
    value_unit: str
    scanner: dict[str, str | float]


class _Piece(NamedTuple):
    """What one window of a band shows, or the whole band."""

    lowest: float
    highest: float
    saturated: int
    """The pixels of the region at `highest`, if that is the ceiling of a type or a detector."""
    region: int
    is_padded: bool
    has_hot_pixels: bool
    probe: Probe


@dataclass(frozen=True, kw_only=True)
class Stored:
    """What a sample's files showed, as they were saved."""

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
    signatures: dict[str, Signature] = field(default_factory=dict)
    """What tells the channels apart, for each column whose file does not name them."""


def digest_images(images: Mapping[str, DataArray]) -> dict[str, str]:
    """Return a digest of each image in memory that is not blank, by column."""
    digests = {}
    for column, as_stored in images.items():
        image = anatomical(as_stored)
        fingerprint = Fingerprint(image.shape)
        for window in windows(image):
            fingerprint.add(window, image.values[..., window[0], window[1]])
        if digest := fingerprint.digest:
            digests[column] = digest
    return digests


def describe_loaded(images: Mapping[str, DataArray], loaded: Loaded) -> Stored:
    masks = {name: mask for part in loaded.parts.values() for name, mask in part.masks.items()}
    stored = Stored(pixels=digest_images(images), signatures=describe_unnamed(images))
    for column, as_stored in images.items():
        image = anatomical(as_stored)
        stored.contents[column] = int(content_of(image.values))
        bands, pieces = split_channels(image, column), {}
        for name, band in bands.items():
            mask = anatomical(masks[name]) if name in masks else None
            padding = find_padding(band.values) if name in loaded.padded else None
            pieces[name] = [_examine(band, mask, padding)]
        stored.bands.update(_describe(column, image, bands, pieces))
    return stored


def describe_slide(slide: Slide) -> Stored:
    """Describe a large sample window by window. This reads every pixel, so it finds damaged
    tiles.
    """
    masks, stored = (
        slide.outline.masks,
        Stored(large=True, signatures=describe_unnamed(slide.images)),
    )
    for column, image in slide.images.items():
        bands, pieces = split_channels(image, column), defaultdict(list)
        fingerprint = Fingerprint(image.shape)
        own = {id(masks[name]): masks[name] for name in bands if name in masks}
        for window in windows(image):
            piece = slide.read(column, window)
            fingerprint.add(window, piece.values)
            content = max(stored.contents.get(column, 0), content_of(piece.values))
            stored.contents[column] = int(content)
            inside = {key: cut(mask, window) for key, mask in own.items()}
            share = max(MOST_PROBED * piece.size // image.size, 1)
            for name, band in split_channels(piece, column).items():
                pieces[name].append(_examine(band, inside.get(id(masks.get(name))), None, share))
        if digest := fingerprint.digest:
            stored.pixels[column] = digest
        stored.bands.update(_describe(column, image, bands, pieces))
    return stored


def _examine(
    band: DataArray, mask: DataArray | None, padding: Mask | None, most_probed: int = MOST_PROBED
) -> _Piece:
    pixels = band.values
    inside = None if mask is None or mask.shape != band.shape else mask.values
    lowest, highest = (float(extreme.reduce(pixels, None)) for extreme in (np.fmin, np.fmax))
    saturated = 0
    if pixels.dtype.kind in "iu" and highest in (np.iinfo(pixels.dtype).max, *DETECTOR_CEILINGS):
        at_top = pixels == int(highest)
        at_top = at_top if padding is None else at_top & ~padding
        saturated = int(np.count_nonzero(at_top if inside is None else at_top & inside))
    region = pixels.size if inside is None else int(np.count_nonzero(inside))
    # A region that leaves out nothing but padding says nothing about where the specimen is.
    is_all = region + (0 if padding is None else np.count_nonzero(padding)) >= pixels.size
    probe = take_probe(pixels, None if is_all else inside, padding, most_probed)
    is_hot = has_hot_pixels(pixels, highest, probe.some_values)
    return _Piece(lowest, highest, saturated, region, padding is not None, is_hot, probe)


def _describe(
    column: str,
    image: DataArray,
    bands: Mapping[str, DataArray],
    pieces: Mapping[str, Sequence[_Piece]],
) -> dict[str, Band]:
    """Describe the bands of one file from what their pieces showed."""
    probes = {name: join_probes([each.probe for each in pieces[name]]) for name in bands}
    attrs, found = image.attrs, {}
    is_bright_field = is_rgb(image) and _is_mostly_bright(list(probes.values()))
    for name, band in bands.items():
        own, probe = pieces[name], probes[name]
        lowest = np.fmin.reduce([each.lowest for each in own])
        highest = np.fmax.reduce([each.highest for each in own])
        region = sum(each.region for each in own)
        saturated = sum(each.saturated for each in own if each.highest == highest)
        levels, counts = np.unique(probe.some_values, return_counts=True)
        # Calibrated values, such as HU and SUV, have no detector offset.
        is_calibrated = bool(attrs.get("value_unit"))
        found[name] = Band(
            shape=list(attrs[CANVAS][0][-band.ndim :] if CANVAS in attrs else band.shape),
            spacing=list(spacing_of(band)),
            unit=str(attrs.get("unit", "pixel")),
            dtype=band.dtype.name,
            saturated=saturated / max(region, 1),
            column=column,
            is_blank=not (lowest < highest and region) or name in attrs.get(BLANK_BANDS, ()),
            is_padded=CANVAS in attrs or any(each.is_padded for each in own),
            is_lossy=bool(attrs.get("lossy")),
            depth=depth_in_use(levels, attrs.get("bits")),
            highest=float(highest) if np.isfinite(highest) else 0.0,
            is_clipped=is_clipped(levels, counts) and bool(levels[-1] == highest),
            has_hot_pixels=any(each.has_hot_pixels for each in own if each.highest == highest),
            background=None if is_calibrated else find_background(probe, is_bright_field),
            is_bright_field=is_bright_field,
            value_unit=str(attrs.get("value_unit", "")),
            scanner=_plain_tags(attrs.get("scanner", {})),
        )
    return found


def _is_mostly_bright(colours: Sequence[Probe]) -> bool:
    """Whether a colour image is lit from behind: most of it is over a third of its brightest."""
    return all(
        len(each.values) and np.mean(each.values > each.values.max() / 3) > 0.6 for each in colours
    )


def _plain_tags(tags: Mapping[str, Any]) -> dict[str, str | float]:
    plain = {str(tag): float(v) if isinstance(v, Real) else str(v) for tag, v in tags.items()}
    return {tag: v for tag, v in plain.items() if isinstance(v, str) or math.isfinite(v)}
