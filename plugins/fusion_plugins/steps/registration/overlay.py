"""Draws two modalities over each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, Mask, scale_bar, spacing_of
from fusion_plugins.steps.registration.scans.align import is_scan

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
        # A scan's landmarks lie around its region, so they must stay visible.
        pale = np.zeros_like(inside) if is_scan(row.fixed[0]) else ~inside
        aligned[pale] = 0.6 + 0.4 * aligned[pale]
        detail = aligned[find_detail(fixed, after, ~pale)]
        pictures = (np.dstack([fixed, before, fixed]), aligned, detail)
        *_, height, width = spacing_of(row.fixed[0])
        for panel, picture in zip(panels, pictures, strict=True):
            stride = max(max(picture.shape) // SHOWN, 1)
            panel.imshow(picture[::stride, ::stride], aspect=height / width)
            panel.set(xticks=[], yticks=[])
            scale_bar(panel, width * stride, row.fixed[0].attrs.get("unit", "pixel"))
        if is_scan(row.fixed[0]) and inside.any() and not inside.all():
            box = panels[1].get_images()[0].get_extent()
            panels[1].contour(inside, [0.5], colors="y", linewidths=0.7, extent=box, origin="upper")
        panels[0].set_ylabel(fill(row.caption, 34), parse_math=False)
    for panel, title in zip(axes[0], ("Before", "After", "After, a detail"), strict=True):
        panel.set_title(title)


def find_detail(fixed: Floats, moved: Floats, shown: Mask) -> tuple[slice, ...]:
    """Return the window, a third as wide as the pictures, in which both have the most contrast."""
    along_axes = []
    for size in fixed.shape:
        side = max(size // 3, 1)
        along_axes.append(
            [slice(at, at + side) for at in np.linspace(0, size - side, 7, dtype=int)]
        )
    return max(
        product(*along_axes),
        key=lambda window: (shown[window].mean(), fixed[window].std() * moved[window].std()),
    )


def _plane(pixels: np.ndarray) -> np.ndarray:
    return pixels[len(pixels) // 2] if pixels.ndim == 3 else pixels


def _brightness(channels: Sequence[DataArray]) -> Floats:
    """Return the channels' mean from 0 to 1. A mostly bright picture, such as a stain, is
    inverted. A scan is not, and one with values far below zero gets CT's soft-tissue window.
    """
    of_scan = is_scan(channels[0])
    total = np.zeros(channels[0].shape[-2:])
    for channel in channels[:3]:
        pixels = np.nan_to_num(_plane(channel.values).astype(float), posinf=0, neginf=0)
        low, high = np.percentile(pixels, [0.5, 99.5])
        if of_scan and low < SOFT_TISSUE[0]:
            low, high = SOFT_TISSUE
        total += np.clip((pixels - low) / (high - low or 1), 0, 1) / len(channels[:3])
    return np.asarray(1 - total if np.median(total) > 0.5 and not of_scan else total) ** 0.7


def _resize(pixels: Floats, shape: tuple[int, ...]) -> Floats:
    picks = (np.arange(new) * old // new for old, new in zip(pixels.shape, shape, strict=True))
    return pixels[np.ix_(*picks)]
