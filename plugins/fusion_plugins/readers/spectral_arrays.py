"""Finds the bands, their axis and the grid among the arrays of a NumPy, MATLAB or HDF5 file."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError, as_image

if TYPE_CHECKING:
    from xarray import DataArray

AXIS = re.compile(r"wave|shift|raman|lambda|freq|axis|^(wn|wl|nu|w|cm.?1?|bands?)s?$", re.I)
"""The usual names of the vector that gives each band's wavenumber or wavelength."""
Shapes = Mapping[str, Sequence[int]]
Load = Callable[[str], NDArray[Any]]


def cubes_among(shapes: Shapes) -> Shapes:
    """Return the arrays of three or more axes if there are any, since a mask is no stack."""
    cubes = {name: shape for name, shape in shapes.items() if sum(n > 1 for n in shape) > 2}
    return cubes or shapes


def spectral_stack(pixels: NDArray[Any], shapes: Shapes, load: Load) -> DataArray:
    """Wrap an array as a stack of bands, helped by the file's other arrays, which `load` reads.

    The bands lie along the axis that is as long as a vector of wavenumbers, or else along the odd
    axis of square images. If neither tells, all axes are left unknown.
    """
    vectors = {name: max(s) for name, s in shapes.items() if s and math.prod(s) == max(s) > 1}
    named = (name for name in vectors if AXIS.search(name.rpartition("/")[2]))
    fitting = (
        np.ravel(load(name)).astype(float) for name in named if vectors[name] in pixels.shape
    )
    axis = next(filter(_is_monotonic, fitting), np.empty(0))
    if pixels.ndim == 2:
        if (grid := _on_grid(pixels, len(axis), vectors, load)) is None:
            return as_image(pixels, "yx")
        image = as_image(grid, ["channel", "y", "x"])
    else:
        sizes = pixels.shape
        is_alone = [sizes.count(n) == 1 and (not len(axis) or n == len(axis)) for n in sizes]
        dims = [f"unknown_{at}" for at in range(pixels.ndim)]
        if pixels.ndim == 3 and sum(is_alone) == 1:
            dims = ["y", "x"]
            dims.insert(is_alone.index(True), "channel")
        image = as_image(pixels, dims)
    return image.assign_attrs(band_names=[f"{value:.10g}" for value in axis])


def _is_monotonic(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def _on_grid(
    spectra: NDArray[Any], bands: int, vectors: Mapping[str, int], load: Load
) -> NDArray[Any] | None:
    """Lay a list of spectra out by the vectors `x` and `y`. Places without a spectrum are NaN."""
    spectra = spectra if spectra.shape[1] == bands or len(spectra) != bands else spectra.T
    found = {name.rpartition("/")[2].lower(): name for name in vectors}
    if not all(dim in found and vectors[found[dim]] == len(spectra) for dim in "yx"):
        return None
    rows, columns = (_indices(np.ravel(load(found[dim])).astype(float)) for dim in "yx")
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    is_distinct = len(np.unique(rows * shape[1] + columns)) == len(spectra)
    if not is_distinct or math.prod(shape) > 10 * len(spectra):
        raise InputError(
            "Its `x` and `y` do not place one spectrum at each point of a regular grid. "
            "Save the map as an array of (y, x, bands)."
        )
    grid = np.full((spectra.shape[1], *shape), np.nan, np.result_type(spectra, np.float32))
    grid[:, rows, columns] = spectra.T
    return grid


def _indices(places: Floats) -> NDArray[np.int64]:
    """Return the row or column of each place, allowing for a stage that is slightly off."""
    gaps = np.diff(np.unique(places))
    step = np.median(gaps[gaps > gaps.max() / 10]) if len(gaps) else 1
    return np.asarray(np.rint((places - places.min()) / step), np.int64)
