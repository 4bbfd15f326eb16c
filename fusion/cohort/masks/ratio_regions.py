"""Lets a mask that outlines the cells decide where a ratio is measured."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from xarray import DataArray

EVERYWHERE = "ratio_everywhere"
"""The attribute in which a ratio that is NaN without signal keeps its values for every pixel."""
OUTLINES = 0.95
"""A mask outlines the cells if at least this share of it holds signal."""


def follow_outline(channel: DataArray, region: DataArray | None) -> DataArray:
    """Give a ratio its values in all of a mask that outlines the cells, even in their dim parts.

    A mask that takes in background too only says which cells to measure, and changes nothing.
    """
    if EVERYWHERE not in channel.attrs:
        return channel
    channel = channel.copy(deep=False)
    everywhere = channel.attrs.pop(EVERYWHERE)
    if region is None:
        return channel
    found, possible = (
        np.isfinite(each[region.values]).sum() for each in (channel.values, everywhere)
    )
    if found < OUTLINES * possible:
        return channel
    return channel.copy(deep=False, data=np.where(region.values, everywhere, channel.values))
