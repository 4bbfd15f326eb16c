"""Draws the two-colour composite of a scan, and what was segmented in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, Sample
from fusion_plugins.steps.skin.projection import FLAT, GREY, micrometres

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "magenta": (1, 0, 1)}
TINTS = np.array([(1.0, 0.6, 0.1), (0.35, 0.7, 1.0)])


def draw(
    examples: Mapping[str, tuple[Sample, Sample]],
    layers: Sequence[str],
    colours: Mapping[str, str],
    figure: Figure,
) -> None:
    pictures = {name: _pictures(*pair, layers, colours) for name, pair in examples.items()}
    rows = max(map(len, pictures.values()))
    panels = figure.subplots(rows, len(examples), squeeze=False).T
    for column, (name, (before, _)) in zip(panels, examples.items(), strict=True):
        grey = before.images[GREY + FLAT]
        depth, width = np.multiply(grey.shape, micrometres(grey))
        for axes in column:
            axes.set_axis_off()
        for axes, (title, picture) in zip(column, pictures[name].items(), strict=False):
            axes.imshow(picture, extent=(0, width, depth, 0))
            axes.set_axis_on()
            axes.set_title(title or name, parse_math=False)
    for axes in panels[0]:
        axes.set_ylabel("Depth (µm)")
    figure.set_size_inches(9, rows * (0.7 + min(7.5 / len(examples) * depth / width, 3.5)))


def _pictures(
    before: Sample, after: Sample, layers: Sequence[str], colours: Mapping[str, str]
) -> dict[str, Floats]:
    pictures = {"": _composite(before, colours)}
    for dimension in ("2d", "3d"):
        names = [f"{layer}_{dimension}" for layer in layers]
        if names[0] in after.images:
            shades = []
            for name in names:
                layer, vessels = after.masks[name].values, after.images[name].values
                if layer.ndim == 3:
                    layer, vessels = layer.mean(axis=1), vessels.max(axis=1)
                shades.append(np.maximum(0.25 * layer, vessels))
            pictures[f"Segmented in {dimension.upper()}"] = (np.dstack(shades) @ TINTS).clip(0, 1)
    return pictures


def _composite(sample: Sample, colours: Mapping[str, str]) -> Floats:
    if not all(band + FLAT in sample.images for band in colours):
        return np.dstack([sample.images[GREY + FLAT].values] * 3)
    bands = np.dstack([sample.images[band + FLAT].values for band in colours])
    return np.asarray(bands @ np.array([COLOURS[name] for name in colours.values()]))
