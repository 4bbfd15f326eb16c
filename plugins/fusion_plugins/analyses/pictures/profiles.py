"""Line profiles: each channel's values along one line through a typical sample of each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from fusion import Exhibit, Floats, Mask, RowImages, scale_bar
from fusion.drawing import INK, WIDTH, fit_label, label
from fusion_plugins.analyses.image_panels import Plane
from fusion_plugins.analyses.pictures.overlay import Overlay

_LEFT, _RIGHT, _TITLE, _GAP, _STRIP, _FOOT = 1.7, 0.15, 0.3, 0.15, 0.62, 0.5
"""The margins, the gap between two plots and the height of one, in inches."""
_LARGEST = 3.6


@dataclass(frozen=True)
class Profile:
    """The pixels of one row of a sample, from the first of its region to the last."""

    group: str
    sample: str
    picture: Plane
    row: int
    columns: range
    values: Mapping[str, Floats]
    inside: Mask
    spacing: tuple[float, ...]

    @property
    def unit(self) -> str:
        return str(self.picture.image.attrs.get("unit", "pixel"))

    @property
    def x(self) -> Floats:
        """The pixels' centres, from the image's left edge and in its unit."""
        return np.asarray((np.array(self.columns) + 0.5) * self.spacing[-1])

    @property
    def y(self) -> float:
        return (self.row + 0.5) * self.spacing[-2]


def profile_exhibit(
    by_group: Mapping[str, RowImages], planes: Sequence[Mapping[str, Plane]], overlay: Overlay
) -> Exhibit:
    """Show each group's composite, and beneath it each channel along a line through it."""
    profiles = [
        _profile(group, images, own, overlay)
        for (group, images), own in zip(by_group.items(), planes, strict=True)
    ]
    caption = (
        "The typical samples again, with each channel's values along the dashed line, which is the "
        "row of pixels through the middle of the region. A peak lies straight beneath its place in "
        "the picture, and peaks above each other show channels that coincide. Each channel has one "
        f"scale for all samples, and grey stretches lie outside the region. {overlay.describe()} "
        "One line through one sample illustrates a difference, and does not test it."
    )
    table = pd.concat(
        [_table(each, channel) for each in profiles for channel in each.values], ignore_index=True
    )
    if table["z"].isna().all():
        table = table.drop(columns="z")
    draw = partial(_draw, profiles, overlay)
    return Exhibit(
        "line_profiles",
        "Composites and line profiles",
        caption,
        table,
        draw,
        reading="Where the curves peak at the same place, the channels are bright in "
        "the same structure.",
    )


def _profile(
    group: str, images: RowImages, planes: Mapping[str, Plane], overlay: Overlay
) -> Profile:
    picture = overlay.composite(planes)
    regions = {name: images.channels[name][1] for name in overlay.limits}
    z = ... if picture.z is None else picture.z
    first = next(iter(regions.values()))
    mask = first.mask[z]
    spanned = mask if mask.any() else ~mask
    counts = np.count_nonzero(spanned, axis=1)
    rows = np.flatnonzero(counts)
    row = int(rows[np.abs(rows - np.average(rows, weights=counts[rows])).argmin()])
    start, last = np.flatnonzero(spanned[row])[[0, -1]].tolist()
    line = (row, slice(start, last + 1))
    values = {name: region.image[z][line].astype(float) for name, region in regions.items()}
    columns = range(start, last + 1)
    return Profile(group, images.name, picture, row, columns, values, mask[line], first.spacing)


def _table(profile: Profile, channel: str) -> pd.DataFrame:
    z = profile.picture.z
    return pd.DataFrame(
        {
            "group": profile.group,
            "sample": profile.sample,
            "channel": channel,
            "x": profile.x,
            "y": profile.y,
            "z": np.nan if z is None else (z + 0.5) * profile.spacing[0],
            "unit": profile.unit,
            "in_region": profile.inside.astype(int),
            "value": profile.values[channel],
        }
    )


def _draw(profiles: Sequence[Profile], overlay: Overlay, figure: Figure) -> None:
    limits = overlay.limits
    step = min((WIDTH - _LEFT - _RIGHT + _GAP) / len(profiles), _LARGEST + _GAP)
    # All samples are drawn at one magnification, so a length is the same in each.
    inches = (step - _GAP) / max(max(each.picture.extent) for each in profiles)
    tallest = inches * max(each.picture.extent[0] for each in profiles)
    height = _TITLE + tallest + len(limits) * (_STRIP + _GAP) + _FOOT
    figure.set_layout_engine("none")
    figure.set_size_inches(WIDTH, height)

    def place(x: float, top: float, across: float, down: float) -> Axes:
        return figure.add_axes(
            (x / WIDTH, 1 - (top + down) / height, across / WIDTH, down / height)
        )

    firsts: dict[str, Axes] = {}
    for column, profile in enumerate(profiles):
        x, (down, across) = _LEFT + column * step, profile.picture.extent
        axes = place(x, _TITLE + tallest - inches * down, inches * across, inches * down)
        _draw_composite(axes, profile, step - _GAP)
        for number, (name, ends) in enumerate(limits.items()):
            top = _TITLE + tallest + _GAP + number * (_STRIP + _GAP)
            axes = place(x, top, inches * across, _STRIP)
            if name in firsts:
                axes.sharey(firsts[name])
            else:
                firsts[name] = axes
                middle = 1 - (top + _STRIP / 2) / height
                if colour := overlay.colours.get(name):
                    style = {"facecolor": colour, "edgecolor": INK, "linewidth": 0.5, "pad": 1}
                    figure.text(0.01, middle + 0.09 / height, "      ", size=6, bbox=style)
                figure.text(0.01, middle, fit_label(name, _LEFT - 0.6), size=9, va="top")
            # Without the picture's range, a line through no signal would magnify the noise.
            axes.update_datalim([(0, end) for end in ends])
            _draw_values(axes, profile, name)
            axes.tick_params(labelleft=column == 0, labelbottom=number == len(limits) - 1)
        axes.set_xlabel(f"x ({label(profile.unit)})", size=9)


def _draw_composite(axes: Axes, profile: Profile, room: float) -> None:
    down, across = profile.picture.extent
    pixels = (profile.picture.pixels * 255).astype(np.uint8)
    axes.imshow(pixels, extent=(0, across, down, 0), aspect="auto", interpolation="nearest")
    (line,) = axes.plot(profile.x[[0, -1]], [profile.y] * 2, "w--", lw=1.2)
    line.set_path_effects([withStroke(linewidth=3, foreground="black")])
    axes.set(xlim=(0, across), ylim=(down, 0))
    axes.set_axis_off()
    title = fit_label(f"{profile.group}: {profile.sample}", room, bold=True)
    axes.set_title(title, loc="left", weight="bold", size=9)
    scale_bar(axes, 1, label(profile.unit))


def _draw_values(axes: Axes, profile: Profile, channel: str) -> None:
    half = profile.spacing[-1] / 2
    changes = np.flatnonzero(np.diff(profile.inside, prepend=True, append=True))
    for start, stop in changes.reshape(-1, 2):
        axes.axvspan(profile.x[start] - half, profile.x[stop - 1] + half, color="0.92", lw=0)
    axes.plot(profile.x, profile.values[channel], color=INK, lw=0.9)
    axes.set_xlim(0, profile.picture.extent[1])
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize=8)
