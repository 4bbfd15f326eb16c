"""Plans the maps of one image of `radiomics`: the original, or a filtered one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fusion import Floats, InputError, MapPlan, Region, Windows
from fusion_plugins.extractors.ibsi.peaks import ball_means
from fusion_plugins.extractors.ibsi.settings import FeatureChoice
from fusion_plugins.extractors.texture.levels.crop import Crop
from fusion_plugins.extractors.texture.levels.quantise import Bins
from fusion_plugins.extractors.texture_maps.further import (
    BALL_MEANS,
    ON_GREY_LEVELS,
    FurtherFeatures,
)
from fusion_plugins.extractors.texture_maps.standard import (
    BINNED,
    GreyScale,
    StandardFeatures,
    has_kernel,
    needs_levels,
)
from fusion_plugins.imaging.masks import extent


@dataclass(frozen=True)
class MapSettings:
    """What the maps of one image are measured with."""

    choice: FeatureChoice
    choose_bins: Callable[[Crop], Bins]
    merged: bool
    energy_shift: float
    limits: tuple[float, float] | None


@dataclass(frozen=True)
class _SideBySide:
    """Calls several measures, and joins their columns. With `by_slice`, windows are flat."""

    measures: tuple[Callable[[Windows], Floats], ...]
    by_slice: bool

    def __call__(self, windows: Windows) -> Floats:
        if self.by_slice and len(windows.radius) == 3:
            windows = replace(windows, radius=(0, *windows.radius[1:]))
        return np.concatenate([measure(windows).T for measure in self.measures]).T


def plan_image(
    image: Region, origin: Floats, columns: Mapping[str, str], settings: MapSettings
) -> MapPlan:
    """Plan the features in `columns`, which gives each one's name among the maps."""
    quick = tuple(filter(has_kernel, columns))
    slow = tuple(name for name in columns if not has_kernel(name))
    families = tuple(dict.fromkeys(name.partition("_")[0] for name in slow))
    if "diagnostics" in families:
        raise InputError(
            "The diagnostics describe a whole image, so they cannot be mapped. "
            "Leave them out of `families`."
        )
    slow_levels = bool(set(families).intersection(ON_GREY_LEVELS))
    scale = None
    if slow_levels or any(map(needs_levels, quick)):
        scale = GreyScale.of(image, settings.choose_bins)
    measures: list[Callable[[Windows], Floats]] = []
    if quick:
        measures.append(StandardFeatures(quick, scale, settings.merged, settings.energy_shift))
    if slow:
        choice = settings.choice.model_copy(update={"families": families, "slices": "merged"})
        bins = scale.bins if scale and slow_levels else None
        measures.append(FurtherFeatures(slow, choice, bins, settings.limits))
    measure = _SideBySide(tuple(measures), settings.choice.by_slice)
    names = [columns[name] for name in (*quick, *slow)]
    return MapPlan(names, image, measure, origin.tolist(), threadsafe=not slow)


def binned_from(image: Region, levelled: Region) -> Region:
    """Return `image`, with its grey levels to be taken from `levelled`, on the same grid."""
    if levelled is image:
        return replace(image, channels={})
    return replace(image, mask=image.mask & levelled.mask, channels={BINNED: levelled.image})


def with_ball_means(image: Region, wide: Region, radius: float) -> Region:
    """Add the means that intensity peaks need. `wide` has the mask of `image`, and its context."""
    means = np.full(image.mask.shape, np.nan)
    means[image.mask] = ball_means(wide, radius)
    return replace(image, channels={**image.channels, BALL_MEANS: means})


def offset_of(cropped: Region, whole: Region) -> Floats:
    """Return where the first pixel of `cropped` lies from that of `whole`, whose mask it has."""
    return np.asarray((extent(whole.mask)[0] - extent(cropped.mask)[0]) * np.array(whole.spacing))
