"""Draws regions beside their orientation maps."""

from __future__ import annotations

from collections.abc import Mapping
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, Region, scale_bar
from fusion_plugins.extractors.orientation.tensor import (
    block_sums,
    describe,
    orientation_maps,
    products,
)
from fusion_plugins.extractors.texture.levels.crop import crop

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS = (
    ("Intensity", "gray"),
    ("Angle (degrees)", "twilight_shifted"),
    ("Coherency", "viridis"),
    ("Energy", "magma"),
)


def draw(examples: Mapping[str, Region], block: int, sigma: float, figure: Figure) -> None:
    """Draw a row of maps for each example, with colour scales that the rows share."""
    planes = [_fullest_slice(region) for region in examples.values()]
    rows = [(p.image, *orientation_maps(p.image, p.mask, p.spacing, sigma)) for p in planes]
    limits = [_range([r[0] for r in rows]), (-90, 90), (0, 1), _range([r[3] for r in rows])]
    aspects = [plane.spacing[0] / plane.spacing[1] for plane in planes]
    tallest = max(a * len(p.image) / p.image.shape[1] for a, p in zip(aspects, planes, strict=True))
    figure.set_size_inches(9, 0.7 + len(rows) * (0.1 + 2.1 * min(max(tallest, 0.5), 1.5)))
    figure.set_layout_engine("constrained")
    axes = figure.subplots(len(rows), len(PANELS), squeeze=False)
    for column, ((title, colours), (low, high)) in enumerate(zip(PANELS, limits, strict=True)):
        for panel, row, aspect in zip(axes[:, column], rows, aspects, strict=True):
            shown = panel.imshow(
                row[column], colours, vmin=low, vmax=high, aspect=aspect, interpolation="nearest"
            )
            panel.set(xticks=[], yticks=[])
        bar = figure.colorbar(shown, ax=axes[:, column], location="bottom", shrink=0.85, pad=0.02)
        bar.set_label(title)
        if column == 1:
            bar.set_ticks(range(-90, 91, 45))
    for panel, caption, plane in zip(axes[:, 0], examples, planes, strict=True):
        panel.set_ylabel(fill(caption, 20), parse_math=False)
        _draw_directions(panel, plane, block)
        scale_bar(panel, plane.spacing[1], examples[caption].unit)


def _fullest_slice(region: Region) -> Region:
    """Return the slice with most of the region, cut to the region's box and NaN outside it."""
    box = crop(region)
    z = box.mask.sum(axis=(1, 2)).argmax()
    return Region.of(np.where(box.mask[z], box.pixels[z], np.nan), spacing=region.spacing[-2:])


def _range(maps: list[Floats]) -> tuple[float, float]:
    values = np.concatenate([each[np.isfinite(each)] for each in maps])
    low, high = np.percentile(values, [0, 99.5]) if values.size else (0, 1)
    return low, high if high > low else low + 1


def _draw_directions(panel: Axes, plane: Region, block: int) -> None:
    """Draw a line through the middle of each block's pixels, along the block's direction."""
    sums = products(plane.image, plane.mask, plane.spacing)
    blocks = block_sums(sums, block)
    used = blocks[3] > 0
    angle, coherency, _ = describe(blocks[:, used])
    y, x = block_sums(np.indices(plane.mask.shape) * sums[3], block)[:, used] / blocks[3, used]
    half = min(plane.spacing) * np.sqrt(blocks[3, used]) * (0.1 + 0.4 * coherency)
    dy = -half * np.sin(np.radians(angle)) / plane.spacing[0]
    dx = half * np.cos(np.radians(angle)) / plane.spacing[1]
    panel.plot([x - dx, x + dx], [y - dy, y + dy], "gold", lw=1.2, scalex=False, scaley=False)
