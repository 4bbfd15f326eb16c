"""Proposes a manifest and a study file for a folder of images."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

import pandas as pd
import tomli_w

from fusion.cohort.discovery.label_images import (
    are_label_images,
    image_and_labels,
    without_by_products,
)
from fusion.cohort.discovery.propose_manifest import COMPARTMENTS, ProposedManifest, infer_layout
from fusion.cohort.discovery.propose_modalities import propose_modalities
from fusion.cohort.discovery.propose_tables import ProposedTables, propose_tables
from fusion.cohort.discovery.walk import find_items
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError, listed
from fusion.registry import defaults
from fusion.storage import guard, replacing, write_csv
from fusion.tasks.failures import blaming_plugins

_STUDY = """\
# Proposed from file and folder names. Next: `fusion check`, then `fusion run`, on this file.
format = 1

[cohort]
manifest = "manifest.csv"
{tables}{outcome}\
# Whose sample each row is. Only if no two rows can be from one patient, animal or donor,
# replace the next line with: subject_per_row = true
subject = "subject"
# axes = "zyx"     # For stacks that do not say what their pages are: "zyx" or "cyx".
{labels}{columns}
# `fusion plugins list` shows what can be named under [features] and [compare].
[compare]
# folds = 5
{reference}"""
_ONE_LABEL = """\
# mask_label = 1   # For masks with several labels or structures: a number or a name.
"""
_ALL_LABELS = 'mask_label = "all"   # The masks are label images, so each label is an object.\n'
_CLINICAL_VIEW = """\
# [views]
# clinical = ["age", "sex"]   # Only what was known when the images were taken.
"""
_REFERENCE = '# reference = "clinical"   # Asks whether the images add to that view.\n'


@dataclass(frozen=True)
class Proposal:
    """The files that `init` wrote, and what it could and could not infer."""

    manifest: Path
    study: Path
    inferred: dict[str, str]
    """What was found of samples, channels, masks, classes, subjects and tables."""
    unresolved: list[str]
    """What the user has yet to fill in or decide."""


@blaming_plugins()
def init(folder: str | Path, out: str | Path | None = None, *, force: bool = False) -> Proposal:
    """Write `manifest.csv` and `study.toml` for a folder of images.

    Samples, channels, masks, classes and subjects are inferred from the names of files and folders.
    Subjects and labels that the names do not show are left empty. A sheet in or beside the folder
    that names the subjects is proposed as a further table, and one of its columns, as a guess, for
    a label that the names do not show.

    Parameters
    ----------
    folder : str or Path
        The folder that holds the images, in subfolders or not.
    out : str or Path, optional
        The folder to write to. By default, `folder`.
    force : bool
        Whether to replace the two files. An earlier one that differs is kept beside the new one, as
        `manifest.kept.csv` or `study.kept.toml`.

    Returns
    -------
    Proposal
        The paths of the `manifest` and the `study`, what was `inferred`, and what is `unresolved`.
    """
    folder = Path(folder)
    out = folder if out is None else Path(out)
    manifest, study = out / "manifest.csv", out / "study.toml"
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the images.")
    guard.check_outputs([manifest, study])
    if not force and (taken := [file for file in (manifest, study) if file.exists()]):
        raise InputError(
            f"That would replace {listed(taken)}. Write elsewhere with --out, or pass --force."
        )
    items, others = find_items(folder, readers := Readers.installed())
    items, by_products = without_by_products(items)
    if all(item.is_mask for item in items):
        only_masks = ", only masks" if items else ""
        raise InputError(
            f"{folder} holds no images that can be read{only_masks}. For tables "
            "of features, use `fusion compare TABLE --view NAME=GLOB`."
        )
    layout = infer_layout(items)
    others = [file for file in others if file.name != manifest.name and file.suffix]
    has_objects = are_label_images([item.path for item in items if item.is_mask], readers)
    alone = {row.sample: row.files["image"] for row in layout.rows if row.files.keys() == {"image"}}
    arrays = {name: two for name, file in alone.items() if (two := image_and_labels(file, readers))}
    if arrays:
        layout.inferred["Masks"] = f"mask ({len(arrays):,}), inside the images' files"
    if modalities := propose_modalities(layout):
        uses = (f"{each['use']} for {name}" for name, each in modalities.items())
        layout.inferred["Modalities"] = listed(uses, 5)
    start = out.absolute()

    def cell(file: Path) -> str:
        file = file.resolve() if ".." in file.parts else file.absolute()
        return (file.relative_to(start) if file.is_relative_to(start) else file).as_posix()

    def path_from_study(file: Path) -> str:
        beside = out.resolve().parent
        if file.is_relative_to(beside) and not file.is_relative_to(out.resolve()):
            return f"../{file.relative_to(beside).as_posix()}"
        return cell(file)

    def write_manifest() -> None:
        frame = pd.DataFrame(
            {"sample": row.sample, "subject": row.subject, "label": row.label}
            | {column: cell(file) for column, file in row.files.items()}
            | {
                column: f"{cell(row.files['image'])}#{name}"
                for column, name in zip(("image", "mask"), arrays.get(row.sample, ()), strict=False)
            }
            for row in layout.rows
        )
        if (visits := layout.visits()) and "visit" not in frame:
            frame.insert(3, "visit", visits)
        write_csv(frame, manifest)

    # Filling in subjects and labels is work that even `force` must not throw away.
    with guard.writing(out), guard.keeping([manifest, study]):
        out.mkdir(parents=True, exist_ok=True)
        write_manifest()
        tables = propose_tables(layout, manifest, folder, others)
        if tables.files:  # They may have given the subjects.
            write_manifest()
        with replacing(study) as temporary:
            text = _write_study(tables, list(map(path_from_study, tables.files)), has_objects)
            text += "\n" + tomli_w.dumps({"modalities": modalities}) if modalities else ""
            text += _write_cell_step(layout, has_objects)
            temporary.write_text(text + _write_readers(layout), encoding="utf-8")
    if visits := layout.visits():
        layout.unresolved.append(
            f"The names show visits: {listed(sorted(set(visits) - {''}), 5)}. All are used alike, "
            'unless you add visit = "visit" under [cohort] for their change, or retest = "visit" '
            "under [robustness] for repeat scans."
        )
    if unused := [file.name for file in (*others, *by_products) if file not in tables.files]:
        layout.inferred["Passed over"] = listed(unused, 5)
    return Proposal(manifest, study, layout.inferred, layout.unresolved)


def _write_study(tables: ProposedTables, files: list[str], has_objects: bool) -> str:
    """Return the text of the study file. `files` are the tables' paths from its folder."""
    outcome, labels = _write_outcome(tables), _ALL_LABELS if has_objects else _ONE_LABEL
    if not files:
        return _STUDY.format(tables="", outcome=outcome, labels=labels, columns="", reference="")
    columns = _comment(
        "The tables' columns are used only where you name them: as `covariates` above, or as "
        f"features under [views]. They are: {_quote(tables.columns, 40)}."
    )
    return _STUDY.format(
        tables=tomli_w.dumps({"tables": files}),
        outcome=outcome,
        labels=labels,
        columns=f"\n{columns}{_CLINICAL_VIEW}",
        reference=_REFERENCE,
    )


