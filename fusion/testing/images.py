"""Small simulated images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.interfaces import Mask, as_image
from fusion.interfaces.sample import SPACE

SHAPES = ((36, 44), (8, 20, 24))
SPACING = {"z": 2.0, "y": 0.5, "x": 0.5}


def texture(shape: tuple[int, ...], seed: int) -> NDArray[np.float64]:
    """Return noisy stripes between 1 and 121, which every numeric type can hold."""
    stripes = np.sin(np.indices(shape).sum(axis=0) / (2 + seed % 3))
    return np.asarray(41 + 40 * stripes + np.random.default_rng(seed).uniform(0, 40, shape))


def blob(shape: tuple[int, ...], radius: float = 0.8) -> Mask:
    """Return a centred ellipsoid, which leaves other pixels in the corners of its bounding box."""
    places = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    return np.asarray(np.square(places).sum(axis=0) <= radius**2)


def image_of(pixels: NDArray[Any]) -> DataArray:
    return as_image(pixels, SPACE[-pixels.ndim :], spacing=SPACING, unit="mm")
