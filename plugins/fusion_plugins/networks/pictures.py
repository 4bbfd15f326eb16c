"""Turns a region into the pictures that a network sees, by one rule for all networks."""

from collections.abc import Iterator
from colorsys import hsv_to_rgb
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fusion import InputError, Region
from fusion_plugins.imaging.masks import extent


def slices_of(region: Region, most: int) -> dict[int, int]:
    """Choose up to `most` slices evenly among those that the mask meets, with its area in each."""
    if region.mask.ndim == 2:
        return {0: 1}
    areas = np.count_nonzero(region.mask, axis=(1, 2))
    met = np.flatnonzero(areas)
    if len(met) > most:
        met = met[((np.arange(most) + 0.5) * len(met) / most).astype(int)]
    return {int(z): int(areas[z]) for z in met}


def pictures_of(region: Region, shape: tuple[int, ...], most: int) -> Iterator[NDArray[np.float32]]:
    """Yield a picture of `shape` (y, x, colours), with values from 0 to 1, for each of
    `slices_of`.
    """
    channels = [*region.channels.values()] or [region.image]
    if len(region.ranges) != len(channels):
        raise InputError("A network needs each channel's intensity range. Use fusion.extract.")
    mask = _volume(region.mask)
    first, last = extent(np.asarray(mask.any(axis=0)))
    box, sides = tuple(map(slice, first, last)), (last - first) * region.spacing[-2:]
    height, width = np.maximum(np.rint(sides * (shape[:2] / sides).min()), 1).astype(int)
    top, left = (shape[0] - height) // 2, (shape[1] - width) // 2
    for z in slices_of(region, most):
        planes = np.zeros((*shape[:2], len(channels)), np.float32)
        for n, (channel, (low, high)) in enumerate(zip(channels, region.ranges, strict=True)):
            values = np.subtract(_volume(channel)[z][box], low, dtype=float) / (high - low)
            plane = np.where(mask[z][box], values.clip(0, 1), 0).astype(np.float32)
            resized = Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR)
            planes[top : top + height, left : left + width, n] = np.asarray(resized)
        picture = planes @ _colours(len(channels))
        yield picture if shape[2] == 3 else picture.mean(axis=2, keepdims=True)


def _volume(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels if pixels.ndim == 3 else pixels[None]


@cache
def _colours(channels: int) -> NDArray[np.float32]:
    """Return each channel's share of red, green and blue. Their sum never exceeds white."""
    if channels <= 3:
        return np.ones((1, 3), np.float32) if channels == 1 else np.eye(channels, 3, dtype="f4")
    hues = np.array([hsv_to_rgb(n / channels, 1, 1) for n in range(channels)], np.float32)
    return np.asarray(hues / hues.sum(axis=0))
