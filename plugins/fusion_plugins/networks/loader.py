"""Turns the tensors of a PyTorch checkpoint into Keras layers."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fusion import InputError
from fusion_plugins.networks.backend import keras, layers
from fusion_plugins.networks.weights import Weights

Tensor: TypeAlias = Any
Array: TypeAlias = NDArray[np.float32]

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
HEADS = ("fc.", "head.", "classifier.", "pre_logits.", "AuxLogits.", "embeddings.mask_token")
NORM = ("weight", "bias", "running_mean", "running_var")


class Loader:
    """Builds a network from a checkpoint. Each method applies a layer made from the named
    tensors.
    """

    def __init__(self, weights: Weights, dtype: str, fold: bool) -> None:
        self.dtype, self.fold, self.config = dtype, fold, weights.config
        self.exact = 5
        """How many more convolutions stay in float32. The first ones take small differences of
        large values, which bfloat16 would lose in a dark or faint image."""
        self._file = cast(Any, safe_open(weights.file, "np"))
        self._names = set(self._file.keys())
        self.unused = {
            name
            for name in self._names
            if not name.startswith(HEADS) and not name.endswith("num_batches_tracked")
        }

    def __contains__(self, layer: str) -> bool:
        return f"{layer}.weight" in self._names

    def __getitem__(self, name: str) -> Array:
        self.unused.discard(name)
        return np.asarray(self._file.get_tensor(name), np.float32)

    def standardise(self, x: Tensor, usual: dict[str, Any] = IMAGENET) -> Tensor:
        """Scale colours from 0 to 1 to the values that the weights were trained on."""
        stated = {**usual, **self.config.get("pretrained_cfg", {})}
        mean, std = np.array(stated["mean"]), np.array(stated["std"])
        return layers.Rescaling((1 / std).tolist(), (-mean / std).tolist(), dtype="float32")(x)

    def conv(
        self,
        x: Tensor,
        name: str,
        norm: str = "",
        activation: str | None = "relu",
        *,
        stride: int = 1,
        padded: bool = True,
        epsilon: float = 1e-5,
    ) -> Tensor:
        """Apply a convolution, the batch norm `norm` if one is named, and an activation."""
        kernel = self[f"{name}.weight"].transpose(2, 3, 1, 0)
        bias = [self[f"{name}.bias"]] if f"{name}.bias" in self._names else []
        if norm and self.fold:
            scale, shift = self._affine(norm, epsilon)
            kernel, bias = kernel * scale, [shift + scale * sum(bias)]
        if padded and stride > 1 and len(kernel) > 1:
            # With a stride, Keras' "same" pads unevenly, and PyTorch does not.
            x, padded = self.pad(x, len(kernel) // 2), False
        if not norm or self.fold:
            return self._convolve(x, kernel, bias, activation, stride, padded)
        x = self._convolve(x, kernel, bias, None, stride, padded)
        return self.norm(x, norm, activation, epsilon)

    def norm(
        self, x: Tensor, name: str, activation: str | None = "relu", epsilon: float = 1e-5
    ) -> Tensor:
        """Apply a batch norm and an activation."""
        if self.fold:  # As a depthwise convolution, scale, shift and activation are one pass.
            scale, shift = self._affine(name, epsilon)
            return self._convolve(x, scale.reshape(1, 1, 1, -1), [shift], activation, 1, False)
        layer = layers.BatchNormalization(momentum=0.9, epsilon=epsilon, dtype=self.dtype)
        x = apply_with_weights(layer, x, [self[f"{name}.{part}"] for part in NORM])
        return layers.Activation(activation, dtype=x.dtype)(x) if activation else x

    def dense(self, x: Tensor, name: str, scale: Array | float = 1.0) -> Tensor:
        kernel, bias = self[f"{name}.weight"].T * scale, self[f"{name}.bias"] * scale
        layer = layers.Dense(len(bias), kernel_initializer="zeros", dtype=self.dtype)
        return apply_with_weights(layer, x, [kernel, bias])

    def pad(self, x: Tensor, width: int) -> Tensor:
        return layers.ZeroPadding2D(width, dtype=x.dtype)(x)

    def max_pool(self, x: Tensor, size: int, padded: bool = False) -> Tensor:
        """Apply max pooling with a stride of 2. After a ReLU, padding with zeros changes no
        maximum.
        """
        return layers.MaxPooling2D(size, 2, dtype=x.dtype)(self.pad(x, 1) if padded else x)

    def mean_pool(self, x: Tensor, size: int, stride: int) -> Tensor:
        return layers.AveragePooling2D(size, stride, dtype=x.dtype)(x)

    def join(self, *parts: Tensor) -> Tensor:
        return layers.Concatenate(dtype=parts[-1].dtype)(list(parts))

    def add(self, x: Tensor, shortcut: Tensor, activation: str | None = None) -> Tensor:
        x = layers.Add(dtype=x.dtype)([x, shortcut])
        return layers.Activation(activation, dtype=x.dtype)(x) if activation else x

    def _affine(self, name: str, epsilon: float) -> tuple[Array, Array]:
        gain, offset, mean, variance = (self[f"{name}.{part}"] for part in NORM)
        scale = gain / np.sqrt(variance + epsilon)
        return scale, offset - mean * scale

    def _convolve(
        self,
        x: Tensor,
        kernel: Array,
        bias: list[Array],
        activation: str | None,
        stride: int,
        padded: bool,
    ) -> Tensor:
        height, width, inputs, outputs = kernel.shape
        dtype, self.exact = "float32" if self.exact > 0 else self.dtype, self.exact - 1
        kernel = kernel if dtype == "float32" else _round_kernel(kernel, dtype)
        common = {
            "kernel_size": (height, width),
            "strides": stride,
            "padding": "same" if padded else "valid",
            "use_bias": bool(bias),
            "activation": activation,
            "dtype": dtype,
        }
        if inputs == 1:
            layer = layers.DepthwiseConv2D(depthwise_initializer="zeros", **common)
            return apply_with_weights(layer, x, [kernel.swapaxes(2, 3), *bias])
        layer = layers.Conv2D(outputs, kernel_initializer="zeros", **common)
        return apply_with_weights(layer, x, [kernel, *bias])


Architecture: TypeAlias = Callable[[Loader, Tensor], list[Tensor]]
"""Applies a network to pictures. It returns the outputs of its stages, the deepest last."""


def _round_kernel(kernel: Array, dtype: str) -> Array:
    """Round a kernel to `dtype`, carrying each tap's error over to the next smaller tap.

    A filter then keeps its sum, and so its response to the flat areas that fill microscopy images.
    """
    taps = kernel.reshape(-1, *kernel.shape[2:]).copy()
    error = np.zeros_like(taps[:1])
    for place in np.argsort(-np.abs(taps), axis=0, kind="stable")[:, None]:
        wanted = np.take_along_axis(taps, place, 0) + error
        held = wanted.astype(dtype).astype(np.float32)
        np.put_along_axis(taps, place, held, 0)
        error = wanted - held
    return taps.reshape(kernel.shape)


def apply_with_weights(layer: Any, x: Tensor, values: list[Any]) -> Tensor:
    """Apply a new layer to `x`, which builds it, and then give it these weights."""
    x = layer(x)
    layer.set_weights(values)
    return x


def load(
    architecture: Architecture,
    weights: Weights,
    size: int | None = None,
    *,
    dtype: str = "float32",
    fold: bool = False,
) -> Any:
    """Return a Keras model from (y, x, 3) pictures in 0..1 to the list of its stages' outputs.

    Without a `size` it accepts any. With `fold` the batch norms are merged into the convolutions,
    which is faster but no longer fit for training.
    """
    pictures = keras.Input((size, size, 3))
    name = architecture.__name__
    try:
        loader = Loader(weights, dtype, fold)
        stages = architecture(loader, pictures)
        if loader.unused:
            raise ValueError(f"it has no place for the tensor {min(loader.unused)}")
    except (SafetensorError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{weights.file} does not hold the weights of {name} ({cause}). Use a whole "
            "safetensors checkpoint of that architecture, with the default weights' tensor names."
        ) from error
    return keras.Model(pictures, stages, name=name)
