"""Measures the solids that enclose a mesh: two boxes, two ellipsoids and the convex hull."""

import math
from typing import NamedTuple

import numpy as np

from fusion import Floats, Integers, Mask
from fusion_plugins.imaging.compiled import kernel

_FACES = 64
"""The number of the hull's largest faces that an oriented box is laid against."""
_TOLERANCE = 1e-4
"""The share by which a point's squared distance may exceed the ellipsoid's when the search ends."""
_MOST_STEPS = 100_000
_DEGREES = 20


class Solid(NamedTuple):
    volume: float
    area: float


def enclosures(points: Floats, axis_lengths: Floats) -> dict[str, Solid]:
    """Return IBSI's solids around the vertices of a mesh, whose voxels have these axis lengths."""
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points)
    corners = points[hull.vertices]
    faces = np.searchsorted(hull.vertices, hull.simplices)
    adjacent = hull.neighbors.astype(np.int64)
    return {
        "AABB": _box(np.ptp(corners, axis=0)),
        "AEE": ellipsoid(axis_lengths / 2),
        "ConvexHull": Solid(hull.volume, hull.area),
        "MVEE": ellipsoid(smallest_ellipsoid(corners)),
        "OMBB": _box(_oriented_box(corners, faces, adjacent, hull.equations[:, :3])),
    }


def ellipsoid(semi_axes: Floats) -> Solid:
    """Return an ellipsoid's volume, and its area by IBSI's series of Legendre polynomials.

    That series is exact for a sphere and too small otherwise, but the reference values rest on it.
    """
    c, b, a = sorted(semi_axes.tolist())
    if not a:
        return Solid(0.0, 0.0)
    alpha, beta = 1 - (b / a) ** 2, 1 - (c / a) ** 2  # The squares of the eccentricities.
    total, earlier, term = 0.0, 0.0, 1.0
    for degree in range(_DEGREES + 1):
        total += term / (1 - 4 * degree**2)
        following = (2 * degree + 1) * (alpha + beta) / 2 * term - degree * alpha * beta * earlier
        earlier, term = term, following / (degree + 1)
    return Solid(4 / 3 * math.pi * a * b * c, 4 * math.pi * a * b * total)


def smallest_ellipsoid(points: Floats) -> Floats:
    """Return the semi-axes of the ellipsoid of least volume around points that are not flat."""
    # The answer follows any linear map, so it is sought where the points are evenly spread.
    even, scales, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    lifted = np.vstack([even.T * math.sqrt(len(points)), np.ones(len(points))])
    weights = _weigh_points(np.ascontiguousarray(lifted))
    offsets = even - weights @ even
    spread = offsets.T * weights @ offsets
    furthest = np.einsum("ij,ji->i", offsets, np.linalg.solve(spread, offsets.T)).max()
    return np.asarray(np.sqrt(furthest * np.linalg.eigvalsh(spread * np.outer(scales, scales))))


