"""The Keras segmenters. Importing this module imports no backend."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Exhibit, Lesson, Mask
from fusion_plugins.imaging.thresholds import otsu_level
from fusion_plugins.networks.weights import find
from fusion_plugins.segmenters.keras.settings import GRID, Network

if TYPE_CHECKING:
    from fusion_plugins.segmenters.keras.architectures import Builder, Tensor


class KerasSegmenter(Network):
    """Trains a network and predicts with it. Keras is imported only when it is needed."""

    def fit(self, lesson: Lesson) -> Sequence[Exhibit]:
        from fusion_plugins.segmenters.keras.fit import teach

        return teach(self, lesson)

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return self.predict_stack(image[None], folder)[:, 0]

    def predict_stack(self, stack: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        from fusion_plugins.segmenters.keras.model_file import read

        trained = read(folder)
        return trained.scores(stack, self.tile)[: trained.outputs]

    def find_objects(
        self, image: NDArray[Any], spacing: tuple[float, ...], folder: Path | None
    ) -> Sequence[NDArray[Any]] | None:
        from fusion_plugins.segmenters.keras.model_file import read
        from fusion_plugins.segmenters.keras.objects import grow_objects

        trained = read(folder)
        if self.separate_objects is False or not trained.separated:
            return None
        stack = image.reshape(len(image), -1, *image.shape[-2:]).swapaxes(0, 1)
        masks, interiors = np.split(trained.scores(stack, self.tile), [trained.outputs])
        found: list[NDArray[Any]] = [self.cut(scores) for scores in masks]
        for (output, least_area), interior in zip(trained.separated, interiors, strict=True):
            found[output] = grow_objects(found[output], interior, least_area)
        return [each.reshape(image.shape[1:]) for each in found]

    def cut(self, scores: NDArray[np.float32]) -> Mask:
        if self.threshold != "otsu":
            return scores > self.threshold
        counts, edges = np.histogram(scores, 256, (0, 1))
        if np.count_nonzero(counts) < 2:
            return super().cut(scores)
        return np.asarray(scores >= edges[otsu_level(counts.astype(float)) + 1], dtype=bool)


class UNet(KerasSegmenter):
    """Ronneberger et al. 2015, arXiv:1505.04597, with padding and batch norms."""

    depth: int = Field(default=4, ge=1, le=5)
    """How many times it halves the image."""
    strided: bool = True
    """Whether the first halving is a strided convolution of the image itself, in place of the
    layers at full resolution. A step then takes half the time."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        if self.strided:
            return net.at_half_resolution(x, partial(self.levels, depth=self.depth - 1))
        return self.levels(net, x, self.depth)

    def levels(self, net: Builder, x: Tensor, depth: int) -> Tensor:
        """Build the encoder and the decoder."""
        return net.decode(net.encode(x, depth))


class UNetPlusPlus(UNet):
    """Zhou et al. 2018, arXiv:1807.10165, without deep supervision."""

    def levels(self, net: Builder, x: Tensor, depth: int) -> Tensor:
        return net.decode_nested(net.encode(x, depth))


class ResNet(KerasSegmenter):
    """Residual blocks (He et al. 2016, arXiv:1512.03385), with no path round them to the output."""

    depth: int = Field(default=2, ge=1, le=5)
    """How many times it halves the image."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        return net.residual(x, self.depth)


class UNetResNet34(KerasSegmenter):
    """Bo-Net, doi:10.1371/journal.pone.0353796: a U-Net whose encoder is a pretrained ResNet34."""

    local_contrast: int = Field(default=0, ge=0, le=64)
    """As for `unet`. It is left out by default, since the encoder was trained on plain pictures."""
    patch: int = Field(default=512, ge=GRID, multiple_of=GRID)
    """The side of a training patch in pixels, as in the paper. It shrinks to fit smaller images."""
    sparse_share: float = Field(default=0, ge=0, lt=1)
    """The share of an epoch's patches that may be sparse. The paper drops them all."""
    false_positives: float = Field(default=0.3, ge=0, le=1)
    """Their weight in the Tversky loss. The paper's 0.3 favours recall; 0.5 is the Dice loss."""
    batch: int = Field(default=2, ge=1)
    """Patches in one step."""
    rate: float = Field(default=0.001, gt=0)
    """Adam's first learning rate."""
    weights: str = "timm/resnet34.a1_in1k"
    """The encoder's repository on Hugging Face. Only training needs it."""
    revision: str | None = None
    """The commit of those weights."""
    folder: Path | None = None
    """A folder with model.safetensors and its config.json, in place of a download."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        return net.decode(net.pretrained(x, find(self.folder or self.weights, self.revision)))
