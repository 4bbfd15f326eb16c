"""Reads MATLAB files of versions 4 to 7, and of version 7.3, which is HDF5."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError, Reader, as_image
from fusion_plugins.readers.arrays import choose_array, unknown
from fusion_plugins.readers.hdf5 import stored_pixels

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
        pixels, kind = (_from_hdf5 if is_hdf5 else _from_classic)(path, choose)
        if pixels.dtype.kind not in "biuf":
            raise InputError("Its pixels are complex. Save their magnitude or their real part.")
        # MATLAB stores doubles that are whole numbers in a narrower type.
        pixels = pixels.squeeze().astype(TYPES[kind], copy=False)
        return as_image(pixels, ["y", "x", *unknown(pixels.ndim - 2)])


def _from_classic(path: Path, choose: Choose) -> tuple[NDArray[Any], str]:
    from scipy.io import loadmat, whosmat

    listed = sorted(whosmat(str(path), appendmat=False))
    shapes = {name: shape if kind in TYPES else () for name, shape, kind in listed}
    chosen = choose_array(shapes, choose, REMEDY)
    pixels = loadmat(str(path), appendmat=False, variable_names=[chosen])[chosen]
    if not isinstance(pixels, np.ndarray):
        raise InputError(f"'{chosen}' is sparse. Save full({chosen}).")
    return pixels, next(kind for name, _, kind in listed if name == chosen)


def _from_hdf5(path: Path, choose: Choose) -> tuple[NDArray[Any], str]:
    import h5py

    with h5py.File(path, locking=False) as file:
        items = {name: file[name] for name in file if not name.startswith("#")}
        kinds = {n: np.bytes_(it.attrs.get("MATLAB_class", "")).decode() for n, it in items.items()}
        # MATLAB's arrays are column-major, so HDF5 lists their axes backwards.
        shapes = {
            name: item.shape[::-1] if kinds[name] in TYPES and hasattr(item, "shape") else ()
            for name, item in items.items()
        }
        chosen = choose_array(shapes, choose, REMEDY)
        return stored_pixels(items[chosen]).T, kinds[chosen]
