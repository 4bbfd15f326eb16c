"""Chooses what to show, maps every sample, and gathers the files and the exhibits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pandas as pd

from fusion import Attachment, Exhibit, PatchEvidence, ScoredSample
from fusion_plugins.analyses.evidence.figures import (
    FEWEST_COLUMNS,
    GALLERY_COLUMNS,
    Panel,
    draw_gallery,
    draw_maps,
)
from fusion_plugins.analyses.evidence.legend import FUSED, UNCLEAR, Legend
from fusion_plugins.analyses.evidence.one_sample import MapRequest, map_sample

TABLE = "patches.csv"
MOST_VIEWS, MOST_SIDES = 6, 12
"""The most views and classes that the figures show. The files have them all."""


@dataclass(frozen=True)
class Atlas:
    files: dict[str, Attachment]
    maps: list[Exhibit]
    gallery: list[Exhibit]
    """It is empty if no patch speaks for anything."""
    without_files: int
    """The number of samples that were measured on a grid that none of their files has."""


def make_atlas(evidence: PatchEvidence, shown: Sequence[int]) -> Atlas:
    """Map all the samples, and draw those at the positions `shown`."""
    legend, samples = Legend.of(evidence), evidence.samples
    strength = sum(np.nansum(each.evidence[1:] ** 2, axis=(1, 2)) for each in samples)
    order = np.argsort(-np.asarray(strength), kind="stable")[:MOST_VIEWS].tolist()
    views = [evidence.views[at] for at in order] or evidence.fused
    views = sorted(views, key=lambda view: view not in evidence.fused)  # The first is pictured.
    telling, wanted = most_telling(samples, legend), defaultdict(list)
    for at, patch, _ in (each for row in telling.values() for each in row):
        wanted[at].append(samples[at].patches[patch])
    requests = [
        MapRequest(sample, stem, legend, views, at in shown, wanted[at])
        for at, (sample, stem) in enumerate(zip(samples, _stems(samples), strict=True))
    ]
    mapped = evidence.map(map_sample, requests, "Evidence maps")
    files = {name: file for each in mapped for name, file in each.files.items()}
    files[TABLE] = Attachment.of(pd.concat([each.rows for each in mapped]))

    # With one view, the fused evidence is that view's.
    layers = {FUSED: 0} | {legend.layers[1 + at]: 1 + at for at in order if len(order) > 1}
    panels = [
        Panel(_title(samples[at], short=True), samples[at].label, picture)
        for at in shown
        if (picture := mapped[at].picture)
    ]
    columns = GALLERY_COLUMNS if len(panels) <= GALLERY_COLUMNS else FEWEST_COLUMNS
    caption = _describe_maps(legend, len(evidence.views) > len(order))
    maps = [
        Exhibit(
            "evidence_maps",
            "Evidence maps",
            caption,
            None,
            partial(draw_maps, own, legend, layers),
            reading="The stronger a patch's colour, the more it looks like the outcome that "
            "the colour bar names at that end.",
        )
        for own in (panels[at : at + columns] for at in range(0, len(panels), columns))
    ]
    rows: dict[int, list[Panel]] = defaultdict(list)
    listed = []
    for side, row in telling.items():
        for at, patch, value in row:
            sample, name = samples[at], samples[at].patches[patch]
            if picture := mapped[at].patches.get(name):
                about = f"{sample.label}\n{name}: {value:.2f}".lstrip()
                rows[side].append(Panel(_title(sample, short=True), about, picture))
                names = sample.subject, sample.name, sample.part + name
                listed.append((legend.sides[side], *names, round(value, 4)))
    table = pd.DataFrame(listed, columns=["speaks_for", "subject", "sample", "patch", "evidence"])
    gallery = [_gallery(rows, table, legend)] if rows else []
    return Atlas(files, maps, gallery, sum(not each.files for each in mapped))


def typical_samples(evidence: PatchEvidence, number: int) -> list[int]:
    """Choose samples at evenly spaced ranks of their mean score, within each class if any."""
    legend, samples = Legend.of(evidence), evidence.samples
    means = np.array([legend.by_side(each.scores[0]).mean(axis=0) for each in samples])
    classes = evidence.outcome.classes[:MOST_SIDES]
    groups = {
        side: [at for at, each in enumerate(samples) if each.label == name]
        for side, name in enumerate(classes)
    }
    groups = {side: own for side, own in groups.items() if own} or {-1: list(range(len(samples)))}
    each, chosen = max(number // len(groups), 1), []
    for side, own in groups.items():
        ranked = sorted(own, key=lambda at: means[at, side])
        chosen += [ranked[int((n + 0.5) * len(own) / each)] for n in range(each)]
    return list(dict.fromkeys(chosen))


def most_telling(
    samples: Sequence[ScoredSample], legend: Legend
) -> dict[int, list[tuple[int, int, float]]]:
    """Return the (sample, patch, evidence) that speak most for each side.

    Every subject's best patch comes before any subject's second best.
    """
    found = {}
    for side in range(min(len(legend.sides), MOST_SIDES)):
        best = []
        for at, sample in enumerate(samples):
            sides = legend.by_side(sample.evidence[0])
            own = np.where(sides.argmax(axis=1) == side, sides[:, side], 0)
            leading = np.argsort(-own, kind="stable")[:GALLERY_COLUMNS].tolist()
            best += [(at, patch, float(own[patch])) for patch in leading if own[patch] >= UNCLEAR]
        turns: dict[str, Iterator[int]] = defaultdict(count)
        best.sort(key=lambda each: -each[2])
        best.sort(key=lambda each: next(turns[samples[each[0]].subject]))
        found[side] = best[:GALLERY_COLUMNS]
    return found


def _title(sample: ScoredSample, short: bool = False) -> str:
    """Name a sample, with its subject unless the name shows that. A short name has no folders."""
    name = re.sub(r".*[/\\](?=.*\.[A-Za-z])", "", sample.name) if short else sample.name
    name = name if sample.subject in name else f"{sample.subject} {name}"
    return f"{name} {sample.part}".strip()


def _stems(samples: Sequence[ScoredSample]) -> Iterator[str]:
    """Yield names for the samples' files that are safe and distinct on every system."""
    seen: Counter[str] = Counter()
    for sample in samples:
        stem = re.sub(r"[^\w-]+", "_", _title(sample)).strip("_-")
        stem = stem.encode()[-120:].decode(errors="ignore").lstrip("_-") or "sample"
        seen[key := stem.casefold()] += 1
        yield stem + "_{}" + (f"_{seen[key]}" if seen[key] > 1 else "")


def _describe_maps(legend: Legend, has_more: bool) -> str:
    reading = "The stronger a patch's colour, the more it speaks for the class of that colour"
    if legend.outputs == 1:
        reading = "Blue patches speak for {}, and orange ones for {}".format(*legend.sides)
    return (
        f"{reading}; pale ones say nothing, and dark parts were not scored. The scale is the same "
        "for every sample and every run."
        + (f" These are the {MOST_VIEWS} views with most evidence." if has_more else "")
    )


def _gallery(rows: dict[int, list[Panel]], table: pd.DataFrame, legend: Legend) -> Exhibit:
    channels = {name for row in rows.values() for each in row for name in each.picture.channels}
    caption = (
        "Each row has the patches with the most fused evidence for what it names, from as many "
        "subjects as have any, so they are extremes. Above each stand its sample, any label, its "
        f"name and its evidence. They show {', '.join(sorted(channels))} on one grey scale."
    )
    draw = partial(draw_gallery, rows, legend)
    return Exhibit(
        "evidence_patches",
        "The most telling patches",
        caption,
        table,
        draw,
        reading="Look for what the patches of one row share, since the model takes that "
        "as a sign of the row's outcome.",
    )
