"""Sections stained with haematoxylin and eosin."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PositiveFloat

from fusion import RGB, InputError, Modality
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import check_grid, find

if TYPE_CHECKING:
    from xarray import DataArray

Colour = tuple[float, float, float]
DARKEST = 1e-6


class He(Modality):
    """A bright-field colour image, as `he_red`, `he_green` and `he_blue`, or as its two stains.

    Stains are separated by colour deconvolution (Ruifrok and Johnston 2001).
    """

    threadsafe = True
    local = True
    example_bands = RGB

    stains: Literal["none", "also", "only"] = "none"
    """Whether `he_haematoxylin` and `he_eosin` follow the colours, or replace them."""
    haematoxylin: Colour = (0.65, 0.70, 0.29)
    """The optical density of haematoxylin in red, green and blue."""
    eosin: Colour = (0.07, 0.99, 0.11)
    """The optical density of eosin in red, green and blue."""
    white: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """The value of bare glass, or one for each colour. By default the integer type's largest."""

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        if len(bands) != len(RGB):
            raise InputError(
                f"The modality he needs three colours, and has {', '.join(bands)}. Give it an RGB "
                'image, or bands = { red = "...", green = "...", blue = "..." }.'
            )
        check_grid(bands)
        found = [name for colour in RGB if (name := find(bands, colour, colour[0]))]
        colours = [bands[name] for name in (found if len(found) == len(RGB) else bands)]
        named = {} if self.stains == "only" else dict(zip(RGB, colours, strict=True))
        if self.stains != "none":
            named |= self._separate_stains(colours)
        return {f"he_{name}": image for name, image in named.items()}

    def _separate_stains(self, colours: list[DataArray]) -> dict[str, DataArray]:
        pixels = np.stack([each.values for each in colours], axis=-1)
        stored = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else None
        glass = self.white or colours[0].attrs.get("full_scale", stored)  # Corrections give floats.
        if glass is None:
            raise InputError(
                f"Stains cannot be separated from {pixels.dtype} pixels without the value of bare "
                "glass. Set white, such as white = 1 or white = 255."
            )
        vectors = np.array([self.haematoxylin, self.eosin])
        if np.linalg.matrix_rank(vectors, rtol=1e-3) < 2:
            raise InputError("haematoxylin and eosin have the same hue. Give each stain's own.")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        white = np.asarray(glass, np.float32)
        density = -np.log10(np.maximum(pixels / white, DARKEST))
        amounts = np.maximum(density @ np.linalg.pinv(vectors).astype(np.float32), 0)
        names = ("haematoxylin", "eosin")
        return {name: on_grid(amounts[..., at], colours[0]) for at, name in enumerate(names)}
