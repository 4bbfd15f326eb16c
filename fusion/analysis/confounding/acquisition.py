"""Differences in how a cohort was imaged, which features can pick up in place of biology."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusion.cohort.manifest.classes import missing_labels
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, listed
from fusion.evaluation.data.average_patches import label_association
from fusion.evaluation.outcomes import read_labels
from fusion.features.inspection.stored_bands import Band
from fusion.interfaces import Task
from fusion.spelling import identifier_key

SAME_SIZE = 1.01
"""Pixel sizes within this ratio count as one."""
HEAVILY_SATURATED = 0.05

Channels = Mapping[str, Sequence[tuple[ManifestRow, Band]]]


def by_channel(samples: Iterable[tuple[ManifestRow, Mapping[str, Band]]]) -> Channels:
    channels: dict[str, list[tuple[ManifestRow, Band]]] = {}
    for record, bands in samples:
        for name, band in bands.items():
            channels.setdefault(name, []).append((record, band))
    return channels


def describe(channels: Channels) -> pd.DataFrame:
    """Return a table with each channel's shapes, pixel sizes, types and saturation as text."""
    rows = {}
    for name, pairs in channels.items():
        bands = [band for _, band in pairs]
        worst = max(band.saturated for band in bands)
        rows[name] = {
            "samples": len(bands),
            "shape": _ranges(((band.shape, "") for band in bands), "d"),
            "pixel size": _pixel_sizes(bands),
            "type": listed(sorted({band.dtype for band in bands})),
            "saturated": f"up to {worst:.1%}" if worst else "none",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True)
class _Difference:
    finding: str
    remedy: str
    quantities: Sequence[Sequence[float]]
    """Each has a number for every sample, to be tested against the label."""


def acquisition_notes(channels: Channels, task: Task | None) -> list[str]:
    """Return a note on each difference in acquisition. Those that follow the label come first."""
    confounded, others = [], []
    for name, pairs in channels.items():
        for each in _differences(name, [band for _, band in pairs]):
            p_value = _association([record for record, _ in pairs], each.quantities, task)
            if p_value < 0.05:
                shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
                confounded.append(
                    f"{each.finding}. This follows the label ({shown}), so a model can score from "
                    f"it alone. {each.remedy}"
                )
            else:
                others.append(f"{each.finding}. {each.remedy}")
    return confounded + others


def _differences(name: str, bands: Sequence[Band]) -> Iterable[_Difference]:
    for finding, remedy, kinds in (
        ("mixes 2D and 3D images", "Use one kind", [f"{len(b.shape)}D" for b in bands]),
        ("mixes bit depths or numeric types", "Export them alike", [b.dtype for b in bands]),
    ):
        if len(counts := Counter(kinds)) > 1:
            shown = listed(f"{count} {kind}" for kind, count in counts.most_common())
            indicators = [[kind == each for each in kinds] for kind in list(counts)[1:]]
            yield _Difference(f"{name} {finding}: {shown}", f"{remedy}.", indicators)

    sizes = [[band.spacing[axis] for band in bands] for axis in (-1, -2)]
    if all(len(band.shape) == 3 for band in bands):
        sizes.append([band.spacing[0] for band in bands])
    varying = [np.log(each).tolist() for each in sizes if max(each) > SAME_SIZE * min(each)]
    if len({band.unit for band in bands}) > 1:
        varying.append([band.unit == bands[0].unit for band in bands])
    if varying:
        yield _Difference(
            f"Pixel sizes of {name} differ: {_pixel_sizes(bands)}",
            "Texture depends on them: consider resampling.",
            list(dict.fromkeys(map(tuple, varying))),
        )

    shares = [band.saturated for band in bands]
    if heavy := sum(share > HEAVILY_SATURATED for share in shares):
        yield _Difference(
            f"{name} is heavily saturated in {heavy:,} of {len(bands):,} samples, in up to "
            f"{max(shares):.0%} of the region",
            "Clipped pixels have no texture: consider masking them out.",
            [shares],
        )


def _association(
    records: Sequence[ManifestRow], quantities: Sequence[Sequence[float]], task: Task | None
) -> float:
    """Test each quantity against the label, and return the smallest Bonferroni-corrected p.

    A subject counts once for each of its labels.
    """
    missing = missing_labels([record.label for record in records])
    known = [at for at, record in enumerate(records) if record.label not in missing]
    if not known:
        return 1.0
    subjects = [identifier_key(records[at].subject) for at in known]
    try:
        outcome, truth = read_labels([records[at].label for at in known], subjects, None, task)
    except InputError:  # One class alone may have this channel.
        return 1.0
    targets = outcome.fit_targets(truth)
    codes = np.column_stack([np.unique(subjects, return_inverse=True)[1], targets])
    _, first, unit = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    means = (np.bincount(unit, np.array(q, float)[known]) / np.bincount(unit) for q in quantities)
    return len(quantities) * min(label_association(mean, targets[first]) for mean in means)


def _pixel_sizes(bands: Sequence[Band]) -> str:
    stated = [(band.spacing, band.unit) for band in bands if band.unit != "pixel"]
    parts = [_ranges(stated, ".3g"), "not stated" * (len(stated) < len(bands))]
    return "; ".join(filter(None, parts))


def _ranges(sizes: Iterable[tuple[Sequence[float], str]], form: str) -> str:
    """Describe the sizes as in "3-5 x 0.9 x 0.9 mm", once for each unit and number of axes."""
    groups: dict[tuple[int, str], list[Sequence[float]]] = {}
    for size, unit in sizes:
        groups.setdefault((len(size), unit), []).append(size)
    texts = []
    for (_, unit), group in groups.items():
        ends = [(format(min(a), form), format(max(a), form)) for a in zip(*group, strict=True)]
        axes = " x ".join(low if low == high else f"{low}-{high}" for low, high in ends)
        texts.append(f"{axes} {unit}".strip())
    return "; ".join(texts)
