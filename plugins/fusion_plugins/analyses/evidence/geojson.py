"""Saves patches as the GeoJSON that QuPath imports, in the file's full-resolution pixels."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from contourpy import contour_generator

from fusion import Floats, Footprint, Mask
from fusion_plugins.analyses.evidence.legend import NOTHING, Legend


def as_geojson(
    patches: Mapping[str, Footprint], evidence: Floats, scores: Floats, legend: Legend
) -> bytes:
    """Return a feature for each patch and slice. Both kinds of values are (patches, channels)."""
    fused, values = evidence[:, : legend.outputs], np.hstack([evidence, scores])
    colours = dict(zip(legend.sides, _bytes(legend.colours), strict=True)) | {NOTHING: [200] * 3}
    titles = [f"{kind}: {name}" for kind in ("Evidence", "Score") for name in legend.channels]
    about = zip(values.tolist(), legend.speaks_for(fused), _bytes(legend.tint(fused)), strict=True)
    features = []
    for (name, patch), (own, side, tint) in zip(patches.items(), about, strict=True):
        properties = {
            "objectType": "tile" if patch.pixels is None else "detection",
            "name": name,
            "color": tint,
            "classification": {"name": side, "color": colours[side]},
            "measurements": {t: v for t, v in zip(titles, own, strict=True) if not math.isnan(v)},
        }
        for geometry in _geometries(patch):
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            features.append(json.dumps(feature, separators=(",", ":")))
    return ('{"type":"FeatureCollection","features":[\n' + ",\n".join(features) + "\n]}\n").encode()


def _bytes(colours: Floats) -> list[list[int]]:
    return list((255 * colours).round().astype(int).tolist())


def _geometries(patch: Footprint) -> Iterator[dict[str, Any]]:
    """Yield the patch's outline in each slice that it reaches, since QuPath's objects are flat."""
    low, high, mask = patch
    if len(low) == 2:
        yield from _outline(patch, mask)
        return
    for z in range(math.ceil(low[0] - 0.5), math.ceil(high[0] - 0.5)):
        share = (z + 0.5 - low[0]) / (high[0] - low[0])
        for each in _outline(patch, None if mask is None else mask[int(share * len(mask))]):
            yield each | {"plane": {"c": -1, "z": z, "t": 0}}


def _outline(patch: Footprint, mask: Mask | None) -> Iterator[dict[str, Any]]:
    """Yield the outline of a box or of a flat mask, with its holes, unless the mask is empty."""
    corner = np.array(patch.low[:-3:-1])
    size = patch.high[:-3:-1] - corner
    if mask is None:
        polygons = [[corner + size * [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]]]
    else:
        framed = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2))
        framed[1:-1, 1:-1] = mask
        scale = size / mask.shape[::-1]
        found: Any = contour_generator(z=framed, fill_type="OuterOffset").filled(0.5, 2)
        polygons = [
            [corner + (_corners(ring) - 0.5) * scale for ring in np.split(points, offsets[1:-1])]
            for points, offsets in zip(*found, strict=True)
        ]
    rings = [[ring.round(2).tolist() for ring in polygon] for polygon in polygons]
    if len(rings) == 1:
        yield {"type": "Polygon", "coordinates": rings[0]}
    elif rings:
        yield {"type": "MultiPolygon", "coordinates": rings}


def _corners(ring: Floats) -> Floats:
    """Drop the points that lie on a straight line between their neighbours."""
    steps, kept = ring[1:] - ring[:-1], np.ones(len(ring), bool)
    kept[1:-1] = steps[1:, 0] * steps[:-1, 1] != steps[1:, 1] * steps[:-1, 0]
    return ring[kept]
