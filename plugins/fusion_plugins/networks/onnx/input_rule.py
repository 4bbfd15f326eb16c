"""Settles what a network is given, from its graph and from what the user states."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, Range
from fusion_plugins.networks.onnx.session import Session

Layout: TypeAlias = Literal["channels_first", "channels_last"]
Colours: TypeAlias = Literal["rgb", "bgr", "grey"]

TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}
USUAL_SIDES = {2: 224, 3: 96}
"""The side of the picture where the graph leaves it free, by the number of dimensions."""
USUAL_RANGE = 0.0, 1.0
NOMINAL_RANGES = {
    "nominalrange_0_255": (0.0, 255.0),
    "normalized_0_1": (0.0, 1.0),
    "normalized_1_1": (-1.0, 1.0),
    "nominalrange_16_235": (16.0, 235.0),
}
"""The values of `Image.NominalPixelRange` in ONNX's standard metadata."""


class Stated(NamedTuple):
    """The settings that bear on the input. Those that the user left unset are None."""

    layout: Layout | None
    size: int | tuple[int, ...] | None
    colours: Colours | None
    input_range: Range | None
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None


@dataclass(frozen=True)
class InputRule:
    layout: Layout
    sides: tuple[int, ...]
    channels: int
    colours: Colours | None
    """None for a network that takes neither one channel nor three."""
    input_range: Range
    mean: tuple[float, ...]
    std: tuple[float, ...]
    dtype: str
    batch: int | None
    """The number of pictures that the graph takes at once, if it fixes one."""

    def apply(self, pictures: NDArray[np.float32]) -> NDArray[Any]:
        """Turn (batch, ..., colours) pictures with values from 0 to 1 into the network's input."""
        ordered = np.moveaxis(pictures[..., ::-1] if self.colours == "bgr" else pictures, -1, 0)
        (low, high), first = self.input_range, self.layout == "channels_first"
        means, stds = (np.broadcast_to(x, self.channels).tolist() for x in (self.mean, self.std))
        planes = [
            plane * ((high - low) / std) + (low - mean) / std
            for plane, mean, std in zip(ordered, means, stds, strict=True)
        ]
        values = np.stack(planes, 1 if first else -1)
        values = np.rint(values).clip(0, 255) if self.dtype == "uint8" else values
        return values.astype(self.dtype, copy=False)


def input_rule(session: Session, stated: Stated) -> InputRule:
    file, axes, kind = session.file, session.input.shape, session.input.type
    takes = f"{file} takes a {kind} of shape {axes}"
    if len(axes) not in (4, 5) or kind not in TYPES:
        raise InputError(
            f"{takes}. Export a network that takes a batch of 2D or 3D images, such as (batch, 3, "
            f"y, x), in one of the types {', '.join(TYPES.values())}."
        )
    layout = stated.layout or _layout_of(axes[1:])
    if layout is None:
        raise InputError(
            f"{takes}, which does not show where the channels are. Set `layout` to "
            "channels_first (NCHW, as in PyTorch) or channels_last (NHWC, as in Keras)."
        )
    batch, *fixed = (each if isinstance(each, int) and each > 0 else None for each in axes)
    channels = fixed.pop(0 if layout == "channels_first" else -1)
    channels = channels or (1 if stated.colours == "grey" else 3)
    is_bgr = session.metadata.get("image.bitmappixelformat") == "bgr8"
    usual: dict[int, Colours] = {1: "grey", 3: "bgr" if is_bgr else "rgb"}
    if stated.colours and channels != (1 if stated.colours == "grey" else 3):
        raise InputError(f"{takes}, which is not {stated.colours}. Leave `colours` unset.")
    mean, std = stated.mean or (0.0,), stated.std or (1.0,)
    if {len(mean), len(std)} - {1, channels}:
        raise InputError(f"{takes}. Give `mean` and `std` one value, or one for each channel.")
    return InputRule(
        layout,
        _sides(fixed, stated.size, takes),
        channels,
        stated.colours or usual.get(channels),
        known_range(session, stated) or USUAL_RANGE,
        mean,
        std,
        TYPES[kind],
        batch,
    )


def _layout_of(axes: list[Any]) -> Layout | None:
    """Find the one end of an image's axes that holds the channels. Free axes have names."""
    sides = [each for each in axes[1:-1] if isinstance(each, int) and each > 0]
    signs: tuple[Callable[[Any], bool], ...] = (
        lambda axis: isinstance(axis, str) and (axis.lower() == "c" or "channel" in axis.lower()),
        lambda axis: axis in (1, 3),
        lambda axis: isinstance(axis, int) and 0 < axis < min(sides, default=np.inf),
    )
    for sign in signs:
        first, last = sign(axes[0]), sign(axes[-1])
        if first or last:
            return None if first and last else "channels_first" if first else "channels_last"
    return None


def _sides(
    fixed: list[int | None], size: int | tuple[int, ...] | None, takes: str
) -> tuple[int, ...]:
    if isinstance(size, tuple):
        sides = size
    elif size and all(fixed):
        sides = (size,) * len(fixed)
    else:
        sides = tuple(side or size or USUAL_SIDES[len(fixed)] for side in fixed)
    if len(sides) != len(fixed) or any(
        a not in (None, b) for a, b in zip(fixed, sides, strict=True)
    ):
        raise InputError(f"{takes}, which `size` contradicts. Correct it, or leave it unset.")
    return sides


def known_range(session: Session, stated: Stated) -> Range | None:
    """Return black and white, if the settings or the file show them."""
    if stated.input_range:
        return stated.input_range
    if nominal := NOMINAL_RANGES.get(session.metadata.get("image.nominalpixelrange", "")):
        return nominal
    if session.input.type == "tensor(uint8)":
        return 0.0, 255.0
    if given := (*(stated.mean or ()), *(stated.std or ())):
        return (0.0, 1.0) if max(given) <= 1 else (0.0, 255.0)
    return (0.0, 255.0) if session.scales_bytes else None
