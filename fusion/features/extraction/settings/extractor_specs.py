"""Decides which extractor measures which channels, and with which settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.errors import InputError
from fusion.features.extraction.settings.scopes import Scope
from fusion.features.table.schema import DEFAULT_SET
from fusion.interfaces import Extractor
from fusion.interfaces.optional import RescalesForSome, SkipsFeatures
from fusion.study import EntrySpec, Study
from fusion.study.entry_spec import MASKS, ModalitySpec, labels_of
from fusion.study.settings import unmark_unset


@dataclass(frozen=True)
class ExtractorSpec:
    """An extractor, the channels that it measures, and where its features go."""

    name: str
    label: str
    extractor: Extractor
    sets: tuple[str, ...]
    source: str | None = None
    """The modality to whose channels alone it applies, because that proposed it or its settings."""
    declined: tuple[str, ...] = ()
    """The modalities to whose channels it does not apply."""
    scope: Scope = field(default_factory=Scope)
    """The channels that the study names for it."""
    rivals: tuple[Scope, ...] = ()
    """The scopes of the same extractor with other settings, which win where they fit better."""
    of_masks: bool = False
    """Whether it measures each mask once, as a view of its own."""
    unscaled: tuple[str, ...] = ()
    """The modalities whose channels it is given as the steps left them, without `rescale`."""
    skipped: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """The patterns of the features that each modality leaves out."""

    @property
    def reach(self) -> list[object]:
        """All that decides which regions and features it measures, as plain data for the cache."""
        scopes = [each.keys for each in (self.scope, *self.rivals)]
        return [self.source, self.declined, scopes, self.of_masks, self.unscaled, self.skipped]

    def describe_reach(self) -> str:
        """Return the channels that it measures in words, or "" if it measures all."""
        if self.of_masks:
            return MASKS
        own = [] if self.scope.names == (self.source,) else [" and ".join(self.scope.names)]
        parts = [" of ".join(filter(None, [*own, self.source]))]
        rivals = () if self.scope.names else (name for each in self.rivals for name in each.names)
        if others := dict.fromkeys([*([] if self.scope.names else self.declined), *rivals]):
            parts.append(f"{'but not' if parts[0] else 'all channels but'} {' and '.join(others)}")
        return ", ".join(filter(None, parts))

    def measures(self, channel: str, origin: str) -> bool:
        """Tell whether its scope takes in a channel, whose modality or column is `origin`."""
        fit = self.scope.fit(channel, origin)
        return bool(fit) and all(each.fit(channel, origin) <= fit for each in self.rivals)

    def kept_features(self, source: str, ndim: int) -> dict[str, int]:
        """Return the features that a modality's channels keep, each with its place among all."""
        patterns = self.skipped.get(source, ())
        return {
            name: at
            for at, name in enumerate(map(str, self.extractor.features(ndim)))
            if not any(fnmatchcase(name, each) for each in patterns)
        }

    def suits(self, source: str) -> bool:
        """Tell whether it applies to the channels of this modality."""
        return self.source in (None, source) and source not in self.declined


class Named(NamedTuple):
    """An extractor that a feature set or a modality names."""

    use: EntrySpec
    extractor: Extractor
    owner: str
    """The name of that feature set or modality."""


def plan_extractors(
    study: Study, chosen: Sequence[Named], proposed: Sequence[Named], problems: list[str]
) -> list[ExtractorSpec]:
    """Join the extractors of the feature sets and those of the modalities, so that each runs once.

    Where a modality has settings of its own for an extractor, it gets its own copy of it.
    """
    labels = labels_of([each.use for each in (*chosen, *proposed)])
    uses = dict(zip(labels, (each.use for each in (*chosen, *proposed)), strict=True))
    specs = [
        ExtractorSpec(
            use.use,
            label,
            extractor,
            (owner,) if at < len(chosen) else (DEFAULT_SET,),
            source=None if at < len(chosen) else owner,
            scope=Scope.of(use, study),
            of_masks=use.is_for_masks,
        )
        for at, (label, (use, extractor, owner)) in enumerate(
            zip(labels, (*chosen, *proposed), strict=True)
        )
    ]
    specs = _with_rivals(_with_joined_scopes(specs))
    shared = _across_sets([each for each in specs if each.source is None])
    shared = [_with_declined(each, study.modalities) for each in shared]
    everywhere = [
        each.label for each in shared if DEFAULT_SET in each.sets and not each.scope.names
    ]
    own = [each for each in specs if each.source is not None and each.label not in everywhere]
    return [
        part
        for each in (*shared, *own)
        for part in _by_modality(each, uses[each.label], study.modalities, problems)
    ]


