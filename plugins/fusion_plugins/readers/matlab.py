"""Reads MATLAB files of versions 4 to 7, and of version 7.3, which is HDF5."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError, Reader, as_image
from fusion_plugins.readers.arrays import choose_array, unknown
from fusion_plugins.readers.hdf5 import stored_pixels
from fusion_plugins.readers.spectral_arrays import Shapes, cubes_among, spectral_stack

if TYPE_CHECKING:
    from xarray import DataArray

TYPES = {"double": "float64", "single": "float32", "logical": "bool"}
TYPES |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
REMEDY = ", in a variable of its own: not sparse, and not within a struct or a cell"


class Matlab(Reader):
    """One variable, as MATLAB shows it: rows are y, columns are x, and further axes follow."""

    suffixes = (".mat",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        from scipy.io.matlab import matfile_version

        is_hdf5 = matfile_version(str(path), appendmat=False)[0] == 2
        kinds, shapes = (_list_hdf5 if is_hdf5 else _list_classic)(path)

        def load(name: str) -> NDArray[Any]:
            pixels = (_from_hdf5 if is_hdf5 else _from_classic)(path, name)
            if pixels.dtype.kind not in "biuf":
                raise InputError("Its pixels are complex. Save their magnitude or their real part.")
            # MATLAB stores doubles that are whole numbers in a narrower type.
            return pixels.squeeze().astype(TYPES[kinds[name]], copy=False)

        if self.as_stack:
            chosen = choose_array(cubes_among(shapes), choose, REMEDY)
            return spectral_stack(load(chosen), shapes, load)
        pixels = load(choose_array(shapes, choose, REMEDY))
        return as_image(pixels, ["y", "x", *unknown(pixels.ndim - 2)])


def _list_classic(path: Path) -> tuple[dict[str, str], Shapes]:
    """Return the class and the shape of each variable."""
    from scipy.io import whosmat

    listed = sorted(whosmat(str(path), appendmat=False))
    shapes = {name: shape if kind in TYPES else () for name, shape, kind in listed}
    return {name: kind for name, _, kind in listed}, shapes


def _from_classic(path: Path, name: str) -> NDArray[Any]:
    from scipy.io import loadmat

    pixels = loadmat(str(path), appendmat=False, variable_names=[name])[name]
    if not isinstance(pixels, np.ndarray):
        raise InputError(f"'{name}' is sparse. Save full({name}).")
    return pixels


def _list_hdf5(path: Path) -> tuple[dict[str, str], Shapes]:
    import h5py

    with h5py.File(path, locking=False) as file:
        items = {name: file[name] for name in file if not name.startswith("#")}
        kinds = {n: np.bytes_(it.attrs.get("MATLAB_class", "")).decode() for n, it in items.items()}
        # MATLAB's arrays are column-major, so HDF5 lists their axes backwards.
        shapes = {
            name: item.shape[::-1] if kinds[name] in TYPES and hasattr(item, "shape") else ()
            for name, item in items.items()
        }
    return kinds, shapes


def _from_hdf5(path: Path, name: str) -> NDArray[Any]:
    import h5py

    with h5py.File(path, locking=False) as file:
        return stored_pixels(file[name]).T
