"""Draws a column of thumbnails for each misclassified subject."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from fusion import Exhibit, RunView
from fusion.drawing import GREY, WIDTH, fit_label, sheet
from fusion_plugins.analyses.image_panels import GAP, Plane, in_grey, limits_of, panel, plane_of

NAME, TITLE = "misclassified", "The subjects most often misclassified"
MOST_SUBJECTS, MOST_CHANNELS = 6, 3
_HEAD, _NAMES = 0.55, 0.25
"""The room for the headings and for the channels' names, in inches."""


def show_thumbnails(run: RunView) -> list[Exhibit]:
    """Show one sample of each of the worst subjects, if any of them has images."""
    shown = run.misclassified().head(MOST_SUBJECTS)
    planes, samples = [], []
    for row in shown.to_dict("records"):
        sample, channels = run.open_subject(row["subject"], row["label"], row.get("sample"))
        planes.append({name: plane_of(*each) for name, each in channels.items()})
        samples.append(sample)
    if not any(planes):
        return []
    return [_exhibit(shown.assign(sample=samples), planes, run.summary["best"]["views"])]


def _exhibit(
    shown: pd.DataFrame, planes: Sequence[Mapping[str, Plane]], best: list[str]
) -> Exhibit:
    """Draw thumbnails. `planes` holds the images of each row, and the `best` views come first."""
    present = dict.fromkeys(name for each in planes for name in each)
    channels = sorted(present, key=lambda name: name not in best)[:MOST_CHANNELS]
    limits = {c: limits_of([each[c] for each in planes if c in each]) for c in channels}
    caption = (
        "One sample of each, before any step, with its region outlined. Each channel has one grey "
        "scale, and a volume shows the slice with most of its region."
    )
    if len(channels) < len(present):
        caption += f" These are {len(channels)} of {len(present):,} channels."
    return Exhibit(
        NAME,
        TITLE,
        caption,
        shown,
        partial(_draw, shown, planes, limits),
        reading="Each column is a subject that was often classified wrongly, so look "
        "for a poor image, a misplaced region or a wrong label.",
    )


def _draw(
    shown: pd.DataFrame,
    planes: Sequence[Mapping[str, Plane]],
    limits: Mapping[str, tuple[float, float]],
    figure: Figure,
) -> None:
    step = (WIDTH - _NAMES) / MOST_SUBJECTS
    side = step - GAP
    tallest = max(p.extent[0] / max(p.extent) for each in planes for p in each.values())
    pitch = max(tallest, 0.4) * side + GAP
    axes = sheet(figure, _HEAD + len(limits) * pitch)
    for line, name in enumerate(limits):
        y = _HEAD + (line + 0.5) * pitch
        axes.text(
            0.1, y, fit_label(name, pitch - GAP), rotation=90, ha="center", va="center", size=9
        )
    for column, (row, found) in enumerate(zip(shown.to_dict("records"), planes, strict=True)):
        x = _NAMES + column * step
        axes.text(x, 0.16, fit_label(row["subject"], side, bold=True), weight="bold", size=9)
        about = fit_label(row["label"], side, 8)
        about += f"\nwrong in {row['wrong']:,} of {row['predictions']:,}"
        axes.text(x, 0.21, about, va="top", size=8)
        for line, (name, ends) in enumerate(limits.items()):
            y = _HEAD + line * pitch
            if plane := found.get(name):
                panel(axes, replace(plane, pixels=in_grey(plane, ends)), x, y, side)
            else:
                axes.text(x + side / 2, y + pitch / 2, "missing", ha="center", color=GREY)
