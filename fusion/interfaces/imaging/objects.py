"""The ability of an extractor to measure all the objects of an image in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from fusion.interfaces.entry import Floats, Integers, Mask
from fusion.interfaces.sample import Region


@dataclass(frozen=True)
class LabelledImage:
    """An image with the objects that are to be measured in it."""

    labels: NDArray[Any]
    """A positive number for each object, and 0 elsewhere. In a boolean mask, each connected part
    is an object."""
    channels: Mapping[str, Region]
    """Each channel whole, on the grid of `labels`."""
    masks: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The extractor's `masks_for`, each as a label image if it has numbers, or else boolean."""
    incomplete: bool = False
    """Whether the sample lacks some of the study's channels."""
    mean_only: frozenset[str] = frozenset()
    """The channels with the attribute `mean_only`, such as lifetimes. Their pixels scatter with
    the number of photons, so any measure but a mean would follow the brightness."""


@dataclass(frozen=True)
class ObjectMeasures:
    """What was measured in a `LabelledImage`. Each array has one value for each object."""

    numbers: Integers
    """The objects' labels, in ascending order."""
    centroids: Mapping[str, Floats]
    """Under "x", "y" and "z": their places in the image's unit, from the first pixel's centre."""
    on_edge: Mask
    """Whether the image's edge cuts each."""
    views: Mapping[str, Mapping[str, Floats]]
    """Each view's features, by name. The names may depend on which channels and masks there are,
    but not on their pixels."""


@runtime_checkable
class MeasuresObjects(Protocol):
    """An extractor with these members is given whole label images, in place of `extract`.

    That is faster than a region for each object, and lets it see an object's neighbours. In a
    study, the objects are the patches that have a `number`.
    """

    def object_masks(self) -> Sequence[str]:
        """Name the label images that `fusion.extract` may be given. The first has the objects."""

    def extract_objects(self, image: LabelledImage) -> ObjectMeasures:
        """Measure every object of an image, which may have none, in each of its `views`."""
