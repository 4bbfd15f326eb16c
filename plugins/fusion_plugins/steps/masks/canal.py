"""Finds the canal of a ring-shaped region, and its centre."""

import numpy as np

from fusion import Floats, InputError, Mask
from fusion_plugins.imaging.masks import filled, largest_part


def largest_hole(plane: Mask) -> Mask:
    return largest_part(filled(plane) & ~plane, corners=False)


def footprint(mask: Mask) -> Mask:
    """Project a mask along z."""
    return mask if mask.ndim == 2 else np.asarray(mask.any(axis=0))


def centre_of(region: Mask, canal: Mask | None, sample: str) -> Floats:
    """Return the (y, x) centroid of the canal, else of the region's largest hole, else of the
    region.
    """
    if canal is not None:
        if not canal.any():
            raise InputError(f"The canal's mask of sample '{sample}' is empty. Draw the canal.")
        return _centroid(footprint(canal))
    plane = footprint(region)
    solid = filled(plane)
    middle = _centroid(solid)
    if not solid[tuple(middle.round().astype(int))]:
        raise InputError(
            f"The region of sample '{sample}' is an open ring or lies in parts, so its centre is "
            "unknown. Close the ring, or name a mask of the canal with the setting 'canal'."
        )
    hole = largest_part(solid & ~plane, corners=False)
    return _centroid(hole) if hole.any() else middle


def _centroid(plane: Mask) -> Floats:
    return np.array([places.mean() for places in np.nonzero(plane)])
