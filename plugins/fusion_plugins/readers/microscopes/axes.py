"""Builds an image from pixels and the axis letters that microscopes' libraries use."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import MICROMETRES, as_image

if TYPE_CHECKING:
    from xarray import DataArray

DIMS = {"T": "time", "Z": "z", "Y": "y", "X": "x"}
LENGTHS = {**MICROMETRES, "pm": 1e-6, "å": 1e-4, "nm": 1e-3, "cm": 1e4, "m": 1e6}
LENGTHS |= dict.fromkeys(("um", "μm", r"\u00b5m", "micron", "microns", "micrometer"), 1)
LENGTHS |= {"angstrom": 1e-4, "nanometer": 1e-3, "millimeter": 1e3, "centimeter": 1e4}
LENGTHS |= {"picometer": 1e-6, "meter": 1e6}
LENGTHS |= dict.fromkeys(("in", "inch", "inches"), 25400)


def micrometres(unit: object) -> float:
    """Return the length of a unit in micrometres, or zero if the unit is unknown."""
    return LENGTHS.get(str(unit).lower(), 0)


def summary(axes: Iterable[str], shape: Iterable[int]) -> str:
    """Describe a scene for a list of choices, as in "CYX 2 x 512 x 512"."""
    return f"{''.join(axes)} {' x '.join(map(str, shape))}".strip()


def micrograph(
    pixels: NDArray[Any],
    axes: Sequence[str],
    bands: Mapping[str, Sequence[str]],
    sizes: Mapping[str, float],
) -> DataArray:
    """Build an image from pixels whose axes are T, Z, Y, X, keys of `bands`, or else unknown.

    The axes in `bands` (detectors, wavelengths, colours) merge into channels, with their names
    joined. `sizes` are in µm along "z", "y" and "x", with zero for unknown.
    """
    kept = [at for at, size in enumerate(pixels.shape) if size > 1 or axes[at] in ("Y", "X")]
    pixels, axes = pixels.reshape([pixels.shape[at] for at in kept]), [axes[at] for at in kept]
    dims = [DIMS.get(code, f"unknown_{at}") for at, code in enumerate(axes)]
    places = [axes.index(code) for code in bands if code in axes]
    names = [_names(bands[axes[at]], pixels.shape[at]) for at in places]
    channels = None
    if len(places) == 1:
        dims[places[0]] = "channel"
        channels = names[0] if names[0] == list(bands[axes[places[0]]]) else None
    elif places:
        pixels = np.moveaxis(pixels, places, range(len(places)))
        pixels = pixels.reshape(-1, *pixels.shape[len(places) :])
        dims = ["channel", *(dim for at, dim in enumerate(dims) if at not in places)]
        channels = ["_".join(parts) for parts in product(*names)]

    if "y" not in dims and "z" in dims:
        # An XZ scan is a 2D image whose rows are depths.
        dims[dims.index("z")], sizes = "y", {**sizes, "y": sizes.get("z", 0)}
    elif "y" not in dims:
        pixels, dims, sizes = pixels[None], ["y", *dims], {**sizes, "y": sizes.get("x", 0)}
    known = {dim: size for dim, size in sizes.items() if 0 < size < math.inf}
    if {"y", "x"} <= known.keys():
        image = as_image(pixels, dims, spacing=known, unit="µm", channels=channels)
        if "z" in dims and "z" not in known:
            image.attrs["unstated"] = ["z"]
        return image
    return as_image(pixels, dims, channels=channels)


def _names(given: Sequence[str], count: int) -> list[str]:
    usable = len(set(given)) == len(given) == count and all(given)
    return list(given) if usable else [str(number + 1) for number in range(count)]
