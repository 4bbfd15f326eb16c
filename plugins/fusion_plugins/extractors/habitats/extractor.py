"""The extractor of habitats."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, model_validator

from fusion import Extractor, Floats, InputError, Region, Sample
from fusion_plugins.extractors.habitats.clustering import USUAL_COUNTS, Draw, find_clusters
from fusion_plugins.extractors.habitats.joining import coarsest_first, on_first_grid
from fusion_plugins.imaging.distances import box_around
from fusion_plugins.imaging.grids import region_of

MOST_HABITATS = 20
DRAWN = 1000
"""The number of each sample's voxels that the habitats are learnt from."""
UNNAMED = "image"
"""The name of the only channel of a plain array."""
FITTED = ("channels", "limits", "scales", "centres")
Summary = Mapping[str, NDArray[Any]]


class Habitats(Extractor):
    """Cluster the cohort's voxels across channels, and measure each cluster in every region.

    The clusters, or habitats, are learnt once from the training subjects without their labels, by
    k-means on clipped and standardised values. Channels on different grids are averaged onto the
    coarsest. A habitat that a region lacks has a share of 0, and no other values.
    """

    threadsafe = True

    count: int | None = Field(default=None, ge=2, le=MOST_HABITATS)
    """The number of habitats. By default, that from 3 to 6 with the highest Calinski-Harabasz
    index."""
    name: str = Field(default="habitats", pattern=r"^\w+$")
    """The name of its view. A second set of habitats needs another."""
    channels: tuple[str, ...] | None = None
    """The channels that were clustered, on the grid of the first. A run fills this in; choose
    channels with `for`."""
    limits: tuple[tuple[FiniteFloat, FiniteFloat], ...] | None = None
    """The [low, high] to which each channel is clipped. A run fills this in."""
    scales: tuple[Annotated[FiniteFloat, Field(gt=0)], ...] | None = None
    """The standard deviation by which each channel is divided. A run fills this in."""
    centres: tuple[tuple[FiniteFloat, ...], ...] | None = None
    """The mean of each habitat in each channel, in the channel's unit. A run fills this in."""

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        if all(getattr(self, name) is None for name in FITTED):
            return self
        remedy = f"remove {', '.join(FITTED)} to have the habitats learnt anew"
        if not (self.channels and self.limits and self.scales and self.centres):
            raise ValueError(f"choose channels with `for`, and {remedy}")
        if {*map(len, (self.limits, self.scales, *self.centres))} != {len(self.channels)}:
            raise ValueError(f"the stored habitats do not fit their channels, so {remedy}")
        if not 2 <= len(self.centres) <= MOST_HABITATS or self.count not in (
            None,
            len(self.centres),
        ):
            raise ValueError(f"{len(self.centres)} habitats are stored, so {remedy}")
        return self

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        if self.channels is None:
            return {self.name: list(origins)}
        found = _match(self.channels, list(origins))
        return {self.name: found} if found else {}

    def join_channels(self, sample: Sample) -> Region:
        names = list(sample.images)
        if self.needs_fit():
            names = [name for name in names if region_of(sample, name).any()] or names
            # A rim shares no voxel with its lesion, so it is clustered only if nothing else is.
            own = [name for name in names if "made_from" not in sample.images[name].attrs] or names
            names = coarsest_first(sample, own)
        return on_first_grid(sample, names)

    def joined_views(self) -> Mapping[str, Sequence[str]]:
        return {self.name: self.channels or ()}

    def needs_fit(self) -> bool:
        return self.centres is None

    def summarise_region(self, region: Region, parts: int) -> Summary:
        """Draw some voxels. Under "" is the number of voxels that each of them stands for."""
        inside = np.flatnonzero(region.mask)
        count = min(len(inside), math.ceil(DRAWN / parts))
        drawn = np.random.default_rng(0).choice(inside, count, replace=False)
        places = np.unravel_index(drawn, region.mask.shape)
        values = {name: pixels[places].astype(float) for name, pixels in _planes(region).items()}
        return {"": np.full(count, len(inside) / count), **values}

    def fit_subjects(self, summaries: Sequence[Sequence[Summary]]) -> Mapping[str, Any]:
        if not summaries:
            raise InputError(
                "Habitats need voxels that lie in the regions of all channels, and no training "
                "sample has any. Check the masks, or choose other channels with `for`."
            )
        channels = _usual_channels(summaries)
        draws = [draw for own in summaries if (draw := _pool_samples(own, channels))]
        clusters = find_clusters(draws, self.count)
        return {"channels": channels, **{k: v.tolist() for k, v in clusters._asdict().items()}}

    def features(self, ndim: int) -> Sequence[str]:
        channels = self.channels or ()
        own = ["share", "cohesion", *(f"{c}_{what}" for what in ("mean", "sd") for c in channels)]
        numbers = range(1, len(self.centres or ()) + 1)
        return ["entropy", "mixing", *(f"h{number}_{what}" for what in own for number in numbers)]

    def extract(self, regions: Sequence[Region]) -> Floats:
        return np.array([self._measure(region) for region in regions])

    def label_voxels(self, region: Region) -> NDArray[np.uint8]:
        """Return the number of each voxel's habitat, from 1, and 0 outside the region."""
        return self._label(region, self._clipped_values(region))

    def _clipped_values(self, region: Region) -> list[Floats]:
        if not (self.channels and self.limits):
            raise InputError(
                "The habitats have not been learnt yet. Use this extractor in a study, or through "
                "fusion.extract."
            )
        planes = _planes(region)
        if not (names := _match(self.channels, list(planes))):
            raise InputError(
                f"The habitats were learnt from {', '.join(self.channels)}, and an image has "
                f"{', '.join(planes)}. Give images with the same channels."
            )
        pairs = zip(names, self.limits, strict=True)
        return [planes[name][region.mask].astype(float).clip(*ends) for name, ends in pairs]

    def _label(self, region: Region, values: Sequence[Floats]) -> NDArray[np.uint8]:
        assert self.centres and self.scales
        numbers, least = np.zeros(len(values[0]), np.uint8), np.full(len(values[0]), np.inf)
        for number, centre in enumerate(self.centres, 1):
            distances = np.zeros(len(least))
            for own, middle, scale in zip(values, centre, self.scales, strict=True):
                distances += np.square((own - middle) / scale)
            np.putmask(numbers, distances < least, number)
            np.minimum(least, distances, out=least)
        labels = np.zeros(region.mask.shape, np.uint8)
        labels[region.mask] = numbers
        return labels

    def _measure(self, region: Region) -> Floats:
        values = self._clipped_values(region)
        labels, count = self._label(region, values), len(self.centres or ())
        places = labels[region.mask].astype(np.intp) - 1
        sizes = np.bincount(places, minlength=count)
        shares = sizes / sizes.sum()
        entropy = -shares[sizes > 0] @ np.log2(shares[sizes > 0]) + 0.0
        faces = _shared_faces(labels[box_around(region.mask, [0] * labels.ndim)], count, region)
        with np.errstate(invalid="ignore"):
            means = [np.bincount(places, own, count) / sizes for own in values]
            spreads = [
                np.sqrt(np.bincount(places, np.square(own - mean[places]), count) / sizes)
                for own, mean in zip(values, means, strict=True)
            ]
            mixing = 1 - faces.trace() / faces.sum()
            cohesion = faces.diagonal() / faces.sum(axis=1)
        return np.concatenate([[entropy, mixing], shares, cohesion, *means, *spreads])

    def describe_for_methods(self, channels: str) -> str:
        if not (self.channels and self.centres):
            return ""
        chosen = (
            f" (the best of {USUAL_COUNTS[0]} to {USUAL_COUNTS[-1]} by Calinski-Harabasz index)"
        )
        return (
            f"For the view {self.name}, the voxels of {', '.join(self.channels)} were clustered "
            f"into {len(self.centres)} habitats{'' if self.count else chosen} by k-means, on the "
            f"grid of {self.channels[0]}, after each channel was clipped and standardised. This "
            "was done once, on all subjects outside any test set, without their labels and with "
            "equal weight for each. Every voxel was then assigned to the nearest centre."
        )

    def idle_settings(self) -> Sequence[str]:
        """Leave the fitted numbers to the study file and the table of habitats."""
        return FITTED


