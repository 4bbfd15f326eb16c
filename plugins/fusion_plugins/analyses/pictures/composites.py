"""A typical sample of each class: its channels side by side, and laid over each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from fusion import Exhibit, RowImages
from fusion.drawing import GREY, INK, WIDTH, label, sheet
from fusion_plugins.analyses.image_panels import GAP, Plane, in_grey, limits_of, panel, plane_of
from fusion_plugins.analyses.pictures.overlay import Overlay, overlay_of
from fusion_plugins.analyses.pictures.profiles import profile_exhibit

MOST_CHANNELS = 5
_HEAD, _TITLE = 0.5, 0.26
"""In inches."""


def sample_exhibits(by_group: Mapping[str, RowImages], order: Sequence[str]) -> list[Exhibit]:
    """Show each group's typical sample, and line profiles where its channels share a grid.

    `order` lists the channels that matter most first.
    """
    typical = list(by_group.values())
    present = dict.fromkeys(name for each in typical for name in each.channels)
    channels = [name for name in {**dict.fromkeys(order), **present} if name in present]
    shown = channels[:MOST_CHANNELS]
    planes = [{c: plane_of(*t.channels[c]) for c in shown if c in t.channels} for t in typical]
    limits = {c: limits_of([each[c] for each in planes if c in each]) for c in shown}
    overlay = overlay_of(planes, limits)
    made = [name for name in shown if any(name in each.made for each in typical)]
    stage = "before any step"
    if made == shown:
        stage = "in channels that the steps made"
    elif made:
        stage += f", except for what the steps made: {', '.join(made)}"
    caption = (
        f"The sample nearest each group's median features, {stage}. Each channel has one "
        "intensity scale, given above it, and its region is outlined. Channels are in the order of "
        "their smallest p."
    )
    if len(channels) > len(shown):
        caption += f" These are the first {len(shown)} of {len(channels):,}."
    if any(plane.z is not None for each in planes for plane in each.values()):
        caption += " A volume shows the slice with most of its region."
    if overlay.limits:
        caption += f" {overlay.describe()}"
    table = pd.DataFrame(
        [
            (group, each.name, name, *limits[name])
            for (group, each), found in zip(by_group.items(), planes, strict=True)
            for name in found
        ],
        columns=["group", "sample", "channel", "black", "white"],
    )
    titles = [f"{label(group)}: {label(each.name)}" for group, each in by_group.items()]
    draw = partial(_draw, titles, planes, limits, overlay)
    profiles = [profile_exhibit(by_group, planes, overlay)] if overlay.limits else []
    return [
        Exhibit(
            "composites",
            "Typical samples",
            caption,
            table,
            draw,
            reading="Each row is a typical sample of one group, so look down a column to "
            "compare the groups in one channel.",
        ),
        *profiles,
    ]


def _draw(
    titles: Sequence[str],
    planes: Sequence[dict[str, Plane]],
    limits: dict[str, tuple[float, float]],
    overlay: Overlay,
    figure: Figure,
) -> None:
    heads = [f"{label(name)}\n{low:.5g} to {high:.5g}" for name, (low, high) in limits.items()]
    if overlay.limits:
        heads.append("Composite\n")
    step = min(WIDTH / len(heads), 2.6)
    side, height = step - GAP, _HEAD + len(planes) * (step + _TITLE)
    axes = sheet(figure, height)
    for column, head in enumerate(heads):
        size = min(9, 110 * step / max(map(len, head.splitlines())))
        axes.text(column * step + side / 2, 0.04, head, ha="center", va="top", size=size)
    for column, name in enumerate(limits):
        if colour := overlay.colours.get(name):
            span = (column * step, column * step + side)
            axes.fill_between(span, _HEAD - 0.1, _HEAD - 0.03, fc=colour, ec=INK, lw=0.5)
    for row, (title, found) in enumerate(zip(titles, planes, strict=True)):
        y = _HEAD + _TITLE + row * (step + _TITLE)
        axes.text(0.04, y - 0.06, title, weight="bold")
        for column, (name, ends) in enumerate(limits.items()):
            if plane := found.get(name):
                panel(axes, replace(plane, pixels=in_grey(plane, ends)), column * step, y, side)
            else:
                axes.text(column * step + side / 2, y + side / 2, "missing", ha="center", c=GREY)
        if overlay.limits:
            panel(axes, overlay.composite(found), len(limits) * step, y, side)