def _write_cell_step(layout: ProposedManifest, has_objects: bool) -> str:
    """Return the step that gives a row for each cell, as a comment unless masks are named so."""
    are_cells = any(COMPARTMENTS.keys() & row.files.keys() for row in layout.rows)
    if not (are_cells or has_objects):
        return ""
    lines = "[[steps]]   # A row for each cell of the masks.", f'use = "{defaults("cells")[0]}"'
    return "\n" + "".join(f"{'' if are_cells else '# '}{line}\n" for line in lines)


def _write_readers(layout: ProposedManifest) -> str:
    """Return the section that keeps further readers' masks for their agreement with the first."""
    filled = {column for row in layout.rows for column in row.files}
    further = {
        first: own
        for first, columns in layout.second_reader.items()
        if first in filled and (own := sorted(filled.intersection(columns)))
    }
    return "\n" + tomli_w.dumps({"robustness": {"second_reader": further}}) if further else ""


def _write_outcome(tables: ProposedTables) -> str:
    """Return the lines that name the label or the time to an event, with the other choices."""
    times = [f"{duration!r} with {event!r}" for duration, event in tables.endpoints]
    if tables.is_timed:
        duration, event = tables.endpoints[0]
        keys, rivals = {"duration": duration, "event": event}, times[1:]
    else:
        label, *others = tables.labels or ["label"]
        keys, rivals = {"label": label}, list(map(repr, others))
    lines = tomli_w.dumps(keys)
    if tables.labels or tables.is_timed:
        also = f" It could also be: {listed(rivals, 5)}." if rivals else ""
        lines = _comment(f"A GUESS, from the headers: check it.{also}") + lines
    if times and not tables.is_timed:
        advice = "For a time to an event, replace `label` with `duration` and `event`"
        lines += _comment(f"{advice}: {listed(times, 5)}.")
    return lines


def _quote(headers: list[str], most: int) -> str:
    return listed(map(repr, headers), most)


def _comment(text: str) -> str:
    return fill(text, 100, initial_indent="# ", subsequent_indent="# ") + "\n"
