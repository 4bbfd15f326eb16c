"""Writes, redraws and reads the run folder."""

import json
import os
import shutil
import tomllib
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import pandas as pd
import tomli_w

from fusion.errors import InputError, listed
from fusion.features.table.schema import to_frame, units_of
from fusion.interfaces.attachment import Attachment
from fusion.interfaces.summary import Summary
from fusion.prediction import file as predictor
from fusion.results.archive import record_packed, record_parts
from fusion.results.migration import migrate
from fusion.results.ownership import ARCHIVE as ARCHIVE
from fusion.results.ownership import (
    EDITED,
    METHODS,
    UNKNOWN,
    own_files,
    spare_others,
    withdraw_summary,
    written_digests,
)
from fusion.results.ownership import STUDY as STUDY
from fusion.results.ownership import SUMMARY as SUMMARY
from fusion.results.record import Explanation, RunData
from fusion.results.summary import FORMAT
from fusion.storage import guard, read_arrays, write_arrays, write_csv
from fusion.storage.paths import conceal_paths, reveal_paths, without_folders_in_notes
from fusion.study import Study

RESUME = ".fusion-resume"
"""The folder, inside a run folder, that holds the work of a run that has not finished."""
RESOLVED_STUDY = "study.resolved.toml"
"""The run writes its study here if `STUDY` is the user's own file, from which it was made."""
HASHES = "input_hashes.csv"
UNITS = "feature_units.csv"
FILES = (
    ARCHIVE,
    predictor.PREDICTOR,
    STUDY,
    "scores.csv",
    "predictions.csv",
    "features.csv",
    UNITS,
    HASHES,
    METHODS,
    "report.html",
    SUMMARY,
)


def check_free(
    folder: Path, force: bool, inputs: Iterable[Path] = (), files: Sequence[str] = FILES
) -> None:
    """Refuse a folder that a run must not or cannot be written to."""
    guard.check_writable(folder)
    if not folder.exists() or not any(folder.iterdir()):
        return
    own = own_files(folder)
    if not (force or is_unfinished(folder)):
        raise InputError(
            f"{folder} holds {'a finished run' if own else 'other files'}. "
            "Choose another folder, or pass --force (force=True) to write there."
        )
    guard.check_outputs((folder / name for name in sorted({*files, *own})), inputs)
    spare_others(folder, files, own)


def is_unfinished(folder: Path) -> bool:
    """Return whether a run was interrupted in the folder. Resuming it needs no `force`."""
    begun = os.path.isdir(folder / RESUME)  # noqa: PTH112 (it never raises)
    return begun and not (folder / SUMMARY).exists()


def holds_edited_study(folder: Path, study: Study) -> bool:
    """Return whether `study` is the study file of the run in `folder`, as the user edited it."""
    if digest := written_digests(folder).get(STUDY):
        with suppress(InputError):
            edited = guard.find_edited(folder, {STUDY: digest})
            return bool(edited) and Study.read(folder / STUDY).located() == study
    return False


def write(
    record: RunData, folder: Path, report: Callable[[RunData, Path], None], keep_study: bool = False
) -> None:
    """Write a whole run into `folder`. With `keep_study`, its study file stays as it is."""
    record = shareable(record)
    header, arrays = record_packed(record)
    study = record.study.to_toml(folder) if record.study else None
    with staged(folder, record.summary, study, header, arrays, keep_study) as stage:
        write_csv(record.scores, stage / "scores.csv")
        write_csv(record.predictions, stage / "predictions.csv")
        write_csv(to_frame(record.features), stage / "features.csv")
        if units := units_of(record.features):
            write_csv(pd.DataFrame(list(units.items()), columns=["feature", "unit"]), stage / UNITS)
        if record.provenance.inputs:
            write_csv(pd.DataFrame(record.provenance.inputs), stage / HASHES)
        write_explanations(record.explanations, stage)
        write_files(record.files, stage)
        if not isinstance(record.kept, str):
            predictor.write(record.kept, stage / predictor.PREDICTOR, folder)
        report(record, stage)


def shareable(record: RunData) -> RunData:
    """Return the record without the folders that its notes and reasons may mention."""
    attrs = without_folders_in_notes(record.features.attrs)
    return replace(
        record,
        summary=cast(Summary, without_folders_in_notes(record.summary)),
        features=record.features.assign_attrs(attrs),
    )


