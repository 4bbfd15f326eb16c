"""Keeps features on disk, under a key made of everything that decides them."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from fusion.interfaces import Entry
from fusion.storage import read_arrays, write_arrays

FORMAT = 1


@dataclass(frozen=True)
class Cache:
    folder: Path

    @classmethod
    def default(cls) -> "Cache":
        """In the folder `FUSION_CACHE`, or else the user's cache folder."""
        return cls(Path(os.environ.get("FUSION_CACHE") or user_cache_path("fusion")).absolute())

    def get(self, key: str) -> tuple[Any, dict[str, Any]] | None:
        """None where the entry is absent or damaged."""
        try:
            header, arrays = read_arrays(self._path(key))
            if (header["format"], header["key"]) == (FORMAT, key):
                return header["content"], arrays
        except (ValueError, KeyError):
            pass
        return None

    def put(self, key: str, content: Any, arrays: dict[str, Any]) -> None:
        with suppress(OSError):  # A full or read-only cache costs time, never the run.
            self._path(key).parent.mkdir(parents=True, exist_ok=True)
            write_arrays(
                self._path(key), {"format": FORMAT, "key": key, "content": content}, arrays
            )

    def _path(self, key: str) -> Path:
        return self.folder / "features" / key[:2] / f"{key}.npz"


def digest(*parts: Any) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def identity(entry: Entry) -> list[Any]:
    """An entry's class, version, source code and settings, with the content of files they name."""
    kind = type(entry)
    files = [content_digest(file) for file in entry.files()]
    code = [
        source_digest(base.__module__.partition(".")[0])
        for base in kind.__mro__
        if issubclass(base, Entry)
    ]
    settings = entry.model_copy(update=entry.pinned()).model_dump_json()
    inner = [identity(each) for each in entry.inner_entries()]
    return [kind.__module__, kind.__qualname__, entry.version, code, settings, files, inner]


@cache
def source_digest(package: str) -> str:
    """Editing a plugin must never leave its old features in use."""
    module = sys.modules[package]
    files = [
        file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")
    ]
    if not files and (own := getattr(module, "__file__", None)):
        files = [Path(own)]
    if not files or not all(file.is_file() for file in files):
        return os.urandom(16).hex()  # Code with no file, as in a notebook, holds for one process.
    return digest([content_digest(file) for file in sorted(files)])
