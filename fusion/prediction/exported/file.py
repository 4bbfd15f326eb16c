"""The file of an exported predictor, which is JSON so that its owner can read all that it holds."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import fusion
from fusion.errors import InputError
from fusion.prediction import file as run_predictor
from fusion.prediction.exported.content import Content, predictor_of
from fusion.prediction.exported.setting_files import FilesBeside, folder_beside
from fusion.prediction.file import SavedPredictor
from fusion.storage import guard, replacing

KIND, FORMAT = "fusion export", 1


def outputs_of(content: Content, file: Path) -> dict[Path, bytes]:
    """Return the bytes of the predictor's file, after those of the files that go beside it."""
    values = {"kind": KIND, "format": FORMAT, "version": fusion.__version__, **content.values}
    values = {name: each for name, each in values.items() if name != "sha256"}
    text = json.dumps(values | {"sha256": _digest(values)}, indent=1, ensure_ascii=False)
    beside = {folder_beside(file) / name: each for name, each in content.files.items()}
    return {**beside, file: f"{text}\n".encode()}


def write(outputs: Mapping[Path, bytes]) -> None:
    for file, content in outputs.items():
        with guard.writing(file):
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as temporary:
                temporary.write_bytes(content)


def is_export(path: Path) -> bool:
    """Tell an exported file, even a damaged one, from anything else."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return KIND.encode() in file.read(200).replace(b"\0", b"")


def read(file: Path) -> Content:
    """Read an exported file. It may have been saved again with other spacing or encoding."""
    if not is_export(file):
        raise InputError(f"{file} is no file that `fusion export` wrote. Check the path.")
    try:
        values = json.loads(file.read_bytes())
        if values["format"] != FORMAT:
            raise InputError(
                f"{file} has format {values['format']}, and this release reads format {FORMAT}. "
                "Upgrade fusion."
            )
        is_intact = values.pop("sha256") == _digest(values)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        is_intact = False
    if not is_intact:
        raise InputError(
            f"{file} is damaged, or has been edited, so its score and its equation no longer hold. "
            "Copy it again, or export again."
        )
    folder = folder_beside(file).absolute()
    large = {name: str(folder / name) for name in values["large_files"]}
    return Content(values, FilesBeside(folder, values["reading"]["files"]), large)


def read_predictor(path: Path) -> SavedPredictor:
    """Read an exported file, a run folder's predictor, or that predictor's own file."""
    return predictor_of(read(path)) if is_export(path) else run_predictor.read(path)


def _digest(values: Mapping[str, Any]) -> str:
    return sha256(json.dumps(values).encode()).hexdigest()
