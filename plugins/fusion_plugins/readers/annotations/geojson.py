"""Reads the GeoJSON annotations that QuPath exports."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusion import Choose
from fusion_plugins.readers.annotations.drawing import Drawing, Shape, rasterise

if TYPE_CHECKING:
    from xarray import DataArray


class GeoJson(Drawing):
    """QuPath's polygons with their holes, in pixels of the full image, labelled by their class."""

    suffixes = (".geojson",)

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        content = json.loads(path.read_bytes())
        features = content if isinstance(content, list) else content.get("features", [content])
        drawn = [
            (_label(feature.get("properties") or {}), geometry)
            for feature in features
            if (geometry := feature.get("geometry", feature))
        ]
        # QuPath states every plane but the first.
        first = {"z": 0, "t": 0} if any("plane" in geometry for _, geometry in drawn) else {}
        unnamed = "unclassified" if any(label for label, _ in drawn) else ""
        shapes = []
        for label, geometry in drawn:
            plane, kind = first | geometry.get("plane", {}), geometry["type"].lower()
            polygons = [rings for rings in _polygons(geometry) if rings]
            shapes.append(Shape(label or unnamed, kind, polygons, plane.get("z"), plane.get("t")))
        return rasterise(shapes, choose, image)


def _label(properties: dict[str, Any]) -> str:
    match properties.get("classification"):
        case {"name": name} | str(name):
            return str(name)
        case {"names": names}:
            return ": ".join(names)
    return str(properties.get("name") or "")


def _polygons(geometry: dict[str, Any]) -> list[Any]:
    match geometry["type"]:
        case "Polygon":
            return [geometry["coordinates"]]
        case "MultiPolygon":
            return list(geometry["coordinates"])
        case "GeometryCollection":
            return [rings for part in geometry["geometries"] for rings in _polygons(part)]
    return []
