"""Reads LabelMe's annotations."""

from __future__ import annotations

import json
import math
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fusion import Choose, InputError, as_image
from fusion_plugins.readers.annotations.drawing import Drawing, Shape, oval, rasterise, rectangle

if TYPE_CHECKING:
    from xarray import DataArray

UPRIGHT, QUARTER_TURNS = 1, (5, 6, 7, 8)
"""The EXIF orientation of an upright picture, and those that exchange width and height."""


class LabelMe(Drawing):
    """LabelMe's polygons, rectangles, circles and masks. A label's grouped shapes are one
    object.
    """

    suffixes = (".json",)

    def recognises(self, path: Path) -> bool:
        """Whether a JSON file holds outlines, of LabelMe or another tool, rather than metadata."""
        if path.suffix.lower() not in self.suffixes or not path.is_file():
            return False
        data = path.read_bytes()
        return b'"shapes"' in data or b'"geometry"' in data

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or "shapes" not in content:
            raise InputError(
                "It has no 'shapes', so it is not LabelMe's. If it is QuPath's, end its name in "
                ".geojson."
            )
        stored = image.shape[-1], image.shape[-2]
        # LabelMe shows a photograph upright, and saves the points as they were shown.
        shown = stored[::-1] if image.attrs.get("exif_orientation") in QUARTER_TURNS else stored
        stated = content.get("imageWidth") or shown[0], content.get("imageHeight") or shown[1]
        if stated not in (shown, stored):
            raise InputError(
                f"It was drawn on an image {stated[0]} wide and {stated[1]} high, and this one is "
                f"{shown[0]} wide and {shown[1]} high. Give the image that it was drawn on."
            )
        shapes: dict[object, Shape] = {}
        for number, drawn in enumerate(content["shapes"]):
            label, kind = str(drawn["label"]), drawn.get("shape_type") or "polygon"
            shape = Shape(label, kind, _polygons(kind, drawn))
            grouped = shape.polygons and drawn.get("group_id") is not None
            name = (label, drawn["group_id"]) if grouped else number
            earlier = shapes[name].polygons if name in shapes else ()
            shapes[name] = replace(shape, polygons=[*earlier, *shape.polygons])
        canvas = as_image(np.broadcast_to(False, (int(stated[1]), int(stated[0]))), ("y", "x"))
        mask = rasterise(list(shapes.values()), choose, canvas)
        return mask.assign_attrs(exif_orientation=UPRIGHT) if stated == shown else mask


def _polygons(kind: str, drawn: dict[str, Any]) -> Sequence[Sequence[ArrayLike]]:
    match kind, drawn["points"]:
        case "rectangle", [[left, top], [right, bottom]]:
            return [[rectangle(left, top, right, bottom)]]
        case (("polygon" | "rectangle" | "oriented_rectangle"), [_, _, _, *_] as points):
            return [[points]]
        case "circle", [[x, y], rim]:
            radius = math.dist((x, y), rim)
            return [[oval(x - radius, y - radius, x + radius, y + radius)]]
        case "mask", [[left, top], _]:
            return [_runs(b64decode(drawn["mask"]), int(left), int(top))]
    return []


def _runs(png: bytes, left: int, top: int) -> list[ArrayLike]:
    """Convert a bitmap to shapes, with one rectangle for each run of pixels in a row."""
    from PIL import Image

    with Image.open(BytesIO(png)) as picture:
        inside = np.asarray(picture.convert("L")) != 0
    if not inside.any():
        raise InputError("One of its masks is empty. Remove that shape.")
    switches = np.argwhere(np.diff(inside, prepend=False, append=False)) + np.array([top, left])
    return [rectangle(start, y, stop, y + 1) for y, start, _, stop in switches.reshape(-1, 4)]
