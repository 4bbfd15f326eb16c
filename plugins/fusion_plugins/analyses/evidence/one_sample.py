"""The task that opens one sample, and returns its files, its rows and what the figures need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fusion import Attachment, Floats, Footprint, PlacedSample, ScoredSample
from fusion_plugins.analyses.evidence.geojson import as_geojson
from fusion_plugins.analyses.evidence.legend import FULL, Legend
from fusion_plugins.analyses.evidence.raster import Painting, as_tiff, paint_file, sample_at

MAP_PIXELS, PATCH_PIXELS = 256, 160
"""The pixels along the longer side of the picture of a sample, and of a patch."""
MARGIN = 0.1
DIGITS = 4


class MapRequest(NamedTuple):
    """What is wanted of one sample."""

    sample: ScoredSample
    stem: str
    """The name of its files, with {} for what each holds."""
    legend: Legend
    views: Sequence[str]
    """The views that the figures show, the most telling first."""
    is_shown: bool
    gallery: Sequence[str]
    """Its patches that the gallery shows."""


@dataclass(frozen=True)
class Picture:
    """One slice of a part of a sample."""

    channels: Mapping[str, NDArray[np.float32]]
    """The channel of the most telling view comes first. Each is NaN where it was not read."""
    areas: NDArray[np.int32]
    evidence: NDArray[np.float32]
    """The (areas, layers, outputs) values of `areas`. Area 0 has no patch."""
    extent: tuple[float, float]
    """Its height and width, in `unit`."""
    unit: str
    z: int | None


@dataclass(frozen=True)
class SampleMap:
    """One sample's rows of the table of patches, its files, and the pictures that were wanted."""

    rows: pd.DataFrame
    files: dict[str, Attachment]
    picture: Picture | None = None
    patches: dict[str, Picture] = field(default_factory=dict)


def map_sample(request: MapRequest) -> SampleMap:
    sample, legend, placed = request.sample, request.legend, request.sample.open()
    known = [at for at, name in enumerate(sample.patches) if name in placed.patches]
    if not known:
        return SampleMap(pd.DataFrame(), {})
    patches = {sample.patches[at]: placed.patches[sample.patches[at]] for at in known}
    evidence = sample.evidence[:, known].swapaxes(0, 1).round(DIGITS) + 0.0
    values, files = evidence.reshape(len(known), -1), {}
    scores = _rounded(sample.scores[:, known].swapaxes(0, 1).reshape(values.shape))
    if placed.column:
        painting = paint_file(placed, list(patches.values()), len(legend.channels))
        for kind, own, full in ("evidence", values, FULL), ("scores", scores, legend.score_range):
            tiff = as_tiff(placed, painting, own, legend.channels, full)
            files[f"{request.stem.format(kind)}.tif"] = Attachment.of(tiff)
        outlines = as_geojson(patches, values, scores, legend)
        files[f"{request.stem.format('evidence')}.geojson"] = Attachment.of(outlines)
    whole, place = None, {name: at for at, name in enumerate(patches)}
    if request.is_shown:
        whole = _picture(placed, None, list(patches.values()), evidence, request.views)
    gallery = {
        name: _picture(placed, name, [patches[name]], evidence[[place[name]]], request.views)
        for name in request.gallery
        if name in patches
    }
    return SampleMap(_rows(request, placed, patches, values, scores), files, whole, gallery)


def _rounded(scores: Floats) -> Floats:
    """Keep enough digits, whatever the outcome's unit."""
    return scores.round(DIGITS - int(np.floor(np.log10(np.nanmax(np.abs(scores)) or 1)))) + 0.0


def _rows(
    request: MapRequest,
    placed: PlacedSample,
    patches: Mapping[str, Footprint],
    values: Floats,
    scores: Floats,
) -> pd.DataFrame:
    sample, legend = request.sample, request.legend
    columns: dict[str, Any] = {"subject": sample.subject, "sample": sample.name}
    columns["patch"] = [sample.part + name for name in patches]
    columns |= {"label": sample.label} if sample.label else {}
    columns |= {
        "image": placed.column,
        "map": request.stem.format("evidence") if placed.column else "",
    }
    low, high = (np.array([each[end] for each in patches.values()])[:, ::-1] for end in (0, 1))
    columns |= dict(zip("xyz", low.T.round(2), strict=False))
    columns |= dict(zip(("width", "height", "depth"), (high - low).T.round(2), strict=False))
    columns["speaks_for"] = legend.speaks_for(values[:, : legend.outputs])
    headers = [f"{kind}_{name}" for kind in ("evidence", "score") for name in legend.channels]
    numbers = pd.DataFrame(np.hstack([values, scores]), columns=headers)
    return pd.concat([pd.DataFrame(columns), numbers], axis=1)


def _picture(
    placed: PlacedSample,
    name: str | None,
    patches: Sequence[Footprint],
    evidence: Floats,
    views: Sequence[str],
) -> Picture:
    """Picture the patch `name`, or else the part of the sample that has patches."""
    found = placed.pictures(name)
    names = [view for view in views if view in found] or list(found)[:1]
    low, high = np.min([p.low for p in patches], axis=0), np.max([p.high for p in patches], axis=0)
    z = _fullest_slice(patches, placed.shape[0]) if len(low) == 3 else None
    frame, margin = found[names[0]], np.inf if name else MARGIN * (high - low)
    low, high = np.maximum(low - margin, frame.low)[-2:], np.minimum(high + margin, frame.high)[-2:]
    sizes = np.ceil((high - low) * (PATCH_PIXELS if name else MAP_PIXELS) / max(high - low))
    centres = [
        a + (np.arange(n) + 0.5) * (b - a) / n for a, b, n in zip(low, high, sizes, strict=True)
    ]
    centres = centres if z is None else [np.array([z + 0.5]), *centres]
    painting, channels = Painting(patches, centres), {}
    flat = painting.areas.shape[-2:]
    for each in names[:1] if name else names:
        pixels = np.full(painting.areas.shape, np.nan, np.float32)
        box, own = sample_at(found[each], centres)
        pixels[box] = own
        channels[each] = pixels.reshape(flat)
    by_area = painting.by_area(evidence.reshape(len(patches), -1)).reshape(-1, *evidence.shape[1:])
    height, width = ((high - low) * placed.spacing[-2:]).tolist()
    return Picture(channels, painting.areas.reshape(flat), by_area, (height, width), placed.unit, z)


def _fullest_slice(patches: Sequence[Footprint], depth: int) -> int:
    """Return the middle one of the slices of which the patches cover most."""
    areas, centres = np.zeros(depth), [np.arange(0.5, depth, dtype=np.float64)]
    for low, high, mask in patches:
        shares = np.ones(1) if mask is None else mask.mean(axis=(1, 2))
        box, own = sample_at(Footprint(low[:1], high[:1], shares), centres)
        areas[box] += own * (high[1] - low[1]) * (high[2] - low[2])
    return int(np.quantile(np.flatnonzero(areas == areas.max()), 0.5, method="lower"))
