"""The one builder of all the segmenters' networks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fusion_plugins.networks.backend import keras, layers
from fusion_plugins.networks.convolutional import resnet
from fusion_plugins.networks.loader import Loader, apply_with_weights, load
from fusion_plugins.networks.weights import Weights

Tensor: TypeAlias = Any


class Builder:
    """Applies layers with seeded weights. Each halving of the image doubles the `width`."""

    def __init__(self, width: int, seed: int | np.random.Generator) -> None:
        self.width, self._random = width, np.random.default_rng(seed)

    def model(
        self, body: Callable[["Builder", Tensor], Tensor], channels: int, outputs: int
    ) -> Any:
        """Build the model that turns (y, x, channels) into logits, as (y, x, outputs)."""
        image = keras.Input((None, None, channels))
        features = body(self, image)
        rare = keras.initializers.Constant(-2.0)  # Most pixels are background.
        head = layers.Conv2D(outputs, 1, kernel_initializer=self._start(), bias_initializer=rare)
        return keras.Model(image, head(features))

    def at_half_resolution(self, x: Tensor, body: Callable[["Builder", Tensor], Tensor]) -> Tensor:
        """Build `body` between a convolution that halves the image and one that doubles it."""
        x = layers.Activation("relu")(self._normed(x, 1, size=4, stride=2))
        return self._up(body(Builder(2 * self.width, self._random), x), 0)

    def encode(self, x: Tensor, depth: int) -> list[Tensor]:
        """Build an encoder, and return its features from the full resolution down."""
        levels = [self._pair(x, 0)]
        for level in range(1, depth + 1):
            levels.append(self._pair(layers.MaxPooling2D()(levels[-1]), level))
        return levels

    def pretrained(self, x: Tensor, weights: Weights) -> list[Tensor]:
        """Build a pretrained encoder. A learnt mixture of the channels is its RGB input."""
        load(resnet, weights)  # It refuses weights of another architecture.
        channel, colour = np.indices((x.shape[-1], 3))
        shown = (channel % 3 == colour) | (colour % len(channel) == channel)
        mixture = layers.Conv2D(3, 1, use_bias=False)
        picture = apply_with_weights(mixture, x, [(shown / shown.sum(0))[None, None]])
        return [x, *resnet(Loader(weights, "float32", fold=False), picture)]

    def decode(self, levels: list[Tensor]) -> Tensor:
        x = levels[-1]
        for level in reversed(range(len(levels) - 1)):
            x = self._merge([levels[level]], x, level)
        return x

    def decode_nested(self, levels: list[Tensor]) -> Tensor:
        """Build a decoder whose nodes see all earlier ones of their level and one below."""
        rows = [[x] for x in levels]
        for column in range(1, len(rows)):
            for level in range(len(rows) - column):
                rows[level].append(self._merge(rows[level], rows[level + 1][column - 1], level))
        return rows[0][-1]

    def residual(self, x: Tensor, depth: int) -> Tensor:
        x = self._unit(x, 0)
        for level in range(1, depth + 1):
            x = self._unit(layers.MaxPooling2D()(x), level)
            for _ in range(2):
                change = self._normed(self._unit(x, level), level)
                x = layers.Activation("relu")(layers.Add()([x, change]))
        for level in reversed(range(depth)):
            x = self._unit(self._up(x, level), level)
        return x

    def _merge(self, beside: list[Tensor], below: Tensor, level: int) -> Tensor:
        return self._pair(layers.Concatenate()([*beside, self._up(below, level)]), level)

    def _up(self, x: Tensor, level: int) -> Tensor:
        filters = self.width << level
        return layers.Conv2DTranspose(filters, 2, 2, kernel_initializer=self._start())(x)

    def _pair(self, x: Tensor, level: int) -> Tensor:
        return self._unit(self._unit(x, level), level)

    def _unit(self, x: Tensor, level: int) -> Tensor:
        return layers.Activation("relu")(self._normed(x, level))

    def _normed(self, x: Tensor, level: int, size: int = 3, stride: int = 1) -> Tensor:
        filters, start = self.width << level, self._start()
        x = layers.Conv2D(filters, size, stride, "same", use_bias=False, kernel_initializer=start)(
            x
        )
        return layers.BatchNormalization(momentum=0.9)(x)

    def _start(self) -> Any:
        return keras.initializers.HeUniform(int(self._random.integers(2**31 - 1)))
