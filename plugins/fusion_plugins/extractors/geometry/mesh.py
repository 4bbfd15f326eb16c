"""Measures the mesh of marching cubes or squares from how often each cube's code occurs.

Marching cubes leaves some choices open. The rules here give PyRadiomics' areas and volumes.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from fusion import Floats, Integers

Point: TypeAlias = tuple[int, ...]
"""A point (z, y, x) in a cube, in half voxels."""
_FREE_CORNER = 0b110
"""Diagonal corners of a face are kept apart if they differ from this corner, else joined."""


def area_and_volume(cubes: Integers, spacing: Floats) -> tuple[float, float]:
    """Return the mesh's area, and its volume as the sum of the triangles' cones from the origin."""
    codes, normals, cones = _triangles()
    sums, voxel = cubes[codes], spacing.prod()
    area = sums[:, 0] @ np.sqrt(normals**2 @ (voxel / spacing) ** 2)
    return area, np.vdot(sums, cones) * voxel


def perimeter_and_area(cubes: Integers, pixels: int, spacing: Floats) -> tuple[float, float]:
    """Return the perimeter and area of a one-slice mask, from the cubes' faces at z = 0."""
    squares, (height, width) = cubes[:16, 0], spacing
    convex = squares[[1, 2, 4, 8]].sum() + 2 * squares[[6, 9]].sum()
    concave = squares[[7, 11, 13, 14]].sum()
    straight = squares[[3, 12]].sum() * width + squares[[5, 10]].sum() * height
    perimeter = straight + (convex + concave) * math.hypot(height, width) / 2
    # The outline cuts an eighth of a pixel off each convex corner, and fills each concave one.
    return perimeter, (pixels + (concave - convex) / 8) * height * width


@cache
def _triangles() -> tuple[Integers, Floats, Floats]:
    """Return each triangle's code, its area as an outward vector, and its cone's volume.

    The volume is linear in the cube's place, so it is given as the factors of (1, z, y, x).
    """
    found = [(code, fan) for code in range(256) for loop in _loops(code) for fan in _cover(loop)]
    a, b, c = np.array([corners for _, corners in found]).transpose(1, 0, 2) / 2
    normals = np.cross(b - a, c - a) / 2
    cones = np.column_stack([(normals * a).sum(axis=1), normals]) / 3
    return np.array([code for code, _ in found]), normals, cones


def _loops(code: int) -> Iterator[list[Point]]:
    """Yield the closed paths along which the surface meets the faces of a cube with this code."""
    turn = -1 if code >> _FREE_CORNER & 1 else 1
    following = {}
    for corners, middles in _faces():
        inside = [code >> corner & 1 for corner in corners]
        crossed = [edge for edge in range(4) if inside[edge - 1] != inside[edge]]
        for index, edge in enumerate(crossed):
            if inside[edge]:
                following[middles[edge]] = middles[crossed[(index + turn) % len(crossed)]]
    while following:
        loop = [min(following)]
        while (point := following.pop(loop[-1])) != loop[0]:
            loop.append(point)
        yield loop


@cache
def _faces() -> list[tuple[list[int], list[Point]]]:
    """Return each face's corners, anticlockwise from outside, and the midpoint of the edge
    to each.
    """
    faces = []
    for normal, u, v in ((4, 2, 1), (2, 1, 4), (1, 4, 2)):
        for ring in ([v, u + v, u, 0], [normal + corner for corner in (0, u, u + v, v)]):
            edges = [(ring[index - 1], ring[index]) for index in range(4)]
            middles = [
                tuple((p >> bit & 1) + (q >> bit & 1) for bit in (2, 1, 0)) for p, q in edges
            ]
            faces.append((ring, middles))
    return faces


def _cover(loop: list[Point]) -> list[tuple[Point, Point, Point]]:
    """Cover a loop with a fan of triangles: the largest, or for seven vertices the
    symmetric one.
    """
    if len(loop) > 4:  # Shorter loops are flat.
        turns = [loop[start:] + loop[:start] for start in range(len(loop))]
        loop = max(turns, key=_is_symmetric if len(loop) == 7 else _fan_area)
    return [(loop[0], loop[index - 1], loop[index]) for index in range(2, len(loop))]


def _is_symmetric(loop: Sequence[Point]) -> bool:
    spokes = [math.dist(loop[0], point) for point in loop[1:]]
    return all(map(math.isclose, spokes, spokes[::-1]))


def _fan_area(loop: Sequence[Point]) -> float:
    z, y, x = loop[0]
    spokes = [(k - z, j - y, i - x) for k, j, i in loop[1:]]
    return sum(
        math.hypot(b * f - c * e, c * d - a * f, a * e - b * d)
        for (a, b, c), (d, e, f) in pairwise(spokes)
    )
