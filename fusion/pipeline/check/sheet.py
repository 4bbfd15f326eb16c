"""Chooses what the sheet of `fusion check` shows: which plots, and which samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from xarray import DataArray

from fusion.analysis.confounding.batches import Batch, is_known, varying_acquisition
from fusion.cohort.manifest.classes import class_key, missing_labels
from fusion.cohort.manifest.events import event_names
from fusion.features.extraction.open_sample import picture
from fusion.features.extraction.sample_job import PendingSample
from fusion.features.table.schema import DURATION, coordinate, simple_of
from fusion.pipeline.preflight import Preflight
from fusion.report.figures import contact_sheet

MOST_CLASSES = 12


def write_sheet(
    path: Path, found: Preflight, table: DataArray, batches: Sequence[Batch], first: Sequence[str]
) -> None:
    """Write the plots and the contact sheet. The descriptors in `first` are plotted first."""
    rows = pd.DataFrame({name: coordinate(table, name) for name in ("subject", "sample", "label")})
    name_labels = event_names if DURATION in table.attrs else list
    rows["label"] = name_labels(rows["label"].tolist())
    batch_name = found.study.cohort.site or (batches[0].column.header if batches else "")
    is_site = found.study.cohort.site or not batches
    rows["batch"] = coordinate(table, "site") if is_site else batches[0].groups
    batch_of = rows.groupby(["subject", "sample"])["batch"].first().to_dict()

    def batch(sample: PendingSample) -> str:
        return str(batch_of.get((sample.record.subject, sample.record.sample), ""))

    groups: dict[str, dict[str, list[PendingSample]]] = {}
    for sample in found.samples:
        (label,) = name_labels([sample.record.label])
        groups.setdefault(class_key(label), {}).setdefault(batch(sample), []).append(sample)
    # Steps and modalities may add channels to those of the files.
    channels = {name for sample in found.samples for name in sample.outline.facts.origins}
    most = contact_sheet.room_for(len(channels))
    classes = [[groups[key][name] for name in sorted(groups[key])] for key in sorted(groups)]
    if len(found.samples) > most:
        classes = [[_pick_evenly(each, max(1, most // len(classes)))] for each in classes]
    shown = spread([sample for each in classes for part in each for sample in part], most)
    panels = ((s.record, batch(s), picture(found.job.recipe, s.record)) for s in shown)
    label_name = found.study.cohort.label or found.study.cohort.event or "label"
    plots = _plots(table, rows, batch_name, label_name, first)
    contact_sheet.write(path, panels, len(found.samples), plots)


def spread(samples: Sequence[PendingSample], most: int) -> list[PendingSample]:
    """Pick at most this many samples, at equal steps."""
    count = min(most, len(samples))
    return [samples[(2 * n + 1) * len(samples) // (2 * count)] for n in range(count)]


def _pick_evenly(batches: Sequence[Sequence[PendingSample]], most: int) -> list[PendingSample]:
    """Pick equally many samples of each batch, and more of the larger where the small run out."""
    share = 1
    while sum(min(share, len(each)) for each in batches) < min(most, sum(map(len, batches))):
        share += 1
    return spread([sample for each in batches for sample in spread(each, share)], most)


def _plots(
    table: DataArray, rows: pd.DataFrame, batch_name: str, label_name: str, first: Sequence[str]
) -> Image.Image | None:
    """Plot what varies by batch, or else by label. By batch, the mean intensities follow."""
    varying, units = varying_acquisition(table), table.attrs.get("acquisition_units", {})
    names = dict.fromkeys([*(name for name in first if name in varying), *varying])
    quantities = {f"{n} ({units[n]})" if n in units else n: varying[n] for n in names}
    if batch_name:
        means = simple_of(table).items()
        quantities |= {name: each for name, each in means if name.startswith(("mean", "SUVmean"))}
    if not quantities:
        return None
    from fusion.report.figures.acquisition_plots import plot_by_batch  # matplotlib loads slowly.

    def by_sample(values: Any) -> "pd.Series[Any]":
        known = pd.Series(values).where(is_known(np.asarray(values)))
        grouped = known.groupby([rows["subject"], rows["sample"]], sort=False)
        return grouped.mean() if values.dtype.kind == "f" else grouped.first()

    texts = rows["label"].tolist()
    missing = missing_labels(texts)
    spelling = {class_key(text): text for text in reversed(dict.fromkeys(texts))}
    labels = by_sample(np.array(["" if t in missing else spelling[class_key(t)] for t in texts]))
    numbers = pd.to_numeric(labels, errors="coerce")
    if batch_name:
        by = by_sample(rows["batch"].to_numpy(str)).rename(batch_name)
    elif labels.isna().all():
        by = pd.Series(np.arange(len(labels)) + 1, labels.index, name="sample")
    else:
        is_quantity = labels.nunique() > MOST_CLASSES and numbers.notna().any()
        by = (numbers if is_quantity else labels).rename(label_name)
    return plot_by_batch({name: by_sample(each) for name, each in quantities.items()}, by, labels)