def adapt_to_modalities(spec: ExtractorSpec, sources: Sequence[ModalityBands]) -> ExtractorSpec:
    """Ask each modality which values this extractor is given, and which features it leaves out."""
    unscaled, skipped = [], {}
    for source in sources:
        modality = source.modality
        if isinstance(modality, RescalesForSome) and not modality.rescales_for(
            spec.name, spec.extractor
        ):
            unscaled.append(source.name)
        if isinstance(modality, SkipsFeatures) and DEFAULT_SET in spec.sets:
            skipped[source.name] = tuple(modality.skipped_features(spec.name))
    return replace(spec, unscaled=tuple(unscaled), skipped=skipped)


def _with_joined_scopes(specs: Sequence[ExtractorSpec]) -> list[ExtractorSpec]:
    """Make one of the extractors that a set names twice with the same settings."""
    joined: dict[object, ExtractorSpec] = {}
    for spec in specs:
        key = spec.label, spec.sets, spec.source, spec.of_masks
        joined[key] = replace(spec, scope=joined.get(key, spec).scope.joined(spec.scope))
    return list(joined.values())


def _with_rivals(specs: Sequence[ExtractorSpec]) -> list[ExtractorSpec]:
    """Tell each extractor the scopes for which its feature set gives it other settings."""
    return [
        replace(
            spec,
            rivals=tuple(
                other.scope
                for other in specs
                if other.scope.names
                and other is not spec
                and (other.name, other.sets, other.of_masks)
                == (spec.name, spec.sets, spec.of_masks)
            ),
        )
        for spec in specs
    ]


def _across_sets(specs: Sequence[ExtractorSpec]) -> list[ExtractorSpec]:
    """Make one of the extractors that measure the same for several feature sets."""
    joined: dict[object, ExtractorSpec] = {}
    for spec in specs:
        key = spec.label, spec.scope, spec.rivals, spec.of_masks
        joined[key] = replace(spec, sets=(*joined[key].sets, *spec.sets)) if key in joined else spec
    return list(joined.values())


def _with_declined(spec: ExtractorSpec, modalities: Mapping[str, ModalitySpec]) -> ExtractorSpec:
    if spec.sets != (DEFAULT_SET,) or spec.scope.names:
        return spec
    skipping = (
        n for n, each in modalities.items() if spec.label in (each.skipped_extractors or ())
    )
    return replace(spec, declined=tuple(skipping))


def _by_modality(
    spec: ExtractorSpec, use: EntrySpec, modalities: Mapping[str, ModalitySpec], problems: list[str]
) -> Iterator[ExtractorSpec]:
    """Yield the extractor for all other channels, and a copy for each modality that adjusts it."""
    copies: dict[str, Extractor] = {}
    for name, modality in modalities.items():
        settings = (modality.extractor_settings or {}).get(use.use)
        if settings and spec.suits(name) and not spec.of_masks:
            try:
                copies[name] = use.over(unmark_unset(settings), Extractor).create(Extractor)
            except InputError as error:
                problems.append(f"In extractor_settings of the modality {name}: {error}")
    if spec.source not in copies:
        yield replace(spec, declined=(*spec.declined, *copies))
    for name, extractor in copies.items():
        yield replace(spec, extractor=extractor, source=name, declined=())
