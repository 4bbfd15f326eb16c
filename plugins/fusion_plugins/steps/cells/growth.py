"""Grows cells from their nuclei, by distance or along a stain. Each keeps its nucleus' number."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.distances import ROUNDING
from fusion_plugins.imaging.label_images import renumber

DIMMEST = 0.3
"""A cell ends where its stain falls to this share of its usual height above the background."""
MEMBRANE_SLOPE, STAIN_SLOPE = 0.5, 2
"""How much the full distance weighs against the stain's range, where two cells meet."""


def radii_of(nuclei: NDArray[Any], spacing: Sequence[float]) -> Floats:
    """Return for each nucleus the radius of the disc or the ball of its size."""
    sizes = np.bincount(renumber(nuclei)[0].ravel())[1:] * math.prod(spacing)
    return np.sqrt(sizes / np.pi) if nuclei.ndim == 2 else np.cbrt(0.75 * sizes / np.pi)


def grow_by_distance(nuclei: NDArray[Any], spacing: Sequence[float], limit: float) -> NDArray[Any]:
    """Give each pixel within `limit` of a nucleus to the nearest one.

    >>> grow_by_distance(np.array([[5, 0, 0, 0, 0, 0, 9]]), (1, 2), 4).tolist()
    [[5, 5, 5, 0, 9, 9, 9]]
    """
    from skimage.segmentation import expand_labels

    return np.asarray(expand_labels(nuclei, limit * ROUNDING, spacing=list(spacing)))


def grow_along_stain(
    nuclei: NDArray[Any],
    stain: NDArray[Any],
    spacing: Sequence[float],
    limit: float,
    is_membrane: bool,
) -> NDArray[Any]:
    """Flood from the nuclei, no further than `limit`.

    With a stain of the whole cell, cells meet in its valleys and end where it fades into the
    background. With one of the membrane, they meet and end on its ridges.
    """
    from scipy.ndimage import distance_transform_edt, gaussian_filter
    from skimage.segmentation import watershed

    inside = nuclei > 0
    distances = distance_transform_edt(~inside, spacing)
    beyond = distances > limit * ROUNDING
    pixels = np.nan_to_num(stain.astype(np.float32), posinf=0, neginf=0)
    smooth = gaussian_filter(pixels, min(spacing) / np.array(spacing))
    low, high = np.percentile(smooth[~beyond], (1, 99))
    reach = np.minimum(distances / limit, 1)
    if is_membrane:
        relief = MEMBRANE_SLOPE * reach + (smooth - low) / ((high - low) or 1)
        outside = int(nuclei.max()) + 1  # The background floods too, up to the outer membranes.
        cells = watershed(relief, np.where(beyond, outside, nuclei.astype(np.int64)))
        return np.where(cells == outside, 0, cells)
    around = ~inside & (distances <= max(limit / 8, min(spacing)))
    stained = inside | (~beyond & _above_background(smooth, around, beyond))
    # Brightness is capped, or else a cell would flood along its neighbour's cortex.
    top = np.percentile(smooth[around], 25) if around.any() else high
    relief = STAIN_SLOPE * reach - np.minimum((smooth - low) / (max(top - low, 0) or 1), 1)
    return np.asarray(watershed(relief, nuclei, mask=stained))


def _above_background(smooth: NDArray[Any], around: Mask, beyond: Mask) -> Mask:
    """Return where the stain is. If the cells fill the image, there is no background."""
    if not (beyond.any() and around.any()):
        return np.ones(smooth.shape, bool)
    background, usual = np.percentile(smooth[beyond], 25), np.median(smooth[around])
    return np.asarray(smooth > background + DIMMEST * (usual - background))


def share_out(cells: Mask, nuclei: NDArray[Any], spacing: Sequence[float]) -> NDArray[Any]:
    """Divide a mask without numbers among the nuclei in it. A part without one is no cell."""
    from scipy.ndimage import distance_transform_edt
    from skimage.segmentation import watershed

    return np.asarray(watershed(distance_transform_edt(nuclei == 0, spacing), nuclei, mask=cells))
