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


def weights_of(region: Region, shape: tuple[int, ...], most: int) -> list[int]:
    """Return the weight of each of `pictures_of` in the region's features."""
    return [1] if len(shape) == 4 else list(slices_of(region, most).values())


def pictures_of(region: Region, shape: tuple[int, ...], most: int) -> Iterator[NDArray[np.float32]]:
    """Yield pictures of `shape`, with values from 0 to 1.

    A shape of (y, x, colours) gives one for each of `slices_of`, and (z, y, x, colours) gives the
    whole region as one volume.
    """
    channels = [*region.channels.values()] or [region.image]
    _check(region, len(channels), shape)
    mask, sides = _volume(region.mask), shape[:-1]
    first, last = extent(mask if len(sides) == 3 else np.asarray(mask.any(axis=0)))
    box: list[slice] = list(map(slice, first, last))
    lengths = (last - first) * region.spacing[-len(sides) :]
    fitted = np.maximum(np.rint(lengths * (sides / lengths).min()), 1).astype(int)
    start = (sides - fitted) // 2
    place: tuple[slice, ...] = tuple(map(slice, start, start + fitted))

    def plane(n: int, z: int) -> NDArray[np.float32]:
        (low, high), crop = region.ranges[n], (z, box[-2], box[-1])
        values = np.subtract(_volume(channels[n])[crop], low, dtype=float) / (high - low)
        return _resized(np.where(mask[crop], values.clip(0, 1), 0), *fitted[-2:])

    def volume(n: int) -> NDArray[np.float32]:
        rows = np.array([plane(n, z).ravel() for z in range(first[0], last[0])])
        return _resized(rows, fitted[0], rows.shape[1]).reshape(fitted)

    for z in [None] if len(sides) == 3 else slices_of(region, most):
        planes = np.zeros((*sides, len(channels)), np.float32)
        for n in range(len(channels)):
            planes[..., n][place] = volume(n) if z is None else plane(n, z)
        if shape[-1] == 1:
            yield in_colour(planes).mean(axis=-1, keepdims=True)
        else:
            yield in_colour(planes) if shape[-1] == 3 else planes


def in_colour(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Mix the channels, which lie along the last axis, into red, green and blue."""
    return planes @ _colours(planes.shape[-1])


def _check(region: Region, channels: int, shape: tuple[int, ...]) -> None:
    if len(region.ranges) != channels:
        raise InputError("A network needs each channel's intensity range. Use fusion.extract.")
    if len(shape) == 4 and region.mask.ndim == 2:
        raise InputError("This network takes volumes, and the image is 2D. Use a 2D network.")
    if shape[-1] not in (1, 3, channels):
        raise InputError(
            f"This network takes {shape[-1]} channels at once, and was given {channels}. Name "
            "them in the network's order in `composites`, or set `channels` to together."
        )


def _resized(plane: NDArray[Any], height: int, width: int) -> NDArray[np.float32]:
    picture = Image.fromarray(plane.astype(np.float32, copy=False))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def _volume(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels if pixels.ndim == 3 else pixels[None]


@cache
def _colours(channels: int) -> NDArray[np.float32]:
    """Return each channel's share of red, green and blue. Their sum never exceeds white."""
    if channels <= 3:
        return np.ones((1, 3), np.float32) if channels == 1 else np.eye(channels, 3, dtype="f4")
    hues = np.array([hsv_to_rgb(n / channels, 1, 1) for n in range(channels)], np.float32)
    return np.asarray(hues / hues.sum(axis=0))
