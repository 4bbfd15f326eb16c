"""Draws and lists the branches that `vessels` found."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fusion import Floats, Mask, scale_bar
from fusion_plugins.extractors.vessels.network import Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

# Both are indexed by how many of a branch's ends are junctions.
KINDS = np.array(["isolated", "j2e", "j2j"])
COLOURS = np.array(["#009e73", "#0072b2", "#d55e00"])


class Overlay(NamedTuple):
    picture: Floats
    """The picture, with 0 outside the region and 1 in a vessel.

    A volume is projected along its shortest side.
    """
    axes: list[int]
    """Which of z, y and x are the picture's rows and columns."""
    pixel: Floats
    network: Network

    @classmethod
    def of(cls, region: Mask, vessels: Mask, spacing: Floats, network: Network) -> Overlay:
        axes = [1, 2]
        if region.ndim == 3:
            along = int(np.argmin(region.shape * spacing))
            axes = [axis for axis in range(3) if axis != along]
            region, vessels, spacing = (
                region.max(axis=along),
                vessels.max(axis=along),
                spacing[axes],
            )
        return cls(np.where(vessels, 1, 0.35 * region), axes, spacing, network)


def branch_table(overlays: Mapping[str, Overlay]) -> DataFrame:
    import pandas as pd

    tables = []
    for caption, (*_, network) in overlays.items():
        columns = {
            "example": caption,
            "kind": KINDS[network.junction_ends],
            "length": network.graph.branches.lengths,
            "chord": network.chords,
            "diameter": network.diameters,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def draw(overlays: Mapping[str, Overlay], units: Mapping[str, str], figure: Figure) -> None:
    from matplotlib.collections import LineCollection

    columns = min(len(overlays), 2)
    rows = -(-len(overlays) // columns)
    sides = np.array([each.pixel * each.picture.shape for each in overlays.values()])
    tallest = min((sides[:, 0] / sides[:, 1]).max(), 1)
    figure.set_size_inches(9, rows * (0.4 + tallest * 9 / columns))
    figure.set_layout_engine("constrained")
    for place, (caption, (picture, axes, pixel, network)) in enumerate(overlays.items(), 1):
        graph = network.graph
        line, junctions = (
            ((points + network.origin)[:, axes] / pixel)[:, ::-1]
            for points in (graph.branches.line, graph.points[graph.degrees > 2])
        )
        panel = figure.add_subplot(rows, columns, place)
        panel.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect=pixel[0] / pixel[1])
        lines = np.split(line, graph.branches.starts[1:])[:-1]
        colours = COLOURS[network.junction_ends].tolist()
        panel.add_collection(LineCollection(lines, colors=colours, linewidths=0.9), autolim=False)
        panel.plot(*junctions.T, ".", color="black", markersize=3, scalex=False, scaley=False)
        panel.set_title(f"{caption} (junctions: {len(junctions)})", size=10, parse_math=False)
        scale_bar(panel, pixel[1], units[caption])
        panel.set_axis_off()
