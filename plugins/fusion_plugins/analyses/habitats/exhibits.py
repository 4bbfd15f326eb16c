"""The table and the figures of one set of habitats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fusion import Exhibit, ExtractorSpec, Floats, LabelledRows, Region, RunView, as_image
from fusion.drawing import COLOURS, WIDTH, label, sheet
from fusion_plugins.analyses.groups.means import average_subjects
from fusion_plugins.analyses.groups.typical_samples import typical_rows
from fusion_plugins.analyses.image_panels import GAP, Plane, in_grey, limits_of, panel, plane_of
from fusion_plugins.extractors.habitats.extractor import Habitats
from fusion_plugins.imaging.distances import box_around

MOST_CHANNELS = 5
"""The maps show this many channels: those in which the habitats differ most."""
FEWEST_PRESENT = 0.01
"""The table counts the subjects in which a habitat has at least this share."""
_HEAD, _NAMES, _KEY = 0.25, 0.45, 0.35
"""The room for the channels' names, the samples' names and the legend, in inches."""


def show_habitats(run: RunView, spec: ExtractorSpec) -> list[Exhibit]:
    """Return what each habitat is, and its map in a typical sample of each group."""
    habitats = spec.extractor
    assert isinstance(habitats, Habitats) and habitats.centres and habitats.channels
    count = len(habitats.centres)
    rows = _rows_of_shares(run.labelled_rows(), habitats.name, spec.label, count)
    subjects = average_subjects(rows)
    shares = {"all subjects": subjects.values.mean(axis=0)} | {
        name: subjects.values[subjects.label == at].mean(axis=0)
        for at, name in enumerate(subjects.classes)
        if (subjects.label == at).any()
    }
    centres = np.array(habitats.centres)
    scores = (centres - shares["all subjects"] @ centres) / habitats.scales
    table = pd.DataFrame(
        {
            "habitat": [f"h{number}" for number in range(1, count + 1)],
            **{f"mean {name}": centres[:, at] for at, name in enumerate(habitats.channels)},
            **{f"share in {name}": values for name, values in shares.items()},
            "subjects that have it": (subjects.values >= FEWEST_PRESENT).sum(axis=0),
        }
    )
    caption = (
        f"The voxels were split into {count} clusters, without the labels. Left: each "
        "habitat's mean in the channel's own unit, coloured by its distance from the cohort's "
        "mean. Right: the mean share of each habitat, with subjects counting alike. A subject "
        f"has a habitat if that fills {FEWEST_PRESENT:.0%} of its region. The method "
        "splits smooth gradients too, so a habitat need not be a distinct kind of tissue."
    )
    if len(habitats.channels) > 1:
        caption += f" The view {habitats.name} needs all these channels, so it is itself a fusion."
    draw = partial(_draw_profiles, habitats.channels, centres, scores, shares)
    profiles = Exhibit(
        habitats.name,
        f"What the {habitats.name} are",
        caption,
        table,
        draw,
        reading="The left side says what each habitat is made of, and the right side "
        "how much of it each group has.",
    )

    differing = np.sort(np.argsort(-np.ptp(scores, axis=0), kind="stable")[:MOST_CHANNELS])
    pictures = {}
    for group, row in typical_rows(rows).items():
        images = run.open_row(row)
        if region := images.regions(spec).get(habitats.name):
            pictures[group, images.name] = _planes(habitats, region, differing.tolist())
    caption = (
        "In each group, the sample whose shares are nearest the group's median. The channels are "
        f"shown as they were clustered, on the grid of {habitats.channels[0]}, each with one grey "
        "scale. A volume shows the slice with most of its region."
    )
    draw = partial(_draw_maps, [habitats.channels[at] for at in differing], pictures, count)
    title = f"The {habitats.name} in typical samples"
    return [
        profiles,
        Exhibit(
            f"{habitats.name}_maps",
            title,
            caption,
            draw=draw,
            reading="Each colour is one habitat, so compare where it lies and how much it "
            "covers in each group.",
        ),
    ]


def _rows_of_shares(rows: LabelledRows, view: str, extractor: str, count: int) -> LabelledRows:
    """Keep only the habitats' shares, and the rows that have them."""
    places = {name: at for at, name in enumerate(rows.names.tolist())}
    shares = [f"h{number}_share" for number in range(1, count + 1)]
    # Where two extractors give a view the same feature, its name also says whose it is.
    names = [(f"{view}_{extractor}_{each}", f"{view}_{each}") for each in shares]
    own = [places[long if long in places else short] for long, short in names]
    rows = replace(
        rows, names=rows.names[own], channels=rows.channels[own], values=rows.values[:, own]
    )
    return rows.take(np.flatnonzero(np.isfinite(rows.values).all(axis=1)))


