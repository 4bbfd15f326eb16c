"""Draws the objects that `cells` found over their images."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fusion import Floats, Mask, Region, scale_bar
from fusion_plugins.imaging.contrast import scaled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORANGE, BLUE, YELLOW = (0.9, 0.4, 0.0), (0.2, 0.5, 0.9), (1.0, 0.95, 0.2)


class Overlay(NamedTuple):
    region: Region
    objects: Mask
    centroids: Floats
    contour: Mask | None


def draw(overlays: Mapping[str, Overlay], figure: Figure) -> None:
    from scipy.ndimage import binary_erosion

    columns = 2 if len(overlays) % 2 == 0 else min(len(overlays), 3)
    rows = -(-len(overlays) // columns)
    figure.set_size_inches(9, rows * min(9 / columns, 4.2))
    figure.set_layout_engine("constrained")
    for place, (caption, (region, objects, centroids, contour)) in enumerate(overlays.items(), 1):
        count = len(centroids)
        plane: Any = ...
        if objects.ndim == 3:
            plane = objects.sum(axis=(1, 2)).argmax()
            centroids = centroids[objects[plane][*centroids[:, 1:].round().astype(int).T], 1:]
        objects, contour = objects[plane], None if contour is None else contour[plane]
        grey = scaled(np.where(region.mask[plane], region.image[plane], np.nan))
        picture = np.repeat(0.8 * grey[..., None], 3, axis=-1)
        thickness = 1 + max(grey.shape) // 500
        picture[objects & ~binary_erosion(objects, iterations=thickness)] = ORANGE
        if contour is not None:
            picture[contour] = BLUE
            picture[contour & objects] = YELLOW
        panel = figure.add_subplot(rows, columns, place)
        panel.imshow(picture, aspect=region.spacing[-2] / region.spacing[-1])
        panel.plot(centroids[:, 1], centroids[:, 0], ".", color=ORANGE, markersize=3)
        panel.set_title(f"{caption} ({count})", parse_math=False)
        scale_bar(panel, region.spacing[-1], region.unit)
        panel.set_axis_off()
