"""Draws two modalities over each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, Mask, scale_bar, spacing_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

SHOWN = 600
SOFT_TISSUE = (-160, 240)


@dataclass(frozen=True)
class Row:
    caption: str
    fixed: Sequence[DataArray]
    before: Sequence[DataArray]
    after: Sequence[DataArray]
    region: Mask


def draw(rows: Sequence[Row], figure: Figure) -> None:
    figure.set_size_inches(9, 0.3 + 2.9 * len(rows))
    figure.set_layout_engine("constrained")
    axes = figure.subplots(len(rows), 3, squeeze=False)
    for panels, row in zip(axes, rows, strict=True):
        fixed, after = _brightness(row.fixed), _brightness(row.after)
        before = _resize(_brightness(row.before), fixed.shape)
        inside = _plane(row.region)
        aligned = np.dstack([fixed, after, fixed])
        aligned[~inside] = 0.6 + 0.4 * aligned[~inside]
        middle = aligned[tuple(slice(size // 3, size - size // 3) for size in fixed.shape)]
        pictures = (np.dstack([fixed, before, fixed]), aligned, middle)
        *_, height, width = spacing_of(row.fixed[0])
        for panel, picture in zip(panels, pictures, strict=True):
            stride = max(max(picture.shape) // SHOWN, 1)
            panel.imshow(picture[::stride, ::stride], aspect=height / width)
            panel.set(xticks=[], yticks=[])
            scale_bar(panel, width * stride, row.fixed[0].attrs.get("unit", "pixel"))
        panels[0].set_ylabel(fill(row.caption, 34), parse_math=False)
    for panel, title in zip(axes[0], ("Before", "After", "After, the middle"), strict=True):
        panel.set_title(title)


def _plane(pixels: np.ndarray) -> np.ndarray:
    return pixels[len(pixels) // 2] if pixels.ndim == 3 else pixels


def _brightness(channels: Sequence[DataArray]) -> Floats:
    """Return the channels' mean from 0 to 1. A mostly bright picture, such as a stain, is
    inverted. A scan is not, and one with values far below zero gets CT's soft-tissue window.
    """
    is_scan = channels[0].sizes.get("z", 1) > 1 and "affine" in channels[0].attrs
    total = np.zeros(channels[0].shape[-2:])
    for channel in channels[:3]:
        pixels = np.nan_to_num(_plane(channel.values).astype(float), posinf=0, neginf=0)
        low, high = np.percentile(pixels, [0.5, 99.5])
        if is_scan and low < SOFT_TISSUE[0]:
            low, high = SOFT_TISSUE
        total += np.clip((pixels - low) / (high - low or 1), 0, 1) / len(channels[:3])
    return np.asarray(1 - total if np.median(total) > 0.5 and not is_scan else total) ** 0.7


def _resize(pixels: Floats, shape: tuple[int, ...]) -> Floats:
    picks = (np.arange(new) * old // new for old, new in zip(pixels.shape, shape, strict=True))
    return pixels[np.ix_(*picks)]
