"""Writes a folder of further files beside a command's CSV file, and replaces nobody's work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion.storage import guard


def folder_beside(file: Path, content: str) -> Path:
    """Return the folder for a file's further `content`, as `calls_evidence` for `calls.csv`."""
    stem = Path(file.name.removesuffix(".gz")).stem
    return file.with_name(f"{stem}_{content}")


def free_folder(wanted: Path, force: bool) -> Path:
    """Return `wanted`, or its name with a number if writing there would replace anything."""
    names = (wanted.with_name(f"{wanted.name}_{n}") if n > 1 else wanted for n in count(1))
    return next(each for each in names if _is_free(each, force))


@contextmanager
def filling(folder: Path, command: str) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of the free `folder` once it is complete."""
    heading = f"The files that `{command}` wrote. It never replaces a folder with other content."
    with guard.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as place:
            (stage := Path(place, "files")).mkdir()
            yield stage
            guard.list_files(stage / guard.OUTPUT_LISTING, heading)
            shutil.rmtree(folder, ignore_errors=True)
            stage.rename(folder)


def _is_free(folder: Path, force: bool) -> bool:
    if folder.is_symlink() or folder.is_file():
        return False
    if not folder.exists() or not any(folder.iterdir()):
        return True
    return force and guard.changed_files(folder / guard.OUTPUT_LISTING) == []
