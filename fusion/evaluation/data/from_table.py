"""Turns a feature table into a dataset, in an order that does not depend on the table's own."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np
from xarray import DataArray

from fusion.cohort.manifest.classes import class_notes, missing_labels
from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset, FeatureMatrix, starts
from fusion.evaluation.outcomes import read_labels, task_of
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.screening.screen_table import leaking_columns
from fusion.features.table.level_columns import with_level_columns
from fusion.features.table.schema import (
    CELLS,
    DEFAULT_SET,
    DURATION,
    EVERY_SET,
    coordinate,
    view_of_features,
)
from fusion.interfaces import Floats, Integers, Task
from fusion.spelling import one_spelling
from fusion.study import Compare

Excluded = list[dict[str, str]]
TABLE_ROW = "table row"
COPY = "it is identical in all views to a sample of another subject"


def prepare(
    table: DataArray,
    settings: Compare,
    positive: str | None,
    task: Task | None,
    notes: list[str],
    stages: Sequence[str] | None = None,
) -> tuple[Dataset, Excluded]:
    """Return the dataset and the samples that were left out, and add each choice to `notes`.

    `stages` is the order of the classes, if they have one.
    """
    if (leaks := leaking_columns(table, notes)).any():
        # With nothing else to keep, zeros let the plan be checked, and teach a model nothing.
        table = table.copy(data=np.zeros(table.shape)) if leaks.all() else table[:, ~leaks]
    table = table.assign_coords({TABLE_ROW: ("row", np.arange(len(table)))})
    table, excluded = _usable_rows(table)
    table, copies = _each_subject_once(table, notes)
    table, levels = with_level_columns(table, notes)
    values = np.asarray(table.values, dtype=float)
    subject_names, subject = np.unique(coordinate(table, "subject"), return_inverse=True)
    texts = coordinate(table, "label").tolist()
    outcome, truth = read_labels(texts, subject.tolist(), positive, task_of(table, task), stages)
    notes += class_notes(outcome.classes)
    site_names, site = np.unique(
        one_spelling(coordinate(table, "site").tolist()), return_inverse=True
    )
    label = np.unique(truth, axis=0, return_inverse=True)[1]
    name = np.unique(coordinate(table, "sample"), return_inverse=True)[1]
    sample = np.unique(np.stack([subject, name, label], axis=1), axis=0, return_inverse=True)[1]

    content = _content_rank(values, label, site)
    if table.attrs.get("numbered_subjects"):
        by_content = np.argsort(_least(content, subject))
        subject_names, subject = subject_names[by_content], np.argsort(by_content)[subject]
    order = np.lexsort((content, _least(content, sample)[sample], subject))
    external = coordinate(table, "external")

    train_only = np.isin(subject, subject[coordinate(table, "train_only")])
    if train_only.any():
        if not (external if external.any() else ~external)[~train_only].any():
            raise InputError(
                "Every subject that would be scored is train-only, as those are that trained a "
                "segmenter. Train it on other subjects, or with --folds."
            )
        external = external & ~train_only
        seen = subject_names[np.unique(subject[train_only])]
        notes.append(
            f"{len(seen)} of the subjects train but are never scored, because a segmenter learnt "
            f"from them or the table says train_only: {listed(seen, 5)}."
        )

    views, sets = _feature_sets(table, values[order], levels, settings.by, external[order], notes)
    new_sample = np.zeros(len(order), np.int64)
    new_sample[starts(sample[order])[1:]] = 1
    data = Dataset(
        outcome=outcome,
        views=views,
        sets=sets,
        level="subject",
        subject_names=subject_names,
        site_names=site_names[site_names != ""],
        targets=truth[order],
        subject=subject[order],
        sample=new_sample.cumsum(),
        site=site[order],
        sample_name=coordinate(table, "sample")[order],
        patch_name=coordinate(table, "patch")[order],
        augmented=coordinate(table, "augmented")[order],
        external=external[order],
        train_only=train_only[order],
        table_row=coordinate(table, TABLE_ROW)[order],
        are_cells=bool(table.attrs.get(CELLS)),
    )
    header = table.attrs.get(DURATION, "")
    data = replace(data, outcome=outcome.for_cohort(data, settings.horizon, header))
    if data.label_level == "sample":
        if settings.level == "subject":
            raise InputError("Labels vary within subjects, so subjects cannot be the scored level.")
        mixed = data.subject_names[data.holds.sum(axis=1) > 1]
        few = (
            f" (only {listed(mixed)}: is that meant?)" if 0 < len(mixed) < data.subjects / 4 else ""
        )
        notes.append(
            f"Labels vary within subjects{few}, so each sample is predicted and scored by itself. "
            "A model is never tested on a subject that it was trained on."
        )
    if len(unscored := data.subject_names[np.bincount(data.subject, ~data.augmented) == 0]):
        raise InputError(
            f"These subjects have only augmented rows: {listed(unscored)}. An augmented row needs "
            "the subject of the row that it was made from."
        )
    return replace(data, level=settings.level or data.label_level), excluded + copies


def _usable_rows(table: DataArray) -> tuple[DataArray, Excluded]:
    labels = coordinate(table, "label")
    unlabelled = np.isin(labels, list(missing_labels(labels.tolist())))
    unmeasured = np.isnan(table.values).all(axis=1)
    unusable = unlabelled | unmeasured
    if unusable.all():
        raise InputError("No row has both a label and a feature value. Check the label and masks.")
    if not unusable.any():
        return table, []
    samples = list(zip(coordinate(table, "subject"), coordinate(table, "sample"), strict=True))
    kept = {samples[row] for row in np.flatnonzero(~unusable & ~coordinate(table, "augmented"))}
    lacking = "it lacks a duration or a status" if DURATION in table.attrs else "it has no label"
    reasons = {
        samples[row]: lacking if unlabelled[row] else "it has no feature values"
        for row in np.flatnonzero(unusable)
        if samples[row] not in kept
    }
    excluded = [
        {"subject": str(subject), "sample": str(sample), "view": "", "reason": reason}
        for (subject, sample), reason in reasons.items()
    ]
    return table[~unusable & np.array([sample in kept for sample in samples])], excluded


def _each_subject_once(table: DataArray, notes: list[str]) -> tuple[DataArray, Excluded]:
    """Return the table with one name for each subject, and the samples that were only copies."""
    names, kept = distinct_subjects(table, notes)
    renamed = table.assign_coords(subject=("row", names))
    if kept.all():
        return renamed, []
    samples = list(
        zip(*(coordinate(table, c).tolist() for c in ("subject", "sample")), strict=True)
    )
    staying = {samples[row] for row in np.flatnonzero(kept)}
    copies = dict.fromkeys(samples[row] for row in np.flatnonzero(~kept))
    return renamed[kept], [
        {"subject": subject, "sample": sample, "view": "", "reason": COPY}
        for subject, sample in copies
        if (subject, sample) not in staying
    ]


def _least(ranks: Integers, group: Integers) -> Integers:
    """Return the lowest rank in each group."""
    least = np.full(group.max() + 1, len(ranks))
    np.minimum.at(least, group, ranks)
    return least


def _content_rank(values: Floats, label: Integers, site: Integers) -> Integers:
    plain = np.ascontiguousarray(np.nan_to_num(values) + 0.0)
    digests = np.frombuffer(b"".join(blake2b(row, digest_size=8).digest() for row in plain), "<u8")
    return np.argsort(np.lexsort((site, label, digests)))


def _feature_sets(
    table: DataArray,
    values: Floats,
    levels: np.ndarray,
    by: str,
    external: np.ndarray,
    notes: list[str],
) -> tuple[tuple[str, ...], dict[str, FeatureMatrix]]:
    view = np.array(view_of_features(table, by))
    known = ~np.isnan(values)
    usable = known[~external].any(axis=0)
    views = []
    for name in dict.fromkeys(view.tolist()):
        columns = usable & (view == name)
        if "+" in name:
            raise InputError(
                f"The view '{name}' has a '+', which joins views in tables. Rename it."
            )
        if not columns.any():
            notes.append(f"The view {name} has no values to train on, and left the search.")
        elif external.any() and not known[external][:, columns].any():
            notes.append(f"The view {name} is absent from the test set, and left the search.")
        else:
            views.append(name)
    if not views:
        raise InputError("No view has values in both the training and the test set.")

    member = coordinate(table, "feature_set")
    sets = {}
    for name in [n for n in dict.fromkeys(member.tolist()) if n != EVERY_SET] or [DEFAULT_SET]:
        inside = usable & ((member == name) | (member == EVERY_SET))
        blocks = [np.flatnonzero(inside & (view == each)) for each in views]
        edges = tuple(np.cumsum([0, *map(len, blocks)]).tolist())
        if edges[-1]:
            columns = np.concatenate(blocks)
            about = [tuple(coordinate(table, c)[columns].tolist()) for c in ("name", "channel")]
            about.append(tuple(levels[columns].tolist()) if any(levels[columns]) else ())
            sets[name] = FeatureMatrix(values.take(columns, axis=1), edges, *about)
    return tuple(views), sets
