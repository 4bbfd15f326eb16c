"""What an extractor implements to make feature maps in a way of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from fusion.interfaces.entry import Integers
from fusion.interfaces.sample import Region


@dataclass(frozen=True)
class Windows:
    """A batch of windows. Each holds the mask's pixels within `radius` of its centre."""

    region: Region
    """A block of the image. Only the edge of the image cuts a window short."""
    centres: Integers
    """Each window's centre in the block, as (windows, axes). All of them lie in the mask."""
    radius: tuple[int, ...]
    """How many pixels a window reaches from its centre, along each axis."""

    def regions(self) -> Iterator[Region]:
        """Yield each window as a region of its own."""
        for centre in self.centres.tolist():
            reaches = zip(centre, self.radius, strict=True)
            box = tuple(slice(max(at - reach, 0), at + reach + 1) for at, reach in reaches)
            yield cut_region(self.region, box)


@dataclass(frozen=True)
class MapPlan:
    """How to map some features: on which image, and by which function."""

    features: Sequence[str]
    """The features that `measure` returns."""
    region: Region
    """The image to slide the window over, which may be cropped, filtered or resampled."""
    measure: Callable[[Windows], ArrayLike]
    """Returns a (windows, features) array. It must be picklable."""
    origin: Sequence[float] | float = 0.0
    """Where the first pixel of `region` lies from that of the image, in the unit of length."""
    threadsafe: bool = False
    """Whether `measure` may run in several threads, and spends its time with the GIL released.
    Otherwise, long work goes to other processes."""


@runtime_checkable
class MapsWindows(Protocol):
    """An extractor with this member decides how `fusion.feature_maps` measures its windows.

    So it can bin or filter the whole region once, and measure many windows in one call. Any other
    patch-level extractor is given each window as a region.
    """

    def plan_maps(self, region: Region, features: Sequence[str]) -> Iterable[MapPlan]:
        """Yield plans for these features of a region that is not empty.

        Each plan is carried out before the next is asked for. A feature that has none is NaN.
        """


def cut_region(region: Region, box: tuple[slice, ...]) -> Region:
    """Return a view of the part of a region that lies in a box."""
    return replace(
        region,
        image=region.image[box],
        mask=region.mask[box],
        channels={name: image[box] for name, image in region.channels.items()},
        masks={name: mask[box] for name, mask in region.masks.items()},
        objects={name: labels[box] for name, labels in region.objects.items()},
        intensities=None if region.intensities is None else region.intensities[box],
    )
