"""Registers two scans from coarse to fine, starting from where their files say that they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion import MICROMETRES, Floats
from fusion_plugins.steps.registration.pictures import THINNEST, matrix_of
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

FAR = 32.0
"""How many millimetres from its stated place a scan no longer counts as near it."""
NEEDED = ((16.0, FAR), (0.18, 0.3))
"""Distances from the stated place, and the evidence that gives a quality of 2 at each."""
NEEDED_IF_COARSE = ((16.0, 24.0, 48.0), (0.125, 0.3, 0.4))
"""PET shows little in a small crop, but one round tumour's PET fits another's CT somewhere."""
COVER, COVER_IF_COARSE = 0.7, 1.0
"""The weight of the overlap's volume in a fit. A coarse scan has less else to hold it in place."""
ASIDE = 10.0
"""The shift in millimetres that is clearly a wrong one."""
USUAL_VOLUME, LARGEST_VOLUME = 1e5, 2e6
"""In cubic millimetres, the overlap at which the evidence is in nats, and where it stops rising."""
PRIOR = 0.1
"""The weight of the stated place in the choice between fits."""
BEHIND = 0.25
"""A fit whose score is further behind the best is not taken to the next resolution."""
POINTS = (1500, 4000, 16_000)
"""The points that are compared at each resolution."""
SMALLEST = 40.0
"""A specimen under this many millimetres across is treated as if it were enlarged to that."""
STRIDE = np.radians(14)
SLIDE = 6.0
"""A limb changes little along the body, so fits start again this many millimetres up and down."""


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
    """Return the matrix between the scans' coordinates, and its quality."""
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
    is_coarse = second.voxel >= 2 * first.voxel
    best = _search(levels, kind, turns, second.middle, COVER_IF_COARSE if is_coarse else COVER)
    loss, volume = ScanPair(levels[2], 8000).measure_loss(best, ASIDE)
    # Smooth scans of anyone agree somewhere, and more easily in a small overlap. But only the same
    # anatomy agrees much less as soon as it is shifted.
    largest = LARGEST_VOLUME
    if first.is_ct == second.is_ct and not is_coarse:
        largest = USUAL_VOLUME  # In scans of one kind, any two heads agree over a large volume.
    evidence = max(loss, 0) * np.cbrt(min(volume, largest) / USUAL_VOLUME)
    distances, amounts = NEEDED_IF_COARSE if is_coarse else NEEDED
    needed = np.interp(_distance(best, second.middle), distances, amounts)
    return best, float(2 * evidence / needed)


def _search(
    levels: list[tuple[Edges, Edges]],
    kind: Transform,
    turns: list[Floats],
    middle: Floats,
    cover: float,
) -> Floats:
    """Return the best matrix from the stated place, and the best places near it and anywhere."""

    def refit(pair: ScanPair, starts: Sequence[Floats], rounds: int) -> list[Fit]:
        return sorted((pair.fit(each, kind, rounds) for each in starts), key=cost)

    def cost(fit: Fit) -> float:
        return float(PRIOR * np.log1p((_distance(fit.matrix, middle) / 20) ** 2) - fit.score)

    near, anywhere = best_places(*levels[0], turns, FAR)
    starts = {each.tobytes(): each for each in (np.eye(4), *near[:3], *anywhere[:2])}
    rough, finer, finest = map(ScanPair, levels, POINTS, [cover] * 3)
    fits = refit(rough, list(starts.values()), 12)
    fits = refit(finer, _pick_distinct(fits, middle), 20)
    slid = [matrix_of(np.eye(3), np.array([0, 0, by])) @ fits[0].matrix for by in (SLIDE, -SLIDE)]
    fits = sorted(fits + refit(finer, slid, 20), key=cost)
    return refit(finest, _pick_distinct(fits, middle), 30)[0].matrix


def _pick_distinct(fits: list[Fit], middle: Floats) -> list[Floats]:
    """Return the matrices of up to three fits that differ, and score nearly as the first does."""
    kept: list[Floats] = []
    for fit in fits:
        changes = (np.asarray(np.linalg.solve(each, fit.matrix), float) for each in kept)
        is_new = all(_distance(each, middle) > 2 for each in changes)
        if is_new and fit.score >= fits[0].score - BEHIND:
            kept.append(fit.matrix)
    return kept[:3]


def _distance(matrix: Floats, middle: Floats) -> float:
    """Return how far a matrix moves a scan. A degree of turn counts as a millimetre of shift."""
    turn = np.linalg.norm(matrix[:3, :3] - np.eye(3)) * np.degrees(0.5**0.5)
    return float(np.hypot(np.linalg.norm(matrix[:3] @ [*middle, 1] - middle), turn))
