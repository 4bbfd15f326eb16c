"""Images, and the pieces of them that plugins work on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.errors import InputError
from fusion.interfaces.entry import Mask, Range

if TYPE_CHECKING:
    from xarray import DataArray

SPACE = ("z", "y", "x")
MOST_PIXELS = 2**32
RGB = ("red", "green", "blue")
"""The channel names that mark a colour image."""
MICROMETRES: Mapping[str, float] = {"µm": 1.0, "mm": 1e3}
"""The micrometres in each unit that an image may have, besides "pixel"."""


def in_parts(*arrays: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    """Yield matching runs of the values of arrays of one shape, so that a scan takes no memory.

    Each run is valid only until the next is asked for.
    """
    for runs in np.nditer(arrays, ["external_loop", "buffered", "zerosize_ok"], buffersize=2**16):
        yield runs if isinstance(runs, tuple) else (runs,)


def check_size(shape: Sequence[int]) -> None:
    """Refuse an image of more than `MOST_PIXELS` values, before memory is allocated for it.

    Parameters
    ----------
    shape : sequence of int
        The shape that the file's header states.

    Raises
    ------
    InputError
        If the image is too large.
    """
    if math.prod(map(int, shape)) > MOST_PIXELS:
        raise InputError(
            f"The header claims {' x '.join(map(str, shape))} pixels, and the limit is "
            f"{MOST_PIXELS:,}. If the file is not damaged, crop it or save it in parts."
        )


def as_image(
    pixels: ArrayLike,
    dims: Sequence[str],
    *,
    spacing: Mapping[str, float] | None = None,
    unit: str = "pixel",
    channels: Sequence[str] | None = None,
    affine: ArrayLike | None = None,
) -> DataArray:
    """Wrap pixels as an image, without copying them.

    Parameters
    ----------
    pixels : array-like
        The values. A Dask array stays lazy, so that a reader can leave a large image in its file.
    dims : sequence of str
        The name of each axis, among time, channel, z, y and x. Name axes of unknown meaning
        `unknown_0`, `unknown_1` and so on.
    spacing : mapping of str to float, optional
        The pixel size along z, y and x. It is 1 along an axis that is left out.
    unit : {"pixel", "µm", "mm"}
        The unit of `spacing`.
    channels : sequence of str, optional
        The name of each channel.
    affine : array-like, optional
        The 4 x 4 matrix from the index (z, y, x, 1) to the scanner's (x, y, z, 1), for files that
        say where they lie.

    Returns
    -------
    DataArray
        The image, with physical coordinates, and with `spacing` and `unit` in its `attrs`.

    Examples
    --------
    >>> image = fusion.as_image(np.zeros((2, 3)), "yx", spacing={"x": 0.5}, unit="µm")
    >>> image["x"].values.tolist(), fusion.spacing_of(image)
    ([0.0, 0.5, 1.0], (1.0, 0.5))
    """
    data: Any = pixels if hasattr(pixels, "dask") else np.asarray(pixels)
    sizes = dict(zip(dims, data.shape, strict=True))
    steps = {dim: float((spacing or {}).get(dim, 1.0)) for dim in SPACE if dim in sizes}
    names = None if channels is None else tuple(channels)
    blank = _blank(tuple(dims), data.shape, tuple(steps.items()), names)
    image = blank.copy(deep=False, data=data)
    image.attrs = {"spacing": steps, "unit": unit}
    if affine is not None:
        image.attrs["affine"] = np.asarray(affine, dtype=float)
    return image


@lru_cache(maxsize=256)
def _blank(
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    steps: tuple[tuple[str, float], ...],
    channels: tuple[str, ...] | None,
) -> DataArray:
    """Build coordinates without pixels. That is slow, and a cohort's files can share them."""
    from xarray import DataArray

    coords: dict[str, Any] = {dim: np.arange(shape[dims.index(dim)]) * step for dim, step in steps}
    if channels is not None:
        coords["channel"] = list(channels)
    return DataArray(np.broadcast_to(False, shape), dims=dims, coords=coords)


def spacing_of(image: DataArray) -> tuple[float, ...]:
    """Return an image's pixel size.

    Parameters
    ----------
    image : DataArray
        An image from `read_image` or `as_image`.

    Returns
    -------
    tuple of float
        The size along each spatial axis, in the image's order and unit.
    """
    stated, coords = image.attrs.get("spacing", {}), image.coords.variables
    sizes = []
    for dim in (dim for dim in image.dims if dim in SPACE):
        places = coords[dim].values if dim in coords else np.empty(0)
        sizes.append(float(abs(places[1] - places[0]) if len(places) > 1 else stated.get(dim, 1)))
    return tuple(sizes)


@dataclass(frozen=True)
class Patch:
    """A part of an image that becomes one row of the feature table."""

    name: str
    """Names its row, and is unique among the channel's patches."""
    box: tuple[slice, ...]
    """Its extent, with one slice for each axis of the image."""
    mask: Mask | None = None
    """Narrows the region further, inside the box."""
    augmented: bool = False
    """An augmented patch trains models and is never scored."""
    transform: Callable[[Region], Region] | None = None
    """Changes the region once it is cut. It must be picklable, and leave its input as it is."""
    size: float | None = None
    """The volume or area of the lesion that it stands for, if it does. Every extractor then
    measures it, and `lesions` under `[cohort]` pools it with the others."""
    number: int | None = None
    """The label of the object that it stands for, if it does. Its `mask` is then that object."""


