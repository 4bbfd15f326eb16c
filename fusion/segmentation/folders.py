"""Output folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from fusion.errors import InputError, listed


def claim(out: str | Path, force: bool, marker: str, own: Collection[str]) -> Path:
    """The absolute path, if it is free or `force` replaces only an earlier output of this kind.

    Such an output holds the file `marker`, and nothing else but `own`.
    """
    folder = Path(out).resolve()
    parent = next(each for each in folder.parents if each.exists())
    if folder.is_file() or not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise InputError(f"A folder cannot be written at {out}. Choose another place.")
    if folder == Path.cwd():
        raise InputError("The output replaces its folder whole. Name a new one inside this one.")
    names = {each.name for each in folder.iterdir()} if folder.exists() else set()
    if others := names - {marker, *own} if marker in names else names:
        raise InputError(
            f"{out} holds other files ({listed(sorted(others), 3)}). Choose a new folder."
        )
    if names and not force:
        raise InputError(
            f"{out} holds an earlier result. Choose another folder, or pass --force (force=True)."
        )
    return folder


def work_folder(out: Path) -> Path:
    """Where unfinished work waits, until `staged` succeeds."""
    return out.with_name(f".{out.name}.unfinished")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder, which replaces `out` if the block succeeds."""
    work = work_folder(out)
    new, old = work / "new", work / "old"
    for each in (new, old):
        shutil.rmtree(each, ignore_errors=True)
    new.mkdir(parents=True)
    try:
        yield new
    except BaseException:
        shutil.rmtree(new)
        if not any(work.iterdir()):
            work.rmdir()
        raise
    if out.exists():
        out.rename(old)
    new.rename(out)
    shutil.rmtree(work)
