"""What all filters share: being a step, and filtering no more of an image than a region needs."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, Mask, Region, Sample, Step, spacing_of
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.imaging.masks import extent
from fusion_plugins.imaging.pixels import usable
from fusion_plugins.steps.filters.convolution import Pixels
from fusion_plugins.steps.filters.padding import Padding

Box: TypeAlias = tuple[slice, ...]
Spacing: TypeAlias = Sequence[float]

WHOLE_AXIS = 2**20
"""The reach of a filter that reads all of an axis."""
LONGEST_REACH = 512
"""The most pixels that a kernel whose size is given as a length may reach."""


class Filter(Step):
    """Makes one or more response maps of an image, on the image's own grid."""

    threadsafe = True
    keeps_scale: ClassVar[bool] = False
    """Whether the response has the unit of the image, and lies within its range."""
    takes_bin_width: ClassVar[bool] = False
    """Whether a bin width without an origin is used on the response too, as PyRadiomics does."""

    keep_original: bool = False
    """As a step, add the response as a new channel instead of replacing the channel's pixels."""

    @abstractmethod
    def names(self, ndim: int) -> list[str]:
        """Return a name for each response map. It holds no underscore."""

    @abstractmethod
    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        """Return how many pixels away from a pixel the filter reads, along each axis."""

    @abstractmethod
    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        """Yield each response map of finite pixels, cut to `box`."""

    def wraps(self) -> bool:
        """Return whether the filter reads past one edge of an image into the opposite one."""
        return False

    def describe_for_methods(self, channels: str) -> str:
        if self.keeps_scale:
            return ""
        return (
            f"A filtered image of {channels} was measured without the bins, the window or the "
            "further extractors of its modality."
        )

    def filter_region(self, region: Region) -> Iterator[Region]:
        """Yield each response map in the box of a region that is not empty.

        Only the pixels within the filter's reach of that box are read.
        """
        pixels, box, mask = window_around(region, self.reach(region.spacing), self.wraps())
        for response in self.respond(pixels, region.spacing, box):
            yield Region.of(response, mask, region.spacing)

    def apply(self, sample: Sample) -> Sample:
        images, masks, patches = {}, dict(sample.masks), dict(sample.patches)
        emptied = dict(sample.emptied)
        for channel, image in sample.images.items():
            names = self.names(image.ndim)
            adds = self.keep_original or len(names) > 1
            if adds:
                images[channel] = image
                if image.attrs.get("filtered_from") in sample.images:
                    continue  # Filters that add channels work side by side, not on each other.
            padded = image.attrs.get("padded", False)
            responses = self._filter_whole(image.values, spacing_of(image), padded)
            for name, response in zip(names, responses, strict=True):
                filtered = on_grid(response, image)
                if not self.keeps_scale:
                    filtered.attrs = {**image.attrs, "value_unit": "", "is_response": True}
                if not adds:
                    images[channel] = filtered
                    continue
                if (added := f"{channel}_{name}") in sample.images:
                    raise InputError(
                        f"There is a channel '{added}' already. List each filter once."
                    )
                images[added] = filtered.assign_attrs(
                    made_from=image.attrs.get("made_from", channel), filtered_from=channel
                )
                for each in (masks, patches, emptied):
                    _copy_entry(each, channel, added)
        return replace(sample, images=images, masks=masks, patches=patches, emptied=emptied)

    def _filter_whole(
        self, image: NDArray[Any], spacing: Spacing, padded: bool
    ) -> Iterator[Pixels]:
        """Yield each response map of a whole image. It is NaN where the image is not finite."""
        whole = tuple(slice(0, length) for length in image.shape)
        gaps = None
        if image.dtype.kind == "f" and not (finite := np.isfinite(image)).all():
            gaps = ~finite
            image = usable(image, padded) if finite.any() else np.zeros_like(image)
        for response in self.respond(image, spacing, whole):
            yield (
                np.ascontiguousarray(response) if gaps is None else np.where(gaps, np.nan, response)
            )


class ConvolutionalFilter(Filter):
    """A filter of IBSI 2."""

    padding: Padding = "mirror"
    """What lies beyond the image's edge. "mirror" repeats the pixel at the edge, as IBSI does."""
    by_slice: bool = False
    """In a volume, filter each slice by itself."""

    def wraps(self) -> bool:
        return self.padding == "periodic"

    def count_axes(self, ndim: int, setting: str = "", given: int | None = None) -> int:
        """Return how many axes are filtered, counted from x. `setting` may name `given` of them."""
        most = 2 if self.by_slice else ndim
        if given and given > most:
            raise InputError(
                f"The filter's `{setting}` is for three axes, but "
                f"{'it works by slice' if ndim == 3 else 'the image has two'}. "
                "Give it for x and y only."
            )
        return given or most

    def name_with(self, *parts: object) -> str:
        """Join the parts of a name that are not empty, and add any unusual padding."""
        usual = type(self).model_fields["padding"].default
        parts += (self.padding if self.padding != usual else "", "2D" if self.by_slice else "")
        words = (f"{part:g}" if isinstance(part, float) else str(part) for part in parts)
        return "-".join(filter(None, words)).replace(".", "-")


def along_last(axes: int, reach: int, spacing: Spacing) -> tuple[int, ...]:
    """Return the reach of a filter that works along the last `axes` axes only."""
    return (0,) * (len(spacing) - axes) + (reach,) * axes


def reach_of(length: float, pixel: float) -> int:
    """Return the radius in pixels of a kernel that ends `length` from its centre."""
    if not length / pixel <= LONGEST_REACH:
        raise InputError(
            f"The filter would reach {length / pixel:.4g} pixels of size {pixel:g}, and the limit "
            f"is {LONGEST_REACH}. Give a smaller `sigma`, in the unit of the image's pixel size."
        )
    return max(math.floor(length / pixel + 0.5), 1)


def window_around(
    region: Region, reaches: Sequence[int], wraps: bool = False
) -> tuple[NDArray[Any], Box, Mask]:
    """Return the pixels within reach of a region's box, where the box lies in them, and its mask.

    NaN and infinity are filled as in the whole image. If the filter `wraps` round the image, an
    axis is kept whole once the reach passes an edge.
    """
    box, window, inside = [], [], []
    starts, stops = (each.tolist() for each in extent(region.mask))
    for start, stop, length, reach in zip(starts, stops, region.mask.shape, reaches, strict=True):
        first, end = max(start - reach, 0), min(stop + reach, length)
        if wraps and end - first < stop - start + 2 * reach:
            first, end = 0, length
        box.append(slice(start, stop))
        window.append(slice(first, end))
        inside.append(slice(start - first, stop - first))
    pixels = region.image[tuple(window)]
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        pixels = usable(region.image, region.padded)[tuple(window)]
    return pixels, tuple(inside), np.ascontiguousarray(region.mask[tuple(box)])


def _copy_entry(values: dict[str, Any], old: str, new: str) -> None:
    if old in values:
        values[new] = values[old]
