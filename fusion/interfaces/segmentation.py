"""Draws masks: Segmenter, and what it learns from."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.errors import InputError
from fusion.interfaces.entry import Entry, Floats, Mask
from fusion.interfaces.exhibit import Exhibit
from fusion.interfaces.learning import Metric


@dataclass(frozen=True)
class Example:
    """An image with its reference masks. A stack gives one example for each slice."""

    image: NDArray[Any]
    """(channels, y, x), in the channels' own numeric type."""
    masks: Mask
    """(outputs, y, x)"""
    subject: str
    objects: Sequence[NDArray[Any] | None] = ()
    """For each output whose reference numbers its objects, those numbers as (y, x). They tell
    touching cells apart. Empty if no reference has any."""
    stack: NDArray[Any] | None = None
    """(slices, channels, y, x): all of which `image` is a slice. Its slices share this array."""


@dataclass(frozen=True)
class Lesson:
    """One model's training. No subject is in both `train` and `validation`."""

    train: Sequence[Example]
    validation: Sequence[Example]
    """For early stopping and for choosing settings."""
    folder: Path
    """For the trained model's files, which must load without running code."""
    scratch: Path
    """For checkpoints. It holds what an interrupted attempt at the same lesson left."""
    seed: int
    jobs: int
    """The cores that it may use."""
    progress: Callable[[str, int, int], None]
    """Takes a stage's name, the steps done and their total."""


class Segmenter(Entry):
    """Finds structures in 2D images. Stacks go through it slice by slice."""

    kind = "segmenter"
    learns: ClassVar[bool] = True
    """Whether it must be trained. One that need not gives a mask for each channel."""

    def fit(self, lesson: Lesson) -> Sequence[Exhibit]:
        """Learn, and write the model. The exhibits, such as learning curves, are kept beside it."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        """From (channels, y, x) of any size to (outputs, y, x): each pixel's score, from 0 to 1.

        `folder` is what `fit` wrote, or None if it does not learn.
        """

    def predict_stack(self, stack: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        """From (slices, channels, y, x) to (outputs, slices, y, x). An image is one slice."""
        return np.stack([self.predict(image, folder) for image in stack], axis=1)

    def cut(self, scores: NDArray[np.float32]) -> Mask:
        """The mask from one output's scores, over a whole image or stack."""
        return scores > 0.5


class MaskMetric(Metric):
    """How well a mask matches a reference."""

    input = "masks"
    tasks = ()

    @abstractmethod
    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        """NaN where it is undefined. The masks are 2D or 3D, with this pixel size on each axis."""

    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        raise InputError(f"{type(self).__name__} compares masks, and cannot score predictions.")
