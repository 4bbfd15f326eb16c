"""Lays channels over each other, in colours that colour-blind readers can tell apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.colors import to_rgb

from fusion import same_grid
from fusion_plugins.analyses.image_panels import Plane, in_grey

ADDED = {"green": "#00ff00", "magenta": "#ff00ff", "blue": "#0070ff"}
"""The colours of up to three channels, whose light is added."""
LEADING = {
    "yellow": "#f0e442",
    "blue": "#0072b2",
    "red": "#d55e00",
    "white": "#ffffff",
    "purple": "#cc79a7",
}
"""The colours of more channels, after Okabe and Ito. Added, their light would all be near white."""
_LEAD = 8
"""The power of a channel's brightness by which its colour is weighed against the others'."""


@dataclass(frozen=True)
class Overlay:
    """The channels of a composite, each with the values that are black and brightest."""

    limits: Mapping[str, tuple[float, float]]

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.limits, self._palette.values(), strict=False))

    @property
    def _palette(self) -> dict[str, str]:
        return ADDED if len(self.limits) <= len(ADDED) else LEADING

    def composite(self, planes: Mapping[str, Plane]) -> Plane:
        """Return one sample's channels as a colour picture, with the first one's region."""
        greys = np.array([in_grey(planes[name], ends) for name, ends in self.limits.items()])
        tints = np.array([to_rgb(each) for each in self.colours.values()])[:, None, None]
        if self._palette is ADDED:
            pixels = (greys * tints).sum(axis=0)
        else:
            weights = greys**_LEAD + np.finfo(float).tiny
            pixels = greys.max(axis=0) * (weights * tints).sum(axis=0) / weights.sum(axis=0)
        return replace(planes[next(iter(self.limits))], pixels=pixels.clip(0, 1))

    def describe(self) -> str:
        """Say how to read the composite."""
        pairs = zip(self.limits, self._palette, strict=False)
        key = ", ".join(f"{name} is {colour}" for name, colour in pairs)
        if self._palette is ADDED:
            return f"In the composite, {key}. Where channels coincide, their colours add."
        return (
            "In the composite, each pixel takes the colour of the channel that is brightest there "
            f"on its own scale: {key}."
        )


def aligned_channels(planes: Sequence[Mapping[str, Plane]], channels: Sequence[str]) -> list[str]:
    """Return the first channels that share one grid and slice in every sample, if at least two."""

    def aligned(a: str, b: str) -> bool:
        pairs = [(each.get(a), each.get(b)) for each in planes]
        return all(x and y and x.z == y.z and same_grid(x.image, y.image) for x, y in pairs)

    sets = [[b for b in channels if aligned(a, b)][: len(LEADING)] for a in channels]
    return next((each for each in sets if len(each) > 1), [])
