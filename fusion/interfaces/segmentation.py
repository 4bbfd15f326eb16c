"""The interfaces for drawing masks and for scoring them, and the data that they are given."""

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
    """The pixels as (channels, y, x), in the channels' own numeric type."""
    masks: Mask
    """The reference masks, as (outputs, y, x)."""
    subject: str
    """An alias for the subject that the image comes from."""
    objects: Sequence[NDArray[Any] | None] = ()
    """For each output whose reference numbers its objects, those numbers as (y, x). They tell
    touching cells apart. Empty if no reference has any."""
    stack: NDArray[Any] | None = None
    """The whole stack that `image` is a slice of, as (slices, channels, y, x), if there is one."""


@dataclass(frozen=True)
class Lesson:
    """The data and the folders for training one model.

    No subject is in both `train` and `validation`.
    """

    train: Sequence[Example]
    """The examples to learn from."""
    validation: Sequence[Example]
    """Examples for early stopping and for choosing settings."""
    folder: Path
    """The folder for the trained model's files, which must load without running code."""
    scratch: Path
    """A folder for checkpoints. It holds what an interrupted attempt at the same lesson left."""
    seed: int
    """The same seed must give the same model."""
    jobs: int
    """The cores that it may use."""
    progress: Callable[[str, int, int], None]
    """Takes a stage's name, the steps done and their total."""


class Segmenter(Entry):
    """Finds structures in 2D images. Stacks go through `predict` slice by slice.

    Examples
    --------
    >>> class Bright(fusion.Segmenter):
    ...     learns = False
    ...
    ...     def predict(self, image, folder):
    ...         return (image / 255).astype(np.float32)
    >>> Bright().cut(Bright().predict(np.array([[[10, 240]]]), None)).tolist()
    [[[False, True]]]
    """

    kind = "segmenter"
    learns: ClassVar[bool] = True
    """Whether it must be trained. One that need not gives a mask for each channel."""

    def fit(self, lesson: Lesson) -> Sequence[Exhibit]:
        """Train a model, and write it into the lesson's folder.

        Parameters
        ----------
        lesson : Lesson
            The examples, and where to write.

        Returns
        -------
        sequence of Exhibit
            Figures and tables, such as learning curves, which are kept beside the model.
        """
        raise NotImplementedError

    @abstractmethod
    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        """Score each pixel of an image.

        Parameters
        ----------
        image : ndarray
            The pixels as (channels, y, x), of any size.
        folder : Path or None
            The folder that `fit` wrote, or None for a segmenter that does not learn.

        Returns
        -------
        ndarray
            Scores from 0 to 1, as (outputs, y, x).
        """

    def cut(self, scores: NDArray[np.float32]) -> Mask:
        """Turn one output's `scores`, over a whole image or stack, into a mask."""
        return scores > 0.5


class MaskMetric(Metric):
    """Scores how well a mask matches a reference."""

    input = "masks"
    tasks = ()

    @abstractmethod
    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        """Score one mask against its reference.

        Parameters
        ----------
        reference, found : ndarray of bool
            The two masks, both 2D or both 3D.
        spacing : tuple of float
            The pixel size along each axis.

        Returns
        -------
        float
            The score, or NaN where it is undefined.
        """

    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        raise InputError(f"{type(self).__name__} compares masks, and cannot score predictions.")


class ObjectMetric(MaskMetric):
    """Scores how well separate objects, such as nuclei, match those of a reference."""

    @abstractmethod
    def compare_objects(
        self, reference: NDArray[Any], found: NDArray[Any], spacing: tuple[float, ...]
    ) -> float:
        """Score one label image against its reference.

        Parameters
        ----------
        reference, found : ndarray of int
            Both 2D or both 3D, with 0 for the background. The numbers may have gaps.
        spacing : tuple of float
            The pixel size along each axis.

        Returns
        -------
        float
            The score, or NaN where it is undefined.
        """

    def compare(self, reference: Mask, found: Mask, spacing: tuple[float, ...]) -> float:
        """Score two plain masks by their connected parts, which are joined at corners."""
        return self.compare_objects(connected_parts(reference), connected_parts(found), spacing)


def connected_parts(mask: Mask) -> NDArray[Any]:
    """Return a label image of a mask's parts. Pixels that touch at a corner are connected.

    Parameters
    ----------
    mask : ndarray of bool
        A 2D or 3D mask.

    Returns
    -------
    ndarray of int
        The parts, numbered from 1 without gaps, and 0 elsewhere.

    Examples
    --------
    >>> fusion.connected_parts(np.array([[1, 0, 0, 1], [0, 1, 0, 0]], bool)).tolist()
    [[1, 0, 0, 2], [0, 1, 0, 0]]
    """
    from scipy.ndimage import label

    return np.asarray(label(mask, np.ones((3,) * mask.ndim, bool))[0])
