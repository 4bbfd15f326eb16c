"""Keeps a computer's folders, which may name their owner or a patient, out of what is shared."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

Keys = tuple[str | int, ...]
"""The keys and indices that lead to a value in nested tables and lists."""

CONCEALED = "concealed_paths"
ELSEWHERE = "elsewhere"
"""The folder name that replaces those of a file far from the run. A copy may be put there."""
_ROOT = re.compile(r"(?<![\w./\\~)\]])(?:[A-Za-z]:[/\\]|/)(?=[^\s/])")
_FOLDER = re.compile(r"[^/\\\n]+[/\\]+")


def is_absolute_path(value: object) -> bool:
    """Whether `value` is an absolute path. A name inside a file, such as "/entry/data", is not."""
    if not isinstance(value, str | Path) or not _ROOT.match(str(value)):
        return False
    path = Path(value)
    return bool(path.suffix) or _is_folder(str(Path(*path.parts[:2])))


def without_folders(text: str) -> str:
    """Return `text` with each absolute path in it cut down to its last name.

    Names may hold spaces, so only the file system can tell how far the folders reach.
    """
    parts, done = [], 0
    for root in _ROOT.finditer(text):
        if (start := root.start()) < done:
            continue
        end = root.end()
        while (folder := _FOLDER.match(text, end)) and _is_folder(text[start : folder.end()]):
            end = folder.end()
        if end > root.end():
            parts.append(text[done:start])
            done = end
    return "".join([*parts, text[done:]])


def without_folders_in_notes(about: Mapping[Any, Any]) -> dict[Any, Any]:
    """Apply `without_folders` to the notes and reasons of a summary or of a table's attributes."""

    def cut(keys: Keys, text: str) -> str:
        return without_folders(text) if keys[0] == "notes" or keys[-1] == "reason" else text

    prose = {name: about[name] for name in ("notes", "excluded", "failed") if name in about}
    return {**about, **_map_texts(prose, cut)}


def conceal_paths(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return JSON-like data for an archive in the run folder `folder`, without absolute paths.

    A file near the run gets a relative path, and any other keeps only its name. The digest of
    each absolute path is added, by which `reveal_paths` finds it again in the run's study file.
    """
    concealed = []

    def conceal(keys: Keys, text: str) -> str:
        if not is_absolute_path(text):
            return text
        concealed.append({"at": list(keys), "sha256": _digest(text)})
        return _make_relative(Path(text), folder)

    plain = _map_texts(values, conceal)
    return {**plain, CONCEALED: concealed} if concealed else dict(plain)


def reveal_paths(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Undo `conceal_paths`. If the original path is gone and the relative one exists, use that."""
    values = dict(values)
    digests = {tuple(each["at"]): each["sha256"] for each in values.pop(CONCEALED, ())}
    if not digests:
        return values
    known = {_digest(text): text for text in _texts_of_studies(folder)}

    def reveal(keys: Keys, text: str) -> str:
        if keys not in digests:
            return text
        nearby = os.path.normpath(folder.resolve() / text)
        original = known.get(digests[keys], nearby)
        return nearby if _exists(nearby) and not _exists(original) else original

    return dict(_map_texts(values, reveal))


def short_name(path: Path) -> str:
    """Return a file's name with that of its folder, unless that is a user's home folder."""
    return path.name if path.parent == Path.home() else f"{path.parent.name}/{path.name}"


def map_values(value: Any, change: Callable[[Keys, Any], Any], keys: Keys = ()) -> Any:
    """Apply `change` to each value at any depth of tables and lists. Tuples become lists."""
    if isinstance(value, Mapping):
        return {key: map_values(each, change, (*keys, key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_values(each, change, (*keys, at)) for at, each in enumerate(value)]
    return change(keys, value)


def _make_relative(path: Path, folder: Path) -> str:
    """Return `path` relative to `folder`, if that reveals at most one folder's name.

    Otherwise, return the file's name under `ELSEWHERE`.
    """
    with suppress(ValueError):  # They lie on different drives.
        way = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
        names = "/".join(part for part in way.parts if part != "..")
        if way.parts[:1] != ("..",) or names in (path.name, short_name(path)):
            return way.as_posix()
    return f"{ELSEWHERE}/{path.name}"


def _texts_of_studies(folder: Path) -> list[str]:
    texts: list[str] = []
    for file in folder.glob("study*.toml"):
        with suppress(OSError, ValueError):
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            _map_texts(values, lambda _, text: texts.append(text))
    return texts


def _map_texts(values: Any, change: Callable[[Keys, str], Any]) -> Any:
    return map_values(values, lambda keys, v: change(keys, v) if isinstance(v, str) else v)


def _digest(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()


# Unlike the methods of `Path`, these never raise, whatever the text.
_exists, _is_folder = os.path.exists, os.path.isdir
