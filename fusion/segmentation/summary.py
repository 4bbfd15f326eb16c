"""Reports a segmenter's scores, and which subjects they rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fusion.errors import InputError, listed
from fusion.interfaces import Exhibit, MaskMetric, Metric, ObjectMetric
from fusion.registry import defaults
from fusion.segmentation.agreement import agreement
from fusion.segmentation.scoring import BLOBS, MODEL, NUMBERED, REFERENCE, summarise
from fusion.storage import write_csv
from fusion.storage.paths import without_folders
from fusion.study import EntrySpec

SAMPLES, SUMMARY, NOTES = "samples.csv", "summary.csv", "notes.txt"


@dataclass(frozen=True)
class MaskScores:
    """How well masks match their references."""

    samples: pd.DataFrame
    """A row for each sample, output and source. `seen` marks subjects that the model saw."""
    summary: pd.DataFrame
    """Means over subjects, with 95% intervals."""
    agreement: pd.DataFrame
    basis: str
    """A sentence that says which subjects the summary rests on."""
    notes: list[str]


def mask_metrics(given: Sequence[str | Mapping[str, Any]]) -> dict[str, MaskMetric]:
    """Create the metrics that are `given`, or else the usual ones of objects and of pixels."""
    metrics, usual = {}, [*defaults("objects"), *defaults("masks")]
    for use in map(EntrySpec.model_validate, given or usual):
        if not isinstance(metric := use.create(Metric), MaskMetric):
            raise InputError(f"'{use.use}' does not score masks. Use {listed(usual)}.")
        metrics[use.label] = metric
    return metrics


def drop_needless_object_scores(
    samples: pd.DataFrame, metrics: Mapping[str, MaskMetric]
) -> tuple[pd.DataFrame, dict[str, MaskMetric]]:
    """Keep the scores of objects only for outputs where at least half the references have any."""
    holds = samples[samples[REFERENCE] != ""]
    shares = holds[REFERENCE].isin([NUMBERED, BLOBS]).groupby(holds["output"]).mean()
    has_objects = samples["output"].map(shares) >= 0.5
    names = [name for name, metric in metrics.items() if isinstance(metric, ObjectMetric)]
    if has_objects.any():
        return samples.assign(**{n: samples[n].where(has_objects) for n in names}), dict(metrics)
    return samples.drop(columns=names), {n: m for n, m in metrics.items() if n not in names}


def scores_of(
    samples: pd.DataFrame, metrics: Mapping[str, MaskMetric], notes: list[str], seen: str
) -> tuple[MaskScores, list[Exhibit]]:
    """Summarise the samples' scores over the subjects that the model has not seen.

    If it has seen them all, they are all used, and `seen` completes the warning "these subjects are
    ones that ...".
    """
    new, total = samples[~samples["seen"]], samples["subject"].nunique()
    count = new["subject"].nunique()
    basis = f"Held out: subjects that played no part in training or early stopping ({count})."
    if not count:
        new = samples
        basis = f"NOT held out, so too high: these subjects ({total}) are ones that {seen}."
    elif count < total:
        notes.append(f"Subjects left out of the means because the model saw them: {total - count}.")
    if new["unit"].nunique() > 1:
        notes.append(f"Sizes and distances mix the units {listed(new['unit'].unique())}.")
    gaps = new[list(metrics)].isna()
    is_scored = ~gaps.groupby(new["output"]).transform("all")
    if of_objects := [name for name, each in metrics.items() if isinstance(each, ObjectMetric)]:
        notes += _object_notes(new[is_scored[of_objects].any(axis=1) & ~gaps.all(axis=1)])
    gaps = gaps[~gaps.all(axis=1)]
    if partly := [n for n in metrics if (gaps[n] & (is_scored[n] | (n not in of_objects))).any()]:
        notes.append(f"Undefined where a mask is empty, and left out there: {listed(partly)}.")
    table, figures = agreement(new)
    return MaskScores(samples, summarise(new, metrics), table, basis, notes), figures


def _object_notes(scored: pd.DataFrame) -> list[str]:
    notes = []
    for output, own in scored[scored["source"] == MODEL].groupby("output", sort=False):
        found, wanted = int(own["count"].sum()), int(own["reference_count"].sum())
        error = f" ({found / wanted - 1:+.1%})" if wanted else ""
        notes.append(f"{output}: {found:,} objects found, and {wanted:,} in the reference{error}.")
        if (own[REFERENCE] == BLOBS).any() and not (own[REFERENCE] == NUMBERED).any():
            notes[-1] += " The reference has one value, so objects that touch there count as one."
    return notes


def write_scores(scores: MaskScores, samples: pd.DataFrame, folder: Path) -> None:
    write_csv(samples, folder / SAMPLES)
    write_csv(scores.summary, folder / SUMMARY)
    text = without_folders("\n".join([scores.basis, *scores.notes, ""]))
    (folder / NOTES).write_text(text, encoding="utf-8")
