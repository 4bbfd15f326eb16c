"""Writes files so that none is ever seen half-written, and none holds a pickle."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

TEMPORARY = r"\.[0-9a-f]{32}\."
"""A regular expression for the prefix that a file's name has while it is being written."""
_FORMULA = re.compile(r"'*(?![+-]?\d*\.?\d+([eE][+-]?\d+)?$)[=+\-@\t\r]")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_arrays(path: Path, header: Any, arrays: Mapping[str, Any]) -> None:
    """Write a NumPy archive of `arrays`, with `header` as JSON."""
    import numpy as np

    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, header=text, **arrays)


def read_arrays(path: Path) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Read the header and arrays of `write_arrays`. An absent or damaged file raises
    `ValueError`.
    """
    with _open_archive(path) as archive:
        arrays = dict(archive)
        return json.loads(arrays.pop("header").tobytes()), arrays


def read_header(path: Path) -> Any:
    """Read only the header of an archive that `write_arrays` wrote."""
    with _open_archive(path) as archive:
        return json.loads(archive["header"].tobytes())


@contextmanager
def _open_archive(path: Path) -> Iterator[Any]:
    from numpy.lib.npyio import NpzFile  # `np.load` would advise unpickling any other file.

    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            yield archive
    except Exception as error:  # zipfile and NumPy raise many kinds, depending on the damage.
        raise ValueError(f"{path.name}: {error}") from error


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, with an apostrophe before text that a spreadsheet would run as a
    formula.
    """
    with replacing(path) as temporary:
        _without_formulas(frame).to_csv(temporary, index=False, lineterminator="\n")


def csv_text(frame: pd.DataFrame) -> str:
    """Return what `write_csv` writes."""
    return _without_formulas(frame).to_csv(index=False, lineterminator="\n")


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{str(name): texts[name].map(_as_text) for name in texts})
    return safe.rename(columns=_as_text)


def without_apostrophe(cell: str) -> str:
    """Undo what `write_csv` does to a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
