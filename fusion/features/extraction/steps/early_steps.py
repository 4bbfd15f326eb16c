"""Applies the steps that must see images as they were stored, wherever a study lists them.

Corrections act on the bands, before a modality combines them. Cropping acts on the channels and
their masks, before they are resampled.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from fusion.cohort.images.loading.loaded import Correct, Loaded
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.settings.scopes import Scope, apply_within
from fusion.interfaces import Sample, Step
from fusion.interfaces.optional import Stage, stage_of

STAGES = (*get_args(Stage), None)
"""The stages in their order. None stands for that of all other steps."""
_ON_BANDS: tuple[Stage, ...] = ("detector", "bands")


class PlacedStep(NamedTuple):
    step: Step
    scope: Scope
    source: str
    """The modality whose own step it is, or "" for one of the study's."""
    position: int
    """Its place among those steps."""


def steps_in_order(recipe: Recipe) -> list[PlacedStep]:
    """Return all steps in the order in which they act."""
    placed = [
        PlacedStep(step, scope, source, position)
        for source in (*recipe.own_steps, "")
        for position, (step, scope) in enumerate(recipe.scoped_steps(source))
    ]
    return sorted(placed, key=lambda each: STAGES.index(stage_of(each.step)))


@dataclass(frozen=True)
class EarlySteps:
    """The early steps of a recipe, and what is to watch them."""

    recipe: Recipe
    watch: Callable[[Step, Sample, Sample], None] | None = None
    keeps_grid: bool = False
    """Whether to pass over a step that changes an image's shape, as cropping does."""

    @property
    def correction(self) -> Correct | None:
        """What `Loader.assemble` is to do to the bands, if anything."""
        stages = set(map(stage_of, self.recipe.all_steps))
        return self._correct_bands if stages & set(_ON_BANDS) else None

    def _correct_bands(self, bands: Sample, sources: Mapping[str, str], loaded: Loaded) -> Sample:
        """Correct the bands. `sources` has the modality of each that some modality uses."""
        names = {name: band.attrs["aliases"] for name, band in bands.images.items()}
        return self._apply(_ON_BANDS, bands, names, sources, loaded)

    def on_stored_grid(self, loaded: Loaded) -> Loaded:
        """Apply the steps that come after the modalities, and before resampling."""
        if "channels" not in map(stage_of, self.recipe.all_steps) or not loaded.parts:
            return loaded
        parts = loaded.parts
        sources = {name: source for source, part in parts.items() for name in part.images}
        images = {name: image for part in parts.values() for name, image in part.images.items()}
        masks = {name: mask for part in parts.values() for name, mask in part.masks.items()}
        joined = replace(next(iter(parts.values())), images=images, masks=masks)
        names = {name: (loaded.origins[name],) for name in images}
        done = self._apply(("channels",), joined, names, sources, loaded)
        split = {
            source: replace(
                part,
                images={name: done.images[name] for name in part.images},
                masks={
                    name: done.masks[name]
                    for name in (*part.images, *part.masks)
                    if name in done.masks
                },
                findings={**part.findings, **done.findings},
            )
            for source, part in parts.items()
        }
        return replace(loaded, parts=split)

    def _apply(
        self,
        stages: Sequence[Stage],
        sample: Sample,
        aliases: Mapping[str, Sequence[str]],
        sources: Mapping[str, str],
        loaded: Loaded,
    ) -> Sample:
        for step, scope, source, _ in steps_in_order(self.recipe):
            if stage_of(step) not in stages:
                continue
            own = [name for name in sample.images if source in ("", sources.get(name))]
            for name in scope.names:
                known = [each for band in own for each in (band, *aliases[band])]
                loaded.offered.setdefault(name, []).extend(known)
            chosen = [n for n in own if any(scope.fit(n, alias) for alias in aliases[n])]
            if not chosen:
                continue
            after = apply_within(step.apply, Scope.of_channels(chosen), sample, {})
            is_resized = any(after.images[n].shape != sample.images[n].shape for n in chosen)
            if is_resized and self.keeps_grid:
                continue
            if self.watch:
                self.watch(step, sample, after)
            sample = after
        return sample
