"""The public call that maps the features of one image."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.spacing import as_sizes
from fusion.errors import InputError
from fusion.features.extraction.from_arrays.extract import choose_extractor, with_ranges
from fusion.features.extraction.whole_cohort.fit_extractors import fit_to_regions
from fusion.features.maps.blocks import Block
from fusion.features.maps.files import plan_files
from fusion.features.maps.inputs import open_input
from fusion.features.maps.requests import (
    check_amount,
    choose_features,
    slide_for,
    wanted_pixels,
    why_unmappable,
)
from fusion.features.maps.result import FeatureMaps
from fusion.features.maps.sliding import slide_over
from fusion.interfaces import Extractor, Range
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins


@blaming_plugins()
def feature_maps(
    image: ArrayLike | str | os.PathLike[str],
    extractor: str | Extractor,
    *,
    mask: ArrayLike | str | os.PathLike[str] | None = None,
    radius: int | Sequence[int] = 1,
    stride: int | Sequence[int] = 1,
    features: str | Sequence[str] | None = None,
    at: ArrayLike | None = None,
    channel: str | None = None,
    mask_label: int | str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    axes: str | None = None,
    time: int | None = None,
    intensity_range: Range | Literal["cohort"] | None = None,
    out: str | os.PathLike[str] | None = None,
    format: str | None = None,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> FeatureMaps:
    """Measure features in a window around each pixel of a 2D or 3D image.

    Parameters
    ----------
    image : array-like, DataArray or path-like
        An array, an image from `read_image`, or a file or folder that it can read.
    extractor : str or Extractor
        An extractor of patches, or its name.
    mask : array-like, DataArray or path-like, optional
        The region. Only its pixels get a value, and a window holds no others. By default it is the
        whole image. NaN and infinite pixels are outside it.
    radius : int or sequence of int
        How many pixels a window reaches from its centre, or a number for each axis. At 1, a window
        has 3 x 3 or 3 x 3 x 3 pixels.
    stride : int or sequence of int
        Measure one window for each cell of this many pixels a side, and give its values to the
        whole cell. The maps keep the image's grid.
    features : str or sequence of str, optional
        Names, which may hold wildcards, as "glcm_*" does. By default, all the extractor's.
    at : array-like of bool, optional
        Give values only to these pixels of the region, such as one slice. The whole region still
        fills the windows and sets the grey levels.
    channel : str, optional
        The channel to map, if the image has several.
    mask_label : int or str, optional
        The region's number or name, if a mask file has several.
    spacing : float or sequence of float, optional
        The pixel size of a plain array or of a file that states none, or one for each axis.
    unit : {"µm", "mm"}, optional
        The unit of `spacing`.
    axes, time : optional
        How to read a file, as for `read_image`.
    intensity_range : (float, float) or "cohort", optional
        The lowest and highest intensity, for an extractor that takes them. "cohort" spans the
        region.
    out, format, force : optional
        Where and how to write the maps, as for `FeatureMaps.save`. This is checked first.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    progress : callable, optional
        It is given the stage's name, the number of blocks done and their total.
    **settings
        The settings of the named extractor, which `fusion plugins show NAME` lists.

    Returns
    -------
    FeatureMaps
        Each feature's map by its name. Its method `save` writes them as NIfTI or OME-TIFF.

    Examples
    --------
    >>> maps = fusion.feature_maps(np.array([[1, 2, 6], [1, 2, 6]]), "base_texture")
    >>> maps["mean"].values.tolist()
    [[1.5, 3.0, 4.0], [1.5, 3.0, 4.0]]
    """
    name = extractor if isinstance(extractor, str) else type(extractor).__name__
    extractor, fixed = choose_extractor(extractor, intensity_range, settings)
    if reason := why_unmappable(extractor):
        raise InputError(f"The extractor {name} cannot be mapped: {reason}. Choose another.")
    runner = Runner(jobs, progress)
    choices = ReadOptions(
        axes=axes, time=time, mask_label=mask_label, spacing=as_sizes(spacing), unit=unit
    )
    region, grid, inputs = open_input(image, mask, channel, choices)
    extractor, _ = fit_to_regions(extractor, [region])
    chosen = choose_features(extractor.features(region.image.ndim), features)
    slide = slide_for(region, radius, stride)
    wanted = wanted_pixels(region, at)
    check_amount(wanted, len(chosen), slide)
    if out is not None:
        plan_files(Path(out), format, chosen, grid, force, inputs)
    if extractor.needs_range:
        (region,) = with_ranges([region], fixed)
    parts: dict[str, tuple[Sequence[Block], int]] = dict.fromkeys(chosen, ((), 0))
    for measured, blocks in slide_over(region, wanted, extractor, chosen, slide, runner):
        parts |= {feature: (blocks, row) for row, feature in enumerate(measured)}
    if not any(blocks for blocks, _ in parts.values()):
        raise InputError(
            f"There is nothing to map: the settings of {name} leave no pixel of the region. "
            "Check any resegmentation and resampling against the image's values and pixel size."
        )
    given = extractor.model_dump(mode="json", exclude_defaults=True) | dict(extractor.implied())
    about = {"extractor": {"use": name, **given}, "radius": slide.radius, "stride": slide.stride}
    maps = FeatureMaps(parts, grid, slide, about, inputs)
    if out is not None:
        maps.save(out, format=format, force=force, progress=progress)
    return maps
