"""Limits a step or an extractor to the modalities, columns or channels that its `for` names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from fusion.interfaces import Sample
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Study

if TYPE_CHECKING:
    from xarray import DataArray

T = TypeVar("T")

OTHER, EVERY, MODALITY, CHANNEL = range(4)
"""How closely a scope fits a channel, from not at all to by the channel's own name."""


@dataclass(frozen=True)
class Scope:
    """The channels that a step or an extractor applies to. Without names, that is all of them."""

    names: tuple[str, ...] = ()
    """The names as the study gives them."""
    keys: tuple[str, ...] = ()
    """Those names in normal spelling, and the study's own names for the modalities among them."""

    @classmethod
    def of(cls, use: EntrySpec, study: Study) -> Scope:
        """Return an entry's scope. "mri" also stands for `t1` and `t2` if they use `mri`."""
        keys = list(map(normalise_name, use.scope))
        keys += [
            normalise_name(name)
            for name, modality in study.modalities.items()
            if normalise_name(modality.use) in keys
        ]
        return cls(use.scope, tuple(dict.fromkeys(keys)))

    @classmethod
    def of_channels(cls, channels: Sequence[str]) -> Scope:
        return cls(tuple(channels), tuple(map(normalise_name, channels)))

    def fit(self, channel: str, origin: str) -> int:
        """Return how closely it fits a channel, whose modality or column is `origin`."""
        if not self.names:
            return EVERY
        if normalise_name(channel) in self.keys:
            return CHANNEL
        return MODALITY if normalise_name(origin) in self.keys else OTHER

    def joined(self, other: Scope) -> Scope:
        """Return the scope that covers the channels of both."""
        if not (self.names and other.names):
            return Scope()
        names, keys = (*self.names, *other.names), (*self.keys, *other.keys)
        return Scope(tuple(dict.fromkeys(names)), tuple(dict.fromkeys(keys)))


def made_from(image: DataArray) -> str:
    """Return the channel from which a step made this one, as a rim is made, or else ""."""
    return str(image.attrs.get("made_from", ""))


def apply_within(
    apply: Callable[[Sample], Sample], scope: Scope, sample: Sample, origins: Mapping[str, str]
) -> Sample:
    """Apply a step to the channels in its scope. It sees the named masks, but no other channel."""
    if not scope.names:
        return apply(sample)
    others = [
        name
        for name, image in sample.images.items()
        if not any(scope.fit(n, origins.get(n, n)) for n in (name, made_from(image) or name))
    ]
    if len(others) == len(sample.images):
        return sample
    part = replace(
        sample,
        images=_without(sample.images, others),
        masks=_without(sample.masks, others),
        patches=_without(sample.patches, others),
        emptied=_without(sample.emptied, others),
    )
    done = apply(part)
    return replace(
        done,
        images=_rejoined(sample.images, done.images, others),
        masks=_rejoined(sample.masks, done.masks, others),
        patches=_rejoined(sample.patches, done.patches, others),
        emptied=_rejoined(sample.emptied, done.emptied, others),
    )


def _without(values: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    return {name: value for name, value in values.items() if name not in names}


def _rejoined(
    before: Mapping[str, T], after: Mapping[str, T], others: Sequence[str]
) -> dict[str, T]:
    """Put back what belongs to the `others`, which the step did not see, in the earlier order."""
    kept = {name: value for name, value in before.items() if name in others or name in after}
    return {**kept, **after}
