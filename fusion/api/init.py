"""Proposes a manifest and a study file for a folder of images."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from fusion.cohort.discovery.headers import name_channels, propose_modalities
from fusion.cohort.discovery.layout import Item, ProposedManifest
from fusion.cohort.discovery.names.pattern import Pattern
from fusion.cohort.discovery.propose_manifest import doubts_on_subjects, propose_manifest
from fusion.cohort.discovery.series import link
from fusion.cohort.discovery.sheets.propose_columns import propose_columns
from fusion.cohort.discovery.sheets.propose_tables import propose_tables
from fusion.cohort.discovery.study_text import write_study
from fusion.cohort.discovery.walk import SORTED_SERIES
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.tables.read import read_sheet
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed
from fusion.storage import guard, replacing, write_csv
from fusion.tasks.failures import blaming_plugins

_FIRST = ("Samples", "Subjects", "Classes", "Outcome", "Batches", "Channels", "Modalities", "Masks")


@dataclass(frozen=True)
class Proposal:
    """The files that `init` wrote, and what it could and could not infer."""

    manifest: Path
    study: Path
    inferred: dict[str, str]
    """What was found of samples, channels, masks, classes, subjects and tables."""
    unresolved: list[str]
    """What the user has yet to fill in or decide."""
    guesses: frozenset[str] = frozenset()
    """The keys of `inferred` that rest on a guess, and should be checked."""


@blaming_plugins()
def init(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    pattern: str | None = None,
    mask: str | None = None,
    force: bool = False,
) -> Proposal:
    """Write `manifest.csv` and `study.toml` for a folder of images.

    Samples, channels, masks, classes, subjects and batches are inferred from the names of files and
    folders, from DICOM tags, and from the headers and pixels of a few files. A sheet or a plate map
    in or beside the folder is joined, and one of its columns is proposed for a label that the names
    do not show. Subjects and labels that nothing shows are left empty.

    Parameters
    ----------
    folder : str or Path
        The folder that holds the images, in subfolders or not.
    out : str or Path, optional
        The folder to write to. By default, `folder`.
    pattern : str, optional
        What the parts of the images' names mean, as in "{date}_{subject}_FOV{field}.tif". The
        blanks are `subject`, `label`, `channel`, `field`, `date`, `batch`, `plate`, `well` and
        `visit`, and `*` stands for anything. What it does not name is still inferred.
    mask : str, optional
        The structure to measure where several were outlined, such as "GTV-1". Wildcards work.
    force : bool
        Whether to replace the two files. An earlier one that differs is kept beside the new one, as
        `manifest.kept.csv` or `study.kept.toml`.

    Returns
    -------
    Proposal
        The paths of the `manifest` and the `study`, what was `inferred`, which of that are
        `guesses`, and what is `unresolved`.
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
    readers, parsed = Readers.installed(), None if pattern is None else Pattern.parse(pattern)
    layout, unsorted = propose_manifest(folder, out, readers, parsed, mask)
    name_channels(layout, readers)
    modalities = propose_modalities(layout, readers)
    others = [f for f in layout.passed_over if f.suffix and not f.match("manifest.*csv")]

    def write_manifest() -> Sheet:
        write_csv(_manifest_table(layout, out), manifest)
        return read_sheet(manifest)

    # Filling in subjects and labels is work that even `force` must not throw away.
    with guard.writing(out), guard.keeping([manifest, study]):
        out.mkdir(parents=True, exist_ok=True)
        for series in unsorted:
            link(series)
        tables = propose_tables(layout, write_manifest, folder, others)
        own = {
            name: cells
            for role in ("plate", "batch", "date")
            for name, cells in layout.columns.items()
            if name in (role, f"image_{role}")
        }
        chosen = propose_columns(layout, tables.columns, own)
        table = _manifest_table(layout, out)
        if chosen.has_outcome and chosen.label != "label" and not any(table["label"]):
            del table["label"]
        write_csv(table, manifest)
        files = [_path_from_study(file, out) for file in tables.files]
        with replacing(study) as temporary:
            text = write_study(layout, chosen, files, list(tables.columns), modalities)
            temporary.write_text(text, encoding="utf-8")
    doubts = [*layout.unresolved, *doubts_on_subjects(layout, not chosen.has_outcome)]
    if visits := layout.visits():
        doubts.append(
            f"The names show visits: {listed(sorted(set(visits) - {''}), 5)}. All are used alike, "
            'unless you add visit = "visit" under [cohort] for their change, or retest = "visit" '
            "under [robustness] for repeat scans."
        )
    if unsorted:
        layout.say("Sorted", f"{len(unsorted):,} series, as folders of links in {SORTED_SERIES}")
    if unused := [file.name for file in others if file not in (*tables.files, *tables.copied)]:
        layout.say("Passed over", listed(unused, 5))
    found = {topic: layout.inferred[topic] for topic in _FIRST if topic in layout.inferred}
    return Proposal(manifest, study, found | layout.inferred, doubts, frozenset(layout.guesses))


def _manifest_table(layout: ProposedManifest, out: Path) -> pd.DataFrame:
    start = out.absolute()
    folder_of = cache(lambda folder: _path_from(folder, start) + "/")

    def cell(item: Item) -> str:
        path = (folder_of(item.path.parent) + item.path.name).removeprefix("./") or "."
        return f"{path}#{item.part}" if item.part else path

    names = pd.DataFrame(
        {"sample": row.sample, "subject": row.subject, "label": row.label} for row in layout.rows
    )
    files = pd.DataFrame({c: cell(item) for c, item in row.files.items()} for row in layout.rows)
    further = layout.columns | ({"visit": visits} if (visits := layout.visits()) else {})
    further = {name: cells for name, cells in further.items() if name not in files}
    return pd.concat([names, pd.DataFrame(further, index=names.index), files], axis=1)


def _path_from(file: Path, start: Path) -> str:
    file = file.resolve() if ".." in file.parts else file.absolute()
    return (file.relative_to(start) if file.is_relative_to(start) else file).as_posix()


def _path_from_study(file: Path, out: Path) -> str:
    beside = out.resolve().parent
    if file.is_relative_to(beside) and not file.is_relative_to(out.resolve()):
        return f"../{file.relative_to(beside).as_posix()}"
    return _path_from(file, out.absolute())
