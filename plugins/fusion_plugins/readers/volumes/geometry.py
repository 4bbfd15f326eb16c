"""Describes where a volume lies, as its header states it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusion import Floats

SCANNER, UNKNOWN = "scanner", "unknown"
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Geometry:
    """The position of a volume. Its matrices map a voxel's index (x, y, z, 1) into LPS space."""

    affine: Floats
    spacing: Floats
    """The size of a voxel along x, y and z."""
    space: str = SCANNER
    """What the coordinates refer to, or `UNKNOWN` if the file does not say how it lies."""
    others: tuple[Floats, ...] = ()
    """The matrices by which other programs place the volume, and so perhaps the masks they made."""

    def in_millimetres(self, unit: float | Floats) -> Geometry:
        """Convert from the file's unit, whose length in mm is given, for all axes or for each."""
        if np.all(unit == 1):
            return self
        scale = np.diag([*np.broadcast_to(unit, 3), 1])
        directions = self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0)
        spacing = self.spacing * np.linalg.norm(scale[:3, :3] @ directions, axis=0)
        # Most programs drop the unit when they save a mask, and keep the numbers.
        others = (*(scale @ each for each in self.others), self.affine)
        return replace(self, affine=scale @ self.affine, spacing=spacing, others=others)

    def attributes(self) -> dict[str, Any]:
        """Return the image's attributes, whose matrices take the index as (z, y, x, 1)."""
        affine, *others = (each[:, [2, 1, 0, 3]] for each in (self.affine, *self.others))
        found = {"affine": affine, "space": self.space}
        return found | {"other_affines": others} if others else found
