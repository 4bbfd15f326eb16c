"""Measures each branch's full width at half maximum, from the pixels around its centre line."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask
from fusion_plugins.extractors.vessels.calibre import GOLDEN, skipped_shares
from fusion_plugins.extractors.vessels.network import Network
from fusion_plugins.extractors.vessels.profile_fit import fitted_radii

PIECES, ALL_PIECES = 12, 500
"""A branch is fitted in up to so many short pieces, or more while the network has under so many."""
RAYS, ALL_RAYS = {2: (10, 32), 3: (20, 300)}, 10_000
"""The fewest and the most rays of a piece, and how many a network is given. A small one is read
pixel by pixel, since it has few branches to average its noise."""
BATCH = 2_000
"""So many rays are read together."""
STEPS, LOOKOUT = 16, 32
"""A ray reads so many pixels, and goes on to the second number to look for other vessels."""
REACH, CROWDED = 5, 3
"""In radii. Pixels are read this far from the centre line, and one and a half voxels farther.
Beside another vessel, whose glow is only roughly known, the second number holds."""
CROSSING = 3
"""In a junction's radii. Pieces keep this far from it, and so from the other vessel's glow."""
ALONGSIDE = 2
"""In radii. A ray that stays in the mask for a voxel more than this runs along another vessel."""
MISJUDGED, TRIES = 1.3, 3
"""A piece whose radius differs from the guess by more than this factor is read and fitted again."""
OUTLIER = 1.6
"""A piece that differs from its branch's median by more than this factor is left out."""
WIDEST = 4
"""A tube that is so many times as wide as the mask is something else, such as shading."""
FEWEST = 0.2
"""The least share of the network's length that must show a tube."""
FAR = 1e20
"""The distance to what a ray never meets."""


@dataclass(frozen=True)
class Scene:
    """A grey image, its vessel mask, the pixels that may be read, and their size."""

    intensities: NDArray[Any]
    vessels: Mask
    inside: Mask
    spacing: Floats