@dataclass(frozen=True)
class Sample:
    """One row of the manifest, loaded. Its channels may lie on different grids."""

    name: str
    images: Mapping[str, DataArray]
    """Each channel, with dimensions (y, x) or (z, y, x). The coordinate `padding` marks pixels that
    were never acquired. A step may add a channel whose attribute `made_from` names another: it is
    then measured with the extractors and the settings of that one. A channel with the attribute
    `is_response` has left its modality's scale, and is measured like an image of no modality."""
    masks: Mapping[str, DataArray] = field(default_factory=dict)
    """Boolean images. A mask with a channel's name is the region that is measured in that channel.
    A channel without such a mask is measured everywhere."""
    patches: Mapping[str, Sequence[Patch]] = field(default_factory=dict)
    """Each channel's patches. A channel that is not listed is measured whole."""
    cells: Mapping[str, float] = field(default_factory=dict)
    """Its numbers in the manifest columns that the steps need. An empty cell is NaN."""
    findings: Mapping[str, float] = field(default_factory=dict)
    """What steps measured on the way, such as how well two images match. The report lists them."""
    train_only: bool = False
    """Set by a step that learnt from this subject, which then trains but is never scored."""
    emptied: Mapping[str, str] = field(default_factory=dict)
    """Why a step left a channel without a region, for the report: "it is out of focus"."""
    known: frozenset[str] = frozenset()
    """The digests of this subject's images, in any sample, that a step was trained on."""
    incomplete: bool = False
    """Whether it lacks some of the study's channels, because a cell in its row is empty."""
    lacks_first: bool = False
    """Whether it lacks the study's first channel, so that another comes first in `images`."""


@dataclass(frozen=True)
class Region:
    """What an extractor measures: the pixels of `image` where `mask` is true.

    The arrays may be read-only, strided views. The mask covers finite pixels only.
    """

    image: NDArray[Any]
    """The pixels as (y, x) or (z, y, x), in the file's numeric type and not cropped to the mask."""
    mask: Mask
    """True for the pixels to measure."""
    spacing: tuple[float, ...]
    """The pixel size along each axis of `image`."""
    channels: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The channels that the extractor measures together, on the same grid. `image` is the first."""
    masks: Mapping[str, Mask] = field(default_factory=dict)
    """The extractor's `needs_masks` and `masks_for`, on the same grid."""
    ranges: tuple[Range, ...] = ()
    """If the extractor `needs_range`: the cohort's range of each of `channels`, or of `image`."""
    unit: str = "pixel"
    """The unit of `spacing`: "µm", "mm", or "pixel" where none is stated."""
    padded: bool = False
    """Whether its NaN pixels are a scanner's padding, so that the rest may have been integers."""
    objects: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """If the extractor `TakesObjects`: the label image of each of `masks` that numbers its objects.
    Under "" is that of a boolean `image`, or else of the label image that marks the region."""
    channel: str = ""
    """The name of the channel that `image` shows, or "" for a plain array."""
    intensities: NDArray[Any] | None = None
    """The grey values that a segmented `image` was drawn from, if its step attached them to it as
    the coordinate "intensity"."""

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        spacing: Sequence[float] | None = None,
        unit: str = "pixel",
    ) -> Region:
        """Make a region from plain arrays. NaN and infinite pixels are left out of it.

        Parameters
        ----------
        image : array-like
            A 2D or 3D array of real numbers.
        mask : array-like, optional
            Not zero inside the region. By default the region is the whole image.
        spacing : sequence of float, optional
            The pixel size along each axis. By default 1.
        unit : str
            The unit of `spacing`.

        Returns
        -------
        Region

        Examples
        --------
        >>> fusion.Region.of([[1, 2], [np.nan, 4]], mask=[[1, 0], [1, 1]]).values.tolist()
        [1.0, 4.0]
        """
        pixels = np.asarray(image)
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "biuf":
            raise InputError(
                f"An image must be a 2D or 3D array of real numbers, not {pixels.dtype} of shape "
                f"{pixels.shape}. Pass a list of images, one channel each."
            )
        inside = np.ones(pixels.shape, bool) if mask is None else np.asarray(mask, dtype=bool)
        if inside.shape != pixels.shape:
            raise InputError(
                f"The mask has shape {inside.shape} and its image {pixels.shape}. "
                "Give a mask on the image's grid."
            )
        # Any NaN or infinity shows in the extremes, which take no memory to find.
        has_gaps = pixels.dtype.kind == "f" and not (
            math.isfinite(pixels.min(initial=0)) and math.isfinite(pixels.max(initial=0))
        )
        if has_gaps and any((own > np.isfinite(v)).any() for v, own in in_parts(pixels, inside)):
            finite = np.isfinite(pixels)
            inside = np.logical_and(finite, inside, out=finite)
        steps = (1.0,) * pixels.ndim if spacing is None else tuple(map(float, spacing))
        if len(steps) != pixels.ndim or not all(0 < step < np.inf for step in steps):
            raise InputError(
                f"The spacing {steps} does not fit an image of shape {pixels.shape}. "
                "Give one positive size for each axis, in the array's order."
            )
        return cls(pixels, inside, steps, unit=unit)

    @property
    def values(self) -> NDArray[Any]:
        """The pixels inside the mask."""
        return self.image[self.mask]
