"""Remembers the grid of an image without its pixels, and where that grid lies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.interfaces import Floats
from fusion.interfaces.sample import SPACE

_OF_THE_GRID = ("spacing", "unit", "affine", "space", "other_affines", "plane", "stored_index")


@dataclass(frozen=True)
class Grid:
    """An image's axes, coordinates and place in the scanner."""

    blank: DataArray
    """An image on the grid, which takes no memory."""

    @classmethod
    def of(cls, image: DataArray) -> "Grid":
        blank = image.copy(deep=False, data=np.broadcast_to(False, image.shape))
        blank.attrs = {name: image.attrs[name] for name in _OF_THE_GRID if name in image.attrs}
        blank.encoding = {}
        others = [name for name in image.coords if name not in SPACE]
        return cls(blank.drop_vars(others) if others else blank)

    @property
    def unit(self) -> str:
        return str(self.blank.attrs.get("unit", "pixel"))

    def image(self, pixels: NDArray[Any], name: str) -> DataArray:
        return self.blank.copy(deep=False, data=pixels).rename(name)

    def place(self, affine: Floats | None = None) -> Floats:
        """Return the matrix from the index (z, y, x, 1) to the scanner's (x, y, z, 1).

        An image's own `affine` holds for it as it was read. Its coordinates tell how it was cut
        since. An image without one lies along the scanner's axes.
        """
        stated = self.blank.attrs.get("spacing", {})
        sizes = [stated.get(dim, 1.0) for dim in SPACE]
        to_read = np.eye(4)
        for axis, dim in enumerate(SPACE):
            if dim in self.blank.coords:
                first, *rest = np.ravel(self.blank.coords[dim])[:2] / sizes[axis]
                to_read[axis, [axis, 3]] = rest[0] - first if rest else 1.0, first
        if affine is None:
            affine = self.blank.attrs.get("affine", np.diag([*sizes, 1])[[2, 1, 0, 3]])
        return np.asarray(affine @ to_read)
