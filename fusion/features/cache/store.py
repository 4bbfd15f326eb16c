"""Keeps features on disk, under a key made of everything that decides them."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from fusion.errors import InputError
from fusion.features.cache.keys import content_digest as content_digest
from fusion.features.cache.keys import to_key
from fusion.interfaces import Entry
from fusion.storage import TEMPORARY, read_arrays, write_arrays

FORMAT = 2
_SHELF = re.compile("[0-9a-f]{2}")


@dataclass(frozen=True)
class CacheInfo:
    """What the feature cache holds."""

    folder: Path
    """Where it is. The environment variable `FUSION_CACHE` can move it."""
    entries: int
    """The number of stored results. A sample has one for each extractor."""
    temporary_files: int
    """The number of files that are being written, or were left by a run that was killed."""
    bytes: int
    """The size of the entries and temporary files together."""


@dataclass(frozen=True)
class Cache:
    folder: Path
    temporary: bool = False
    """Whether the folder belongs to one run. It is not made again once that run has removed it."""

    @classmethod
    def default(cls) -> "Cache":
        """Return the cache in the folder `FUSION_CACHE`, or else in the user's cache folder."""
        folder = Path(os.environ.get("FUSION_CACHE") or user_cache_path("fusion"))
        return cls(folder.expanduser().absolute())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the folder as text, since a cluster requires its workers to see every `Path`."""
        return _cache_at, (str(self.folder), self.temporary)

    def get(self, key: str) -> tuple[Any, dict[str, Any]] | None:
        """Return an entry's content and arrays, or None if it is absent or damaged."""
        with suppress(ValueError, KeyError, TypeError):
            header, arrays = read_arrays(self._path(key))
            if header["checksum"] == _checksum(key, header["content"], arrays):
                return header["content"], arrays
        return None

    def put(self, key: str, content: Any, arrays: dict[str, Any]) -> bool:
        """Store an entry, and return whether that worked. A full or read-only cache is no error."""
        path, checksum = self._path(key), _checksum(key, content, arrays)
        with suppress(OSError):
            path.parent.parent.mkdir(parents=not self.temporary, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            write_arrays(path, {"format": FORMAT, "checksum": checksum, "content": content}, arrays)
            return True
        return False

    def files(self) -> Iterator[Path]:
        """Yield the entries and their temporary files, and never a link or any other file."""
        for shelf in self.folder.glob("features/??"):
            if _SHELF.fullmatch(shelf.name) and shelf.is_dir() and not shelf.is_symlink():
                own = re.compile(rf"({TEMPORARY})?{shelf.name}[0-9a-f]{{62}}\.npz")
                for file in shelf.iterdir():
                    if own.fullmatch(file.name) and file.is_file() and not file.is_symlink():
                        yield file

    def _path(self, key: str) -> Path:
        return self.folder / "features" / key[:2] / f"{key}.npz"


def cache_info() -> CacheInfo:
    """Tell where the feature cache is, and how much it holds.

    Returns
    -------
    CacheInfo
    """
    return _counted(remove=False)


def clear_cache() -> CacheInfo:
    """Empty the feature cache. Files that fusion did not write are left as they are.

    Returns
    -------
    CacheInfo
        What was removed.
    """
    return _counted(remove=True)


def digest(*parts: Any) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def check_unchanged(digests: Mapping[Path, str]) -> None:
    """Refuse a file that changed while in use, whose features would go under the wrong key."""
    for file, before in digests.items():
        if not file.is_file() or content_digest(file) != before:
            raise InputError(f"{file} changed while it was in use. Run again once it is final.")


def identity(entry: Entry) -> Any:
    """Describe an entry by its class, version, code, libraries, settings and files."""
    return to_key(entry)


def _cache_at(folder: str, temporary: bool) -> Cache:
    return Cache(Path(folder), temporary)


def _checksum(key: str, content: Any, arrays: dict[str, Any]) -> str:
    """Hash a whole entry. The archive's own checksums miss damage that hides part of an array."""
    return digest(FORMAT, key, content, to_key(arrays))


def _counted(remove: bool) -> CacheInfo:
    cache, sizes = Cache.default(), {}
    try:
        for file in cache.files():
            with suppress(FileNotFoundError):  # Another run has renamed or removed it.
                sizes[file] = file.stat().st_size
                if remove:
                    file.unlink()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check its permissions.") from None
    if remove and sizes:
        for folder in (*{file.parent for file in sizes}, cache.folder / "features"):
            with suppress(OSError):  # It holds something else.
                folder.rmdir()
    strays = sum(file.name.startswith(".") for file in sizes)
    return CacheInfo(cache.folder, len(sizes) - strays, strays, sum(sizes.values()))
