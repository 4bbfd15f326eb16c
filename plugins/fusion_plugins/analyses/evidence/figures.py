"""Draws the sheet of evidence maps, and the gallery of the most telling patches."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion import Floats, scale_bar
from fusion.drawing import GREY, WIDTH, fit_label, label, sheet
from fusion_plugins.analyses.evidence.legend import FULL, NOTHING, Legend
from fusion_plugins.analyses.evidence.one_sample import Picture
from fusion_plugins.analyses.image_panels import GAP, PERCENTILES

GALLERY_COLUMNS, FEWEST_COLUMNS = 6, 4
TEXTURE = 0.45
"""How much a map is darkened where the image beneath it differs most from its background."""
SHADES = 6
"""The steps of grey in the image beneath a map. More would make the figure's file much larger."""
_NAMES, _HEAD, _KEY = 0.25, 0.52, 0.55
"""The room for the rows' names, for a heading and for a line of the key, in inches."""


class Panel(NamedTuple):
    title: str
    about: str
    picture: Picture


def draw_maps(
    panels: Sequence[Panel], legend: Legend, layers: Mapping[str, int], figure: Figure
) -> None:
    """Draw a column for each sample: its image, and then each of the legend's `layers`."""
    pictures = [each.picture for each in panels]
    step = (WIDTH - _NAMES) / max(len(panels), FEWEST_COLUMNS)
    pitch, limits = _pitch(pictures, step), _limits(pictures)
    top = _KEY * (1 if legend.outputs == 1 else -(-len(legend.sides) // 4)) + _HEAD
    axes = sheet(figure, top + (1 + len(layers)) * pitch)
    _key(axes, legend)
    first = next(iter(pictures[0].channels))
    for line, name in enumerate([f"image: {first}", *layers]):
        y, name = top + (line + 0.5) * pitch, fit_label(name, pitch - GAP)
        axes.text(0.1, y, name, rotation=90, ha="center", va="center", size=9)
    for column, (title, about, picture) in enumerate(panels):
        x = _NAMES + column * step
        about = ", ".join(filter(None, [about, "" if picture.z is None else f"z = {picture.z}"]))
        _heading(axes, [title, about], x, top, step, 8.5)
        _place(axes, picture, _grey(picture, first, limits), x, top, step)
        for line, (name, layer) in enumerate(layers.items(), 1):
            grey = (_grey(picture, name, limits) * SHADES).round() / SHADES
            evidence = picture.evidence[:, layer]
            is_scored = ~np.isnan(evidence[picture.areas]).all(axis=-1, keepdims=True)
            shade = 1 - TEXTURE * np.abs(grey - np.median(grey[..., 0]))
            tinted = legend.tint(evidence.astype(float))[picture.areas] * shade
            pixels = np.where(is_scored, tinted, 0.5 * grey)
            _place(axes, picture, pixels, x, top + line * pitch, step, has_bar=False)


def draw_gallery(rows: Mapping[int, Sequence[Panel]], legend: Legend, figure: Figure) -> None:
    """Draw a row of patches for each of the legend's sides that has any."""
    pictures = [each.picture for row in rows.values() for each in row]
    step = (WIDTH - _NAMES) / GALLERY_COLUMNS
    pitch, limits = _pitch(pictures, step) + _HEAD, _limits(pictures)
    axes = sheet(figure, len(rows) * pitch)
    for line, (side, row) in enumerate(rows.items()):
        y, colour = line * pitch + _HEAD, tuple(legend.colours[side])
        name = fit_label(f"for {legend.sides[side]}", pitch - _HEAD, bold=True)
        middle = y + (pitch - _HEAD) / 2
        axes.text(0.1, middle, name, rotation=90, ha="center", va="center", size=9, weight="bold")
        for column, (title, about, picture) in enumerate(row):
            x = _NAMES + column * step
            _heading(axes, [title, *about.split("\n")], x, y, step, 7.5)
            left, right, bottom = _place(axes, picture, _grey(picture, "", limits), x, y, step)
            down, across = ((np.arange(n + 2) - 0.5) / n for n in picture.areas.shape)
            edge = left + across * (right - left), y + down * (bottom - y), np.pad(picture.areas, 1)
            axes.contour(*edge, [0.5], colors=[colour], linewidths=1.5)


def _heading(
    axes: Axes, lines: Sequence[str], x: float, y: float, step: float, size: float
) -> None:
    """Write lines above (x, y), the first in bold, each shortened until it fits its column."""
    for number, line in enumerate(lines):
        above = 0.07 + (len(lines) - 1 - number) * size / 54
        text = fit_label(line, step - GAP, size, bold=not number)
        axes.text(x, y - above, text, size=size, weight="normal" if number else "bold")


def _pitch(pictures: Sequence[Picture], step: float) -> float:
    tallest = max(each.extent[0] / max(each.extent) for each in pictures)
    return max(tallest, 0.4) * (step - GAP) + GAP


def _limits(pictures: Sequence[Picture]) -> dict[str, Floats]:
    """Return one range of intensities for each channel."""
    limits = {}
    for name in {name for each in pictures for name in each.channels}:
        values = np.concatenate([p.channels[name].ravel() for p in pictures if name in p.channels])
        known = values[np.isfinite(values)]
        limits[name] = np.percentile(known, PERCENTILES) if len(known) else np.arange(2.0)
    return limits


def _grey(picture: Picture, name: str, limits: Mapping[str, Floats]) -> Floats:
    """Return the channel `name`, or else the picture's first, as (y, x, 3) from 0 to 1."""
    name = name if name in picture.channels else next(iter(picture.channels))
    low, high = limits[name]
    shares = np.nan_to_num((picture.channels[name] - low) / (high - low or 1)).clip(0, 1)
    return np.asarray(shares[..., None].repeat(3, 2))


def _place(
    axes: Axes,
    picture: Picture,
    pixels: Floats,
    x: float,
    y: float,
    step: float,
    has_bar: bool = True,
) -> tuple[float, float, float]:
    """Draw pixels from (x, y) on a sheet, and return their left, right and bottom edges."""
    scale = (step - GAP) / max(picture.extent)
    edges = x, x + scale * picture.extent[1], y + scale * picture.extent[0]
    as_bytes = (255 * pixels).astype(np.uint8)
    axes.imshow(as_bytes, extent=(*edges, y), aspect="auto", interpolation="none")
    if has_bar:
        scale_bar(axes, 1 / scale, label(picture.unit), edges)
    return edges


def _key(axes: Axes, legend: Legend) -> None:
    """Draw one bar from side to side or, for several classes, a bar for each."""

    def bar(values: Floats, left: float, width: float, y: float, marks: Sequence[str]) -> None:
        box = left, left + width, y + 0.34, y + 0.2
        axes.imshow(legend.tint(values)[None], extent=box, aspect="auto")
        axes.fill(
            np.take(box, [0, 1, 1, 0]), np.take(box, [2, 2, 3, 3]), fill=False, ec=GREY, lw=0.5
        )
        for x, mark in zip(np.linspace(left, left + width, len(marks)), marks, strict=True):
            axes.text(x, y + 0.38, mark, ha="center", va="top", size=8)

    if legend.outputs == 1:
        bar(np.linspace(-FULL, FULL, 101)[:, None], 3, 3, 0, [f"{-FULL:g}", NOTHING, f"{FULL:g}"])
        for x, side, align in zip((2.9, 6.1), legend.sides, ("right", "left"), strict=True):
            axes.text(x, 0.27, f"for {label(side, 32)}", ha=align, va="center", size=9)
        return
    for number, side in enumerate(legend.sides):
        left, y = _NAMES + number % 4 * 2.2, number // 4 * _KEY
        ramp = np.linspace(0, FULL, 51)[:, None] * np.eye(legend.outputs)[number]
        bar(ramp, left, 1.8, y, ["0", f"{FULL:g}"])
        axes.text(left, y + 0.15, fit_label(f"for {side}", 2.1), size=9)
