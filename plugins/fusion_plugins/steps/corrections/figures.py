"""Draws images before and after a correction."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Exhibit, Sample, scale_bar, spacing_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from xarray import DataArray

Change = Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]
Pairs = Mapping[str, tuple["DataArray", "DataArray"]]

ROWS = 4
TITLE = 40
"""The characters of a row's name that fit over its panel."""
MOST_PIXELS = 500
MOST_RINGS = 200


def before_and_after(
    name: str,
    title: str,
    examples: Mapping[str, tuple[Sample, Sample]],
    what: str = "",
    change: Change | None = None,
    ringed: bool = False,
) -> list[Exhibit]:
    """Show a few bands that a step changed, each from another of the examples if there are several.

    `change` computes a third panel called `what` from the two. `ringed` marks the changed pixels.
    """
    shown = []
    for at, (sample, (before, after)) in enumerate(examples.items()):
        changed = [n for n, image in after.images.items() if image is not before.images[n]]
        for number, band in enumerate(changed):
            pair = before.images[band], after.images[band]
            shown.append(((at - number) % len(examples), f"{sample}: {band}", pair))
    pairs = {label: pair for _, label, pair in sorted(shown, key=lambda each: each[0])[:ROWS]}
    caption = "Each panel has the grey scale beside it. A stack shows one slice."
    caption += " Replaced pixels are ringed." if ringed else ""
    draw = partial(_draw, pairs, what, change, ringed)
    return (
        [
            Exhibit(
                name,
                title,
                caption,
                draw=draw,
                reading="Check that the correction removed the flaw and left the specimen as it "
                "was.",
            )
        ]
        if pairs
        else []
    )


def _draw(pairs: Pairs, what: str, change: Change | None, ringed: bool, figure: Figure) -> None:
    figure.set_size_inches(9, 2.5 * len(pairs))
    rows = figure.subplots(len(pairs), 3 if change else 2, squeeze=False)
    for row, (label, (before, after)) in zip(rows, pairs.items(), strict=True):
        old, new = (each.values.reshape(-1, *each.shape[-2:]) for each in (before, after))
        at = len(old) // 2, len(new) // 2
        if ringed:
            at = (int((old > new).sum(axis=(1, 2)).argmax()),) * 2
        old, new = old[at[0]].astype(float), new[at[1]].astype(float)
        _panel(row[0], old, before, label if len(label) <= TITLE else f"…{label[-TITLE:]}")
        _panel(row[1], new, after, "After")
        if change:
            with np.errstate(divide="ignore", invalid="ignore"):
                _panel(row[2], change(old, new), before, what)
        if ringed:
            y, x = np.argwhere(old > new)[:MOST_RINGS].T
            row[0].plot(x, y, "o", mfc="none", mec="C1", ms=9, scalex=False, scaley=False)
        scale_bar(row[0], spacing_of(before)[-1], before.attrs.get("unit", "pixel"))


def _panel(axes: Axes, plane: NDArray[Any], image: DataArray, title: str) -> None:
    every = max(max(plane.shape) // MOST_PIXELS, 1)
    small, (height, width) = plane[::every, ::every], spacing_of(image)[-2:]
    finite = small[np.isfinite(small)]
    low, high = np.percentile(finite, (0.5, 99.8)) if finite.size else (0, 1)
    if np.isclose(low, high, rtol=1e-4):  # A constant would show only its rounding errors.
        low, high = low - 1, high + 1
    extent = (-0.5, plane.shape[1] - 0.5, plane.shape[0] - 0.5, -0.5)
    shown = axes.imshow(small, "gray", vmin=low, vmax=high, extent=extent, aspect=height / width)
    axes.set_axis_off()
    axes.set_title(title, parse_math=False, size=9)
    axes.figure.colorbar(shown, cax=axes.inset_axes((1.03, 0, 0.05, 1)))
