"""The settings that all Keras segmenters share. Importing this module imports no backend."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from fusion import Segmenter

if TYPE_CHECKING:
    from fusion_plugins.segmenters.keras.architectures import Builder, Tensor

GRID = 32
"""No network halves an image more than five times."""


class Network(Segmenter):
    """A network's architecture, and the settings with which it is trained and applied."""

    model_config = ConfigDict(allow_inf_nan=False)

    width: int = Field(default=8, ge=1, le=256)
    """Filters at full resolution. The original U-Net has 64, so 8 is one eighth of its width."""
    scaling: Literal["image", "training"] = "image"
    """Whether channels are scaled to 0..1 by an image's or stack's range, or the training set's."""
    local_contrast: int = Field(default=20, ge=0, le=64)
    """The network also sees each channel's contrast with its mean within so many pixels, which
    uneven light hardly changes. 0 leaves that out."""
    patch: int = Field(default=128, ge=GRID, multiple_of=GRID)
    """The side of a training patch in pixels. It shrinks to fit smaller images."""
    least_foreground: float = Field(default=0.025, ge=0, le=1)
    """Training patches with a smaller share of foreground count as sparse."""
    sparse_share: float = Field(default=0.15, ge=0, lt=1)
    """The share of an epoch's patches that may be sparse, so that empty places are learnt too."""
    turns: bool = True
    """Whether patches are turned by quarters and transposed at random."""
    contrast: float = Field(default=0.5, ge=0, le=1)
    """The share of patches that get a random gamma and threshold, or CLAHE."""
    tversky: float = Field(default=1, ge=0)
    """The weight of the Tversky loss."""
    false_positives: float = Field(default=0.5, ge=0, le=1)
    """Their weight in the Tversky loss. False negatives get the rest. 0.5 is the Dice loss."""
    cross_entropy: float = Field(default=1, ge=0)
    """The weight of the cross-entropy."""
    gap_weight: float = Field(default=100, ge=0, le=10_000)
    """The amplitude of the cross-entropy's extra weight between two objects. 0 turns it off."""
    gap_sigma: float = Field(default=5, gt=0)
    """How fast that weight falls as the gap widens, in pixels."""
    separate_objects: bool | None = None
    """Whether it also learns each object's interior, and gives a label image in which touching
    objects stay apart. By default it does where the reference numbers its objects."""
    batch: int = Field(default=4, ge=1)
    """Patches in one step."""
    epochs: int = Field(default=20, ge=1)
    """The most passes over the patches."""
    least_steps: int = Field(default=30, ge=1)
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
        """Build the layers that turn the scaled image into features at the same resolution."""
