"""Draws the outlines of cells and nuclei over their images."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion import scale_bar, spacing_of
from fusion_plugins.imaging.contrast import scaled

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

ORANGE, BLUE, GREY = (1.0, 0.55, 0.0), (0.3, 0.65, 1.0), (0.55, 0.55, 0.55)
WIDEST = 400
"""The most pixels shown along a side, so that single outlines can be seen."""


class Outlines(NamedTuple):
    image: DataArray
    cells: NDArray[Any]
    nuclei: NDArray[Any]
    measured: list[int]


def draw(examples: Mapping[str, Outlines], figure: Figure) -> None:
    from skimage.segmentation import find_boundaries

    columns = min(len(examples), 2)
    rows = -(-len(examples) // columns)
    figure.set_size_inches(9, rows * 4.6)
    figure.set_layout_engine("constrained")
    for place, (name, (image, cells, nuclei, measured)) in enumerate(examples.items(), 1):
        shown: tuple[Any, ...] = tuple(
            slice(max(n - WIDEST, 0) // 2, (n + WIDEST) // 2) for n in cells.shape[-2:]
        )
        if cells.ndim == 3:
            shown = (np.count_nonzero(cells, axis=(1, 2)).argmax(), *shown)
        pixels = np.nan_to_num(image.values[shown].astype(float), posinf=0, neginf=0)
        low, high = np.percentile(pixels, (0.5, 99.8))
        picture = np.repeat(scaled(pixels, (low, high))[..., None], 3, axis=-1)
        picture[find_boundaries(nuclei[shown], mode="inner")] = BLUE
        outlines = find_boundaries(cells[shown], mode="inner")
        picture[outlines] = GREY
        picture[outlines & np.isin(cells[shown], measured)] = ORANGE
        *_, height, width = spacing_of(image)
        panel = figure.add_subplot(rows, columns, place)
        panel.imshow(picture, aspect=height / width)
        panel.set_title(f"{name} ({len(measured):,} cells)", parse_math=False)
        scale_bar(panel, width, image.attrs.get("unit", "pixel"))
        panel.set_axis_off()
