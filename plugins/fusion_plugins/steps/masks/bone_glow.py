"""Finds bone by its autofluorescence, which unlike a stain shows in several channels at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.imaging.distances import shrink
from fusion_plugins.imaging.thresholds import MAD_TO_SD, signal_of

SMOOTHING = 1.5
"""In pixels."""
CLEARANCE = 4
"""A channel glows if it is brighter by this many times the noise that is left after smoothing."""
INSET = 1.5
"""In pixels. The glow is ended this far in, where a dark area would end at the lining cells."""
SCARCE = 1 / 3
"""Bone has at most this share of the other tissue's cells. A haze over the marrow has more."""


def glowing_bone(
    images: Mapping[str, NDArray[Any]], marrow: Sequence[str], inside: Mask, window: Sequence[int]
) -> Mask:
    """Return the areas that are evenly bright in two or more channels, and hold hardly any cells.

    `marrow` names the channels that show the marrow's cells. The `window` is in pixels, and wider
    than a cell.
    """
    from scipy.ndimage import gaussian_filter, grey_opening

    nothing = np.zeros(inside.shape, bool)
    if len(images) < 2 or not inside.any():
        return nothing
    smooth, broad = {}, {}
    for name, image in images.items():
        pixels = np.where(inside, image, np.median(image[inside])).astype(np.float32)
        blurred = gaussian_filter(pixels, SMOOTHING)
        noise = (
            MAD_TO_SD * np.median(abs(pixels - blurred)[inside]) / (2 * np.sqrt(np.pi) * SMOOTHING)
        )
        if noise > 0:
            smooth[name] = blurred / noise
            broad[name] = grey_opening(smooth[name], tuple(window))
    if len(smooth) < 2:
        return nothing
    # The second brightest channel has the glow, and not the wide cells of one stain.
    second = np.sort([each - np.quantile(each[inside], 0.05) for each in broad.values()], 0)[-2]
    wide = nothing.copy()
    wide[inside] = signal_of(second[inside], "otsu")
    rest = inside & ~wide
    if not wide.any() or not rest.any():
        return nothing
    glowing = []
    for each in smooth.values():
        dark, glow = np.quantile(each[rest], 0.25), np.median(each[wide])
        if glow - dark > CLEARANCE:
            glowing.append(each > (dark + glow) / 2)
    if len(glowing) < 2:
        return nothing
    bone = inside & np.all(glowing, axis=0)
    heights = [smooth[name] - broad[name] for name in marrow if name in smooth]
    if not _lacks_cells(bone, inside, heights):
        return nothing
    return inside & shrink(gaussian_filter(bone.astype(np.float32), 2) > 0.5, (1, 1), INSET)


def _lacks_cells(area: Mask, inside: Mask, heights: Sequence[NDArray[Any]]) -> bool:
    """Tell whether bright spots are scarce in an area. `heights` are those over the background."""
    rest = inside & ~area
    if not area.any() or not rest.any():
        return False
    spots = (each > np.quantile(each[rest], 0.98) for each in heights)
    return any(each[area].mean() < SCARCE * each[rest].mean() for each in spots)
