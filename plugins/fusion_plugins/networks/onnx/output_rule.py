"""Settles how a network's output becomes one row of features."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import InputError
from fusion_plugins.networks.onnx.input_rule import InputRule, Layout
from fusion_plugins.networks.onnx.session import Session

Pooling: TypeAlias = Literal["mean", "max", "class_token"]


@dataclass(frozen=True)
class OutputRule:
    form: Literal["vector", "tokens", "map"]
    layout: Layout
    pooling: Pooling

    def apply(self, output: NDArray[Any], batch: int) -> NDArray[np.float32]:
        """Pool a batch's output into (batch, features)."""
        values = np.asarray(output, np.float32)
        if self.form == "vector":
            return values.reshape(batch, -1)
        values = np.moveaxis(values, 1, -1) if self.layout == "channels_first" else values
        places = values.reshape(batch, -1, values.shape[-1])
        if self.pooling == "class_token":
            return places[:, 0]
        return np.asarray(places.max(axis=1) if self.pooling == "max" else places.mean(axis=1))


def output_rule(
    session: Session,
    given: InputRule,
    example: Any,
    batch: int,
    layout: Layout | None,
    pooling: Pooling,
) -> OutputRule:
    """Make the rule from `example`, the output for a batch, since graphs often omit its shape."""
    gives = f"The output {session.output} of {session.file}"
    if not isinstance(example, np.ndarray) or example.dtype.kind != "f" or not example.size:
        raise InputError(f"{gives} holds no real numbers. Set `layer` to one that holds features.")
    if example.shape[:1] != (batch,) and (batch > 1 or example.ndim > 1):
        raise InputError(
            f"{gives} has the shape {example.shape} for a batch of {batch}. Set `layer` to one "
            "whose first axis is the batch."
        )
    axes = example.shape[1:]
    if sum(length > 1 for length in axes) <= 1:
        return OutputRule("vector", layout or given.layout, pooling)
    if len(axes) == 2:
        return OutputRule("tokens", layout or "channels_last", pooling)
    if pooling == "class_token":
        raise InputError(f"{gives} is a map, and has no class token. Set `pooling` to mean or max.")
    return OutputRule("map", layout or _layout_of_map(axes, given), pooling)


def _layout_of_map(axes: tuple[int, ...], given: InputRule) -> Layout:
    """Take for the map's sides the axes that have the picture's proportions.

    Exporters and transformers often change the layout inside a network. In doubt it is the input's.
    """

    def distortion(layout: Layout) -> float:
        sides = axes[1:] if layout == "channels_first" else axes[:-1]
        shrinking = [np.log(a / b) for a, b in zip(sides[::-1], given.sides[::-1], strict=False)]
        return float(np.ptp(shrinking)) + 0.1 * (layout != given.layout)

    layouts: list[Layout] = ["channels_first", "channels_last"]
    return min(layouts, key=distortion)