def _planes(region: Region) -> Mapping[str, NDArray[Any]]:
    return region.channels or {region.channel or UNNAMED: region.image}


def _match(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """Return the wanted channels as `present` spells them, or nothing if any is missing."""
    spelling = {name.casefold(): name for name in present}
    found = [name if name in present else spelling.get(name.casefold(), "") for name in wanted]
    return found if all(found) else []


def _usual_channels(summaries: Sequence[Sequence[Summary]]) -> list[str]:
    """Return the channels that most subjects have together, and of two such sets the larger."""
    lists = [{tuple(filter(None, each)) for each in own} for own in summaries]
    sets = Counter(names for own in lists for names in set(map(_as_set, own)))
    times = Counter(names for own in lists for names in own)
    return list(max(sorted(times), key=lambda n: (sets[_as_set(n)], len(n), times[n])))


def _as_set(channels: Sequence[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in channels)


def _pool_samples(samples: Sequence[Summary], channels: Sequence[str]) -> Draw | None:
    """Join the voxels of a subject's samples that have all channels. The samples count alike."""
    whole = [(each, names) for each in samples if (names := _match(channels, list(each)))]
    if not whole:
        return None
    values = [np.column_stack([each[name] for name in names]) for each, names in whole]
    weights = [each[""] / each[""].sum() / len(whole) for each, _ in whole]
    return Draw(np.concatenate(values), np.concatenate(weights))


def _shared_faces(labels: NDArray[np.uint8], count: int, region: Region) -> Floats:
    """Return the area of the voxel faces between each two habitats, counted from both sides."""
    faces, side = np.zeros((count + 1) ** 2), count + 1
    for axis, step in enumerate(region.spacing):
        along = np.moveaxis(labels, axis, 0)
        pairs = along[:-1].astype(np.intp) * side + along[1:]
        faces += np.bincount(pairs.ravel(), minlength=len(faces)) / step
    within = faces.reshape(side, side)[1:, 1:]
    return np.asarray(within + within.T)