@kernel
def _weigh_points(lifted: Floats) -> Floats:
    """Return the weights of the points whose spread has the smallest enclosing ellipsoid's shape.

    This is Khachiyan's algorithm with the away steps of Todd and Yildirim (2007),
    doi:10.1016/j.dam.2007.02.013. The columns of `lifted` are (z, y, x, 1), and the mean of their
    outer products is the identity.
    """
    size, count = lifted.shape
    weights, distances = np.empty(count), np.zeros(count)
    inverse, towards = np.zeros((size, size)), np.empty(size)
    for i in range(size):
        inverse[i, i] = 1.0
        for point in range(count):
            weights[point] = 1 / count
            distances[point] += lifted[i, point] * lifted[i, point]
    for _ in range(_MOST_STEPS):
        far = near = 0
        most, least = 0.0, np.inf
        for point in range(count):
            if distances[point] > most:
                far, most = point, distances[point]
            if distances[point] < least and weights[point] > 0:
                near, least = point, distances[point]
        if most <= size * (1 + _TOLERANCE):
            break
        chosen = far if most - size >= size - least else near
        distance, emptying = distances[chosen], -weights[chosen] / (1 - weights[chosen])
        step = max((distance - size) / (size * (distance - 1)), emptying)
        for i in range(size):
            towards[i] = 0.0
            for j in range(size):
                towards[i] += inverse[i, j] * lifted[j, chosen]
        share, rest = step / (1 - step + step * distance), 1 / (1 - step)
        for i in range(size):
            for j in range(size):
                inverse[i, j] = (inverse[i, j] - share * towards[i] * towards[j]) * rest
        a, b, c, d = towards[0], towards[1], towards[2], towards[3]
        for point in range(count):
            along = a * lifted[0, point] + b * lifted[1, point] + c * lifted[2, point] + d
            distances[point] = (distances[point] - share * along * along) * rest
            weights[point] *= 1 - step
        weights[chosen] = 0.0 if step == emptying else weights[chosen] + step
    return weights


def _box(sides: Floats) -> Solid:
    a, b, c = sides.tolist()
    return Solid(a * b * c, 2 * (a * b + b * c + a * c))


def _oriented_box(corners: Floats, faces: Integers, adjacent: Integers, normals: Floats) -> Floats:
    """Return the sides of a small box around a hull of triangles, which may not be the smallest.

    It is the smallest of those with a side across an axis of the grid or on a large face.
    """
    a, b, c = corners[faces].transpose(1, 0, 2)
    # Triangles in one plane are one face.
    _, firsts, owners = np.unique(normals.round(9), axis=0, return_index=True, return_inverse=True)
    areas = np.bincount(owners.ravel(), np.linalg.norm(np.cross(b - a, c - a), axis=1))
    large = areas >= np.sort(areas)[-_FACES:][0] * (1 - 1e-9)
    ups = np.vstack([np.eye(3), normals[firsts[large]]])
    across = np.cross(ups, np.eye(3)[np.abs(ups).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    seen = np.stack([across, np.cross(ups, across), ups], axis=1) @ corners.T
    sides = np.column_stack([np.zeros((len(ups), 2)), np.ptp(seen[:, 2], axis=1)])
    _fit_rectangles(seen, ups @ normals.T > 1e-9, faces, adjacent, sides)
    return np.asarray(sides[sides.prod(axis=1).argmin()])


@kernel
def _fit_rectangles(
    seen: Floats, facing: Mask, faces: Integers, adjacent: Integers, sides: Floats
) -> None:
    """For each view of a hull, write the two sides of the smallest rectangle around it.

    One side of that rectangle lies on an edge between a face that is `facing` the viewer and one
    that is not. `seen` has the corners' coordinates in each view.
    """
    edges = np.empty((3 * len(faces), 4))
    for view in range(len(seen)):
        count = 0
        for face in range(len(faces)):
            for corner in range(3 if facing[view, face] else 0):
                if not facing[view, adjacent[face, corner]]:
                    for end in range(2):
                        point = faces[face, (corner + 1 + end) % 3]
                        edges[count, 2 * end] = seen[view, 0, point]
                        edges[count, 2 * end + 1] = seen[view, 1, point]
                    count += 1
        best = np.inf
        for edge in range(count):
            u, v = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
            length = math.sqrt(u * u + v * v)
            u, v = u / length, v / length
            left, right, low, high = np.inf, -np.inf, np.inf, -np.inf
            for other in range(count):
                for end in range(0, 4, 2):
                    y, x = edges[other, end], edges[other, end + 1]
                    left, right = min(left, u * y + v * x), max(right, u * y + v * x)
                    low, high = min(low, u * x - v * y), max(high, u * x - v * y)
            if length > 0 and (right - left) * (high - low) < best:
                best = (right - left) * (high - low)
                sides[view, 0], sides[view, 1] = right - left, high - low
