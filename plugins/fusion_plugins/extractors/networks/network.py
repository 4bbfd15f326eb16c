"""Defines the base class of all extractors that run a network."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from textwrap import fill
from threading import Lock
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast

import numpy as np
from pydantic import Field

from fusion import RGB, Exhibit, Extractor, Floats, InputError, Region
from fusion_plugins.networks.pictures import in_colour, pictures_of, weights_of

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.figure import Figure

    from fusion_plugins.networks.batches import Running

KEPT_BYTES = 32 * 2**20
"""The most bytes of a user's weights that a predictor keeps. Of more, it keeps path and
revision.
"""
_building = Lock()
T = TypeVar("T")


class Network(Extractor):
    threadsafe = True
    needs_range = True

    channels: Literal["colour", "separate", "together"] | None = None
    """`separate` measures each channel alone, and `together` each modality or file as one
    composite. `colour` joins only red, green and blue; it is the default without `composites`."""
    composites: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default={})
    """Views of your own, each with its channels in the order red, green, blue."""
    skip_incomplete: bool = False
    """Let a sample that lacks a channel of one of `composites` go without that view."""
    slices: int = Field(default=8, ge=1)
    """The most slices of a volume that are measured."""
    revision: str | None = None
    """The weights' full commit hash, or the digest that a run recorded. Any other is refused."""

    @abstractmethod
    def network(self) -> Running: ...

    def implied(self) -> Mapping[str, Any]:
        return {} if self.channels or self.composites else {"channels": "colour"}

    def picture_shape(self) -> tuple[int, ...]:
        return self.network().shape

    def extract(self, regions: Sequence[Region]) -> Floats:
        network = self.network()
        features = network.features(
            picture for each in regions for picture in pictures_of(each, network.shape, self.slices)
        )
        rows = np.empty((len(regions), network.width))
        for row, region in zip(rows, regions, strict=True):
            areas = weights_of(region, network.shape, self.slices)
            row[:] = np.average([next(features) for _ in areas], axis=0, weights=areas)
        return rows

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        views: dict[str, Sequence[str]] = {}
        if self.channels or not self.composites:
            for origin in dict.fromkeys(origins.values()):
                own = [channel for channel in origins if origins[channel] == origin]
                joined = self._channels_to_join(own)
                views |= {origin: joined} if len(joined) > 1 else {}
                views |= {each: [each] for each in own if len(joined) < 2 or each not in joined}
        spelt = {channel.casefold(): channel for channel in origins}
        for view, wanted in self.composites.items():
            absent = [channel for channel in wanted if channel.casefold() not in spelt]
            if absent and not self.skip_incomplete:
                raise InputError(
                    f"The composite '{view}' names {absent[0]}, and the channels are "
                    f"{', '.join(origins)}. Correct the name, or set `skip_incomplete` if only "
                    "some samples lack it."
                )
            if view in views:
                raise InputError(f"The composite '{view}' has another view's name. Rename it.")
            if not absent:
                views[view] = [spelt[channel.casefold()] for channel in wanted]
        return views

    def _channels_to_join(self, channels: list[str]) -> list[str]:
        colours = [c for colour in RGB for c in channels if c.rpartition("_")[2].lower() == colour]
        if self.channels == "together":
            return colours if len(colours) == len(channels) == 3 else channels
        return colours if self.channels != "separate" and len(colours) == 3 else []

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        shape = self.picture_shape()
        seen = {caption: next(pictures_of(each, shape, 1)) for caption, each in examples.items()}

        def draw(figure: Figure) -> None:
            panels = figure.subplots(1, len(seen), squeeze=False)[0]
            for axes, (caption, picture) in zip(panels, seen.items(), strict=True):
                middle = picture[len(picture) // 2] if picture.ndim == 4 else picture
                axes.imshow(in_colour(middle).clip(0, 1))
                axes.set_title(
                    fill(caption, 110 // len(seen) + 1), fontsize="small", parse_math=False
                )
                axes.set_axis_off()

        caption = (
            "Each region as the network is given it; of a volume, the middle slice. If they are "
            "too dark or washed out, set the channels' [ranges] in the study file."
        )
        return (
            [
                Exhibit(
                    "network_input",
                    "What the network sees",
                    caption,
                    draw=draw,
                    reading="Check that the structures that matter to you are visible here, since "
                    "the network sees nothing else.",
                )
            ]
            if seen
            else []
        )


def start_network(load: Callable[..., Any], *arguments: Hashable) -> Running:
    """Return the Keras model that `load` makes from `arguments`, ready to run."""
    return start_once(_start_keras, load, *arguments)


def start_once(start: Callable[..., T], *arguments: Hashable) -> T:
    """Return what `start` makes from `arguments`. All threads of the process share it."""
    with _building:
        return cast(T, _remembered(start, *arguments))


@lru_cache(8)
def _remembered(start: Callable[..., Any], *arguments: Hashable) -> Any:
    return start(*arguments)


def _start_keras(load: Callable[..., Any], *arguments: Hashable) -> Running:
    from fusion_plugins.networks.running import running

    return running(load(*arguments))


@lru_cache(16)
def name_units(count: int) -> tuple[str, ...]:
    return tuple(f"unit_{number:04}" for number in range(count))


def small(files: Sequence[Path]) -> list[Path]:
    """Return the files that exist if they are small enough to keep in a predictor, and else none.

    The cache does not need them, since the revision already tells it when the weights change.
    """
    present = [file for file in files if file.is_file()]
    return present if sum(file.stat().st_size for file in present) <= KEPT_BYTES else []
