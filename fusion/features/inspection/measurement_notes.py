"""The notes on what the steps and the extractors met with in a cohort's samples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fusion.cohort.manifest.rows import (
    ManifestRow,
)
from fusion.errors import listed
from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.recipe import ExtractorSpec, Recipe
from fusion.interfaces.optional import ExplainsGaps, MakesAssumptions, NotesFindings
from fusion.spelling import normalise_name


def note_findings(recipe: Recipe, measurements: Sequence[Measurement]) -> list[str]:
    """Ask the steps which notes their findings call for, and the extractors what they assumed."""
    findings: dict[str, list[float]] = {}
    for each in measurements:
        for name, value in each.facts.findings.items():
            findings.setdefault(name, []).append(value)
    steps = (step for step in recipe.all_steps if isinstance(step, NotesFindings))
    notes = [note for step in steps for note in step.note_findings(findings)]
    for each_wanted in recipe.wanted:
        if isinstance(each_wanted.extractor, MakesAssumptions):
            notes += each_wanted.extractor.assumptions()
    return list(dict.fromkeys(notes))


def note_irregularities(
    records: Sequence[ManifestRow],
    measurements: Sequence[Measurement],
    wanted: Sequence[ExtractorSpec],
) -> list[str]:
    """Say which images were read whole, and which channels, features or pixels are lacking."""
    causes = dict.fromkeys(filter(None, (each.facts.read_whole for each in measurements)))
    not_finite: Counter[str] = Counter()
    for each in measurements:
        not_finite.update(each.facts.not_finite)
    return [
        *(f"Large images were read whole, because {cause}." for cause in causes),
        *_note_unlike_channels(measurements),
        *_explain_undefined(records, measurements, wanted),
        *(
            f"{pixels:,} NaN or infinite pixels of {channel} were left out of their regions."
            for channel, pixels in not_finite.items()
        ),
    ]


def _note_unlike_channels(measurements: Sequence[Measurement]) -> list[str]:
    """Files of one column that hold different channels give views with gaps."""
    complete = [each for each in measurements if not each.facts.missing]
    counts = Counter(normalise_name(band) for each in complete for band in each.facts.bands)
    some = [f"{band} ({count})" for band, count in counts.items() if count < len(complete)]
    if not some:
        return []
    return [
        f"The files do not all hold the same channels. Of {len(complete)} samples, only some have: "
        f"{listed(some)}. Channels are matched by name, or by position where they have none."
    ]


def _explain_undefined(
    records: Sequence[ManifestRow],
    measurements: Sequence[Measurement],
    wanted: Sequence[ExtractorSpec],
) -> list[str]:
    """Return the extractors' reasons for NaN in regions that they did measure."""
    samples: dict[tuple[str, str], dict[str, None]] = {}
    explaining = {
        at: each.extractor
        for at, each in enumerate(wanted)
        if isinstance(each.extractor, ExplainsGaps)
    }
    for record, measurement in zip(records, measurements, strict=True):
        for at, extractor in explaining.items():
            for block in measurement.blocks[at]:
                gaps = np.isnan(block.values)
                for row in block.values[gaps.any(axis=1) & ~gaps.all(axis=1)]:
                    named = dict(zip(block.names, row.tolist(), strict=True))
                    if why := extractor.why_undefined(named):
                        samples.setdefault((block.view, why), {})[record.sample] = None
    return [
        f"Some features of {view} are undefined for {listed(names, 5)}: {why}."
        for (view, why), names in samples.items()
    ]
