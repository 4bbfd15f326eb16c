"""Draws a typical sample of each group, in the channels that scored best."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from xarray import DataArray

from fusion import Exhibit, Region, RunView
from fusion.drawing import GREY, fit_label, sheet
from fusion.wording import is_bare
from fusion_plugins.analyses.groups.typical_samples import typical_rows
from fusion_plugins.analyses.image_panels import GAP, Plane, in_grey, limits_of, panel, plane_of
from fusion_plugins.modalities.bands import SIDE_VIEW

NAME, TITLE = "specimens", "Typical specimens"
MOST_GROUPS, MOST_CHANNELS = 4, 3
_WIDTH, _NAMES = 4.2, 0.24
"""The figure's width, and the room for the names above and beside the pictures, in inches."""
_WHO = "subject", "label", "sample"
Planes = Mapping[str, Mapping[str, Plane]]
"""The pictures by group and by channel."""


def show_specimens(run: RunView) -> list[Exhibit]:
    """Show the sample nearest each group's median features, if any of them has images."""
    rows, table = run.labelled_rows(), run.table
    outcome = "".join(run.summary["outcome_columns"][:1]) or "label"
    typical = [(f"{outcome}: {n}" if is_bare(n) else n, at) for n, at in typical_rows(rows).items()]
    # Evenly spaced, so that the first and the last of several stages are both there.
    spaced = np.linspace(0, len(typical) - 1, min(len(typical), MOST_GROUPS)).round().astype(int)
    samples, opened = {}, {}
    for group, row in (typical[at] for at in spaced):
        subject, known_as, sample = (str(table[n].values[row]) for n in _WHO)
        samples[group], opened[group] = run.open_subject(subject, known_as, sample)
    present = list(dict.fromkeys(name for each in opened.values() for name in each))
    if not present:
        return []
    leading = _leading_views(run)
    channels = sorted(present, key=lambda name: [*leading, name].index(name))[:MOST_CHANNELS]
    planes = {
        group: {name: _picture(*each[name]) for name in channels if name in each}
        for group, each in opened.items()
    }
    limits = {c: limits_of([each[c] for each in planes.values() if c in each]) for c in channels}
    shown = pd.DataFrame(
        [(group, samples[group], c, *limits[c]) for group, each in planes.items() for c in each],
        columns=["group", "sample", "channel", "black", "white"],
    )
    caption = _describe(planes, len(rows.classes), len(channels), len(present))
    return [
        Exhibit(
            NAME,
            TITLE,
            caption,
            shown,
            partial(_draw, planes, limits),
            reading="These are examples only: one sample from each group cannot tell you whether "
            "the groups differ.",
        )
    ]


def _picture(image: DataArray, region: Region) -> Plane:
    """Return a slice, or the projection along y of a volume whose modality asks for that."""
    if image.ndim == 3 and image.attrs.get(SIDE_VIEW):
        pixels = np.fmax.reduce(region.image, axis=1)
        region = Region.of(pixels, region.mask.any(axis=1), region.spacing[::2])
    return plane_of(image, region)


def _leading_views(run: RunView) -> list[str]:
    """Return the views from the best to the worst alone, with the channels of each fused one."""
    fused, ranked = run.summary["fused_views"], run.scores["views"].drop_duplicates()
    return [name for view in ranked if "+" not in view for name in fused.get(view, [view])]


def _describe(planes: Planes, classes: int, shown: int, channels: int) -> str:
    every = [plane for each in planes.values() for plane in each.values()]
    sentences = ["All groups are shown with the same brightness and contrast."]
    if any(plane.mask.any() and not plane.mask.all() for plane in every):
        sentences.append("The measured region is outlined.")
    if any(plane.z is not None for plane in every):
        sentences.append("A volume shows one slice.")
    if any(plane.z is None and plane.image.ndim == 3 for plane in every):
        sentences.append("A volume is seen from the side, as its maximum projection.")
    if shown < channels:
        sentences.append(f"These are {shown} of {channels:,} channels.")
    if len(planes) < classes:
        sentences.append(f"These are {len(planes)} of {classes:,} classes.")
    return " ".join(sentences)


def _draw(planes: Planes, limits: Mapping[str, tuple[float, float]], figure: Figure) -> None:
    """Draw a grid that fits beside the answers, with the pictures as large as that allows."""
    groups, channels = list(planes), list(limits)
    every = [plane for each in planes.values() for plane in each.values()]
    is_one_scale = len({(p.extent, p.image.attrs.get("unit")) for p in every}) == 1
    tallest = max(p.extent[0] / max(p.extent) for p in every)
    fewer, more = sorted((len(groups), len(channels)))
    fits_upright = more * max(tallest, 0.4) <= 1.2 * fewer
    groups_across = len(groups) < len(channels) if fits_upright else len(groups) > len(channels)
    columns, lines = (groups, channels) if groups_across else (channels, groups)
    step = (_WIDTH - _NAMES) / max(len(columns), 1 if fits_upright else 2)
    side = step - GAP
    pitch = max(tallest * side, 0.6) + GAP
    axes = sheet(figure, _NAMES + len(lines) * pitch, _WIDTH)

    titles = {c: p.image.attrs.get("long_name", c) for e in planes.values() for c, p in e.items()}

    def write(name: str, x: float, y: float, room: float, rotation: int) -> None:
        name = titles.get(name, name)
        size = 9 if fit_label(name, room) == name else 7.5
        text = fit_label(name, room, size)
        axes.text(x, y, text, size=size, rotation=rotation, ha="center", va="center")

    for column, name in enumerate(columns):
        write(name, _NAMES + column * step + side / 2, _NAMES / 2, side, 0)
    for line, beside in enumerate(lines):
        y = _NAMES + line * pitch
        write(beside, _NAMES / 2, y + (pitch - GAP) / 2, pitch - GAP, 90)
        for column, above in enumerate(columns):
            group, channel = (above, beside) if groups_across else (beside, above)
            x = _NAMES + column * step
            if plane := planes[group].get(channel):
                grey = replace(plane, pixels=in_grey(plane, limits[channel]))
                panel(axes, grey, x, y, side, has_bar=not is_one_scale or plane is every[-1])
            else:
                axes.text(x + side / 2, y + pitch / 2, "missing", ha="center", color=GREY)
