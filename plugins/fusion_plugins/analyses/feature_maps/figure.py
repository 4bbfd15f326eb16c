"""Draws feature maps beside their images, with one colour scale for each feature."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion import Exhibit, Range
from fusion.drawing import GREY, WIDTH, fit_label, sheet
from fusion_plugins.analyses.feature_maps.leading import ALIKE, LeadingFeature
from fusion_plugins.analyses.feature_maps.slices import MappedSlice
from fusion_plugins.analyses.image_panels import GAP, in_grey, limits_of, panel

Shown: TypeAlias = Sequence[tuple[LeadingFeature, Sequence[MappedSlice]]]

COLOUR_MAP = "viridis"
PERCENTILES = (2, 98)
PAIRS_IN_LINE = 3
_HEAD, _NAME, _BAR = 0.34, 0.22, 1.0
"""In inches: the room for a feature's name, for a sample's, and for the colour scale."""


def maps_exhibit(name: str, title: str, shown: Shown) -> Exhibit:
    """Return the figure, with a table of what each panel shows."""
    scales = [_colour_limits(slices) for _, slices in shown]
    table = pd.DataFrame(
        [
            (feature.column, feature.rank, feature.p, *_describe(each), *scale)
            for (feature, slices), scale in zip(shown, scales, strict=True)
            for each in slices
        ],
        columns=[
            *("feature", "rank", "p", "group", "sample"),
            *("radius", "stride", "median", "darkest", "brightest"),
        ],
    )
    caption = (
        "The features with the smallest p in the group tests, measured in a small window around "
        "each pixel of the sample, or patch, nearest each group's median features. Those that "
        f"have no map, such as shape, or that correlate by {ALIKE} or more with one above, are "
        "passed over. Each feature has one colour scale. Windows are smaller at a region's edge, "
        "so a rim there may say nothing about the sample. The models saw each feature's value for "
        "the whole region, which is not the mean of its map."
    )
    if any(each.plane.z is not None for _, slices in shown for each in slices):
        caption += " A volume shows the slice with most of its region."
    return Exhibit(
        name,
        title,
        caption,
        table,
        partial(_draw, shown, scales),
        reading="Compare a feature's colours between the groups to see where in the "
        "tissue that feature differs.",
    )


def _describe(each: MappedSlice) -> tuple[str, str, int, int, float]:
    median = float(pd.Series(each.values.ravel()).dropna().median())
    return each.group, each.sample, each.radius, each.stride, median


def _colour_limits(slices: Sequence[MappedSlice]) -> Range:
    """Return limits that hold most of every map, however much their sizes differ."""
    defined = [each.values[np.isfinite(each.values)] for each in slices]
    for shares in (PERCENTILES, (0, 100)):
        ends = np.ravel([np.percentile(each, shares) for each in defined if len(each)])
        if not len(ends):
            return math.nan, math.nan
        if ends.min() < ends.max():
            break
    return float(ends.min()), float(ends.max())


def _draw(shown: Shown, scales: Sequence[Range], figure: Figure) -> None:
    pairs = min(max(len(slices) for _, slices in shown), PAIRS_IN_LINE)
    step = min((WIDTH - _BAR) / (2 * pairs), 2.4)
    heights = [_HEAD + math.ceil(len(slices) / pairs) * (_NAME + step) for _, slices in shown]
    axes = sheet(figure, sum(heights))
    tops = np.cumsum([0, *heights[:-1]]).tolist()
    for (feature, slices), (low, high), top in zip(shown, scales, tops, strict=True):
        axes.text(
            0.04,
            top + _HEAD - 0.06,
            fit_label(feature.column, 2 * pairs * step - 2, 10, True),
            weight="bold",
        )
        about = f"rank {feature.rank:,}, window radius {slices[0].radius}"
        axes.text(2 * pairs * step - GAP, top + _HEAD - 0.06, about, ha="right", size=9, c=GREY)
        greys = limits_of([each.plane for each in slices])
        for number, each in enumerate(slices):
            line, place = divmod(number, pairs)
            x, y = 2 * place * step, top + _HEAD + _NAME + line * (_NAME + step)
            name = fit_label(f"{each.group}: {each.sample}", 2 * step - 0.2)
            axes.text(x + 0.04, y - 0.06, name, size=9)
            grey = in_grey(each.plane, greys)
            shares = np.nan_to_num((each.values - low) / (high - low or 1))
            colours = colormaps[COLOUR_MAP](shares.clip(0, 1))[..., :3]
            painted = np.where(np.isfinite(each.values)[..., None], colours, grey)
            panel(axes, replace(each.plane, pixels=grey), x, y, step - GAP)
            panel(axes, replace(each.plane, pixels=painted), x + step, y, step - GAP)
        _draw_scale(axes, low, high, 2 * pairs * step, top + _HEAD + _NAME, step - GAP)


def _draw_scale(axes: Axes, low: float, high: float, x: float, y: float, height: float) -> None:
    if not low < high:
        words = "undefined\nin these\nwindows" if math.isnan(low) else f"{low:.3g} in\nall windows"
        axes.text(x, y, words, va="top", size=8, c=GREY)
        return
    ramp = np.linspace(1, 0, 64)[:, None]
    axes.imshow(ramp, COLOUR_MAP, extent=(x, x + 0.12, y + height, y), aspect="auto")
    digits = 4 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low))))
    axes.text(x + 0.17, y, f"{high:.{digits}g}", va="top", size=8)
    axes.text(x + 0.17, y + height, f"{low:.{digits}g}", va="bottom", size=8)
