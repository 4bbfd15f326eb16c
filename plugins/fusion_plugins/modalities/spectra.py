"""Reads reference spectra of pure substances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion import Floats, InputError, read_image


@dataclass(frozen=True)
class Spectra:
    components: tuple[str, ...]
    values: Floats
    """The spectra, as (points, components)."""
    wavenumbers: Floats | None = None

    def at(self, wavenumbers: Sequence[float]) -> Floats:
        """Interpolate the spectra linearly, to (wavenumbers, components). The ends extend
        outward.
        """
        assert self.wavenumbers is not None
        order = np.argsort(self.wavenumbers)
        columns = self.values[order].T
        return np.column_stack(
            [np.interp(wavenumbers, self.wavenumbers[order], c) for c in columns]
        )


def read_spectra(path: Path, components: Sequence[str]) -> Spectra:
    """Read spectra from a table with a header, or from a bare matrix if `components` names them."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check `spectra`.")
    spectra = _matrix(path, components) if components else _table(path)
    if len(set(spectra.components)) < len(spectra.components):
        raise InputError(f"Two spectra of {path} have one name. Give each its own.")
    if not np.isfinite(spectra.values).all():
        raise InputError(f"{path} has missing values. Give every spectrum a value at every point.")
    return spectra


def _matrix(path: Path, components: Sequence[str]) -> Spectra:
    values = np.asarray(read_image(path).values, dtype=float)
    if values.ndim != 2 or len(components) not in values.shape:
        raise InputError(
            f"{path} holds {' x '.join(map(str, values.shape))} values, and `components` has "
            f"{len(components)} names. Give a matrix with one row or column for each name."
        )
    return Spectra(tuple(components), values if values.shape[1] == len(components) else values.T)


def _table(path: Path) -> Spectra:
    import pandas as pd

    try:
        cells = pd.read_csv(path, sep=r"[,;\t]", engine="python", header=None, dtype=str)
        header, numbers = cells.iloc[0].fillna(""), cells.iloc[1:].to_numpy(dtype=float)
        if min(numbers.shape) < 2 or not any(map(str.isalpha, "".join(header[1:]))):
            raise ValueError("it needs a header, two columns and two rows")
        if not np.isfinite(numbers[:, 0]).all() or len(set(numbers[:, 0])) < len(numbers):
            raise ValueError("a wavenumber is missing or repeated")
    except ValueError as error:
        raise InputError(
            f"{path} is not a table of spectra: {error}. Give a CSV file with a header such as "
            "wavenumber,lipid,protein, or name the spectra of a bare matrix in `components`."
        ) from None
    return Spectra(tuple(name.strip(' "') for name in header[1:]), numbers[:, 1:], numbers[:, 0])
