"""Shows co-occurrence matrices beneath the regions that they come from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from fusion import Exhibit, Floats, Region, scale_bar
from fusion_plugins.extractors.texture.levels.crop import Crop, crop
from fusion_plugins.extractors.texture.levels.grid import directions
from fusion_plugins.extractors.texture.levels.quantise import Bins, quantise
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DISTANCES = 5
_WIDTH, _LEFT, _RIGHT, _HEAD, _GAP = 9.0, 0.3, 0.85, 0.5, 0.08
"""The figure's width, its margins and the gap between its panels, in inches."""


def matrix_exhibit(
    examples: Mapping[str, Region],
    bins: Callable[[Crop, Region], Bins],
    distances: Sequence[int] = (1,),
    by_slice: bool = False,
) -> list[Exhibit]:
    if not examples:
        return []
    distances = distances[:MOST_DISTANCES]
    pictures, matrices = [], []
    for region in examples.values():
        box = crop(region)
        scale, ndim = bins(box, region), 2 if by_slice else region.image.ndim
        pictures.append((*_picture(box, scale, region.spacing), region.unit))
        matrices.append([matrix(box, scale, ndim, distance) for distance in distances])
    caption = (
        "Above, typical regions in the grey levels that are counted; of a volume, the slice with "
        "most of the region. Below, the share of pixel pairs with each two levels, over all "
        "directions, from the darkest at the top left. Smooth texture keeps close to the diagonal."
    )
    draw = partial(_draw, list(examples), pictures, matrices, distances)
    return [
        Exhibit(
            "cooccurrence",
            "Co-occurrence matrices",
            caption,
            draw=draw,
            reading="A matrix that spreads further from its diagonal belongs to a rougher texture.",
        )
    ]


def matrix(box: Crop, bins: Bins, ndim: int, distance: int) -> Floats:
    """Return the symmetric matrix summed over all directions, scaled to a sum of 1 unless empty."""
    blocks = cooccurrences(quantise(box, bins, distance), directions(ndim, distance))
    counts = sum(block.sum(axis=0, dtype=float) for block in blocks)
    pairs = np.asarray(counts)[1:, 1:]
    return np.asarray((pairs + pairs.T) / max(2 * pairs.sum(), 1))


def _picture(box: Crop, bins: Bins, spacing: Sequence[float]) -> tuple[Floats, Floats]:
    """Return the fullest slice's grey levels from 0 to 1, and its physical height and width."""
    z = box.mask.sum(axis=(1, 2)).argmax()
    pixels = np.where(box.mask[z], box.pixels[z], np.nan).astype(float)
    levels = np.floor((pixels - bins.origin) / bins.step) / max(bins.levels - 1, 1)
    extent = np.multiply(pixels.shape, spacing[-2:])
    return levels.clip(0, 1), extent


def _draw(
    captions: Sequence[str],
    pictures: Sequence[tuple[Floats, Floats, str]],
    matrices: Sequence[Sequence[Floats]],
    distances: Sequence[int],
    figure: Figure,
) -> None:
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LogNorm

    step = min((_WIDTH - _LEFT - _RIGHT) / len(captions), 2.2)
    side, height = step - _GAP, _HEAD + step * (1 + len(distances))
    figure.set_layout_engine("none")
    figure.set_size_inches(_WIDTH, height)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    seen = np.concatenate([each[each > 0] for column in matrices for each in column])
    typical, top = (np.median(seen), seen.max()) if len(seen) else (1, 1)
    norm = LogNorm(floor := min(typical / 10, top / 100), top, clip=True)
    greys = colormaps["gray"].with_extremes(bad="#dbe7f3")
    for column, (caption, (levels, extent, unit)) in enumerate(
        zip(captions, pictures, strict=True)
    ):
        x, (down, across) = _LEFT + column * step + side / 2, extent / extent.max() * side / 2
        lines = wrap(caption, int(13 * step), max_lines=3, placeholder="…")
        axes.text(x, _HEAD - 0.05, "\n".join(lines), ha="center", va="bottom", size=8)
        y = _HEAD + side / 2
        place = (x - across, x + across, y + down, y - down)
        axes.imshow(greys(levels, bytes=True), extent=place, aspect="auto")
        scale_bar(axes, extent.max() / side, unit, place[:3])
        for row, shares in enumerate(matrices[column], start=1):
            y = _HEAD + row * step
            colours = colormaps["magma"](norm(np.maximum(shares, floor)), bytes=True)
            place = (x - side / 2, x + side / 2, y + side, y)
            axes.imshow(colours, extent=place, aspect="auto", interpolation="nearest")
            note = axes.text(place[1] - 0.04, y + 0.13, f"{len(shares)} levels", ha="right", size=7)
            note.set(color="white", bbox={"facecolor": "black", "pad": 1, "linewidth": 0})
    for row, distance in enumerate(distances, start=1):
        y = _HEAD + row * step + side / 2
        axes.text(_LEFT / 2, y, f"Distance {distance}", rotation=90, ha="center", va="center")
    axes.set(xlim=(0, _WIDTH), ylim=(height, 0))
    left = (_LEFT + len(captions) * step) / _WIDTH
    bar = figure.add_axes((left, 1 - (_HEAD + step + side) / height, 0.012, side / height))
    ticks = 10 ** np.arange(np.ceil(np.log10(floor)), np.log10(top) + 1e-9)
    figure.colorbar(ScalarMappable(norm, "magma"), bar, ticks=ticks, format="%.1g").minorticks_off()
    bar.tick_params(labelsize=8)
