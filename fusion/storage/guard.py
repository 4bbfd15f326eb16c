"""Keeps outputs from replacing inputs or users' edits, and finds out early if they can be written.

Every command that writes goes through these functions.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import file_digest
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from fusion.errors import InputError, disk_is_full

OUTPUT_LISTING = "fusion-output.txt"
"""Lists the files of a folder of evidence maps, which no search for images enters."""
_KEPT = re.compile(r"\.kept(-\d+)?(\.[^./]*)?$")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse to write the files `outputs` if one of them is an input or is read-only.

    An input may be a folder, which stands for every file in it. `inputs` is gone through only if
    some output exists already, so it may be a generator that is costly to run.
    """
    outputs = list(outputs)
    existing = [file for file in outputs if _identity(file)]
    # Files are compared by identity, so links and other spellings of a path make no difference.
    places = {
        _identity(each): file for file in existing for each in (file, *file.resolve().parents)
    }
    for path in inputs if existing else ():
        if (identity := _identity(path)) and identity in places:
            raise InputError(
                f"By writing {places[identity]}, the command would overwrite its own input "
                f"{path}. Choose another place with --out."
            )
    for folder in dict.fromkeys(file.parent.absolute() for file in outputs):
        check_writable(folder)
    for file in existing:
        if not os.access(file, os.W_OK):
            raise InputError(_describe_unwritable(file, "it is read-only"))


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be created or written to. It is tried, and left as it was."""
    start = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if _identity(start) and not start.is_dir():
        raise InputError(f"{start} is a file, so nothing can be written there. Choose a folder.")
    with writing(folder), TemporaryFile(dir=start), os.scandir(start):
        pass


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Turn the system's refusal to write `output` inside the block into one plain message."""
    try:
        yield
    except OSError as error:
        if disk_is_full(error) or not error.strerror:
            raise
        raise InputError(_describe_unwritable(output, error.strerror.lower())) from error


def digest_files(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of every file under `folder`, by its path from there."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): content_digest(file) for file in files}


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def find_edited(folder: Path, written: Mapping[str, str]) -> list[str]:
    """Return the names in `written` of the files that no longer have the digest given there."""
    present = (name for name in written if (folder / name).is_file())
    return [name for name in present if content_digest(folder / name) != written[name]]


def list_files(listing: Path, heading: str) -> None:
    """Write `listing` with the digest of each file in its folder, for `changed_files`."""
    lines = [
        f"{digest}  {name}"
        for name, digest in digest_files(listing.parent).items()
        if name != listing.name and not _KEPT.search(name)
    ]
    listing.write_text("\n".join([f"# {heading}", *lines, ""]), encoding="utf-8")


def changed_files(listing: Path) -> list[Path] | None:
    """Return the files that were edited or added since `list_files`, or None without a list."""
    text = listing.read_text(encoding="utf-8", errors="replace") if listing.is_file() else ""
    written = {name: digest for digest, name in re.findall(r"(?m)^([0-9a-f]{64})  (.+)$", text)}
    if not written:
        return None
    return [
        listing.parent / name
        for name, digest in digest_files(listing.parent).items()
        if name != listing.name and written.get(name) != digest
    ]


@contextmanager
def keeping(files: Iterable[Path]) -> Iterator[None]:
    """Let the block write new files in place of `files`, without losing what those hold.

    `methods.md` moves to `methods.kept.md`. It moves back if the block leaves its place empty,
    and is dropped if the block writes the same bytes there. Otherwise the user is told of it.
    """
    moved = {}
    try:
        for file in filter(os.path.lexists, files):
            moved[file] = file.rename(_unused_name(file))
        yield
    finally:
        for file, kept in moved.items():
            if not file.exists():
                kept.rename(file)
            elif kept.is_file() and content_digest(kept) == content_digest(file):
                kept.unlink()
            else:
                _tell_kept(file, kept)


def set_aside(path: Path) -> None:
    """Rename a file or folder that may hold edits as `keeping` does, and never move it back."""
    _tell_kept(path, path.rename(_unused_name(path)))


def tell(note: str) -> None:
    """Show a note on standard error, unless the program has set up logging of its own."""
    logging.getLogger("fusion").warning("Note: %s", note)


def _unused_name(path: Path) -> Path:
    """Return a free name beside `path` under which to keep what it holds now."""
    marks = ("kept" if number == 1 else f"kept-{number}" for number in count(1))
    names = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
    return next(name for name in names if not os.path.lexists(name))


def _tell_kept(path: Path, kept: Path) -> None:
    tell(f"The earlier {path} may hold your edits, so it was kept as {kept.name}.")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _describe_unwritable(output: Path, cause: str) -> str:
    return f"{output} cannot be written: {cause}. Make it writable, or write somewhere else."
