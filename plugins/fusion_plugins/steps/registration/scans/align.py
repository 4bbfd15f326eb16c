"""Registers two scans from coarse to fine, starting from where their files say that they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion import MICROMETRES, Floats
from fusion_plugins.steps.registration.pictures import THINNEST
from fusion_plugins.steps.registration.refinement import FEWEST_POINTS, Transform
from fusion_plugins.steps.registration.scans.agreement import Fit, ScanPair
from fusion_plugins.steps.registration.scans.edges import (
    Edges,
    Scan,
    brightness,
    edges_of,
    scan_of,
    tissue_layers,
)
from fusion_plugins.steps.registration.scans.placing import best_places
from fusion_plugins.steps.registration.search import turns_within

if TYPE_CHECKING:
    from xarray import DataArray

NEAR, FAR = 12.0, 28.0
"""In millimetres, how far a scan may move and still confirm its file, and where that ends."""
MARGINS = (0.12, 0.33)
"""In nats, what a scan must share beyond its mirror image for a quality of 2, near and far."""
SHARP_MARGIN = 0.2
"""The least for scans of like resolution, which share more than PET and CT can."""
SMALLEST = 40.0
"""A specimen under this many millimetres across is treated as if it were enlarged to that."""
STRIDE = np.radians(14)
MANY_VOXELS = 100_000
"""With more voxels than this, the last fit hardly needs a large overlap to hold it in place."""


def is_scan(image: DataArray) -> bool:
    """Tell whether an image is a volume that states its place, and has some depth."""
    is_placed = "affine" in image.attrs and image.attrs.get("space") != "unknown"
    return is_placed and image.ndim == 3 and min(image.shape) >= THINNEST


def in_millimetres(image: DataArray) -> Floats:
    """Return the matrix from a volume's indices to the scanner's coordinates in millimetres."""
    unit = MICROMETRES.get(image.attrs.get("unit", ""), MICROMETRES["mm"]) / MICROMETRES["mm"]
    return np.asarray(np.diag([unit, unit, unit, 1]) @ image.attrs["affine"])


def align_scans(
    fixed: Sequence[DataArray], moving: Sequence[DataArray], kind: Transform, reaches: Floats
) -> tuple[Floats, float]:
    """Return the matrix from the fixed channels' indices to the moving ones', and its quality.

    `reaches` are the largest turns to search for, in radians about the fixed scan's z, y and x.
    """
    affines = [in_millimetres(side[0]) for side in (fixed, moving)]
    size = np.cbrt(abs(np.linalg.det(affines[0])) * fixed[0].size)
    affines = [np.diag([*[max(SMALLEST / size, 1)] * 3, 1]) @ each for each in affines]
    ours, theirs = (
        scan_of([each.values for each in side], affine)
        for side, affine in zip((fixed, moving), affines, strict=True)
    )
    if min(np.count_nonzero(each.picture.valid) for each in (ours, theirs)) < FEWEST_POINTS:
        return np.asarray(np.linalg.solve(affines[1], affines[0]), float), 0.0
    axes = np.linalg.qr(affines[0][:3, :3])[0]
    turns = [axes @ turn @ axes.T for turn in turns_within(reaches, STRIDE)]
    # The scan that tells tissues apart best explains the other: CT, or else the finer one.
    if (theirs.is_ct, 0.8 * ours.voxel) > (ours.is_ct, theirs.voxel):
        back, quality = _align(theirs, ours, kind, turns)
        matrix = np.linalg.inv(back)
    else:
        matrix, quality = _align(ours, theirs, kind, turns)
    return np.asarray(np.linalg.solve(affines[1], matrix @ affines[0]), float), quality


def _align(first: Scan, second: Scan, kind: Transform, turns: list[Floats]) -> tuple[Floats, float]:
    """Return the matrix between the scans' coordinates, and its quality.

    Smooth scans of anyone agree somewhere. The second scan's mirror image, which is as smooth and
    has the same box, shows how well; the quality counts only what the scan shares beyond that.
    """
    layers, level = tissue_layers(first), brightness(second)
    small, large = sorted((first.volume, second.volume))
    fine = max(first.voxel, second.voxel, np.cbrt(large / 2e6))
    coarse = max(np.cbrt(small / 3000), np.cbrt(large / 60_000), fine)
    resolutions = (coarse, max(fine, coarse / 2), fine)
    edges = {
        each: (edges_of(first, layers, each, each), edges_of(second, level, each, 0.7 * each))
        for each in set(resolutions)
    }
    levels = [edges[each] for each in resolutions]
    cover = 0.3 if small / fine**3 > MANY_VOXELS else 1.0
    best = ScanPair(*levels[2], 20_000).fit(_search(levels, kind, turns).matrix, kind, 25, cover)
    mirrored = [(ours, theirs.mirrored(second.middle)) for ours, theirs in levels]
    # Turned far enough, the mirror image of a symmetric head would fit as well as the head.
    slight = [turn for turn in turns if np.trace(turn) > 1 + 2 * np.cos(2 * STRIDE)]
    chance = ScanPair(*mirrored[2], 20_000).fit(_search(mirrored, kind, slight).matrix, kind, 5)
    middle = np.array([*second.middle, 1])
    needed = np.interp(np.linalg.norm(best.matrix @ middle - middle), (NEAR, FAR), MARGINS)
    if second.voxel < 2 * first.voxel:
        needed = max(needed, SHARP_MARGIN)
    return best.matrix, max(1 + float((best.information - chance.information) / needed), 0.0)


def _search(levels: list[tuple[Edges, Edges]], kind: Transform, turns: list[Floats]) -> Fit:
    """Return the best fit from the stated place, and from the best places near it and anywhere."""
    near, anywhere = best_places(*levels[0], turns, FAR)
    starts = {each.tobytes(): each for each in (np.eye(4), *near[:3], *anywhere[:2])}
    rough, finer = ScanPair(*levels[0], 1500), ScanPair(*levels[1], 4000)
    fits = sorted((rough.fit(each, kind, 12) for each in starts.values()), key=lambda f: -f.score)
    return max((finer.fit(each.matrix, kind, 15) for each in fits[:3]), key=lambda f: f.score)
