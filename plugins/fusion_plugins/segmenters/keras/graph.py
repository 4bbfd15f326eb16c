"""A trained network as plain data: a list of layers of a few known kinds, and their weights."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.networks.backend import keras, layers

Arrays: TypeAlias = dict[str, NDArray[Any]]

KINDS = {
    "Conv2D": ("filters", "kernel_size", "strides", "padding", "use_bias"),
    "Conv2DTranspose": ("filters", "kernel_size", "strides"),
    "MaxPooling2D": ("pool_size", "strides"),
    "ZeroPadding2D": ("padding",),
    "Rescaling": ("scale", "offset"),
    "ReLU": (),
    "Add": (),
    "Concatenate": (),
}
"""The only layers that a file can name, and the only settings that it can give them."""


class Node(NamedTuple):
    kind: str
    settings: dict[str, Any]
    inputs: list[int]
    """0 is the image, and n the output of the n-th node."""


def describe(model: Any) -> tuple[list[Node], Arrays]:
    """List a model's layers for prediction, with each batch norm merged into its convolution."""
    nodes: list[Node] = []
    weights: Arrays = {}
    places = {id(model.inputs[0]): 0}
    for layer in model.layers[1:]:
        inputs = [places[id(x)] for x in keras.tree.flatten(layer.input)]
        kind, values = type(layer).__name__.replace("Activation", "ReLU"), layer.get_weights()
        if kind == "BatchNormalization":
            (place,), (gain, offset, mean, variance) = inputs, values
            scale = gain / np.sqrt(variance + layer.epsilon)
            bias = (weights.get(f"{place}.1", 0) - mean) * scale + offset
            values = [weights[f"{place}.0"] * scale, bias]
            nodes[place - 1].settings["use_bias"] = True
        else:
            nodes.append(Node(kind, {key: getattr(layer, key) for key in KINDS[kind]}, inputs))
            place = len(nodes)
        weights |= {f"{place}.{number}": value for number, value in enumerate(values)}
        places[id(layer.output)] = place
    return nodes, weights


def assemble(nodes: list[Node], weights: Arrays, channels: int) -> Any:
    tensors = [keras.Input((None, None, channels))]
    for place, (kind, settings, inputs) in enumerate(nodes, start=1):
        known = {key: settings[key] for key in KINDS[kind]}
        start = {"kernel_initializer": "zeros"} if "filters" in known else {}
        layer, given = getattr(layers, kind)(**known, **start), [tensors[n] for n in inputs]
        tensors.append(layer(given if len(given) > 1 else given[0]))
        layer.set_weights([weights[f"{place}.{n}"] for n in range(len(layer.weights))])
    return keras.Model(tensors[0], tensors[-1])


def reach(nodes: list[Node]) -> int:
    """Return from how many pixels away, along either axis, an input can change an output."""
    # A tensor's element i depends on the image from i * step + first to i * step + last.
    spans = [(0, 0, 1)]
    for kind, settings, inputs in nodes:
        firsts, lasts, steps = zip(*(spans[n] for n in inputs), strict=True)
        first, last, step = min(firsts), max(lasts), steps[0]
        if kind == "Conv2DTranspose":
            step //= 2
            first -= step
        elif kind == "ZeroPadding2D":
            shift = settings["padding"][0][0] * step
            first, last = first - shift, last - shift
        elif kind in ("Conv2D", "MaxPooling2D"):
            size = settings["kernel_size" if kind == "Conv2D" else "pool_size"][0]
            stride = settings["strides"][0]
            before = max(size - stride, 0) // 2 if settings.get("padding") == "same" else 0
            first, last = first - before * step, last + (size - 1 - before) * step
            step *= stride
        spans.append((first, last, step))
    return max(-spans[-1][0], spans[-1][1])
