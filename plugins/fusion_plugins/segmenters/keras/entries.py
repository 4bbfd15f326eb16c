"""The Keras segmenters and their settings. Importing it imports no backend."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, model_validator

from fusion import Exhibit, Lesson, Mask, Segmenter
from fusion_plugins.imaging.thresholds import otsu_level
from fusion_plugins.networks.weights import find

if TYPE_CHECKING:
    from fusion_plugins.segmenters.keras.architectures import Builder, Tensor

GRID = 32
"""No network halves an image more than five times."""


class Network(Segmenter):
    """What all the networks share: how they are trained, and how they predict."""

    model_config = ConfigDict(allow_inf_nan=False)

    width: int = Field(default=8, ge=1, le=256)
    """Filters at full resolution. The original U-Net has 64, so 8 is one eighth of its width."""
    scaling: Literal["image", "training"] = "image"
    """Whether channels are scaled to 0..1 by an image's or stack's range, or the training set's."""
    patch: int = Field(default=512, ge=GRID, multiple_of=GRID)
    """The side of a training patch in pixels. It shrinks to fit smaller images."""
    least_foreground: float = Field(default=0.025, ge=0, le=1)
    """Training patches with a smaller share of foreground are dropped."""
    turns: bool = True
    """Whether patches are turned by quarters and transposed at random."""
    contrast: float = Field(default=0.5, ge=0, le=1)
    """The share of patches that get a random gamma and threshold, or CLAHE."""
    tversky: float = Field(default=1, ge=0)
    """The weight of the Tversky loss."""
    false_positives: float = Field(default=0.3, ge=0, le=1)
    """Their weight in the Tversky loss. False negatives get the rest."""
    cross_entropy: float = Field(default=1, ge=0)
    """The weight of the cross-entropy."""
    gap_weight: float = Field(default=100, ge=0, le=10_000)
    """The amplitude of the cross-entropy's extra weight between two objects. 0 turns it off."""
    gap_sigma: float = Field(default=5, gt=0)
    """How fast that weight falls as the gap widens, in pixels."""
    batch: int = Field(default=2, ge=1)
    """Patches in one step."""
    epochs: int = Field(default=30, ge=1)
    """The most passes over the patches."""
    least_steps: int = Field(default=20, ge=1)
    """An epoch goes over a small training set again until it has taken so many steps."""
    patience: int = Field(default=10, ge=1)
    """Training stops after so many epochs without a lower validation loss."""
    rate: float = Field(default=0.005, gt=0)
    """Adam's first learning rate."""
    decay: float = Field(default=0, ge=0)
    """Adam's decoupled weight decay."""
    search: int = Field(default=0, ge=0)
    """Hyperband chooses rate, decay, batch and width in trials of up to so many epochs. 0: none."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["otsu"] = 0.5
    """Higher scores are foreground. "otsu" takes Otsu's threshold of each image's scores."""
    tile: int = Field(default=1024, ge=GRID, multiple_of=GRID)
    """The side of what is predicted at once. It changes memory and speed, not the result."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.tversky and not self.cross_entropy:
            raise ValueError("There is no loss. Set `tversky` or `cross_entropy` above 0")
        if self.search > self.epochs:
            raise ValueError("A trial cannot outlast the training. Lower `search` to `epochs`")
        return self

    @abstractmethod
    def body(self, net: Builder, x: Tensor) -> Tensor:
        """From the scaled image to features at the same resolution."""

    def fit(self, lesson: Lesson) -> Sequence[Exhibit]:
        from fusion_plugins.segmenters.keras.fit import teach

        return teach(self, lesson)

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return self.predict_stack(image[None], folder)[:, 0]

    def predict_stack(self, stack: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        from fusion_plugins.segmenters.keras.model_file import read

        return read(folder).scores(stack, self.tile)

    def cut(self, scores: NDArray[np.float32]) -> Mask:
        if self.threshold != "otsu":
            return scores > self.threshold
        counts, edges = np.histogram(scores, 256, (0, 1))
        if np.count_nonzero(counts) < 2:
            return super().cut(scores)
        return np.asarray(scores >= edges[otsu_level(counts.astype(float)) + 1], dtype=bool)


class UNet(Network):
    """Ronneberger et al. 2015, arXiv:1505.04597, with padding and batch norms."""

    depth: int = Field(default=4, ge=1, le=5)
    """How many times it halves the image."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        return net.decode(net.encode(x, self.depth))


class UNetPlusPlus(UNet):
    """Zhou et al. 2018, arXiv:1807.10165, without deep supervision."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        return net.decode_nested(net.encode(x, self.depth))


class ResNet(Network):
    """Residual blocks (He et al. 2016, arXiv:1512.03385), with no path round them to the output."""

    depth: int = Field(default=2, ge=1, le=5)
    """How many times it halves the image."""

    def body(self, net: Builder, x: Tensor) -> Tensor:
        return net.residual(x, self.depth)


class UNetResNet34(Network):
    """Bo-Net, doi:10.1371/journal.pone.0353796: a U-Net whose encoder is a pretrained ResNet34."""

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
