"""The public call that runs one extractor on a list of images and their masks."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fusion.cluster import runner_for
from fusion.cohort.images.axes import channel_names
from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.pixel_coords import with_pixel_facts
from fusion.cohort.masks.regions import place_mask
from fusion.errors import InputError, listed
from fusion.features.extraction.from_arrays.objects import label_images, object_table, planes_of
from fusion.features.extraction.measure import measure
from fusion.features.extraction.steps.intensity_ranges import extent, spanning
from fusion.features.extraction.whole_cohort.fit_extractors import fit_to_regions
from fusion.features.table.limits import checked_images
from fusion.interfaces import (
    RGB,
    Extractor,
    Floats,
    LabelledImage,
    Mask,
    MeasuresObjects,
    Range,
    Region,
    spacing_of,
)
from fusion.interfaces.optional import FitsRegions, HasPublishedForm, MakesAssumptions
from fusion.interfaces.sample import SPACE, in_parts
from fusion.registry import catalogue, create, load
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from typing_extensions import TypeIs

BATCH_PIXELS = 2**18
BATCH_PICTURES = 16
Ability = TypeVar("Ability")


@blaming_plugins()
def extract(
    images: Sequence[ArrayLike | Mapping[str, ArrayLike]],
    extractor: str | Extractor,
    *,
    masks: Sequence[ArrayLike | Mapping[str, ArrayLike] | None] | None = None,
    spacing: float | Sequence[float] | None = None,
    intensity_range: Range | Literal["cohort"] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure a list of 2D or 3D images with one extractor.

    Parameters
    ----------
    images : sequence of array-like
        One channel each. An extractor that measures channels together, as a network does, also
        takes (y, x, 3) arrays and images with a channel axis.
    extractor : str or Extractor
        The extractor, or its name.
    masks : sequence of array-like or None, optional
        A mask, or None, for each image. By default whole images are measured. An extractor that
        measures each object takes a label image, or several by name, as in
        ``{"cells": cells, "nuclei": nuclei}``. Its images may have a channel axis, or be mappings
        from names to channels.
    spacing : float or sequence of float, optional
        The pixel size, or one for each axis. By default, images from `read_image` use their own and
        plain arrays use 1.
    intensity_range : (float, float) or "cohort", optional
        The lowest and highest intensity, for an extractor that takes them. "cohort" spans all the
        images, which is the default for networks.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    **settings
        The settings of the named extractor, which `fusion plugins show NAME` lists.

    Returns
    -------
    DataFrame
        One row for each image and one column for each feature. An empty region gives a row of NaN.
        An extractor that measures each object gives a row for each. The index then has the image's
        position in the list, the object's label, its centroid, and whether the edge cuts it.
        An extractor that learns from a cohort takes each image for one subject, and leaves what it
        learnt in ``attrs["fitted"]``. Give that as its settings to measure other images alike.

    Examples
    --------
    >>> float(fusion.extract([np.array([[1, 2], [3, 6]])], "base_texture").loc[0, "mean"])
    3.0
    """
    extractor, fixed = choose_extractor(extractor, intensity_range, settings)
    if hasattr(images, "dims"):
        raise InputError("Pass a list of images: [image], or list(image) for its slices.")
    images = checked_images(images, "image")
    masks = [None] * len(images) if masks is None else checked_images(masks, "mask")
    if not images or len(masks) != len(images):
        raise InputError(
            f"There are {len(images)} images and {len(masks)} masks. "
            "Pass a list of images, and a list with one mask for each."
        )
    if _is(extractor, MeasuresObjects):
        labelled = [
            _labelled(extractor, *each, spacing) for each in zip(images, masks, strict=True)
        ]
        runner = runner_for(jobs, None, scheduler)
        return object_table(
            runner.map(extractor.extract_objects, labelled, threads=extractor.threadsafe)
        )
    regions = [
        _composite(extractor, image, mask, spacing) or region_of_array(image, mask, spacing)
        for image, mask in zip(images, masks, strict=True)
    ]
    ndim = regions[0].image.ndim
    if any(region.image.ndim != ndim for region in regions):
        raise InputError("The images are a mixture of 2D and 3D. Extract each kind by itself.")
    if extractor.needs_range:
        regions = with_ranges(regions, fixed)
    fitted = None
    if _is(extractor, FitsRegions):
        extractor, fitted = fit_to_regions(extractor, regions)
    job, runner = partial(measure, extractor, ndim=ndim), runner_for(jobs, None, scheduler)
    batches = _batches(regions)
    if extractor.needs_range:  # It makes pictures of one size, so small images cost no less.
        size = min(BATCH_PICTURES, -(-len(regions) // runner.workers))
        batches = [regions[start : start + size] for start in range(0, len(regions), size)]
    parts: list[Floats] = runner.map(job, batches, threads=extractor.threadsafe)
    columns = _columns(tuple(extractor.features(ndim))).copy(deep=True)
    frame = pd.DataFrame(np.concatenate(parts), columns=columns, copy=False)
    if fitted:
        frame.attrs["fitted"] = fitted
    return frame


def choose_extractor(
    extractor: str | Extractor,
    intensity_range: Range | Literal["cohort"] | None,
    settings: Mapping[str, Any],
) -> tuple[Extractor, Range | None]:
    """Return the extractor that a call names, and the fixed range for its regions, if any."""
    if isinstance(extractor, str):
        kind = load(catalogue().find(Extractor.kind, extractor))
        # An extractor that does not always need a range has a setting for it, or refuses one.
        if intensity_range is not None and getattr(kind, "needs_range", False) is not True:
            settings, intensity_range = {**settings, "intensity_range": intensity_range}, None
        extractor = create(Extractor, extractor, **settings)
    elif not isinstance(extractor, Extractor):
        raise InputError('Pass one extractor or its name, as in extract(images, "glcm").')
    elif settings or (intensity_range is not None and not extractor.needs_range):
        raise InputError("Give settings to the extractor itself, or pass its name.")
    extractor = _as_published(extractor)
    for note in extractor.assumptions() if _is(extractor, MakesAssumptions) else ():
        warnings.warn(note, stacklevel=3)
    return extractor, None if intensity_range == "cohort" else intensity_range


def _as_published(extractor: Extractor) -> Extractor:
    """Return the extractor with the published definitions, wherever the user has not chosen."""
    published = extractor.published_settings() if _is(extractor, HasPublishedForm) else {}
    if not published:
        return extractor
    given = extractor.model_fields_set
    return extractor.model_copy(update={k: v for k, v in published.items() if k not in given})


def _is(extractor: object, ability: type[Ability]) -> "TypeIs[Ability]":
    """Ask the class, whose answer is cached. `isinstance` takes longer than a small image does."""
    return issubclass(type(extractor), ability)


@lru_cache(16)
def _columns(names: tuple[str, ...]) -> "pd.Index[str]":
    """Cache the index, since building it can take longer than measuring a small image."""
    return pd.Index(names)


def with_ranges(regions: Sequence[Region], given: Range | None) -> list[Region]:
    if given and not (len(given) == 2 and -np.inf < given[0] < given[1] < np.inf):
        raise InputError(f"intensity_range = {given}: give (lowest, highest).")
    extents: dict[str, list[Range | None]] = {}
    for region in () if given else regions:
        for name, pixels in (region.channels or {"": region.image}).items():
            extents.setdefault(name, []).append(extent(replace(region, image=pixels)))
    spans = {name: spanning(each) for name, each in extents.items()}
    return [
        replace(region, ranges=tuple(given or spans[name] for name in region.channels or [""]))
        for region in regions
    ]


def _composite(extractor: Extractor, image: Any, mask: Any, spacing: Any) -> Region | None:
    """Return the channels of `image` as one region, or None if they are not measured together."""
    if "channel" in getattr(image, "dims", ()):
        names = channel_names(image) or [f"ch{n + 1}" for n in range(image.sizes["channel"])]
        planes = {name: image.isel(channel=n, drop=True) for n, name in enumerate(names)}
        if len(planes) < len(names):
            return None
    elif (
        hasattr(image, "dims")
        or not _is_colour(pixels := np.asanyarray(image))
        or np.size(spacing) == 3
    ):
        return None
    else:
        planes = {name: pixels[..., n] for n, name in enumerate(RGB)}
    views = list(extractor.views(dict.fromkeys(planes, "image")).values())
    if not views and isinstance(extractor, FitsRegions):  # It says which channels it lacks.
        views = [list(planes)]
    if len(views) != 1 or len(views[0]) < 2:
        return None
    parts = {name: region_of_array(planes[name], mask, spacing) for name in views[0]}
    inside = reduce(np.logical_and, (part.mask for part in parts.values()))
    channels = {name: part.image for name, part in parts.items()}
    return replace(parts[views[0][0]], mask=inside, channels=channels)


def _labelled(extractor: MeasuresObjects, image: Any, mask: Any, spacing: Any) -> LabelledImage:
    labels, masks = label_images(mask, extractor.object_masks())
    channels = {
        n: region_of_array(plane, None, spacing) for n, plane in planes_of(image, labels).items()
    }
    return LabelledImage(labels, channels, masks)


def region_of_array(image: Any, mask: Any, spacing: Any) -> Region:
    """Return the region of an array or an image of one channel, with or without a mask."""
    unit = "pixel"
    if spacing is None and hasattr(image, "dims"):
        if not set(image.dims) <= set(SPACE):
            raise InputError(
                f"An image has the axes {image.dims}. Choose one channel and time point first, "
                "as in image.isel(channel=0)."
            )
        spacing, unit = spacing_of(image), image.attrs.get("unit", unit)
    pixels = np.asarray(image)
    if spacing is None and _is_colour(pixels) and pixels.dtype == "u1":
        raise InputError(
            f"An image of shape {pixels.shape} looks like a colour picture. Choose a channel, as "
            "in image[..., 0], or give `spacing` if it is a volume."
        )
    if spacing is not None and not np.iterable(spacing):
        spacing = [spacing] * pixels.ndim
    inside = None if mask is None else _inside(_placed(mask, image))
    region = Region.of(pixels, inside, spacing, unit)
    region = with_pixel_facts(region, image) if hasattr(image, "dims") else region
    if np.ma.is_masked(image):
        return replace(region, mask=region.mask & ~image.mask)
    return region


def _is_colour(pixels: NDArray[Any]) -> bool:
    shape = pixels.shape
    return len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 16


def _placed(mask: Any, image: Any) -> Any:
    """Put a mask on its image's grid, if both state their place in the scanner."""
    if not all("affine" in getattr(each, "attrs", ()) for each in (mask, image)):
        return mask
    if same_grid(mask, image):
        return mask
    if not (_as_read(mask) and _as_read(image)):
        raise InputError(
            "The mask and its image lie on different grids, and one was cut or turned after it "
            "was read. Pass both as read, or pass mask.values if they match pixel for pixel."
        )
    return place_mask(mask.copy(deep=False, data=_inside(mask)), image)


def _as_read(image: Any) -> bool:
    """Tell whether an image was neither sliced nor transposed, either of which spoils `affine`."""
    steps = image.attrs.get("spacing", {})
    return tuple(steps) == image.dims and all(
        np.allclose(image[dim], np.arange(image.sizes[dim]) * step) for dim, step in steps.items()
    )


def _inside(mask: Any) -> Mask:
    values = np.asarray(mask.filled(0) if np.ma.is_masked(mask) else mask)
    if values.dtype.kind not in "biuf":
        raise InputError(f"A mask must be an array of numbers, not {values.dtype}.")
    if values.dtype == bool:
        return values
    if values.dtype == np.uint8 and values.max(initial=0) <= 1:
        return values.view(bool)
    label = next((own[0] for (part,) in in_parts(values) if len(own := _marked(part))), 1)
    if any((_marked(part) != label).any() for (part,) in in_parts(values)):
        labels = np.unique(_marked(values))
        raise InputError(
            f"A mask has several non-zero values: {listed(f'{v:g}' for v in labels)}. "
            "Say which are the region, as in mask == 1 or mask > 0."
        )
    return np.asarray(values == label)


def _marked(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(values[(values != 0) & np.isfinite(values)])


def _batches(regions: Sequence[Region]) -> list[list[Region]]:
    batches: list[list[Region]] = []
    pixels = BATCH_PIXELS
    for region in regions:
        if pixels >= BATCH_PIXELS:
            batches.append([])
            pixels = 0
        batches[-1].append(region)
        pixels += region.image.size
    return batches
