"""Finds which files in a folder a run wrote, and which of those the user has edited since."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fusion.errors import InputError, listed
from fusion.storage import read_header
from fusion.storage.guard import content_digest, find_edited, set_aside

SUMMARY = "summary.json"
"""The summary is written last, so a folder that has it is complete."""
ARCHIVE = "result.npz"
STUDY = "study.toml"
METHODS = "methods.md"

EDITED, UNKNOWN = "edited", "unknown"
"""Placeholders for the digest of a file that was edited, or that may have been."""
_SAME_RUN_SECONDS = 1


def own_files(folder: Path) -> set[str]:
    """Return the files that an earlier run's archive says that it wrote into `folder`."""
    return _listed_in(_header(folder), folder)


def written_digests(folder: Path) -> dict[str, str]:
    """Return the SHA-256 that each of the run's files had when the run wrote it.

    The archive has none, since it holds them. Nor has the summary of release 0.2.0.
    """
    header = _header(folder)
    recorded = header.get("digests", {})
    names = _listed_in(header, folder) - ({ARCHIVE, SUMMARY} - recorded.keys())
    return {
        name: recorded.get(name) or _guess_digest(folder, name, header) for name in sorted(names)
    }


def withdraw_summary(folder: Path) -> None:
    """Make the run in `folder` count as unfinished. A summary that was edited is kept."""
    digest = written_digests(folder).get(SUMMARY)
    if digest and find_edited(folder, {SUMMARY: digest}):
        set_aside(folder / SUMMARY)
    (folder / SUMMARY).unlink(missing_ok=True)


def spare_others(folder: Path, names: Iterable[str], own: set[str]) -> None:
    """Refuse to write `names` if that would overwrite a file that is not among the run's `own`."""
    if others := [name for name in names if name not in own and (folder / name).exists()]:
        raise InputError(
            f"{folder} holds {listed(others)}, which no readable run there wrote and this run "
            "would overwrite. Move what you want to keep and delete the rest, or choose another "
            "folder."
        )


def check_replaceable(file: Path, force: bool) -> None:
    """Refuse to replace a file without `force`, or one of a run's files even with it."""
    check_not_of_run(file)
    if file.exists() and not force:
        raise InputError(f"{file} exists. Choose another file, or pass --force to replace it.")


def check_not_of_run(file: Path) -> None:
    """Refuse to replace one file of a run, which the rest of that run would then contradict."""
    for folder in file.resolve().parents[:2] if file.is_file() else ():
        if any((path := folder / n).exists() and path.samefile(file) for n in own_files(folder)):
            raise InputError(
                f"{file} belongs to the run in {folder}, and is never overwritten by itself. "
                "Choose another file with --out."
            )


def _guess_digest(folder: Path, name: str, header: Mapping[str, Any]) -> str:
    """Guess the digest of a file that release 0.2.0 wrote, or return `EDITED` or `UNKNOWN`.

    That release recorded no digests, so only the study's text and the files' times can tell.
    """
    if not (file := folder / name).is_file():
        return UNKNOWN
    modified, finished = file.stat().st_mtime, (folder / ARCHIVE).stat().st_mtime
    if name == STUDY:
        same = file.read_text(encoding="utf-8", errors="replace") == header["study"]
        return content_digest(file) if same else EDITED
    if name == METHODS:  # It is meant to be edited, and copying a folder can change its time.
        drawn = max([finished, *(each.stat().st_mtime for each in folder.glob("report.html"))])
        return EDITED if modified > drawn + _SAME_RUN_SECONDS else UNKNOWN
    return UNKNOWN if modified > finished else content_digest(file)


def _header(folder: Path) -> Mapping[str, Any]:
    try:
        return dict(read_header(folder / ARCHIVE))
    except (ValueError, TypeError):
        return {}


def _listed_in(header: Mapping[str, Any], folder: Path) -> set[str]:
    inside = folder.resolve()
    return {n for n in header.get("files", ()) if (folder / n).resolve().is_relative_to(inside)}
