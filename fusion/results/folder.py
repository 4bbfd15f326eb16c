"""The run folder."""

import json
import os
import shutil
import tomllib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.errors import InputError, listed
from fusion.features.table import to_frame
from fusion.results import predictor
from fusion.results.provenance import Provenance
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
_FRAMES = ("scores", "predictions")
_ARRAYS = ("held_out", "features")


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
    header, arrays = _archive(record)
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
    parts: dict[str, Any] = {name: unpacked(name, header, arrays) for name in _FRAMES}
    parts["explanations"] = explanations_in(header, arrays)
    for name in _ARRAYS:
        about = header[name]
        coords = enumerate(about["coords"].items())
        parts[name] = DataArray(
            arrays[name],
            dims=about["dims"],
            coords={coord: (dims, arrays[f"{name}/{at}"]) for at, (coord, dims) in coords},
            attrs=about["attrs"],
        )
    if "train_only" not in parts["features"].coords:  # Release 0.1.0 did not store it.
        parts["features"].coords["train_only"] = "row", np.zeros(len(parts["features"]), bool)
    if stored := header.get("provenance"):
        parts["provenance"] = Provenance.read(stored)
    study = None
    if header["study"]:  # The archive's copy, because the user may have edited the file since.
        study = Study.checked(tomllib.loads(header["study"])).within(folder).located()
    try:
        parts["kept"] = predictor.read(folder)
    except InputError as error:  # The results stand without it.
        parts["kept"] = str(error)
    return Record(summary=summary, study=study, **parts)


def packed(
    tables: Mapping[str, pd.DataFrame], explanations: Mapping[str, Explanation]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tables again, with their types: CSV cannot tell the subject "007" from the number 7."""
    header: dict[str, Any] = {"format": FORMAT, "explanations": {}}
    arrays: dict[str, Any] = {}
    frames = dict(tables)
    for name, each in explanations.items():
        header["explanations"][name] = each.title, each.caption
        if each.table is not None:
            frames[f"explanations/{name}"] = each.table
        for kind, picture in each.pictures.items():
            arrays[f"explanations/{name}/{kind}"] = np.frombuffer(picture, np.uint8)
    for name, frame in frames.items():
        header[name] = list(frame.columns)
        arrays |= {f"{name}/{at}": _typed(frame[column]) for at, column in enumerate(frame)}
    return header, arrays


def explanations_in(header: Any, arrays: Any) -> dict[str, Explanation]:
    found = {}
    for name, (title, caption) in header["explanations"].items():
        place = f"explanations/{name}"
        table = unpacked(place, header, arrays) if place in header else None
        png, svg = (
            arrays[key].tobytes() if key in arrays else None
            for key in (f"{place}/png", f"{place}/svg")
        )
        found[name] = Explanation(title, caption, table, png, svg)
    return found


def _archive(record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    header, arrays = packed({name: getattr(record, name) for name in _FRAMES}, record.explanations)
    header["provenance"] = record.provenance and asdict(record.provenance)
    for name in _ARRAYS:
        array: DataArray = getattr(record, name)
        coords = array.coords.variables
        dims = {coord: variable.dims for coord, variable in coords.items()}
        header[name] = {"dims": array.dims, "coords": dims, "attrs": array.attrs}
        arrays[name] = array.values
        arrays |= {f"{name}/{at}": _typed(variable) for at, variable in enumerate(coords.values())}
    return header, arrays


def unpacked(name: str, header: Any, arrays: Any) -> pd.DataFrame:
    return pd.DataFrame({column: arrays[f"{name}/{at}"] for at, column in enumerate(header[name])})


def _typed(column: Any) -> Any:
    values = column.to_numpy()
    return values.astype(str) if values.dtype == object else values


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
