"""Subtracts a background that varies slowly, such as stray light or autofluorescence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Exhibit, InputError, Sample, Step, spacing_of
from fusion_plugins.imaging.pixels import usable
from fusion_plugins.steps.corrections.bands import corrected, real_values
from fusion_plugins.steps.corrections.figures import before_and_after

BLOCKS = 8
"""The background is found on blocks of pixels, of which about this many make the radius."""


class Background(Step):
    """Subtract the background under bright objects, slice by slice.

    The background is the highest surface that a flat disc can reach from below: a grey opening.
    Unlike that of a rolling ball, it does not depend on the scale of the intensities. It is found
    on a smoothed image, so that it runs through the noise and not along its lowest values.
    """

    threadsafe = True

    radius: float = Field(default=50, gt=0, allow_inf_nan=False)
    """The disc's radius in the image's unit of length, or in pixels if it has none. It should be
    larger than that of the largest object or clump."""

    def stage(self) -> Literal["bands"]:
        return "bands"

    def apply(self, sample: Sample) -> Sample:
        images = {}
        for name, band in sample.images.items():
            radii = [self.radius / size for size in spacing_of(band)[-2:]]
            if min(radii) < 1:
                raise InputError(
                    f"The step background has a radius of {self.radius:g} "
                    f"{band.attrs.get('unit', 'pixel')}, which is less than a pixel of {name}. "
                    "Give one that is larger than the objects."
                )
            pixels = real_values(band)
            planes = [_background(each, radii) for each in pixels.reshape(-1, *band.shape[-2:])]
            images[name] = corrected(pixels - np.reshape(planes, band.shape), band)
        return replace(sample, images=images)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        return before_and_after("background", "Background", examples, "Subtracted", np.subtract)


def _background(plane: NDArray[Any], radii: Sequence[float]) -> NDArray[Any]:
    from scipy.ndimage import uniform_filter, zoom
    from skimage.morphology import ellipse, opening

    if not np.isfinite(plane).any():
        return plane
    radii = [min(radius, max(plane.shape)) for radius in radii]
    shape = [math.ceil(n / max(r / BLOCKS, 1)) for n, r in zip(plane.shape, radii, strict=True)]
    small = usable(plane).astype(float)
    for axis, count in enumerate(shape):
        edges = np.arange(count + 1) * plane.shape[axis] // count
        small = np.add.reduceat(small, edges[:-1], axis) / np.expand_dims(np.diff(edges), 1 - axis)
    down, across = (
        max(round(r * m / n), 1) for r, m, n in zip(radii, shape, plane.shape, strict=True)
    )
    # The disc may hang over the border, or it could not follow a slope up to there.
    padded = np.pad(uniform_filter(small, 3, mode="nearest"), [(down,), (across,)], mode="edge")
    opened = opening(padded, ellipse(across, down))[down:-down, across:-across]
    # The disc leaves its outline in the surface, which would become edges in the image.
    opened = uniform_filter(opened, 3, mode="nearest")
    factors = np.divide(plane.shape, shape)
    return np.asarray(zoom(opened, factors, plane.dtype, order=1, mode="nearest", grid_mode=True))
