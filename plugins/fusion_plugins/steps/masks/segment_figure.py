"""Draws the masks of the step `segment` beneath their inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import scale_bar, spacing_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

TINT = (1.0, 0.45, 0.0, 0.55)
TITLE = 26
"""The characters of a sample's name that fit over its panel."""


def draw(examples: Mapping[str, tuple[DataArray, NDArray[Any]]], figure: Figure) -> None:
    """Draw each input, and beneath it its boolean mask or the outlines of its labels."""
    figure.set_size_inches(9, 6)
    panels = figure.subplots(2, len(examples), squeeze=False).T
    for pair, (name, (channel, mask)) in zip(panels, examples.items(), strict=True):
        image = channel.values
        if mask.ndim == 3:
            fullest = np.count_nonzero(mask, axis=(1, 2)).argmax()
            image, mask = image[fullest], mask[fullest]
        image = np.nan_to_num(image.astype(float), posinf=0, neginf=0)
        low, high = np.percentile(image, (0.5, 99.8))
        *_, height, width = spacing_of(channel)
        for axes in pair:
            axes.imshow(image, cmap="gray", vmin=low, vmax=high, aspect=height / width)
            axes.set_axis_off()
        pair[0].set_title(name if len(name) <= TITLE else f"…{name[-TITLE:]}", parse_math=False)
        if mask.dtype == bool:
            pair[1].imshow(mask[..., None] * np.array(TINT, np.float32), aspect=height / width)
        else:
            pair[1].plot(*_outlines(mask), color=TINT[:3], linewidth=0.6)
        scale_bar(pair[0], width, channel.attrs.get("unit", "pixel"))


def _outlines(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the x and y of the pixel edges between different labels, with NaN after each edge.

    Unlike painted pixels, lines stay visible however much the image is reduced.
    """
    rows, columns = np.nonzero(labels[1:] != labels[:-1])
    level = np.array([columns, rows]).T[:, None] + [(-0.5, 0.5), (0.5, 0.5), (np.nan, np.nan)]
    rows, columns = np.nonzero(labels[:, 1:] != labels[:, :-1])
    upright = np.array([columns, rows]).T[:, None] + [(0.5, -0.5), (0.5, 0.5), (np.nan, np.nan)]
    return np.concatenate([level, upright]).reshape(-1, 2).T
