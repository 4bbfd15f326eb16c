"""Reads ImageJ's ROI files and ROI sets."""

from __future__ import annotations

import math
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np

from fusion import Choose, Floats, InputError
from fusion_plugins.readers.annotations.drawing import Drawing, Shape, oval, rasterise, rectangle

if TYPE_CHECKING:
    from roifile import ImagejRoi
    from xarray import DataArray

MOST_BYTES = 2**28
MOVE, CLOSE = 0, 4
"""Codes of the steps in a Java path. Those in between are Bézier curves of degree 1, 2 and 3."""
SLICE_IN_NAME = re.compile(r"(\d{4,})-\d{4,}-\d{4,}")
"""On a stack, the ROI Manager names a ROI slice-y-x."""


class ImagejRois(Drawing):
    """ImageJ's ROIs and ROI sets. In a set, an area that lies inside another is a hole."""

    suffixes = (".roi", ".zip")

    def read_mask(self, path: Path, choose: Choose, image: DataArray) -> DataArray:
        from roifile import ImagejRoi

        shapes = [
            _shape(ImagejRoi.frombytes(data), name, "z" in image.dims)
            for name, data in _contents(path)
        ]
        return rasterise(shapes, choose, image, as_set=True)


def _contents(path: Path) -> list[tuple[str, bytes]]:
    if path.suffix.lower() == ".roi":
        return [(path.stem, path.read_bytes())]
    with ZipFile(path) as archive:
        names = [(PurePosixPath(member.filename), member) for member in archive.infolist()]
        # macOS adds a hidden twin for each file that it zips.
        rois = [(n.stem, m) for n, m in names if n.suffix.lower() == ".roi" and n.name[:2] != "._"]
        if not rois:
            raise InputError("It holds no .roi file. Save the set from ImageJ's ROI Manager.")
        if sum(member.file_size for _, member in rois) > MOST_BYTES:
            raise InputError(f"Its ROIs exceed {MOST_BYTES:,} bytes. Save them as a label image.")
        return [(name, archive.read(member)) for name, member in rois]


def _shape(roi: ImagejRoi, name: str, stack: bool) -> Shape:
    name, number = roi.name or name, roi.z_position
    # Without a z axis, a plain position counts channels or time points.
    if stack and not (number or roi.c_position or roi.t_position):
        named = SLICE_IN_NAME.match(name)
        number = roi.position or (int(named[1]) if named else 0)
    kind = roi.subtype if roi.subtype.value else roi.roitype
    rings = [] if kind.name in ("TEXT", "IMAGE") else _rings(roi)
    z = number - 1 if number > 0 else None
    return Shape(name, kind.name.lower(), [rings] if rings else [], z, roi.t_position or None)


def _rings(roi: ImagejRoi) -> list[Floats]:
    from roifile import ROI_OPTIONS

    if roi.multi_coordinates is not None:
        return _flatten(roi.multi_coordinates.astype(float))
    box: tuple[float, float, float, float] = (roi.left, roi.top, roi.right, roi.bottom)
    if roi.subpixelrect:
        box = (roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd)
    match roi.roitype.name:
        case "RECT" if roi.rounded_rect_arc_size > 0:
            return [oval(*box, corner=roi.rounded_rect_arc_size)]
        case "RECT":
            return [rectangle(*box)]
        case "OVAL":
            return [oval(*box)]
        case "POLYGON" | "FREEHAND" | "TRACED":
            points = np.asarray(roi.coordinates(), float)
            return [_spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points]
    return []


def _flatten(path: Floats) -> list[Floats]:
    """Return the rings of a composite ROI's path, with the curves that roifile does not follow."""
    rings: list[list[Floats]] = []
    along = np.linspace(0, 1, 65)[1:, None]
    at = 0
    while at < len(path):
        step = int(path[at])
        if not MOVE <= step <= CLOSE:
            raise ValueError(f"its path has the unknown step {step}")
        end = at + 1 + 2 * (0 if step == CLOSE else max(step, 1))
        points, at = path[at + 1 : end].reshape(-1, 2), end
        if step == MOVE:
            rings.append([points])
        elif step == 1:
            rings[-1].append(points)
        elif step != CLOSE:
            weights = [
                math.comb(step, n) * along**n * (1 - along) ** (step - n) for n in range(step + 1)
            ]
            rings[-1].append(np.hstack(weights) @ np.vstack([rings[-1][-1][-1], points]))
    return [np.concatenate(ring) for ring in rings]


def _spline(nodes: Floats) -> Floats:
    """Return a closed cubic spline through the nodes, which are all that Fit Spline saves."""
    from scipy.interpolate import CubicSpline

    nodes = np.vstack([nodes, nodes[0]])
    gaps = np.linalg.norm(np.diff(nodes, axis=0), axis=1)
    knots = np.cumsum([0, *np.sqrt(gaps).clip(1e-3)])
    curve = CubicSpline(knots, nodes, bc_type="periodic")
    return np.asarray(curve(np.linspace(0, knots[-1], 32 * len(nodes))), float)