def half_maximum_widths(network: Network, scene: Scene) -> Floats:
    """Return the mean width of each branch's pieces, or NaN if most of them show no tube.

    Where hardly any branch shows one, the mask was drawn from other pixels, and its widths count.
    """
    if not len(network.diameters):
        return network.diameters
    branch, centres, ways = _pieces(network, len(scene.spacing))
    walls = network.diameters[branch].clip(scene.spacing.min()) / 2
    radii, unsettled = walls.copy(), np.arange(len(branch))
    fewest, most = RAYS[len(scene.spacing)]
    rays = min(max(ALL_RAYS // len(branch) // 2 * 2, fewest), most)
    for _ in range(TRIES):
        guesses = radii[unsettled]
        for first in range(0, len(unsettled), BATCH // rays):
            at = unsettled[first : first + BATCH // rays]
            radii[at] *= _fit(scene, centres[at], ways[at], walls[at], radii[at], rays)
        unsettled = unsettled[abs(np.log(radii[unsettled] / guesses)) > math.log(MISJUDGED)]
    radii[radii > WIDEST * walls + network.graph.voxel] = np.nan

    is_tube = 2 * np.bincount(branch, np.isfinite(radii)) >= np.bincount(branch)
    lengths = network.graph.branches.lengths
    if lengths[is_tube].sum() < FEWEST * lengths.sum():
        return network.diameters
    return np.where(is_tube, 2 * _trimmed_means(radii, branch), np.nan)


def _trimmed_means(radii: Floats, branch: Integers) -> Floats:
    """Return each branch's mean over the radii near its median, or else that median."""
    ordered, pieces = radii[np.lexsort((radii, branch))], np.bincount(branch)
    firsts, clear = pieces.cumsum() - pieces, np.bincount(branch, np.isfinite(radii)).astype(int)
    medians = (ordered[firsts + (clear - 1).clip(0) // 2] + ordered[firsts + clear // 2]) / 2
    is_near = abs(np.log(radii / medians[branch])) < math.log(OUTLIER)
    sums, counts = np.bincount(branch, np.where(is_near, radii, 0)), np.bincount(branch, is_near)
    return np.asarray(np.divide(sums, counts, out=medians, where=counts > 0))


def _pieces(network: Network, ndim: int) -> tuple[Integers, Floats, Floats]:
    """Return the branch, centre and direction of pieces that keep clear of junctions."""
    graph = network.graph
    starts, line, _, lengths, _ = graph.branches
    skipped = skipped_shares(graph, np.arange(len(lengths)), graph.voxel, CROSSING)
    spans, halves = 1 - skipped.sum(axis=1), _half_length(network.diameters / 2, graph.voxel)
    counts = (spans * lengths / (2 * halves)).astype(int)
    counts = counts.clip(1, max(PIECES, ALL_PIECES // len(counts)))
    branch = np.repeat(np.arange(len(counts)), counts)
    number = np.arange(len(branch)) - (counts.cumsum() - counts)[branch]
    share = skipped[branch, 0] + spans[branch] * (number + 0.5) / counts[branch]
    along = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    first, last = along[starts[branch]], along[starts[branch + 1] - 1]
    stops = first + share * (last - first) + np.outer([-1.5, 0, 1.5], halves[branch])
    behind, centres, ahead = np.stack(
        [np.interp(stops.clip(first, last), along, axis) for axis in line.T[-ndim:]], axis=-1
    )
    ways = ahead - behind
    ways[~ways.any(axis=1), -1] = 1  # A tiny ring has no direction.
    return branch, centres + network.origin[-ndim:], ways / np.linalg.norm(ways, axis=1)[:, None]


def _half_length(radii: Floats, voxel: float) -> Floats:
    return np.maximum(0.75 * radii, 2 * voxel)


def _fit(
    scene: Scene, centres: Floats, ways: Floats, walls: Floats, radii: Floats, count: int
) -> Floats:
    """Return the radii of some pieces, as multiples of the guessed `radii`.

    `count` rays at right angles to each piece choose the pixels, which keep their own values and
    places. `walls` are the radii of the mask.
    """
    voxel, frames = float(scene.spacing.max()), _frames(ways)
    ray = np.arange(count)
    angles = 2 * np.pi * ray * (GOLDEN if len(scene.spacing) == 3 else 0.5)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])[:, : len(scene.spacing) - 1]
    steps = (np.arange(LOOKOUT) + (ray[:, None] * math.sqrt(2)) % 1) / STEPS
    distances = (REACH * radii + 1.5 * voxel)[:, None, None] * steps
    along = np.outer(_half_length(radii, voxel), np.linspace(-1, 1, count))
    origins = centres[:, None] + along[..., None] * ways[:, None]
    directions = outward @ frames[:, 1:]

    index, used = [], np.ones(distances.shape, bool)
    for axis, (size, length) in enumerate(zip(scene.spacing, scene.inside.shape, strict=True)):
        place = origins[..., axis, None] + distances * directions[..., axis, None]
        nearest = np.rint(place / size).astype(np.intp)
        index.append(nearest.clip(0, length - 1))
        used &= index[-1] == nearest
    wall, other = _wall_and_neighbour(scene.vessels[tuple(index)] & used, distances, walls)
    used &= 2 * distances + np.diff(distances[..., :2]) < (wall + other)[..., None]
    used &= distances < np.maximum(other.min(axis=1), CROWDED * radii + 1.5 * voxel)[:, None, None]
    used &= (wall < ALONGSIDE * walls[:, None] + voxel)[..., None]
    read = tuple(each[..., :STEPS].reshape(len(radii), -1) for each in index)
    used = used[..., :STEPS].reshape(len(radii), -1) & scene.inside[read]
    read, used = _without_repeats(read, used, scene.inside.shape)
    offsets = np.stack(read, axis=1) * scene.spacing[:, None] - centres[..., None]
    places = (frames / radii[:, None, None] @ offsets).swapaxes(0, 1)
    apart = _from_neighbours(places[1:], outward, (other + walls[:, None]) / radii[:, None])
    values = np.where(used, scene.intensities[read], 0).astype(np.float32)
    return fitted_radii(np.array([*apart, *places], np.float32), values, used)


def _without_repeats(
    read: tuple[Integers, ...], used: Mask, shape: tuple[int, ...]
) -> tuple[tuple[Integers, ...], Mask]:
    """Keep each piece's pixels once, however many rays meet them, or their noise would add up."""
    unused = math.prod(shape)
    flat = np.sort(np.where(used, np.ravel_multi_index(read, shape), unused))
    flat[:, 1:][flat[:, 1:] == flat[:, :-1]] = unused
    flat = np.sort(flat)[:, : max((flat < unused).sum(axis=1).max(), 1)]
    return np.unravel_index(flat % unused, shape), flat < unused


def _wall_and_neighbour(marked: Mask, distances: Floats, walls: Floats) -> tuple[Floats, Floats]:
    """Return how far each ray runs to leave its own vessel, and to enter the next one."""
    has_left = np.logical_or.accumulate(~marked & (distances > walls[:, None, None] / 2), axis=2)
    wall = distances.min(axis=2, where=has_left, initial=FAR)
    return wall, distances.min(axis=2, where=has_left & marked, initial=FAR)


def _from_neighbours(across: Floats, outward: Floats, neighbours: Floats) -> list[Floats]:
    """Return each pixel's distance from the nearest neighbour, and from the nearest opposite it.

    `neighbours` is how many radii each ray, of the direction `outward`, runs to another's centre.
    """
    apart = []
    for _ in range(2):
        way = outward[neighbours.argmin(axis=1)]
        centre = way.T * neighbours.min(axis=1)
        apart.append(np.linalg.norm(across - centre[..., None], axis=0))
        neighbours = np.where(way @ outward.T < 0, neighbours, FAR)
    return apart


def _frames(ways: Floats) -> Floats:
    """Return each direction with the unit vectors across it, as (pieces, vectors, axes)."""
    if ways.shape[1] == 2:
        return np.stack([ways, ways[:, ::-1] * (1, -1)], axis=1)
    side = np.cross(ways, np.eye(3)[abs(ways).argmin(axis=1)])
    side /= np.linalg.norm(side, axis=1)[:, None]
    return np.stack([ways, side, np.cross(ways, side)], axis=1)
