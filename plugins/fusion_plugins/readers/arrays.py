"""Reads NumPy files, and chooses among the arrays in any file that holds several."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fusion import Choose, InputError, Reader, as_image, check_size
from fusion_plugins.readers.microscopes.axes import summary
from fusion_plugins.readers.spectral_arrays import cubes_among, spectral_stack

if TYPE_CHECKING:
    from xarray import DataArray


class Numpy(Reader):
    """One array of a NumPy file. Pickled objects are never loaded."""

    suffixes = (".npy", ".npz")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                shape, fortran, dtype = _header(file)
                if dtype.hasobject and path.stem.endswith("_seg"):
                    raise InputError(
                        "Cellpose's _seg.npy is a pickle, which could run code and is never "
                        "loaded. Export its masks as PNG or TIFF (File > Save masks, or --save_tif "
                        "on Cellpose's command line), and list the _cp_masks file."
                    )
                choose_array({path.stem: shape}, choose)
                pixels = np.fromfile(file, dtype, math.prod(shape))
            pixels = pixels.reshape(shape, order="F" if fortran else "C").squeeze()
            if self.as_stack:
                return spectral_stack(pixels, {}, np.asarray)
        else:
            with ZipFile(path) as archive:
                shapes = {}
                for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
                    with archive.open(member) as stream:
                        shapes[member.removesuffix(".npy")] = _header(stream)[0]

                def load(name: str) -> NDArray[Any]:
                    with archive.open(f"{name}.npy") as stream:
                        return npy.read_array(stream, allow_pickle=False).squeeze()

                if self.as_stack:
                    chosen = choose_array(cubes_among(shapes), choose)
                    return spectral_stack(load(chosen), shapes, load)
                pixels = load(choose_array(shapes, choose))
        return as_image(pixels, [*unknown(pixels.ndim - 2), "y", "x"])


def choose_array(shapes: Mapping[str, Sequence[int]], choose: Choose, remedy: str = "") -> str:
    """Return the name of the array to read as the image.

    In `shapes`, anything that is not an array of numbers must have the shape ().
    """
    names = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) >= 2]
    if not (names := [name for name in names if all(shapes[name])]):
        raise InputError(
            f"It holds no image, only {', '.join(list(shapes)[:8]) or 'a header'}. "
            f"Save the pixels as an array of numbers with two or more axes{remedy}."
        )
    name = names[choose(names, [summary("", shapes[name]) for name in names])]
    check_size(shapes[name])
    return name


def unknown(count: int) -> list[str]:
    """Return placeholder names for `count` axes whose meaning the user must give."""
    return [f"unknown_{number}" for number in range(count)]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read an array's shape, whether it is column-major, and its type from an .npy header."""
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran, dtype = read(file)
    return shape if dtype.kind in "biufc" else (), fortran, dtype
