"""A typical sample of each class: its channels side by side, and laid over each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from fusion import Exhibit, RowImages, same_grid
from fusion.drawing import GREY, WIDTH, label, sheet
from fusion_plugins.analyses.image_panels import GAP, Plane, in_grey, limits_of, panel, plane_of

TINTS = {"green": "#00ff00", "magenta": "#ff00ff", "blue": "#0070ff"}
MOST_CHANNELS = 5
_HEAD, _TITLE = 0.42, 0.26
"""In inches."""


def composite_exhibit(by_group: Mapping[str, RowImages], order: Sequence[str]) -> Exhibit:
    """Show each group's typical sample. `order` lists the channels that matter most first."""
    typical = list(by_group.values())
    present = dict.fromkeys(name for each in typical for name in each.channels)
    channels = [name for name in {**dict.fromkeys(order), **present} if name in present]
    shown = channels[:MOST_CHANNELS]
    planes = [{c: plane_of(*t.channels[c]) for c in shown if c in t.channels} for t in typical]
    limits = {c: limits_of([each[c] for each in planes if c in each]) for c in shown}
    overlaid = _choose_overlay_channels(planes, shown)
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
    if overlaid:
        tints = ", ".join(f"{name} is {tint}" for name, tint in zip(overlaid, TINTS, strict=False))
        caption += f" In the composite, {tints}."
    table = pd.DataFrame(
        [
            (group, each.name, name, *limits[name])
            for (group, each), found in zip(by_group.items(), planes, strict=True)
            for name in found
        ],
        columns=["group", "sample", "channel", "black", "white"],
    )
    titles = [f"{label(group)}: {label(each.name)}" for group, each in by_group.items()]
    draw = partial(_draw, titles, planes, limits, overlaid)
    return Exhibit("composites", "Typical samples", caption, table, draw)


def _choose_overlay_channels(
    planes: Sequence[dict[str, Plane]], channels: Sequence[str]
) -> list[str]:
    """Return the first channels that share one grid and slice in every sample."""

    def aligned(a: str, b: str) -> bool:
        pairs = [(each.get(a), each.get(b)) for each in planes]
        return all(x and y and x.z == y.z and same_grid(x.image, y.image) for x, y in pairs)

    sets = [[b for b in channels if aligned(a, b)][: len(TINTS)] for a in channels]
    return next((each for each in sets if len(each) > 1), [])


def _draw(
    titles: Sequence[str],
    planes: Sequence[dict[str, Plane]],
    limits: dict[str, tuple[float, float]],
    overlaid: Sequence[str],
    figure: Figure,
) -> None:
    heads = [f"{label(name)}\n{low:.5g} to {high:.5g}" for name, (low, high) in limits.items()]
    if overlaid:
        heads.append("Composite\n")
    step = min(WIDTH / len(heads), 2.6)
    side, height = step - GAP, _HEAD + len(planes) * (step + _TITLE)
    axes = sheet(figure, height)
    for column, head in enumerate(heads):
        size = min(9, 110 * step / max(map(len, head.splitlines())))
        axes.text(column * step + side / 2, 0.04, head, ha="center", va="top", size=size)
    for row, (title, found) in enumerate(zip(titles, planes, strict=True)):
        y = _HEAD + _TITLE + row * (step + _TITLE)
        axes.text(0.04, y - 0.06, title, weight="bold")
        grey = {}
        for column, (name, ends) in enumerate(limits.items()):
            if plane := found.get(name):
                grey[name] = in_grey(plane, ends)
                panel(axes, replace(plane, pixels=grey[name]), column * step, y, side)
            else:
                axes.text(column * step + side / 2, y + side / 2, "missing", ha="center", c=GREY)
        if overlaid:
            layers = [grey[c] * to_rgb(t) for c, t in zip(overlaid, TINTS.values(), strict=False)]
            mixed = replace(found[overlaid[0]], pixels=np.sum(layers, axis=0).clip(0, 1))
            panel(axes, mixed, len(limits) * step, y, side)
