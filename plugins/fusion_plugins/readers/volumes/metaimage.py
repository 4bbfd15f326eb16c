"""Reads the voxels of a MetaImage, whose damage SimpleITK overlooks or prints to the terminal."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.readers.volumes.detached import data_files

PLACING = b"Offset Origin Position TransformMatrix Rotation Orientation".split()


def states_position(path: Path) -> bool:
    """Whether the header gives an origin or a direction, under any of their names."""
    return bool(_read_fields(path)[0].keys() & PLACING)


def read_stream(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """Return the voxels if they are stored as one binary stream, and otherwise None."""
    from imagecodecs import deflate_decode

    fields, start = _read_fields(path)
    true = {name for name, value in fields.items() if value in (b"true", b"1")}
    big = true & {b"BinaryDataByteOrderMSB", b"ElementByteOrderMSB"}
    packed = b"CompressedData" in true
    if b"BinaryData" in fields.keys() - true:
        return None
    files = data_files(path)
    source, start = (files[0], 0) if files else (path, start)
    dtype = dtype.newbyteorder(">" if big else "<")
    size = math.prod(shape) * dtype.itemsize
    if not packed:
        _require(sum(each.stat().st_size for each in files or [path]) - start, size)
    if b"HeaderSize" in fields or len(files) > 1:
        return None
    if not packed:
        return np.fromfile(source, dtype, math.prod(shape), offset=start).reshape(shape)
    voxels = np.empty(shape, dtype)
    with source.open("rb") as file:
        file.seek(start)
        stream = file.read()
    _require(len(deflate_decode(stream, out=voxels.reshape(-1).view(np.uint8).data)), size)
    return voxels


def _read_fields(path: Path) -> tuple[dict[bytes, bytes], int]:
    """Return the header's fields, and its length in bytes."""
    fields = {}
    with path.open("rb") as file:
        while b"ElementDataFile" not in fields and (line := file.readline()):
            name, _, value = line.partition(b"=")
            fields[name.strip()] = value.strip().lower()
        if not fields.get(b"ElementDataFile"):
            raise ValueError("its header does not end as a MetaImage's does")
        return fields, file.tell()


def _require(held: int, size: int) -> None:
    if held < size:
        raise ValueError(f"it holds {held:,} of the {size:,} bytes in its header")
