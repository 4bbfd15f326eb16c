"""Describes how each channel was saved, and notes the differences that harm its features."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from fusion.cohort.images.common_form import CommonForm
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import listed
from fusion.features.inspection.descriptors import HEAVILY_SATURATED
from fusion.features.inspection.stored_bands import Band

SAME_SIZE = 1.01
"""Pixel sizes within this ratio count as one."""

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


def acquisition_notes(channels: Channels, common: CommonForm) -> list[str]:
    """Return a note on each difference that harms features, whether or not it follows the label."""
    return [
        note
        for name, pairs in channels.items()
        for note in _differences(name, [band for _, band in pairs], common)
    ]


def _differences(name: str, bands: Sequence[Band], common: CommonForm) -> Iterator[str]:
    for finding, remedy, kinds in (
        ("mixes 2D and 3D images", "Use one kind", [f"{len(b.shape)}D" for b in bands]),
        ("mixes bit depths or numeric types", "Export them alike", [b.dtype for b in bands]),
    ):
        if len(counts := Counter(kinds)) > 1:
            shown = listed(f"{count} {kind}" for kind, count in counts.most_common())
            yield f"{name} {finding}: {shown}. {remedy}."

    sizes = [[band.spacing[axis] for band in bands] for axis in (-1, -2)]
    if all(len(band.shape) == 3 for band in bands):
        sizes.append([band.spacing[0] for band in bands])
    differ = any(max(each) > SAME_SIZE * min(each) for each in sizes)
    is_resampled = common.size_of(bands[0].column)
    if len({band.unit for band in bands}) > 1 or (differ and not is_resampled):
        yield (
            f"Pixel sizes of {name} differ: {_pixel_sizes(bands)}. "
            "Texture depends on them: consider resampling."
        )

    shares = [band.saturated for band in bands]
    if heavy := sum(share > HEAVILY_SATURATED for share in shares):
        yield (
            f"{name} is heavily saturated in {heavy:,} of {len(bands):,} samples, in up to "
            f"{max(shares):.0%} of the region. Clipped pixels have no texture: consider masking "
            "them out."
        )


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