def _planes(habitats: Habitats, region: Region, channels: Sequence[int]) -> list[Plane]:
    """Return one slice of these channels and then of the habitats, cropped to the region."""
    box = box_around(region.mask, [2] * region.mask.ndim)
    mask, planes = region.mask[box], list(region.channels.values())
    grid = as_image(mask, "zyx"[-mask.ndim :], unit=region.unit)
    shown = [*(np.where(region.mask, planes[at], np.nan) for at in channels)]
    shown.append(habitats.label_voxels(region))
    return [plane_of(grid, Region(pixels[box], mask, region.spacing)) for pixels in shown]


def _colours(count: int) -> Floats:
    many = colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3]
    return np.array([*map(to_rgb, COLOURS)] if count <= len(COLOURS) else many)[:count]


def _draw_profiles(
    channels: Sequence[str],
    centres: Floats,
    scores: Floats,
    shares: Mapping[str, Floats],
    figure: Figure,
) -> None:
    count = len(centres)
    figure.set_size_inches(WIDTH, max(3, 1.2 + 0.26 * max(len(channels), len(shares))))
    left, right = figure.subplots(1, 2, width_ratios=(max(count / 5, 1), 1))
    names, reach = [f"h{number}" for number in range(1, count + 1)], max(abs(scores).max(), 1)
    cells = left.imshow(scores.T, "RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    for (habitat, channel), value in np.ndenumerate(centres):
        ink = "white" if abs(scores[habitat, channel]) > 0.6 * reach else "black"
        text = f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.3g}"
        size = 8 if count <= 10 else 5
        left.text(habitat, channel, text, ha="center", va="center", color=ink, size=size)
    left.set_xticks(range(count), names)
    left.set_yticks(range(len(channels)), map(label, channels))
    left.grid(False)
    figure.colorbar(cells, ax=left, label="SD from the cohort's mean")
    widths = np.array(list(shares.values()))
    for at, colour in enumerate(_colours(count)):
        starts = widths[:, :at].sum(axis=1)
        right.barh(range(len(shares)), widths[:, at], left=starts, color=colour, label=names[at])
    right.set_yticks(range(len(shares)), map(label, shares))
    right.set(xlim=(0, 1), xlabel="Share of the region")
    right.invert_yaxis()
    right.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + count // 11)


def _draw_maps(
    channels: Sequence[str],
    pictures: Mapping[tuple[str, str], Sequence[Plane]],
    count: int,
    figure: Figure,
) -> None:
    step = (WIDTH - _NAMES) / max(len(channels) + 1, 4)
    side, colours = step - GAP, _colours(count)
    heights = [max(row[0].extent[0] / max(row[0].extent), 0.5) * side for row in pictures.values()]
    axes = sheet(figure, _HEAD + sum(heights) + GAP * len(heights) + _KEY * (1 + count // 11))
    limits = [limits_of([row[at] for row in pictures.values()]) for at in range(len(channels))]
    for at, name in enumerate([*channels, "habitats"]):
        axes.text(_NAMES + at * step + side / 2, 0.17, label(name, 18), ha="center", size=9)
    y = _HEAD
    for ((group, sample), row), height in zip(pictures.items(), heights, strict=True):
        name = "\n".join(label(each, int(14 * height)) for each in (group, sample))
        axes.text(0.22, y + height / 2, name, rotation=90, ha="center", va="center", size=9)
        painted = np.vstack([np.zeros(3), colours])[row[-1].pixels.astype(int)]
        greys = [in_grey(plane, ends) for plane, ends in zip(row, limits, strict=False)]
        for at, (plane, pixels) in enumerate(zip(row, [*greys, painted], strict=True)):
            # The region needs no outline, since all else is black.
            whole = replace(plane, pixels=pixels, mask=np.ones_like(plane.mask))
            panel(axes, whole, _NAMES + at * step, y, side)
        y += height + GAP
    key = [Patch(color=colour, label=f"h{at}") for at, colour in enumerate(colours, 1)]
    axes.legend(handles=key, loc="lower center", ncols=min(count, 10), borderaxespad=0)
