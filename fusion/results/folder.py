"""The run folder."""

import json
import os
import shutil
import tomllib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from fusion.errors import InputError, listed
from fusion.features.table import to_frame
from fusion.results import predictor
from fusion.results.archive import record_packed, record_parts
from fusion.results.record import Explanation, Record
from fusion.results.summary import FORMAT
from fusion.storage import read_arrays, write_arrays, write_csv
from fusion.study import Study

SUMMARY = "summary.json"
"""Written last, so a folder that has it is complete."""
RESUME = ".fusion-resume"
"""Holds the work of a run that has begun in the folder and has not finished."""
ARCHIVE = "result.npz"
STUDY = "study.toml"
HASHES = "input_hashes.csv"
FILES = (
    ARCHIVE,
    predictor.PREDICTOR,
    STUDY,
    "scores.csv",
    "predictions.csv",
    "features.csv",
    HASHES,
    "methods.md",
    "report.html",
    SUMMARY,
)


def check_free(
    folder: Path, force: bool, inputs: Iterable[Path] = (), files: Sequence[str] = FILES
) -> None:
    """Refuse a folder that a run must not be written to."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so a run cannot be written there. Choose a folder.")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"{nearest} cannot be written: permission denied. Choose another folder.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    own = _own_files(folder)
    if not (force or is_unfinished(folder)):
        raise InputError(
            f"{folder} holds {'a finished run' if own else 'other files'}. "
            "Choose another folder, or pass --force (force=True) to write there."
        )
    # A run may be repeated in place from its own study file, but needs its tables afterwards.
    replaced = {(folder / name).resolve() for name in files if name != STUDY}
    if taken := [path for path in inputs if path.resolve() in replaced]:
        raise InputError(
            f"The run would overwrite its own input {taken[0]}. Choose another folder."
        )
    _spare_others(folder, files, own)


def is_unfinished(folder: Path) -> bool:
    """Whether a run was interrupted there. Going on with it needs no `force`."""
    return (folder / RESUME).is_dir() and not (folder / SUMMARY).exists()


def write(record: Record, folder: Path, report: Callable[[Record, Path], None]) -> None:
    header, arrays = record_packed(record)
    study = record.study.to_toml(folder) if record.study else None
    with staged(folder, record.summary, study, header, arrays) as stage:
        write_csv(record.scores, stage / "scores.csv")
        write_csv(record.predictions, stage / "predictions.csv")
        write_csv(to_frame(record.features), stage / "features.csv")
        if record.provenance:
            write_csv(pd.DataFrame(record.provenance.inputs), stage / HASHES)
        write_explanations(record.explanations, stage)
        if not isinstance(record.kept, str):
            predictor.write(record.kept, stage / predictor.PREDICTOR)
        report(record, stage)


@contextmanager
def staged(
    folder: Path,
    summary: Mapping[str, Any],
    study: str | None,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
) -> Iterator[Path]:
    """A place beside `folder` to write a run, which moves in once it is whole. Other files stay.

    The summary and the study's text are added, and an archive that lists the run's files.
    """
    existing = folder.exists()
    stage = (folder if existing else folder.parent) / f".unfinished-{uuid.uuid4().hex}"
    try:
        stage.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Choose another.") from None
    try:
        yield stage
        if study:
            (stage / STUDY).write_text(study, encoding="utf-8")
        text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
        (stage / SUMMARY).write_text(text + "\n", encoding="utf-8")
        names = [ARCHIVE, *sorted(_files_in(stage), key=lambda name: (name == SUMMARY, name))]
        write_arrays(stage / ARCHIVE, {**header, "study": study, "files": names}, arrays)
        if existing:
            _move_in(stage, folder, names)
        else:
            stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def redraw(folder: Path, draw: Callable[[Path], None]) -> None:
    """Replace a finished run's files with those that `draw` writes, and list them as its own."""
    try:
        with TemporaryDirectory(prefix=".unfinished-", dir=folder) as place:
            draw(stage := Path(place))
            names, own = _files_in(stage), _own_files(folder)
            _spare_others(folder, names, own)
            if added := sorted(set(names) - own):
                header, arrays = read_arrays(folder / ARCHIVE)
                header["files"] += added
                write_arrays(folder / ARCHIVE, header, arrays)
            _move(stage, folder, names)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Copy the run to another place first."
        ) from None


def write_explanations(
    explanations: Mapping[str, Explanation], folder: Path, within: str = "explanations"
) -> None:
    for name, explanation in explanations.items():
        (folder / within).mkdir(exist_ok=True)
        if explanation.table is not None:
            write_csv(explanation.table, folder / within / f"{name}.csv")
        for kind, picture in explanation.pictures.items():
            (folder / within / f"{name}.{kind}").write_bytes(picture)


def opened(folder: Path) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    """The summary of a run of either kind, and its archive's header and arrays."""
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
    """Whether the run measures information, and compares no models."""
    return "comparisons" in summary and "best" not in summary


def read(folder: Path) -> Record:
    summary, header, arrays = opened(folder)
    if informs(summary):
        raise InputError(
            f"{folder} measures information, and holds no models or predictions. "
            "Open its report.html or information.csv."
        )
    parts = record_parts(header, arrays)
    study = None
    if header["study"]:  # The archive's copy, because the user may have edited the file since.
        study = Study.checked(tomllib.loads(header["study"])).within(folder).located()
    try:
        parts["kept"] = predictor.read(folder)
    except InputError as error:  # The results stand without it.
        parts["kept"] = str(error)
    return Record(summary=summary, study=study, **parts)


def _own_files(folder: Path) -> set[str]:
    """The files that an earlier run wrote into `folder`, by its own account."""
    try:
        names = read_arrays(folder / ARCHIVE)[0]["files"]
    except (ValueError, KeyError):
        return set()
    return {name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())}


def _spare_others(folder: Path, names: Iterable[str], own: set[str]) -> None:
    if others := [name for name in names if name not in own and (folder / name).exists()]:
        raise InputError(
            f"{folder} holds {listed(others)}, which no readable run there wrote and this run "
            "would overwrite. Move what you want to keep and delete the rest, or choose another "
            "folder."
        )


def _move_in(stage: Path, folder: Path, names: list[str]) -> None:
    own = _own_files(folder)
    _spare_others(folder, names, own)
    # Nothing of the earlier run may pass for part of this one.
    for name in sorted(own - {ARCHIVE}, key=lambda name: name != SUMMARY):
        (folder / name).unlink(missing_ok=True)
    _move(stage, folder, names)


def _files_in(stage: Path) -> list[str]:
    return [file.relative_to(stage).as_posix() for file in stage.rglob("*") if file.is_file()]


def _move(stage: Path, folder: Path, names: list[str]) -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(folder / name)
