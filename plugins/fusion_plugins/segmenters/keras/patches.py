"""Cuts a lesson's images into patches, and varies them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Example, Floats, InputError, Lesson
from fusion_plugins.imaging.contrast import clahe, gamma, stretched
from fusion_plugins.segmenters.keras.objects import (
    Separated,
    interiors,
    reference_objects,
    separated_outputs,
)
from fusion_plugins.segmenters.keras.scaling import (
    add_local_contrast,
    background_of,
    contrast_radii,
    levels_of,
    scale_channels,
)
from fusion_plugins.segmenters.keras.settings import Network
from fusion_plugins.segmenters.keras.tiles import on_grid, pad_by_mirroring
from fusion_plugins.segmenters.keras.weight_map import separate_objects, weight_map

Array: TypeAlias = NDArray[np.float32]

MOST_GAMMA, MOST_THRESHOLD, CLAHE_SHARE = 1.5, 0.05, 0.25
INTERIOR_GAP_SHARE = 0.1
"""The share of `gap_weight` between interiors, whose gaps are wide and have many pixels."""


@dataclass(frozen=True)
class Labelled:
    """An image with what the network should give for it."""

    image: NDArray[Any]
    ranges: Floats
    radii: Sequence[int]
    """Those of each channel's local contrast."""
    target: NDArray[np.float16]
    """Each pixel's weight, negative on the background: the masks, and then the interiors."""


