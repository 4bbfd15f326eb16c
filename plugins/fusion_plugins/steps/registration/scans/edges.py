"""Finds the edges of a scan: its gradients, evened out so that faint ones count too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Floats, Mask
from fusion_plugins.steps.registration.pictures import Picture, matrix_of, picture_of, whiten

LONGEST_SIDE = 160
"""An axis of at least twice as many voxels is averaged in blocks."""
TISSUE_BORDERS = ((-900, -150, 1), (-120, 70, 2), (90, 500, 1))
"""The Hounsfield units from air to fat, on to soft tissue and on to bone, each with a weight."""
BLUR = 0.7
"""The sigma of the smoothing, as a share of the resolution."""


@dataclass(frozen=True)
class Scan:
    picture: Picture
    affine: Floats
    """The matrix from the picture's indices to the scanner's coordinates."""
    is_ct: bool

    @property
    def voxel(self) -> float:
        """The side of a cube with the volume of one voxel."""
        return float(np.cbrt(abs(np.linalg.det(self.affine))))

    @property
    def volume(self) -> float:
        return self.voxel**3 * int(np.count_nonzero(self.picture.valid))

    @property
    def middle(self) -> Floats:
        return np.asarray(self.affine[:3] @ [*np.subtract(self.picture.valid.shape, 1) / 2, 1])


@dataclass(frozen=True)
class Edges:
    """A scan at one resolution."""

    gradients: NDArray[Any]
    """The gradients as (layer, 3, z, y, x), along the scanner's axes and shorter than 1."""
    layers: NDArray[Any]
    """The smoothed layers, as (layer, z, y, x)."""
    level: NDArray[Any]
    """The brightness, from 0 to 1."""
    valid: Mask
    affine: Floats
    resolution: float

    def corners(self) -> Floats:
        """Return the scanner's coordinates of the grid's corners, as homogeneous (4, 8)."""
        indices = list(product(*((0, size - 1) for size in self.valid.shape), [1]))
        return np.asarray(self.affine @ np.transpose(indices))

    @cached_property
    def fields(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The level and the first layer's gradients, each as (z, y, x, channel) with a weight last.

        A border of one voxel without weight lets each point fade out of the overlap smoothly.
        """
        weight = np.pad(self.valid, 1)
        levels, gradients = (
            np.stack([*(np.pad(each, 1, "edge") for each in channels), weight], axis=-1)
            for channels in ([self.level], self.gradients[0])
        )
        return levels, gradients


def scan_of(channels: Sequence[NDArray[Any]], affine: Floats) -> Scan:
    """Return the channels without any filling, which is what lay outside when they were resliced.

    Its border is the sharpest edge of all, but belongs to the field of view and not to the patient.
    """
    picture = picture_of(channels, LONGEST_SIDE)
    valid = picture.valid & ~_find_filling(picture.values[0])
    picture = replace(picture, values=picture.values * valid, valid=valid)
    values = _sample(picture.values[0], picture.valid)
    low, high = np.percentile(values, [0.5, 75])
    # Only CT has fat or air well below zero, and most of the rest near or below that of water.
    is_ct = len(channels) == 1 and bool(low < -30 and high < 400 and np.ptp(values) < 40_000)
    return Scan(picture, affine @ picture.to_image, is_ct)


def _find_filling(pixels: NDArray[Any]) -> Mask:
    faces = [pixels.take([0, -1], axis).ravel() for axis in range(3)]
    values, counts = np.unique(np.concatenate(faces), return_counts=True)
    none = np.zeros(pixels.shape, bool)
    if counts.max() < 0.05 * counts.sum():
        return none
    pieces, count = ndimage.label(pixels == values[counts.argmax()])
    is_outer = np.zeros(count + 1, bool)
    for axis in range(3):
        is_outer[pieces.take([0, -1], axis)] = True
    is_outer &= np.bincount(pieces.ravel()) >= 8
    is_outer[0] = False
    filling = is_outer[pieces]
    boxes = ndimage.find_objects((~filling).view(np.uint8))
    if not boxes or filling[boxes[0]].mean() > 1 / 3:
        return none  # The rest is no box, so this is the empty background of an object.
    # The voxels next to it may be mixed with it, but a short axis cannot spare them.
    return np.asarray(ndimage.maximum_filter(filling, [3 if n > 40 else 1 for n in pixels.shape]))


def _sample(values: NDArray[Any], valid: Mask) -> NDArray[Any]:
    inside = values[valid]
    return inside[:: len(inside) // 20_000 + 1] if len(inside) else np.zeros(1)


def tissue_layers(scan: Scan) -> NDArray[Any]:
    """Return three layers, each of which rises over another part of the scan's values.

    Some mixture of them looks like the other scan, even where that shows fat bright and bone dark.
    """
    values, valid = scan.picture.values, scan.picture.valid
    if scan.is_ct:
        # Noise would cross the narrow ranges.
        sigma = 1.2 / np.linalg.norm(scan.affine[:3, :3], axis=0)
        quiet = _smooth(values[:1], valid, sigma, np.ones(3, int))[0][0]
        return np.array([np.clip((quiet - a) / (b - a), 0, 1) * h for a, b, h in TISSUE_BORDERS])
    level = brightness(scan)[0]
    low, high = np.percentile(_sample(level, valid), [0.1, 99.9])
    knots = np.linspace(low, high, 4, dtype=np.float32)
    thirds = [np.clip(level, knots[at], knots[at + 1]) for at in range(3)]
    return np.asarray(np.array(thirds) * np.float32(3 / ((high - low) or 1)))


def brightness(scan: Scan) -> NDArray[Any]:
    """Return one layer on a logarithmic scale, on which a hot spot does not hide the body."""
    values, valid = scan.picture.values, scan.picture.valid
    if len(values) > 1:
        return whiten(values, valid, 1)
    some = _sample(values[0], valid)
    zero = min(some.min(), 0.0)
    floor = max(0.3 * (some.mean() - zero), 1e-30)
    return np.asarray(np.log(np.maximum(values - zero, 0) + floor))


def edges_of(scan: Scan, layers: NDArray[Any], resolution: float, pitch: float) -> Edges:
    """Return the edges at `resolution`, on a grid whose voxels are up to `pitch` apart."""
    spacing = np.linalg.norm(scan.affine[:3, :3], axis=0)
    sigma = np.sqrt(np.maximum((BLUR * resolution / spacing) ** 2 - 0.16, 0))
    steps = np.maximum(np.minimum(pitch / spacing, np.divide(layers.shape[1:], 4)), 1).astype(int)
    smooth, valid, start = _smooth(layers, scan.picture.valid, sigma, steps)
    affine = scan.affine @ matrix_of(np.diag(steps), start)
    slopes = np.stack(np.gradient(smooth, axis=(1, 2, 3)), axis=1).reshape(len(layers), 3, -1)
    gradients = np.linalg.inv(affine[:3, :3]).T.astype(np.float32) @ slopes
    squares = np.einsum("kap,kap->p", gradients, gradients).reshape(valid.shape)
    faint = np.sqrt(_sample(squares, valid)).mean() * (1 if len(layers) > 1 else 2)
    gradients /= np.sqrt(squares + faint**2 + 1e-12).ravel()
    level = _smooth(layers.sum(axis=0, keepdims=True), scan.picture.valid, sigma / 2, steps)[0][0]
    gradients = gradients.reshape(-1, 3, *valid.shape)
    return Edges(gradients, smooth, _spread(level, valid), valid, affine, resolution)


def _spread(level: NDArray[Any], valid: Mask) -> NDArray[Any]:
    """Return values from 0 to 1, halfway between their ranks and their linear scale."""
    shares = np.linspace(0, 1, 33)
    knots = np.quantile(_sample(level, valid), shares)
    linear = (knots - knots[0]) / (np.ptp(knots) or 1)
    return np.asarray(np.interp(level, knots, (shares + linear) / 2), np.float32)


def _smooth(
    layers: NDArray[Any], valid: Mask, sigma: Floats, steps: NDArray[Any]
) -> tuple[NDArray[Any], Mask, Floats]:
    """Smooth within `valid`, and keep every `steps`-th voxel from the start that is returned."""
    start = (np.subtract(valid.shape, 1) % steps) // 2
    stack = np.concatenate([layers * valid, valid[None]], dtype=np.float32)
    for axis in (2, 1, 0):
        spread = np.maximum(sigma[axis], 0.3)  # The least that carries values past the border.
        size = valid.shape[axis]
        away = np.arange(start[axis], size, steps[axis])[:, None] - np.arange(size)
        weights = np.where(abs(away) <= 4 * spread + 1, np.exp(-0.5 * (away / spread) ** 2), 0)
        mixed = np.tensordot(stack, weights.astype(np.float32), (axis + 1, 1))
        stack = np.moveaxis(mixed, -1, axis + 1)
    kept = valid[tuple(slice(a, None, b) for a, b in zip(start, steps, strict=True))]
    smooth = np.divide(stack[:-1], np.maximum(stack[-1], 1e-20), order="C")
    return smooth, np.ascontiguousarray(kept), start
