"""Reads HDF5 files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError, Reader
from fusion_plugins.readers.arrays import choose_array
from fusion_plugins.readers.microscopes.axes import micrograph
from fusion_plugins.readers.spectral_arrays import cubes_among, spectral_stack

if TYPE_CHECKING:
    from xarray import DataArray

SIZES = "element_size_um"
CODES = {"time": "T", "channel": "C", **{letter: letter.upper() for letter in "tczyx"}}


class Hdf5(Reader):
    """One dataset of an HDF5 file, with its dimension labels and the sizes in `element_size_um`."""

    suffixes = (".h5", ".hdf5")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        import h5py

        with h5py.File(path, locking=False) as file:
            names: list[str] = []
            file.visit(names.append)
            found = {name: it for name in names if isinstance(it := file[name], h5py.Dataset)}
            shapes = {
                name: (it.shape or ()) if it.dtype.kind in "biufc" else ()
                for name, it in found.items()
            }
            dataset = found[choose_array(cubes_among(shapes) if self.as_stack else shapes, choose)]
            pixels, attrs = stored_pixels(dataset), dataset.attrs
            labelled = dataset.dims if "DIMENSION_LABELS" in attrs else ()
            axes = [CODES.get(dim.label.lower(), "?") for dim in labelled]
            steps = np.ravel(attrs[SIZES]).tolist() if SIZES in attrs else []
            sizes = dict(zip("xyz", steps[::-1], strict=False))
            if self.as_stack:
                cube = spectral_stack(pixels.squeeze(), shapes, lambda n: stored_pixels(found[n]))
                if not {"Y", "X"} <= set(axes):
                    codes = [CODES.get(str(dim), "?") for dim in cube.dims]
                    if "Y" not in codes:
                        return cube
                    pixels, axes = cube.values, codes
                image = micrograph(pixels, axes, {"C": ()}, sizes)
                return image.assign_attrs(band_names=cube.attrs.get("band_names", ()))

        if not {"Y", "X"} <= set(axes):
            pixels = pixels.squeeze()
            # With three lengths for three axes, all of them are space.
            stack = "Z" if pixels.ndim == len(steps) == 3 else "?" * (pixels.ndim - 2)
            axes = [*stack, "Y", "X"]
        return micrograph(pixels, axes, {"C": ()}, sizes)


def stored_pixels(dataset: Any) -> NDArray[Any]:
    """Return a dataset's values. Refuse one that points to other files, as absent ones read
    as 0.
    """
    if dataset.is_virtual or dataset.external:
        raise InputError(f"'{dataset.name}' only points to other files. Save its values in it.")
    return np.asarray(dataset[()])
