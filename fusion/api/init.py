"""Proposes a manifest and a study file for a folder of images."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fusion.cohort.discovery.propose_manifest import infer_layout
from fusion.cohort.discovery.walk import find_items
from fusion.cohort.images.read import Readers
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError, listed
from fusion.storage import guard, replacing, write_csv
from fusion.tasks.failures import blaming_plugins

_STUDY = """\
# Proposed from file and folder names. Next: `fusion check`, then `fusion run`, on this file.
format = 1

[cohort]
manifest = "manifest.csv"
label = "label"
# Whose sample each row is. Only if no two rows can be from one patient, animal or donor,
# replace the next line with: subject_per_row = true
subject = "subject"
# axes = "zyx"     # For stacks that do not say what their pages are: "zyx" or "cyx".
# mask_label = 1   # For masks with several labels or structures: a number or a name.

# `fusion plugins list` shows what can be named under [features] and [compare].
[compare]
# folds = 5
"""


@dataclass(frozen=True)
class Proposal:
    """The files that `init` wrote, and what it could and could not infer."""

    manifest: Path
    study: Path
    inferred: dict[str, str]
    """What was found of samples, channels, masks, classes and subjects."""
    unresolved: list[str]
    """What the user has yet to fill in or decide."""


@blaming_plugins()
def init(folder: str | Path, out: str | Path | None = None, *, force: bool = False) -> Proposal:
    """Write `manifest.csv` and `study.toml` for a folder of images.

    Samples, channels, masks, classes and subjects are inferred from the names of files and folders.
    Subjects and labels that the names do not show are left empty.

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
    items, others = find_items(folder, Readers.installed())
    if all(item.is_mask for item in items):
        only_masks = ", only masks" if items else ""
        raise InputError(
            f"{folder} holds no images that can be read{only_masks}. For tables "
            "of features, use `fusion compare TABLE --view NAME=GLOB`."
        )
    layout = infer_layout(items)
    others = [file for file in others if file.name != manifest.name and file.suffix]
    if others:
        tables = any(file.name.lower().endswith(SUFFIXES) for file in others)
        layout.inferred["Passed over"] = listed((file.name for file in others), 5) + (
            ". Tables are not searched for labels or subjects" if tables else ""
        )

    start = out.absolute()

    def cell(file: Path) -> str:
        file = file.resolve() if ".." in file.parts else file.absolute()
        return (file.relative_to(start) if file.is_relative_to(start) else file).as_posix()

    frame = pd.DataFrame(
        {"sample": row.sample, "subject": row.subject, "label": row.label}
        | {column: cell(file) for column, file in row.files.items()}
        for row in layout.rows
    )
    # Filling in subjects and labels is work that even `force` must not throw away.
    with guard.writing(out), guard.keeping([manifest, study]):
        out.mkdir(parents=True, exist_ok=True)
        write_csv(frame, manifest)
        with replacing(study) as temporary:
            temporary.write_text(_STUDY, encoding="utf-8")
    return Proposal(manifest, study, layout.inferred, layout.unresolved)
