"""Finds the largest distances between the mesh's vertices exactly, without trying every pair."""

import math

import numpy as np

from fusion import Floats
from fusion_plugins.extractors.geometry.boundary import Boundary, Ends
from fusion_plugins.imaging.compiled import kernel


def diameters(found: Boundary, spacing: Floats) -> tuple[float, float, float, float]:
    """Return the largest diameter in 3D, and those within planes of constant z, y and x."""
    z, y, x = spacing / 2
    in_slice, corners = widest_plane(found.along_x, z, y, x)
    in_column = widest_plane(found.along_x.transpose(1, 0, 2), y, z, x)[0]
    in_row = widest_plane(found.along_y.transpose(1, 0, 2), x, z, y)[0]
    overall = _find_diameter(corners, 0, len(corners), max(in_slice, in_column, in_row))
    return overall, in_slice, in_column, in_row


def outer_vertices(found: Boundary, spacing: Floats) -> Floats:
    """Return few of the mesh's vertices as (z, y, x), among them all those of its convex hull."""
    return widest_plane(found.along_x, *spacing / 2)[1]


def widest_plane(ends: Ends, between: float, across: float, along: float) -> tuple[float, Floats]:
    """Return the largest diameter in any plane, and the corners of all the planes' convex hulls.

    `between`, `across` and `along` are the steps from plane to plane, from line to line, and along
    a line.
    """
    corners = np.empty((np.count_nonzero(ends), 3))
    widest, count = _hulls(np.ascontiguousarray(ends), between, across, along, corners)
    return widest, corners[:count]


@kernel
def _hulls(
    ends: Ends, between: float, across: float, along: float, corners: Floats
) -> tuple[float, int]:
    """Write each plane's convex hull to `corners`, and return the widest diameter and their count.

    This is Andrew's monotone chain, over the lines' first vertices and then over their last.
    """
    widest, count = 0.0, np.int64(0)
    for plane in range(len(ends)):
        start = count
        for side in range(2):
            base, outward = count, 2 * side - 1
            for line in range(ends.shape[1]):
                place = ends[plane, line, side]
                if place == 0:
                    continue
                while count >= base + 2:
                    u, v = corners[count - 2, 1], corners[count - 2, 2]
                    s, t = corners[count - 1, 1], corners[count - 1, 2]
                    if outward * ((t - v) * (line - u) - (place - v) * (s - u)) > 0:
                        break
                    count -= 1
                corners[count, 1], corners[count, 2] = line, place
                count += 1
        for index in range(start, count):
            corners[index, 0] = plane * between
            corners[index, 1] *= across
            corners[index, 2] *= along
        if count > start:
            widest = _find_diameter(corners, start, count, widest)  # type: ignore[arg-type]
    return widest, count  # type: ignore[return-value]


@kernel
def _find_diameter(points: Floats, start: int, stop: int, known: float) -> float:
    """Return the diameter of `points[start:stop]`, or `known` if that is larger.

    Two sweeps find a long chord, and any longer one must end outside the ball around it. The points
    are reordered.
    """
    a = b = start
    for _ in range(2):
        a, chord = b, 0.0
        for index in range(start, stop):
            length = _squared_distance(points, index, points[a, 0], points[a, 1], points[a, 2])
            if length > chord:
                b, chord = index, length
    best = chord if chord > known * known else known * known
    z = (points[a, 0] + points[b, 0]) / 2
    y = (points[a, 1] + points[b, 1]) / 2
    x = (points[a, 2] + points[b, 2]) / 2
    outermost = 0.0
    for index in range(start, stop):
        length = _squared_distance(points, index, z, y, x)
        outermost = length if length > outermost else outermost
    # Move to the front the points that lie far enough out to be the other end.
    kept, least = start, math.sqrt(best) - math.sqrt(outermost)
    for index in range(start, stop):
        if math.sqrt(_squared_distance(points, index, z, y, x)) >= least:
            for axis in range(3):
                points[kept, axis], points[index, axis] = points[index, axis], points[kept, axis]
            kept += 1
    for a in range(start, kept):
        if 4 * _squared_distance(points, a, z, y, x) > best:
            for b in range(start, kept):
                length = _squared_distance(points, b, points[a, 0], points[a, 1], points[a, 2])
                best = length if length > best else best
    return math.sqrt(best)


@kernel
def _squared_distance(points: Floats, index: int, z: float, y: float, x: float) -> float:
    a, b, c = points[index, 0] - z, points[index, 1] - y, points[index, 2] - x
    return float(a * a + b * b + c * c)
