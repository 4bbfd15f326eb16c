"""The segmenter `nuclei`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from fusion import Segmenter
from fusion_plugins.modalities.markers import structure_of

DNA = re.compile(r"(?<![a-z])(dna|draq5|nuc|nuclei|nucleus|nuclear|h2b)(?![a-z])", re.IGNORECASE)
SIGNS = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}


class Nuclei(Segmenter):
    """Finds and separates the nuclei or round cells of each channel, in 2D or 3D, without training.

    It takes their size from each image. An image of noise alone gives no objects.
    """

    learns = False
    threadsafe = True

    diameter: FiniteFloat | None = Field(default=None, gt=0)
    """A typical nucleus's diameter, in the image's unit. By default it is found from each image."""
    objects: Literal["auto", "bright", "dark"] = "auto"
    """Whether nuclei are brighter or darker than their background. By default, whichever gives the
    rounder objects."""

    def pick_channels(self, channels: Sequence[str]) -> Sequence[str]:
        stains = [name for name in channels if structure_of(name) == "nuclei" or DNA.search(name)]
        blues = [name for name in channels if name.endswith("_blue")]
        return stains or [name for name in blues if name.removesuffix("blue") + "red" in channels]

    def from_colours(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Take the blue of a fluorescence overlay, if it has any, and otherwise the grey."""
        some = picture[..., ::3, ::3].reshape(3, -1).astype(float)
        low, middle, high = np.nanquantile(some, (0, 0.5, 1), axis=1)
        is_overlay = middle.max() < high.max() / 3 and high[2] - low[2] > (high - low).max() / 5
        return np.asarray(picture[2] if is_overlay else picture.mean(axis=0, dtype=np.float32))

    def find_objects(
        self, image: NDArray[Any], spacing: tuple[float, ...], folder: Path | None
    ) -> list[NDArray[np.int32]]:
        from fusion_plugins.segmenters.nuclei.tiles import find_nuclei

        radius = self.diameter and self.diameter / 2
        return [find_nuclei(channel, spacing, radius, SIGNS[self.objects]) for channel in image]

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return (np.array(self.find_objects(image, (1, 1), folder)) > 0).astype(np.float32)
