"""Scores masks against references, sample by sample and then over subjects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from xarray import DataArray

from fusion.cohort.masks.objects import (
    are_blobs,
    joined_across_slices,
    number_objects,
    parts_of_reused_labels,
)
from fusion.errors import InputError, listed
from fusion.interfaces import MaskMetric, ObjectMetric, spacing_of
from fusion.segmentation.cases import Case, Cases, placed
from fusion.segmentation.model import SegmentationModel

MODEL = "segmenter"
"""The value of the column `source` for masks that the segmenter drew, and not an observer."""
MEASUREMENTS = ("area", "count")
REFERENCE = "reference"
"""The column that says what a reference holds. It is empty for a blank or a missing one."""
NUMBERED, BLOBS, REGION = "numbered objects", "blobs", "region"


def score_case(
    model: SegmentationModel,
    cases: Cases,
    columns: Sequence[str],
    metrics: Mapping[str, MaskMetric],
    case: Case,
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
            spacing = spacing_of(mask)
            sources = {MODEL: number_objects(mask)} | {
                name: read_objects(cases.reference(case, name, mask))[0]
                for name in observers[at :: len(masks)]
                if name in case.references
            }
            truth, holds = None, ""
            if columns and columns[at] in case.references:
                truth, holds = read_objects(cases.reference(case, columns[at], mask))
            wanted = {} if truth is None else _measure(truth, spacing, min_pixels)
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
                    row |= _compare(metrics, truth, found, spacing, min_pixels)
                for name, value in _measure(found, spacing, min_pixels).items():
                    row |= {name: value, f"reference_{name}": wanted.get(name, np.nan)}
                rows.append(row | {REFERENCE: holds})
    return rows


def _compare(
    metrics: Mapping[str, MaskMetric],
    truth: NDArray[Any],
    found: NDArray[Any],
    spacing: tuple[float, ...],
    min_pixels: int,
) -> dict[str, float]:
    wanted, drawn = (_without_small(labels, min_pixels) for labels in (truth, found))
    return {
        name: metric.compare_objects(wanted, drawn, spacing)
        if isinstance(metric, ObjectMetric)
        else metric.compare(truth != 0, found != 0, spacing)
        for name, metric in metrics.items()
    }


def _without_small(labels: NDArray[Any], min_pixels: int) -> NDArray[Any]:
    if min_pixels <= 1:
        return labels
    numbers, sizes = np.unique(labels[labels != 0], return_counts=True)
    return np.where(np.isin(labels, numbers[sizes < min_pixels]), 0, labels)


def read_objects(annotation: DataArray) -> tuple[NDArray[Any], str]:
    """Return the label image of an annotation's objects, and what the annotation holds."""
    labels = number_objects(annotation)
    if not labels.any():
        return labels, ""
    if "object" in annotation.coords:
        if (parts := parts_of_reused_labels(labels)) is not None:
            return parts, NUMBERED if are_blobs(parts, spacing_of(annotation)) else REGION
        labels = joined_across_slices(labels)
        return labels, NUMBERED if np.ptp(labels[labels != 0]) else REGION
    return labels, BLOBS if are_blobs(labels, spacing_of(annotation)) else REGION


def measure(mask: DataArray, min_pixels: int = 1) -> dict[str, float]:
    """Return a mask's area in physical units, and its count of objects of at least `min_pixels`.

    The area of a stack is its volume.
    """
    return _measure(number_objects(mask), spacing_of(mask), min_pixels)


def _measure(labels: NDArray[Any], spacing: Sequence[float], min_pixels: int) -> dict[str, float]:
    sizes = np.unique(labels[labels != 0], return_counts=True)[1]
    area = float(sizes.sum() * np.prod(spacing))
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