@contextmanager
def staged(
    folder: Path,
    summary: Mapping[str, Any],
    study: str | None,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
    keep_study: bool = False,
) -> Iterator[Path]:
    """Yield a temporary folder for a run, and move the run into `folder` once it is whole.

    The summary and the study's text are added, and an archive that lists the run's files.
    """
    existing = folder.exists()
    stage = (folder if existing else folder.parent) / f".unfinished-{uuid.uuid4().hex}"
    try:
        with guard.writing(folder):
            stage.mkdir(parents=True)
            yield stage
            if study:
                (stage / (RESOLVED_STUDY if keep_study else STUDY)).write_text(study, "utf-8")
                study = tomli_w.dumps(conceal_paths(tomllib.loads(study), folder))
            text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
            (stage / SUMMARY).write_text(text + "\n", encoding="utf-8")
            digests, stays = guard.digest_files(stage), {STUDY: EDITED} if keep_study else {}
            names = [ARCHIVE, *(name for name in digests if name != SUMMARY), SUMMARY]
            contents = {"study": study, "files": [*names, *stays], "digests": digests | stays}
            write_arrays(stage / ARCHIVE, {**header, **contents}, arrays)
            if existing:
                _move_in(stage, folder, names, stays)
            else:
                stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def redraw(folder: Path, draw: Callable[[Path], None]) -> None:
    """Replace a finished run's files with those that `draw` writes, and list them as its own.

    A file that the user has edited stays as it is.
    """
    with guard.writing(folder), TemporaryDirectory(prefix=".unfinished-", dir=folder) as place:
        draw(stage := Path(place))
        drawn, own, written = guard.digest_files(stage), own_files(folder), written_digests(folder)
        spare_others(folder, drawn, own)
        changed = guard.find_edited(folder, {name: written[name] for name in drawn if name in own})
        doubtful = [name for name in changed if written[name] == UNKNOWN]
        edited = [name for name in changed if name not in doubtful]
        fresh = {name: digest for name, digest in drawn.items() if name not in edited}
        guard.check_outputs(folder / name for name in (ARCHIVE, *fresh))
        header, arrays = read_arrays(folder / ARCHIVE)
        if header.get("digests") != (digests := written | fresh):
            files = [*header["files"], *sorted(fresh.keys() - own)]
            write_arrays(folder / ARCHIVE, header | {"files": files, "digests": digests}, arrays)
        with guard.keeping(folder / name for name in doubtful):
            _move(stage, folder, fresh)
    if edited:
        guard.tell(
            f"Your edits to {listed(edited)} in {folder} were left as they are. To have such a "
            "file written afresh, rename it and draw the report again."
        )


def write_explanations(
    explanations: Mapping[str, Explanation], folder: Path, within: str = "explanations"
) -> None:
    for name, explanation in explanations.items():
        (folder / within).mkdir(exist_ok=True)
        if explanation.table is not None:
            write_csv(explanation.table, folder / within / f"{name}.csv")
        for kind, picture in explanation.pictures.items():
            (folder / within / f"{name}.{kind}").write_bytes(picture)


def write_files(files: Mapping[str, Attachment], folder: Path) -> None:
    for name, file in files.items():
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The run is damaged: it holds a file called {name}. Run it again.")
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(file.content)


def opened(folder: Path) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    """Read the summary of either kind of run, and its archive's header and arrays."""
    if not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} is not a finished run: it has no {SUMMARY}. Check the path.")
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
        if summary["format"] != FORMAT:
            raise InputError(
                f"{folder} has format {summary['format']}, and this release reads format {FORMAT}. "
                "Upgrade fusion."
            )
        return summary, *read_arrays(folder / ARCHIVE)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is damaged ({error}). Copy it again, or run again.") from None


def informs(summary: Mapping[str, Any]) -> bool:
    """Return whether the run measures information, and compares no models."""
    return "comparisons" in summary and "best" not in summary


def measures_robustness(summary: Mapping[str, Any]) -> bool:
    """Return whether the run measures robustness, and compares no models."""
    return "robustness" in summary and "best" not in summary


def read(folder: Path) -> RunData:
    summary, header, arrays = opened(folder)
    if informs(summary):
        raise InputError(
            f"{folder} measures information, and holds no models or predictions. "
            "Open its report.html or information.csv."
        )
    if measures_robustness(summary):
        raise InputError(
            f"{folder} measures robustness, and holds no models or predictions. "
            "Open its report.html or explanations/icc.csv."
        )
    parts = record_parts(header, arrays)
    study = None
    if header["study"]:  # The archive's copy, because the user may have edited the file since.
        study = archived_study(header["study"], folder)
    try:
        parts["kept"] = predictor.read(folder)
    except InputError as error:  # The results stand without it.
        parts["kept"] = str(error)
    return RunData(**migrate(summary, study, parts))


def archived_study(text: str, folder: Path) -> Study:
    """Return the study that the archive of the run in `folder` holds as `text`."""
    return Study.checked(reveal_paths(tomllib.loads(text), folder)).within(folder).located()


def _move_in(stage: Path, folder: Path, names: list[str], stays: Collection[str]) -> None:
    own = own_files(folder) - set(stays)
    spare_others(folder, names, own)
    withdraw_summary(folder)
    edited = own.intersection(guard.find_edited(folder, written_digests(folder)))
    # Nothing of the earlier run may pass for part of this one.
    for name in own - edited - {ARCHIVE}:
        (folder / name).unlink(missing_ok=True)
    for name in sorted(edited.difference(names)):
        guard.set_aside(folder / name)
    with guard.keeping(folder / name for name in sorted(edited.intersection(names))):
        _move(stage, folder, names)


def _move(stage: Path, folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(folder / name)
