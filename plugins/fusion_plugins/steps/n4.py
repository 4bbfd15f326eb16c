"""Removes the smooth shading that a receive coil leaves in an MRI scan."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from fusion import Sample, Step, spacing_of
from fusion_plugins.imaging.foreground import find_foreground
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.imaging.pixels import to_itk

if TYPE_CHECKING:
    from xarray import DataArray

FITTED_SIDE = 48
"""The field is smooth, so it is fitted to a copy with about this many pixels along each axis."""


class N4(Step):
    """Divide each channel by the bias field that SimpleITK's N4 fits to its foreground.

    Tustison et al. (2010), doi:10.1109/TMI.2010.2046908.
    """

    levels: int = Field(default=3, ge=1, le=6)
    """The number of fitting levels. Each halves the scale at which the field may vary."""
    iterations: int = Field(default=50, ge=1, le=1000)
    """The most iterations at each level."""

    def stage(self) -> Literal["channels"]:
        return "channels"

    def apply(self, sample: Sample) -> Sample:
        images = {name: self._correct(image) for name, image in sample.images.items()}
        return replace(sample, images=images)

    def _correct(self, image: DataArray) -> DataArray:
        import SimpleITK

        long = [at for at, size in enumerate(image.shape) if size > 1]
        pixels, spacing = image.values.squeeze(), [spacing_of(image)[at] for at in long]
        inside = find_foreground(pixels) & (pixels > 0)
        if len(long) < 2 or not inside.any() or np.ptp(pixels[inside]) == 0:
            return image
        relative = np.where(inside, pixels / pixels[inside].mean(dtype=float), 1)
        scan = to_itk(relative.astype(np.float32), spacing)
        factors = [max(size // FITTED_SIDE, 1) for size in scan.GetSize()]
        n4 = SimpleITK.N4BiasFieldCorrectionImageFilter()
        n4.SetNumberOfThreads(1)
        n4.SetNumberOfWorkUnits(1)
        n4.SetMaximumNumberOfIterations([self.iterations] * self.levels)
        mask = to_itk(inside.astype(np.uint8), spacing)
        n4.Execute(SimpleITK.Shrink(scan, factors), SimpleITK.Shrink(mask, factors))
        log_field = SimpleITK.GetArrayFromImage(n4.GetLogBiasFieldAsImage(scan))
        corrected = pixels / np.exp(log_field - log_field[inside].mean(dtype=float))
        return on_grid(corrected.reshape(image.shape), image)
