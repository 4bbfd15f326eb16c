"""Makes reduced copies of a modality's channels, and extracts the detail that can be matched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Floats, Mask
from fusion_plugins.steps.registration.filters import mix_channels, moments, rank_shares, smooth
from fusion_plugins.steps.registration.interpolation import interpolate_grid

MOST_COMPONENTS = 3
THINNEST = 4
"""No axis is reduced to fewer pixels, since nothing can be interpolated across a single one."""
BACKGROUND = 4.0
"""The sigma, in a picture's pixels, beyond which variation counts as background."""


@dataclass(frozen=True)
class Picture:
    values: NDArray[Any]
    """The pixels, as (channel, y, x) or (channel, z, y, x), with zero where not `valid`."""
    valid: Mask
    to_image: Floats
    """The matrix from its indices to those of the full image."""


def matrix_of(linear: Floats, shift: Floats) -> Floats:
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, shift
    return matrix


def picture_of(channels: Sequence[NDArray[Any]], side: int) -> Picture:
    """Average the channels in whole blocks, so that no axis is much longer than `side`."""
    shape = np.array(channels[0].shape)
    block = np.maximum(shape // side, 1)
    counts = shape // block
    box = tuple(map(slice, counts * block))
    split, inner = np.column_stack([counts, block]).ravel(), tuple(range(1, 2 * len(shape), 2))
    if block.max() > 1:
        channels = [each[box].reshape(split).mean(inner, np.float32) for each in channels]
    values = np.array(channels, np.float32)
    valid = np.asarray(np.isfinite(values).all(axis=0))
    return Picture(np.where(valid, values, 0), valid, matrix_of(np.diag(block), (block - 1) / 2))


def reduce_picture(picture: Picture, steps: Floats) -> Picture:
    """Reduce a picture to one pixel for every `steps` of the full image, as whitened ranks."""
    widest = np.divide(picture.valid.shape, THINNEST)
    steps = np.maximum(np.minimum(steps / np.diag(picture.to_image)[:-1], widest), 1)
    shape = tuple(np.maximum(np.rint(picture.valid.shape / steps), 1).astype(int))
    start = (np.subtract(picture.valid.shape, 1) - steps * np.subtract(shape, 1)) / 2
    to_source = matrix_of(np.diag(steps), start)

    def shrink(pixels: NDArray[Any]) -> NDArray[Any]:
        out = smooth(pixels, steps / 2, truncate=3)
        for axis in np.flatnonzero(steps > 1):
            last = out.shape[axis] - 1
            places = np.clip(start[axis] + steps[axis] * np.arange(shape[axis]), 0, last)
            below = places.astype(int)
            low, high = out.take(below, axis), out.take(np.minimum(below + 1, last), axis)
            part = (places - below).reshape(-1, *[1] * (out.ndim - axis - 1))
            out = (1 - part) * low + part * high
        return out.astype(np.float32, copy=False)

    weight = np.ones(shape, np.float32) if picture.valid.all() else shrink(picture.valid)
    valid = weight > 0.5
    ranks = np.zeros((len(picture.values), *shape), np.float32)
    for rank, channel in zip(ranks, picture.values, strict=True):
        rank[valid] = rank_shares(shrink(channel)[valid] / weight[valid])
    return Picture(whiten(ranks, valid, MOST_COMPONENTS), valid, picture.to_image @ to_source)


def whiten(values: NDArray[Any], valid: Mask, most: int) -> NDArray[Any]:
    """Return the leading principal components at unit variance. A blank picture gives only
    zeros.
    """
    flat = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    means, covariances = moments(flat, valid.ravel())
    variances, axes = np.linalg.eigh(covariances)
    kept = np.flatnonzero(variances > max(1e-4 * variances[-1], 1e-12))[::-1][:most]
    if not len(kept):
        return np.zeros((1, *valid.shape), np.float32)
    weights = (axes[:, kept] / np.sqrt(variances[kept])).T.copy()
    return mix_channels(flat, valid.ravel(), means, weights).reshape(-1, *valid.shape)


def detail(picture: Picture, unlike: bool = False) -> Picture:
    """Remove the background and even out the contrast, so that no outline outweighs the texture.

    `unlike` adds the strength of edges and the square, which match where intensities do not.
    """
    valid, values = picture.valid, picture.values
    weight = np.maximum(smooth(valid, BACKGROUND), 1e-3)

    def around(pixels: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(smooth(pixels * valid, BACKGROUND) / weight)

    if unlike:
        slopes = [ndimage.gaussian_gradient_magnitude(each, 0.7) for each in values]
        values = np.concatenate([values, [np.linalg.norm(slopes, axis=0), values[0] ** 2]])
    fine = whiten(np.stack([each - around(each) for each in values]), valid, len(values))
    fine /= np.sqrt(around(np.square(fine).mean(axis=0)) + 0.25)
    return Picture(whiten(fine, valid, len(fine)), valid, picture.to_image)


def onto(moving: Picture, fixed: Picture, matrix: Floats) -> Picture:
    """Resample `moving` onto the grid of `fixed`, by the matrix between the full images."""
    between = (np.linalg.inv(moving.to_image) @ matrix @ fixed.to_image)[:-1]
    values, valid = interpolate_grid(moving.values, moving.valid, between, fixed.valid.shape)
    return Picture(values, valid, fixed.to_image)
