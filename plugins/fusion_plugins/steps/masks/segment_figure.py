"""Draws the masks of the step `segment` beneath their inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fusion import Mask, scale_bar, spacing_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

TINT = (1.0, 0.45, 0.0, 0.55)
TITLE = 26
"""The characters of a sample's name that fit over its panel."""


def draw(examples: Mapping[str, tuple[DataArray, Mask]], figure: Figure) -> None:
    figure.set_size_inches(9, 6)
    panels = figure.subplots(2, len(examples), squeeze=False).T
    for pair, (name, (channel, mask)) in zip(panels, examples.items(), strict=True):
        image = channel.values
        if mask.ndim == 3:
            fullest = mask.sum(axis=(1, 2)).argmax()
            image, mask = image[fullest], mask[fullest]
        image = np.nan_to_num(image.astype(float), posinf=0, neginf=0)
        low, high = np.percentile(image, (0.5, 99.8))
        *_, height, width = spacing_of(channel)
        for axes in pair:
            axes.imshow(image, cmap="gray", vmin=low, vmax=high, aspect=height / width)
            axes.set_axis_off()
        pair[0].set_title(name if len(name) <= TITLE else f"…{name[-TITLE:]}", parse_math=False)
        pair[1].imshow(mask[..., None] * np.array(TINT, np.float32), aspect=height / width)
        scale_bar(pair[0], width, channel.attrs.get("unit", "pixel"))
