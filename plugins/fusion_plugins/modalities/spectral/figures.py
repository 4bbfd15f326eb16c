"""Shows the components that were found: their spectra, their maps and the spectral phasor."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fusion import Exhibit, Floats, scale_bar, spacing_of
from fusion_plugins.imaging.phasors import phasors

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataArray

Maps = Mapping[str, Mapping[str, "DataArray"]]
"""The channels of a few samples."""
MOST_PIXELS = 400


def exhibits(name: str, axis: Floats, spectra: Mapping[str, Floats], maps: Maps) -> list[Exhibit]:
    """Return the exhibits of the modality `name`. The axis is empty if the files state none."""
    heading = "wavenumber" if len(axis) else "band"
    axis = axis if len(axis) else np.arange(1.0, len(next(iter(spectra.values()))) + 1)
    return [
        Exhibit(
            f"{name}_components",
            f"The components of {name}",
            "Each was found without labels or references, so judge from its spectrum what it is. "
            "The maps of a row share one scale, on which 1 is the spectrum as drawn. A volume "
            "shows its middle slice.",
            draw=partial(_draw_components, axis, heading, spectra, maps),
            reading="Tell from each spectrum which substance the component is, and from its "
            "maps where that substance lies.",
        ),
        Exhibit(
            f"{name}_spectra",
            f"The spectra of the components of {name}",
            "Each spectrum is without its baseline, and has its peak at 1.",
            pd.DataFrame({heading: axis, **spectra}),
        ),
        Exhibit(
            f"{name}_phasor",
            f"The spectral phasor of {name}",
            "The pixels of the samples above, placed by the first harmonic of their spectra "
            "without the baseline. Mixtures lie between their components, which are numbered.",
            draw=partial(_draw_phasor, axis, spectra, maps),
            reading="Pixels that lie close together here have spectra of a similar shape.",
        ),
    ]


def _draw_components(
    axis: Floats, heading: str, spectra: Mapping[str, Floats], maps: Maps, figure: Figure
) -> None:
    figure.set_size_inches(9, 0.6 + 1.7 * len(spectra))
    widths = [2, *[1] * len(maps)]
    rows = figure.subplots(len(spectra), len(widths), squeeze=False, width_ratios=widths)
    for at, ((name, spectrum), (plot, *panels)) in enumerate(
        zip(spectra.items(), rows, strict=True)
    ):
        plot.plot(axis, spectrum, color=f"C{at % 6}", linewidth=1.2)
        plot.set_ylabel(name)
        planes = [_plane(channels[name]) for channels in maps.values()]
        top = max((np.percentile(np.nan_to_num(each), 99.8) for each in planes), default=0) or 1
        for panel, plane, (sample, channels) in zip(panels, planes, maps.items(), strict=True):
            height, width = channels[name].shape[-2:]
            picture = panel.imshow(plane, "viridis", vmin=0, vmax=top, extent=(0, width, height, 0))
            panel.set_axis_off()
            if not at:
                panel.set_title(sample[-24:], size=8, parse_math=False)
                unit = channels[name].attrs.get("unit", "pixel")
                scale_bar(panel, spacing_of(channels[name])[-1], unit)
        if panels:
            figure.colorbar(picture, ax=panels[-1], shrink=0.85)
    rows[-1, 0].set_xlabel("Band" if heading == "band" else "Wavenumber or wavelength")


def _draw_phasor(axis: Floats, spectra: Mapping[str, Floats], maps: Maps, figure: Figure) -> None:
    figure.set_size_inches(9, 4.5)
    plot = figure.subplots()
    g, s = (
        np.concatenate([[], *(_plane(channels[name]).ravel() for channels in maps.values())])
        for name in ("phasor_g", "phasor_s")
    )
    known = np.isfinite(g)
    turn = 2 * np.pi * (axis - axis[0]) / np.ptp(axis) * (1 - 1 / len(axis))
    _, *places = phasors((np.array(list(spectra.values())) * np.gradient(axis)).T, turn)
    ends = [
        np.append(own, np.percentile(pixels[known], [1, 99]) if known.any() else [])
        for own, pixels in zip(places, (g, s), strict=True)
    ]
    half = 0.65 * max(*map(np.ptp, ends), 0.05)
    wide, high = ((e.min() + e.max()) / 2 + np.array([-half, half]) for e in ends)
    counts = np.histogram2d(s[known], g[known], 100, [high, wide])[0]
    shown = np.ma.masked_equal(counts, 0)
    limits = {"vmin": 1, "vmax": max(counts.max(), 10)}
    picture = plot.imshow(shown, "viridis", "log", origin="lower", extent=(*wide, *high), **limits)
    figure.colorbar(picture, label="Pixels", format="%g").minorticks_off()
    circle = np.linspace(0, 2 * np.pi, 200)
    plot.plot(np.cos(circle), np.sin(circle), color="0.6", linewidth=0.8)
    for at, place in enumerate(zip(*places, strict=True)):
        plot.plot(*place, "o", color=f"C{at % 6}", markeredgecolor="white")
        plot.annotate(str(at + 1), place, (5, 4), textcoords="offset points")
    plot.set(xlabel="g", ylabel="s", xlim=wide, ylim=high)


def _plane(channel: DataArray) -> Floats:
    plane = channel.values if channel.ndim == 2 else channel.values[len(channel) // 2]
    every = max(plane.shape) // MOST_PIXELS + 1
    return np.asarray(plane[::every, ::every], dtype=float)
