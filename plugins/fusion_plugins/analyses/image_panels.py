"""Images as panels of a figure, with their regions and scale bars."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from xarray import DataArray

from fusion import Floats, Mask, Region, scale_bar
from fusion.drawing import COLOURS, PIXELS, WIDTH, label

MOST_PIXELS = 400
PERCENTILES = (0.5, 99.5)
GAP = 0.06
"""The gap between the panels of a sheet, in inches."""


@dataclass(frozen=True)
class Plane:
    """A picture of one channel. Of a volume, it is the slice with most of the region."""

    image: DataArray
    z: int | None
    pixels: Floats
    mask: Mask
    extent: tuple[float, float]
    """The height and the width, in the image's unit."""


def plane_of(image: DataArray, region: Region) -> Plane:
    pixels, mask, z = region.image, region.mask, None
    if pixels.ndim == 3:
        areas = np.count_nonzero(mask, axis=(1, 2))
        z = int(np.quantile(np.flatnonzero(areas == areas.max()), 0.5, method="lower"))
        pixels, mask = pixels[z], mask[z]
    height, width = np.multiply(pixels.shape, region.spacing[-2:]).tolist()
    kept = tuple(slice(None, None, max(1, length // MOST_PIXELS)) for length in pixels.shape)
    return Plane(image, z, pixels[kept].astype(float), mask[kept], (height, width))


def limits_of(planes: Sequence[Plane]) -> tuple[float, float]:
    """Return one intensity range for the planes, from their regions unless those are constant."""
    for whole in (False, True):
        values = np.concatenate([each.pixels[each.mask | whole] for each in planes])
        if len(values := values[np.isfinite(values)]):
            low, high = np.percentile(values, PERCENTILES).tolist()
            low, high = (low, high) if low < high else (values.min(), values.max())
            if low < high:
                return low, high
    return 0.0, 1.0


def in_grey(plane: Plane, limits: tuple[float, float]) -> Floats:
    """Return the plane as a grey picture of (y, x, 3), from 0 to 1 between the limits."""
    low, high = limits
    shares = np.nan_to_num((plane.pixels - low) / (high - low)).clip(0, 1)
    return np.asarray(shares[..., None].repeat(3, 2))


def panel(axes: Axes, plane: Plane, x: float, y: float, side: float, has_bar: bool = True) -> None:
    """Draw a plane on a `sheet`, in a square of `side` inches whose top left corner is (x, y)."""
    scale = side / max(plane.extent)
    height, width = (scale * length for length in plane.extent)
    x += (side - width) / 2
    pixels = (plane.pixels * 255).astype(np.uint8)
    # Small pictures go into an SVG as they are, which is exact and quick.
    how = "none" if max(plane.mask.shape) <= side * PIXELS / WIDTH else None
    axes.imshow(pixels, extent=(x, x + width, y + height, y), aspect="auto", interpolation=how)
    if plane.mask.any() and not plane.mask.all():
        down, across = ((np.arange(n + 2) - 0.5) / n for n in plane.mask.shape)
        edge = x + across * width, y + down * height, np.pad(plane.mask, 1)
        axes.contour(*edge, [0.5], colors=[COLOURS[1]], linewidths=0.8)
    if has_bar:
        unit = label(plane.image.attrs.get("unit", "pixel"))
        scale_bar(axes, 1 / scale, unit, (x, x + width, y + height))
