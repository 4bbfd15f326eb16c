"""Packs tasks as bytes, which the scheduler can pass on to a worker without importing fusion."""

import os
from io import BytesIO
from pathlib import Path
from pickle import loads
from typing import Any

from cloudpickle import Pickler

from fusion.errors import Stopped, listed

Parcel = tuple[bytes, dict[str, int]]
"""A pickle, and the size of each path inside it that the sender can read."""


class _Packer(Pickler):  # type: ignore[misc]
    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.sizes: dict[str, int] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path) and (size := _size(str(value))) is not None:
            self.sizes[str(value)] = size
        return super().reducer_override(value)


def pack(value: Any) -> Parcel:
    packer = _Packer(file := BytesIO())
    packer.dump(value)
    return file.getvalue(), packer.sizes


def unpack(parcel: Parcel, worker: str) -> Any:
    content, sizes = parcel
    if unseen := [path for path, size in sizes.items() if _size(path) != size]:
        raise Stopped(
            f"The worker {worker} cannot see {listed(unseen, 3)}, or sees another file there. "
            "Put the files on storage that every worker mounts at the same path."
        )
    try:
        return loads(content)
    except ImportError as error:
        raise Stopped(
            f"The worker {worker} cannot import {error.name}. Install it there, or list its "
            "entries in a registry.toml beside it and pass that with --registry."
        ) from error


def _size(path: str) -> int | None:
    """Return a file's size, 0 for a folder, or None if the path cannot be read."""
    if not os.access(path, os.R_OK):
        return None
    return Path(path).stat().st_size if Path(path).is_file() else 0
