"""Finds the smooth areas of a section that hold few cells, as bone does within marrow.

Marrow has dark gaps between its cells, and bone has a few bright osteocytes. So no pixel decides
alone. A dark pixel is evidence of bone, and the more so the more crowded this image's marrow is. A
stained pixel is evidence against it. The outline has a cost for its length, except where it runs
along the cells that line the bone.

The mask with the best balance is found by the convex relaxation of Chan, Esedoglu and Nikolova
(2006), doi:10.1137/040615286, solved as in Chambolle and Pock (2011),
doi:10.1007/s10851-010-0251-1.
"""

import math
from collections.abc import Sequence

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.distances import grow

CELL = 1 / 3
"""The size of a cell as a share of the width. Each square of that side is one piece of evidence."""
GRID = 0.4
"""The size of the pixels on which the mask is found, in cells."""
OUTLINE = 0.5
"""The cost of an outline that is one cell long, as a log-likelihood."""
SURELY_BONE = 4
"""In sparse marrow the cost is lowered, until a dark strip twice this many cells wide repays it."""
ALONG_LINING = 0.05
"""The share of the cost that remains along lining cells."""
OSTEOCYTES = 0.02
"""The share of the bone that is taken to be stained."""
ROUNDS, STEPS = 3, 100


def acellular_areas(
    cells: Mask, lining: Mask, inside: Mask, spacing: Sequence[float], width: float
) -> Mask:
    """Return the areas `inside` that hold few `cells`, as far as the edge of the `lining` cells.

    `width` is that of the finest detail, in the unit of `spacing`.
    """
    from skimage.transform import resize, resize_local_mean

    cell = max(CELL * width, *spacing)
    pixel = max(GRID * cell, *spacing)
    shape = [max(round(n * size / pixel), 2) for n, size in zip(cells.shape, spacing, strict=True)]
    parts = (inside & cells & ~lining, inside & ~cells & ~lining, inside & lining)
    stained, dark, lined = (resize_local_mean(each.astype(np.float32), shape) for each in parts)
    coarse = _most_likely(stained.astype(float), dark.astype(float), lined, pixel / cell)
    areas = resize(coarse, cells.shape, order=1, mode="edge") > 0.5
    # The coarse grid may stop just short of the lining, or reach into it.
    areas |= grow(areas, spacing, pixel) & grow(lining, spacing, pixel)
    return np.asarray(areas & inside & ~lining)


def _most_likely(stained: Floats, dark: Floats, lined: Floats, pixel: float) -> Floats:
    """Return the bone from 0 to 1, given the shares of each pixel. Their size is in cells."""
    from scipy.ndimage import gaussian_filter

    seen = stained + dark
    bone, flow = np.zeros(seen.shape), np.zeros((2, *seen.shape))
    if not stained.any():
        return np.ones(seen.shape)
    beside_lining = np.minimum(2 * gaussian_filter(lined, 1), 1)
    cost = (seen + lined) * (1 - (1 - ALONG_LINING) * beside_lining)
    # Each cell is spread out, or the outline would simply go around it.
    spread = 0.5 / pixel
    nearby = gaussian_filter(stained, spread) / (gaussian_filter(seen, spread) + 1e-6)
    marrow = gaussian_filter(stained, 3 / pixel)  # The first guess: wherever cells are near.
    for _ in range(ROUNDS):
        crowding = np.clip((marrow * stained).sum() / (marrow * seen).sum(), 2 * OSTEOCYTES, 0.9)
        if_dark = math.log((1 - OSTEOCYTES) / (1 - crowding))
        if_stained = math.log(OSTEOCYTES / crowding)
        evidence = seen * ((1 - nearby) * if_dark + nearby * if_stained) - lined
        outline = min(OUTLINE, SURELY_BONE * if_dark)
        _balance(evidence * pixel / outline, cost, bone, flow, STEPS)
        marrow = 1 - bone + 1e-6
    return bone


@kernel
def _balance(evidence: Floats, cost: Floats, bone: Floats, flow: Floats, steps: int) -> None:
    """Move `bone`, from 0 to 1, towards the most evidence less the cost of its gradient."""
    height, width = bone.shape
    ahead, step = bone.copy(), 1 / math.sqrt(8)
    for _ in range(steps):
        for y in range(height):
            for x in range(width):
                down = flow[0, y, x] + step * (ahead[min(y + 1, height - 1), x] - ahead[y, x])
                across = flow[1, y, x] + step * (ahead[y, min(x + 1, width - 1)] - ahead[y, x])
                length = math.sqrt(down * down + across * across)
                kept = cost[y, x] / length if length > cost[y, x] else 1.0
                flow[0, y, x], flow[1, y, x] = kept * down, kept * across
        for y in range(height):
            for x in range(width):
                pull = evidence[y, x] + flow[0, y, x] + flow[1, y, x]
                pull -= (flow[0, y - 1, x] if y else 0.0) + (flow[1, y, x - 1] if x else 0.0)
                moved = min(max(bone[y, x] + step * pull, 0.0), 1.0)
                ahead[y, x], bone[y, x] = 2 * moved - bone[y, x], moved
