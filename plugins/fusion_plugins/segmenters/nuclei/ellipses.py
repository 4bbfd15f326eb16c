"""Compares objects with the ellipses, or ellipsoids, that have the same second moments."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.imaging.compiled import kernel

Labels = NDArray[np.int32]


def half_axes(moments: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Return the long and the short half axis of each object as seen along z, in `radii`."""
    _, _, y, x, _, yy, xx, _, _, yx = (moments / moments[:, :1]).T
    yy, xx = (yy - y * y + 1 / 12) / radii[1] ** 2, (xx - x * x + 1 / 12) / radii[2] ** 2
    spread = np.hypot((yy - xx) / 2, (yx - y * x) / radii[1] / radii[2])
    return 2 * np.sqrt((yy + xx) / 2 + spread), 2 * np.sqrt((yy + xx) / 2 - spread)


def misfits(moments: Floats, ndim: int) -> Floats:
    """Return by how much each object's ellipse is larger than the object, as a share of it."""
    return np.array([_ellipse(each, ndim) / each[0] - 1 for each in moments])


@kernel
def moments_of(labels: Labels, count: int) -> Floats:
    """Return each label's sums of 1, z, y, x, zz, yy, xx, zy, zx and yx over its pixels."""
    moments = np.zeros((count, 10))
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                label = labels[z, y, x]
                if label:
                    terms = (z, y, x, z * z, y * y, x * x, z * y, z * x, y * x)
                    moments[label, 0] += 1
                    for k in range(9):
                        moments[label, k + 1] += terms[k]
    return moments


@kernel
def added_misfit(first: Floats, second: Floats, ndim: int) -> float:
    """Return how much worse one ellipse fits two parts than one for each, as a share of them."""
    size: float = first[0] + second[0]
    return (_ellipse(first + second, ndim) - _ellipse(first, ndim) - _ellipse(second, ndim)) / size


@kernel
def _ellipse(moments: Floats, ndim: int) -> float:
    """Return the size of the ellipse with these moments. Any other shape with them is smaller."""
    n = moments[0]
    z, y, x = moments[1] / n, moments[2] / n, moments[3] / n
    zz, yy = moments[4] / n - z * z + 1 / 12, moments[5] / n - y * y + 1 / 12
    xx, zy = moments[6] / n - x * x + 1 / 12, moments[7] / n - z * y
    zx, yx = moments[8] / n - z * x, moments[9] / n - y * x
    if ndim == 2:
        return float(4 * np.pi * np.sqrt(yy * xx - yx * yx))
    volume = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    return float(4 / 3 * np.pi * np.sqrt(125 * volume))
