"""PyRadiomics' simple image types, with its values and its names."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Floats
from fusion_plugins.imaging.pixels import through, usable
from fusion_plugins.steps.filters.base import WHOLE_AXIS, Box, Filter, Spacing, along_last
from fusion_plugins.steps.filters.convolution import Pixels


class ToneCurve(Filter):
    """Maps each intensity to another, so that the image's largest magnitude stays as it is."""

    takes_bin_width = True
    image_type: ClassVar[str]

    @abstractmethod
    def curve(self, values: Floats, peak: float) -> Floats:
        """Return the new intensities, given the largest magnitude in the image."""

    def names(self, ndim: int) -> list[str]:
        return [self.image_type]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        return (WHOLE_AXIS,) * len(spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        peak = max(float(pixels.max()), -float(pixels.min()))
        yield self.curve(pixels[box].astype(float), peak or 1)


class Square(ToneCurve):
    """Square the intensities, and scale them back to the image's largest, as PyRadiomics does."""

    image_type = "square"

    def curve(self, values: Floats, peak: float) -> Floats:
        return np.asarray((values * (1 / np.sqrt(peak))) ** 2)


class SquareRoot(ToneCurve):
    """Take the intensities' square roots with their signs, and scale them as PyRadiomics does."""

    image_type = "squareroot"

    def curve(self, values: Floats, peak: float) -> Floats:
        return np.copysign(np.sqrt(np.abs(values) * peak), values)


class Logarithm(ToneCurve):
    """Take the logarithm of 1 plus each magnitude with its sign, and scale as PyRadiomics does."""

    image_type = "logarithm"

    def curve(self, values: Floats, peak: float) -> Floats:
        scale = peak / np.log(peak + 1) if peak + 1 > 1 else 0
        return np.asarray(np.copysign(np.log(np.abs(values) + 1), values) * scale)


class Exponential(ToneCurve):
    """Take the exponential of the intensities, scaled first as PyRadiomics does."""

    image_type = "exponential"

    def curve(self, values: Floats, peak: float) -> Floats:
        return np.asarray(np.exp(np.log(peak) / peak * values))


class Gradient(Filter):
    """Take the magnitude of the gradient per unit of length, as PyRadiomics does."""

    takes_bin_width = True

    by_slice: bool = False
    """In a volume, leave out the change from slice to slice. PyRadiomics never does."""

    def names(self, ndim: int) -> list[str]:
        return ["gradient-2D" if self.by_slice else "gradient"]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        return along_last(2 if self.by_slice else len(spacing), 1, spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        import SimpleITK

        gradient, pixels = SimpleITK.GradientMagnitudeImageFilter(), usable(pixels)
        if self.by_slice and pixels.ndim == 3:
            yield np.stack([through(gradient, plane, spacing[1:]) for plane in pixels])[box]
        else:
            yield through(gradient, pixels, spacing)[box]


class LocalBinaryPattern(Filter):
    """Give each pixel its uniform local binary pattern within its slice, as PyRadiomics does.

    That is the number of points on a circle that are not darker than the pixel, or `points` + 1
    where those make more than one arc. Ojala et al. 2002, doi:10.1109/TPAMI.2002.1017623.
    """

    radius: float = Field(default=1.0, gt=0, le=64)
    """The circle's radius, in pixels."""
    points: int = Field(default=8, ge=2, le=64)
    """The number of points on the circle."""

    def names(self, ndim: int) -> list[str]:
        is_usual = (self.radius, self.points) == (1, 8)
        circle = "" if is_usual else f"-radius-{self.radius:g}-points-{self.points}"
        return [f"lbp-2D{circle}".replace(".", "-")]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        # Ties are decided by rounding errors, which depend on a pixel's place in its slice.
        return along_last(2, WHOLE_AXIS, spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        from skimage.feature import local_binary_pattern

        warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating-point")
        # scikit-image refuses a read-only float64 plane, so each is copied.
        planes = (each.astype(float) for each in pixels.reshape(-1, *pixels.shape[-2:]))
        codes = [local_binary_pattern(each, self.points, self.radius, "uniform") for each in planes]
        yield np.array(codes, np.float32).reshape(pixels.shape)[box]