@dataclass(frozen=True)
class Patch:
    """A square of an image, which is smaller only where the image is."""

    whole: Labelled
    corner: tuple[int, int]
    side: int

    @property
    def image(self) -> NDArray[Any]:
        return self._cut(self.whole.image)

    @property
    def target(self) -> NDArray[np.float16]:
        return self._cut(self.whole.target)

    def shift(self, random: np.random.Generator) -> "Patch":
        """Return the patch moved by up to half its side along each axis, within the image."""
        steps = random.integers(-self.side // 2, self.side // 2, 2, endpoint=True)
        last = np.maximum(np.subtract(self.whole.image.shape[1:], self.side), 0)
        y, x = np.clip(self.corner + steps, 0, last).tolist()
        return replace(self, corner=(y, x))

    def _cut(self, planes: NDArray[Any]) -> NDArray[Any]:
        y, x = self.corner
        return planes[:, y : y + self.side, x : x + self.side]


@dataclass(frozen=True)
class Material:
    patches: list[Patch]
    sparse: list[Patch]
    """The patches with too little foreground. Each epoch draws a few of them anew."""
    side: int
    validation: list[Labelled]
    """Whole images, so that false positives in empty places count."""
    ranges: Floats | None
    """Those of all images, if they share them."""
    background: Floats
    """Otherwise the level of each channel in an image of mere noise."""
    separated: Sequence[Separated] = ()

    def steps(self, network: Network) -> int:
        count = len(self.patches) + self.sparse_count(network)
        return max(-(-count // network.batch), network.least_steps)

    def sparse_count(self, network: Network) -> int:
        """Return how many sparse patches an epoch takes."""
        odds = network.sparse_share / (1 - network.sparse_share)
        return min(round(odds * len(self.patches)), len(self.sparse))

    def batches(self, network: Network, seed: int, epoch: int) -> Iterator[tuple[Array, Array]]:
        """Yield images and targets as (batch, y, x, planes), whatever earlier epochs drew."""
        random = np.random.default_rng([seed, epoch])
        drawn = random.permutation(len(self.sparse))[: self.sparse_count(network)]
        patches = [*self.patches, *(self.sparse[n] for n in drawn)]
        order = np.resize(random.permutation(len(patches)), (self.steps(network), network.batch))
        for chosen in order:
            varied = [_varied(patches[n].shift(random), network, random) for n in chosen]
            images, targets = (
                np.stack([np.stack(list(planes), -1, dtype=np.float32) for planes in part])
                for part in zip(*varied, strict=True)
            )
            yield images, targets


def starts(length: int, side: int) -> list[int]:
    """Return the starts of the fewest evenly spaced patches that leave no pixel out."""
    return [round(at) for at in np.linspace(0, max(length - side, 0), -(-length // side))]


def prepare(network: Network, lesson: Lesson) -> Material:
    examples = [*lesson.train, *lesson.validation]
    stacks = [x.image[None] if x.stack is None else x.stack for x in examples]
    once = {at: levels_of(stack) for at, stack in {id(x): x for x in stacks}.items()}
    levels = [once[id(stack)] for stack in stacks]
    marked = [own for own, x in zip(levels, lesson.train, strict=False) if x.masks.any()]
    shared, background = None, background_of(marked or levels)
    if network.scaling == "training":
        each = np.array([own.ranges() for own in levels[: len(lesson.train)]])
        shared = np.stack([each[..., 0].min(axis=0), each[..., 1].max(axis=0)], axis=1)
    separated: list[Separated] = []
    if network.separate_objects is not False:
        separated = separated_outputs(lesson.train, always=bool(network.separate_objects))
    everything: list[Labelled] = []
    for example, own in zip(examples, levels, strict=True):
        ranges = own.ranges(background) if shared is None else shared
        radii = contrast_radii(network.local_contrast, own.is_noise(background) & (shared is None))
        target = _target(example, network, [each.output for each in separated])
        everything.append(Labelled(example.image, ranges, radii, target))
        lesson.progress("Preparing images", len(everything), len(examples))
    train, validation = everything[: len(lesson.train)], everything[len(lesson.train) :]
    side = min(network.patch, on_grid(np.median([min(each.image.shape[1:]) for each in train])))
    patches = list(_cut(train, side))
    shares = [(patch.target > 0).any(axis=0).mean() for patch in patches]
    kept: list[Patch] = []
    sparse: list[Patch] = []
    for patch, share in zip(patches, shares, strict=True):
        (kept if share >= network.least_foreground else sparse).append(patch)
    if not max(shares):
        raise InputError("The training masks are all empty. Mark the structure in some of them.")
    if not kept:
        raise InputError(
            f"No patch has {network.least_foreground:.1%} of foreground; the fullest has "
            f"{max(shares):.2%}. Lower `least_foreground`, or `patch` for smaller patches."
        )
    return Material(kept, sparse, side, validation or train, shared, background, separated)


def _target(example: Example, network: Network, separated: list[int]) -> NDArray[np.float16]:
    """Weigh the gaps between objects: in the interiors where those are learnt, else in the mask."""
    present = np.isfinite(example.image).any(axis=0)
    masks = example.masks & present
    for output, numbers in enumerate(example.objects if network.gap_weight else ()):
        if numbers is not None and output not in separated:
            masks[output] = separate_objects(masks[output], numbers)
    gap = network.gap_weight if network.cross_entropy else 0
    planes = [(mask, 0 if output in separated else gap) for output, mask in enumerate(masks)]
    for output in separated:
        inner = interiors(reference_objects(example, output)) & present
        planes.append((inner, INTERIOR_GAP_SHARE * gap))
    target = [weight_map(x, amplitude, network.gap_sigma) * (2 * x - 1) for x, amplitude in planes]
    return np.array(target, np.float16)


def _cut(images: Sequence[Labelled], side: int) -> Iterator[Patch]:
    for whole in images:
        for y, x in product(*(starts(length, side) for length in whole.image.shape[1:])):
            yield Patch(whole, (y, x), side)


def _varied(patch: Patch, network: Network, random: np.random.Generator) -> list[NDArray[Any]]:
    image, side = scale_channels(patch.image, patch.whole.ranges), patch.side
    if random.random() < network.contrast:
        if random.random() < CLAHE_SHARE:
            image = np.array([clahe(channel) for channel in image])
        else:
            power, floor = MOST_GAMMA ** random.uniform(-1, 1), random.uniform(0, MOST_THRESHOLD)
            image = stretched(gamma(image, power), floor)
    image = add_local_contrast(image, patch.whole.radii)
    pair = [pad_by_mirroring(planes, side, side) for planes in (image, patch.target)]
    if not network.turns:
        return pair
    quarters, transposed = int(random.integers(4)), random.random() < 0.5
    return [np.rot90(x.swapaxes(1, 2) if transposed else x, quarters, (1, 2)) for x in pair]
