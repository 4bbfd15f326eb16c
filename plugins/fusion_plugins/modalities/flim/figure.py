"""Draws the lifetime maps and the phasor plots of a few samples."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xarray import DataArray

from fusion import Exhibit, scale_bar, spacing_of
from fusion.drawing import GREY, label
from fusion_plugins.modalities.flim.decay_model import semicircle

MARKED = (0.5, 1, 2, 4, 8)
"""The lifetimes that are marked on the semicircle, in ns."""
Channels = Mapping[str, DataArray]


def show_lifetimes(examples: Mapping[str, Channels], name: str) -> list[Exhibit]:
    """Return an exhibit for each detector or fit that has a mean lifetime."""
    lifetimes = (c for each in examples.values() for c in each if c.endswith("lifetime"))
    prefixes = dict.fromkeys(c.removesuffix("lifetime") for c in lifetimes)
    exhibits = []
    for prefix in (each for each in prefixes if not each.endswith(("short_", "long_"))):
        shown = {
            sample: {c.removeprefix(prefix): own[c] for c in own if c.startswith(prefix)}
            for sample, own in examples.items()
            if f"{prefix}lifetime" in own and own[f"{prefix}lifetime"].notnull().any()
        }
        if shown:
            exhibits.append(_exhibit(shown, prefix.rstrip("_") or name))
    return exhibits


def _exhibit(shown: Mapping[str, Channels], name: str) -> Exhibit:
    table = pd.DataFrame(
        {"sample": sample, "pixels": int(own["lifetime"].notnull().sum())}
        | {c: float(image.where(own["lifetime"].notnull()).mean()) for c, image in own.items()}
        for sample, own in shown.items()
    )
    caption = (
        "The amplitude-weighted mean lifetime of a few samples, before any mask or step. Black "
        "pixels have too few photons or no fit."
    )
    has_phasors = all({"phasor_g", "phasor_s"} <= own.keys() for own in shown.values())
    if has_phasors:
        caption += (
            " Below is each one's phasor plot. Single lifetimes lie on the semicircle, where they "
            "are marked in ns, and mixtures inside it. A cloud outside it is badly calibrated."
        )
    draw = partial(_draw, shown, has_phasors)
    return Exhibit(
        f"{name}_lifetimes",
        f"Lifetimes of {name}",
        caption,
        table,
        draw,
        reading="Colour is lifetime, so check that it follows the structures and lies "
        "in the range that you expect.",
    )


def _draw(shown: Mapping[str, Channels], has_phasors: bool, figure: Figure) -> None:
    from matplotlib import colormaps

    side = min(3.2, 8 / len(shown))
    figure.set_size_inches(9, side * (1.75 if has_phasors else 1) + 0.6)
    heights = [1, 0.75][: 1 + has_phasors]
    grid = figure.subplots(len(heights), len(shown), squeeze=False, height_ratios=heights)
    values = np.concatenate([own["lifetime"].values.ravel() for own in shown.values()])
    low, high = np.nanpercentile(values, (1, 99))
    colours = colormaps["viridis"].with_extremes(bad="black")
    for column, (sample, own) in zip(grid.T, shown.items(), strict=True):
        image = own["lifetime"]
        plane = (
            image[int(image.notnull().sum(("y", "x")).values.argmax())] if image.ndim > 2 else image
        )
        picture = column[0].imshow(plane.values, cmap=colours, vmin=low, vmax=high)
        column[0].set_title(label(sample, 24), size=9)
        column[0].set_axis_off()
        scale_bar(column[0], spacing_of(plane)[-1], image.attrs.get("unit", "pixel"))
        if has_phasors:
            _draw_phasors(column[1], own["phasor_g"], own["phasor_s"])
    figure.colorbar(picture, ax=grid[0], label="Mean lifetime (ns)", shrink=0.9, panchor=False)


def _draw_phasors(axes: Axes, g: DataArray, s: DataArray) -> None:
    known = np.isfinite(g.values + s.values)
    extent = (-0.05, 1.05, -0.02, 0.68)
    counts = np.histogram2d(s.values[known], g.values[known], (70, 110), (extent[2:], extent[:2]))[
        0
    ]
    density = np.where(counts > 0, np.sqrt(counts), np.nan)
    axes.imshow(density, cmap="magma_r", vmin=0, origin="lower", extent=extent)
    angles = np.linspace(0, np.pi, 100)
    axes.plot(0.5 + np.cos(angles) / 2, np.sin(angles) / 2, color=GREY, lw=1)
    if period := g.attrs.get("period"):
        for lifetime, x, y in zip(MARKED, *semicircle(MARKED, period), strict=True):
            axes.plot(x, y, ".", color=GREY)
            axes.text(0.5 + 1.14 * (x - 0.5), 1.14 * y, f"{lifetime:g}", size=7, ha="center")
    axes.set(xlabel=f"g at {1000 / period:.0f} MHz" if period else "g", ylabel="s")
    axes.grid(False)
