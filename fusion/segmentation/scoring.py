"""Scores masks against references, sample by sample and then over subjects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, stats
from xarray import DataArray

from fusion.errors import InputError, listed
from fusion.interfaces import MaskMetric, spacing_of
from fusion.segmentation.cases import Case, Cases, placed
from fusion.segmentation.model import SegmentationModel

MODEL = "segmenter"
"""The value of the column `source` for masks that the segmenter drew, and not an observer."""
MEASUREMENTS = ("area", "count")


def score_case(
    model: SegmentationModel,
    cases: Cases,
    case: Case,
    columns: Sequence[str],
    metrics: Mapping[str, MaskMetric],
    channels: Sequence[str] = (),
    observers: Sequence[str] = (),
    min_pixels: int = 1,
) -> list[dict[str, Any]]:
    """Segment one case, and return a row of scores for each output and each source of masks.

    `columns` and `observers` name the reference columns in the order of the segmenter's outputs.
    """
    with placed(case):
        sample = cases.sample(case)
        masks = model.segment(sample, channels)
        if len(columns) not in (0, len(masks)) or len(observers) % len(masks):
            raise InputError(
                f"The segmenter draws {listed(masks)}. Name a reference column for each, in that "
                "order (and likewise for each observer), or choose channels with --channel."
            )
        rows = []
        for at, (output, mask) in enumerate(masks.items()):
            drawn = [name for name in observers[at :: len(masks)] if name in case.references]
            sources = {MODEL: mask, **{name: cases.reference(case, name, mask) for name in drawn}}
            annotated = columns and columns[at] in case.references
            truth = cases.reference(case, columns[at], mask) if annotated else None
            wanted = {} if truth is None else measure(truth, min_pixels)
            for source, found in sources.items():
                row: dict[str, Any] = {
                    "subject": case.record.subject,
                    "sample": case.record.sample,
                    "output": output,
                    "source": source,
                    "seen": model.has_seen(sample),
                    "unit": mask.attrs.get("unit", "pixel"),
                    **dict.fromkeys(metrics, np.nan),
                }
                if truth is not None:
                    for name, metric in metrics.items():
                        row[name] = metric.compare(truth.values, found.values, spacing_of(mask))
                for name, value in measure(found, min_pixels).items():
                    row |= {name: value, f"reference_{name}": wanted.get(name, np.nan)}
                rows.append(row)
    return rows


def measure(mask: DataArray, min_pixels: int = 1) -> dict[str, float]:
    """Return a mask's area in physical units, and its count of objects of at least `min_pixels`.

    The area of a stack is its volume. Pixels that meet at a corner are one object, unless the mask
    numbers its objects itself.
    """
    if "object" in mask.coords:
        numbers = mask.coords["object"].values
    else:
        numbers = ndimage.label(mask.values, np.ones((3,) * mask.ndim, bool))[0]
    sizes = np.unique(numbers[mask.values], return_counts=True)[1]
    area = float(sizes.sum() * np.prod(spacing_of(mask)))
    return {"area": area, "count": int((sizes >= min_pixels).sum())}


def summarise(samples: pd.DataFrame, metrics: Mapping[str, MaskMetric]) -> pd.DataFrame:
    """Return each metric's mean over subjects, with Student's 95% interval clipped to its
    limits.
    """
    rows = []
    for (output, source), own in samples.groupby(["output", "source"], sort=False):
        for name, metric in metrics.items():
            means = own.groupby("subject")[name].mean().dropna().to_numpy(float)
            if count := len(means):
                half = stats.t.ppf(0.975, count - 1) * stats.sem(means) if count > 1 else np.nan
                ends = np.clip(means.mean() + np.array([-half, half]), *metric.limits)
                rows.append((output, source, name, means.mean(), *ends, count))
    names = ["output", "source", "metric", "mean", "low", "high", "subjects"]
    return pd.DataFrame(rows, columns=names)
