"""Describes a file's unnamed channels by a few numbers, which tell one from another."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fusion.cohort.images.axes import channel_names
from fusion.cohort.images.foreground.padding import find_margins
from fusion.cohort.images.windows import whole, window_shape
from fusion.interfaces import Floats

if TYPE_CHECKING:
    from xarray import DataArray

Signature: TypeAlias = list[list[float]]
"""The `TRAITS` of each channel of one file. The only channel of a file has none."""

TRAITS = {
    "log of the mean": 0.03,
    "log of the SD over the mean": 0.05,
    "skewness": 0.15,
    "log of the differences between neighbours, over the SD": 0.03,
    "log of the differences across four pixels, over the SD": 0.04,
    "highest correlation with another channel": 0.05,
    "mean correlation with the other channels": 0.05,
}
"""What describes a channel, and the least that it is taken to vary by between files."""
SIDE, ROWS = 1024, 128
"""At most this many rows are read, from a square of at most this side in the image's middle."""
NUMBERED = re.compile(r"(c|ch|chan|channel)?[ _:#-]*(0:)?\d{1,2}", re.IGNORECASE)


def describe_unnamed(images: Mapping[str, DataArray]) -> dict[str, Signature]:
    """Return the signature of each column whose file does not name its channels."""
    return {
        column: _describe(image) if image.sizes.get("channel", 1) > 1 else [[]]
        for column, image in images.items()
        if _is_unnamed(channel_names(image))
    }


def _is_unnamed(names: list[str]) -> bool:
    """Tell whether the names are absent, repeated or only positions, as "C1" and "C2" are."""
    if len(set(names)) < len(names) or len(names) < 2:
        return True
    if not all(map(NUMBERED.fullmatch, names)):
        return False
    numbers = [int(re.findall(r"\d+", name)[-1]) for name in names]
    return numbers[0] <= 1 and set(np.diff(numbers)) == {1}


def _describe(image: DataArray) -> Signature:
    rows = _sample_rows(image)
    means, spreads = rows.mean(axis=(1, 2)), rows.std(axis=(1, 2))
    scaled = (rows - means[:, None, None]) / np.where(spreads, spreads, 1)[:, None, None]
    flat = scaled.reshape(len(rows), -1)
    between = (flat @ flat.T / flat.shape[1])[~np.eye(len(rows), dtype=bool)].reshape(len(rows), -1)
    tiny = 1e-6 * (spreads.max() or 1)
    level = np.log(np.abs(means) + spreads / 2 + tiny)
    steps = (np.square(scaled[..., lag:] - scaled[..., :-lag]).sum(axis=(1, 2)) for lag in (1, 4))
    traits = [
        level,
        np.log(spreads + tiny) - level,
        np.arcsinh((flat * flat * flat).mean(axis=1)),
        *(np.log(each / flat.shape[1] + 1e-4) / 2 for each in steps),
        between.max(axis=1),
        between.mean(axis=1),
    ]
    signature: Signature = np.round(np.column_stack(traits), 3).tolist()
    return signature


def _sample_rows(image: DataArray) -> Floats:
    """Return some rows of the middle slice as (channel, row, x), without the canvas's margins."""
    plane = image.isel(z=image.sizes["z"] // 2) if "z" in image.dims else image
    middle = {}
    for dim, most in zip("yx", window_shape([plane]), strict=True):
        side = min(most, SIDE)
        start = max(plane.sizes[dim] - side, 0) // 2
        middle[dim] = slice(start, start + side)
    pixels = whole(plane.isel(middle)).values
    y, x = find_margins(pixels.shape[1:], pixels[0].__getitem__)
    rows = pixels[:, y.start : y.stop : (y.stop - y.start) // ROWS + 1, x].astype(float)
    return np.asarray(np.nan_to_num(rows, nan=0, posinf=0, neginf=0))
