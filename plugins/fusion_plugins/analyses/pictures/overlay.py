"""Lays channels over each other, in colours that colour-blind readers can tell apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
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
NATURAL = {"red": "#ff0000", "green": "#00ff00", "blue": "#0000ff"}
"""The colours of a photograph, such as a stained section, which is shown as it looks."""
_LEAD = 8
"""The power of a channel's brightness by which its colour is weighed against the others'."""


@dataclass(frozen=True)
class Overlay:
    """The channels of a composite, each with the values that are black and brightest."""

    limits: Mapping[str, tuple[float, float]]
    photograph: Sequence[str] = ()
    """The red, green and blue channels of a photograph, if it is shown in place of a composite."""

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.photograph or self.limits, self._palette.values(), strict=False))

    @property
    def _palette(self) -> dict[str, str]:
        if self.photograph:
            return NATURAL
        return ADDED if len(self.limits) <= len(ADDED) else LEADING

    def composite(self, planes: Mapping[str, Plane]) -> Plane:
        """Return one sample's channels as a colour picture, with the first one's region."""
        limits = {name: self.limits[name] for name in self.colours}
        if self.photograph:  # One scale for all three keeps the hues.
            lows, highs = zip(*limits.values(), strict=True)
            limits = dict.fromkeys(limits, (min(0, *lows), max(highs)))
        greys = np.array([in_grey(planes[name], ends) for name, ends in limits.items()])
        tints = np.array([to_rgb(each) for each in self.colours.values()])[:, None, None]
        if self._palette is not LEADING:
            pixels = (greys * tints).sum(axis=0)
        else:
            weights = greys**_LEAD + np.finfo(float).tiny
            pixels = greys.max(axis=0) * (weights * tints).sum(axis=0) / weights.sum(axis=0)
        return replace(planes[next(iter(self.limits))], pixels=pixels.clip(0, 1))

    def describe(self) -> str:
        """Say how to read the composite."""
        if self.photograph:
            return f"The composite is the colour picture of {', '.join(self.photograph)}."
        pairs = zip(self.limits, self._palette, strict=False)
        key = ", ".join(f"{name} is {colour}" for name, colour in pairs)
        if self._palette is ADDED:
            return f"In the composite, {key}. Where channels coincide, their colours add."
        return (
            "In the composite, each pixel takes the colour of the channel that is brightest there "
            f"on its own scale: {key}."
        )


def overlay_of(
    planes: Sequence[Mapping[str, Plane]], limits: Mapping[str, tuple[float, float]]
) -> Overlay:
    """Choose the channels of the composite. There are none unless at least two share a grid."""
    channels = _aligned_channels(planes, list(limits))
    return Overlay({name: limits[name] for name in channels}, _photograph(planes[0], channels))


def _photograph(planes: Mapping[str, Plane], channels: Sequence[str]) -> list[str]:
    """Return a file's red, green and blue if they vary together, as three markers would not."""
    for stem in (name.removesuffix("red") for name in channels if name.endswith("red")):
        names = [stem + colour for colour in NATURAL]
        if set(names) <= set(channels):
            values = pd.DataFrame({name: planes[name].pixels.ravel() for name in names})
            if (values.corr() > 0.5).all(axis=None):
                return names
    return []


def _aligned_channels(planes: Sequence[Mapping[str, Plane]], channels: Sequence[str]) -> list[str]:
    """Return the first channels that share one grid and slice in every sample, if at least two."""

    def aligned(a: str, b: str) -> bool:
        pairs = [(each.get(a), each.get(b)) for each in planes]
        return all(x and y and x.z == y.z and same_grid(x.image, y.image) for x, y in pairs)

    sets = [[b for b in channels if aligned(a, b)][: len(LEADING)] for a in channels]
    return next((each for each in sets if len(each) > 1), [])
