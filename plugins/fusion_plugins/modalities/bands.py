"""Finds, names and combines the bands of one sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, InputError, find_signal, same_grid, spacing_of
from fusion_plugins.segmenters.threshold import noise_of

if TYPE_CHECKING:
    from xarray import DataArray

FAINT = 0.2
"""A denominator above this share of its median always counts, however noisy it is."""
SIDE_VIEW = "side_view"
"""An attribute of a volume that is best pictured by its maximum along y, with depth downwards."""


def check_grid(bands: Mapping[str, DataArray]) -> None:
    """Refuse bands that do not match pixel for pixel."""
    first, *others = bands
    for name in others:
        if not same_grid(bands[first], bands[name]):
            raise InputError(
                f"The bands {first} ({_describe_grid(bands[first])}) and {name} "
                f"({_describe_grid(bands[name])}) lie on different grids. Resample or register "
                "one onto the other, or give each a modality of its own."
            )


def find(bands: Iterable[str], *spellings: str) -> str | None:
    """Return the band with one of these names, in any case, alone or after its column's name."""
    wanted = tuple(spelling.casefold() for spelling in spellings)
    endings = tuple(f"_{spelling}" for spelling in wanted)
    found = [name for name in bands if name.casefold() in wanted]
    found = found or [name for name in bands if name.casefold().endswith(endings)]
    if len(found) > 1:
        raise InputError(
            f"The bands {' and '.join(found)} could each be {spellings[0]}. Rename one in `bands`."
        )
    return found[0] if found else None


def named(method: str, bands: Mapping[str, DataArray]) -> dict[str, DataArray]:
    """Name the bands as channels. A bare number gets the method's name first, as in `cars_2845`."""
    return {f"{method}_{name}" if name[:1].isdigit() else name: b for name, b in bands.items()}


def joined(*groups: Mapping[str, DataArray]) -> dict[str, DataArray]:
    """Merge groups of channels, and refuse a name that occurs twice."""
    channels: dict[str, DataArray] = {}
    for group in groups:
        if twice := channels.keys() & group.keys():
            raise InputError(f"Two channels would be called {min(twice)}. Rename one of them.")
        channels.update(group)
    return channels


def floats(band: DataArray) -> Floats:
    return np.asarray(band.values, dtype=float)


def ratio(above: Floats, below: Floats, floor: float) -> Floats:
    """Divide two bands, with NaN unless the denominator is finite and exceeds `floor`."""
    defined = (below > floor) & np.isfinite(below)
    return np.asarray(np.divide(above, below, out=np.full(above.shape, np.nan), where=defined))


def ratio_channel(values: Floats, like: DataArray, signal_in: Sequence[Floats] = ()) -> DataArray:
    """Wrap a ratio on a band's grid, marked so that it takes its region from the bands.

    It is NaN where the bands `signal_in`, if any, show only their background. Its other values are
    kept aside, for a mask that outlines the cells.
    """
    channel = like.copy(deep=False, data=values).assign_attrs(is_ratio=True)
    if not signal_in:
        return channel
    kept = np.where(find_signal(signal_in), values, np.nan)
    return channel.copy(deep=False, data=kept).assign_attrs(ratio_everywhere=values)


def divide_channels(
    above: DataArray, below: DataArray, floor: float, where_signal: bool
) -> DataArray:
    """Return the ratio of two channels as a channel."""
    pair = floats(above), floats(below)
    if not where_signal:
        return ratio_channel(ratio(*pair, floor), above)
    return ratio_channel(ratio(*pair, max(floor, _least_denominator(pair[1]))), above, pair)


def _least_denominator(below: Floats) -> float:
    """Return the level under which a band cannot be told from 0, so that dividing by it is wild."""
    plane = below if below.ndim == 2 else below[len(below) // 2]
    finite = np.isfinite(plane)
    if not (lit := below[np.isfinite(below) & (below > 0)]).size:
        return 0
    known = np.where(finite, plane, 0)
    return min(noise_of(known, known, finite, sigma=0), FAINT * float(np.median(lit)))


def _describe_grid(band: DataArray) -> str:
    sizes = " x ".join(f"{size:.4g}" for size in spacing_of(band))
    return f"{' x '.join(map(str, band.shape))}, spaced {sizes} {band.attrs.get('unit', 'pixel')}"
