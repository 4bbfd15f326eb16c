"""Prepares a sample that is too large for memory, a window of patches at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from fusion.cohort.images.foreground.canvas import crop_large
from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.loading.load_window import Slide
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.windows import Window, is_lazy
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.simple_measures import complete_measures
from fusion.features.extraction.steps.apply_steps import (
    PreparedSample,
    SampleInfo,
    Watch,
    prepare_loaded,
)
from fusion.interfaces import MOST_PIXELS, Patch, Sample
from fusion.interfaces.optional import halo_of

if TYPE_CHECKING:
    from xarray import DataArray

GRIDS_DIFFER = "a sample's images lie on different grids"
OVERVIEW = 1000
"""The least number of pixels along the longer side of a shrunken image."""


@dataclass(frozen=True)
class WindowedSample:
    """A sample whose last step lays out patches, and whose other steps are local filters."""

    recipe: Recipe
    """Its last step lays out the patches, and the others are local."""
    slide: Slide

    @cached_property
    def patches(self) -> Sequence[Patch]:
        laid = self.recipe.steps[-1].apply(self.slide.outline).patches
        return next(iter(laid.values()), ())

    def parts(self) -> Iterator[PreparedSample]:
        # `map` would take a StopIteration from a step for the end of the parts.
        return (self.part(group) for group in self._groups)

    def count_parts(self) -> int:
        return len(self._groups)

    def around(self, patch: str, watch: Watch | None = None) -> PreparedSample:
        """Prepare the window that holds the named patch, or else the one with most patches."""
        named = (each for each in self._groups if any(p.name == patch for p in each))
        return self.part(next(named, max(self._groups, key=len)), watch)

    def part(self, patches: Sequence[Patch], watch: Watch | None = None) -> PreparedSample:
        """Prepare the smallest window around these patches, as the whole image would be."""
        halo = sum(halo_of(step) or 0 for step in self.recipe.all_steps)
        y, x = (_spanning(patch.box[axis] for patch in patches) for axis in (-2, -1))
        wide_y, wide_x = (slice(max(each.start - halo, 0), each.stop + halo) for each in (y, x))
        moved = tuple(
            replace(p, box=(*p.box[:-2], _from(y, p.box[-2]), _from(x, p.box[-1]))) for p in patches
        )
        inner = partial(_inner, (_from(wide_y, y), _from(wide_x, x)), moved)
        local = replace(self.recipe, steps=self.recipe.steps[:-1])
        loaded = self.slide.load((wide_y, wide_x))
        return prepare_loaded(local, self.slide.record, loaded, watch, inner)

    def overview(self) -> PreparedSample:
        """Return a small picture of the sample, from every n-th pixel before the steps."""
        every = slice(None, None, max(max(self.slide.grid.shape[-2:]) // OVERVIEW, 1))
        plain = replace(self.recipe, steps=(), own_steps={})
        return prepare_loaded(plain, self.slide.record, self.slide.load((every, every)))

    def joined(self, parts: Sequence[SampleInfo]) -> SampleInfo:
        missing = {
            c: why for c, why in parts[0].missing.items() if all(c in p.missing for p in parts)
        }
        lost = sum((Counter(part.not_finite) for part in parts), Counter[str]())
        simple = complete_measures([part.simple for part in parts])
        return replace(parts[0], missing=missing, not_finite=dict(lost), simple=simple)

    @cached_property
    def _groups(self) -> list[list[Patch]]:
        """Group the patches by window. An empty region still gets one window to show."""
        height, width = self.slide.window_shape
        groups: dict[tuple[int, int], list[Patch]] = {}
        for patch in self.patches:
            place = patch.box[-2].start // height, patch.box[-1].start // width
            groups.setdefault(place, []).append(patch)
        return list(groups.values()) or [[]]


def as_large(
    recipe: Recipe, record: ManifestRow, images: Mapping[str, DataArray]
) -> WindowedSample | str:
    """Return the sample for reading by windows, or else why it must be read whole.

    The reason is empty if none of the images is lazy.
    """
    if not (lazy := [column for column, image in images.items() if is_lazy(image)]):
        return ""
    cause = needs_whole(recipe)
    if not cause and all(same_grid(images[lazy[0]], image) for image in images.values()):
        if recipe.loader.removes_padding:
            with blaming(address := record.images[lazy[0]], address.path):
                images = crop_large(images)
        return WindowedSample(recipe, Slide(recipe.loader, record, images))
    cause = cause or GRIDS_DIFFER
    for column in lazy:
        if images[column].size > MOST_PIXELS:
            raise InputError(
                f"{record.images[column]} has over {MOST_PIXELS:,} values, too many to read "
                f"whole, and {cause}. Change that, or read a coarser `level` of its pyramid."
            )
    return cause


def needs_whole(recipe: Recipe) -> str:
    """Return why the recipe cannot work by windows, or "" if it can."""
    loader, steps = recipe.loader, recipe.all_steps
    sources = (*loader.sources, loader.fallback)
    causes = [
        *(f"the modality {each.name}" for each in sources if not each.modality.local),
        *(f"the step {type(s).__name__}" for s in steps if halo_of(s) is None and not s.lays_out),
        *(
            f"the extractor {w.name}"
            for w in recipe.wanted
            if not (w.extractor.level == "patch" or w.of_masks)
        ),
        *(
            f"the step {type(step).__name__}, which cuts only some channels,"
            for step, scope in recipe.scoped_steps()
            if step.lays_out and scope.names
        ),
    ]
    if causes:
        return f"{causes[0]} needs all of an image"
    if not (cutting := [at for at, step in enumerate(steps) if step.lays_out]):
        return "no step cuts them into patches, as --tile 256 would"
    if cutting[0] < len(steps) - 1 or not recipe.steps:
        return f"the step {type(steps[cutting[0]]).__name__} is not the study's last"
    return ""


def read_alike(recipe: Recipe, facts: SampleInfo) -> bool:
    """Tell whether the recipe would read a cached sample as it was read then.

    The sample's intensity ranges and notes depend on that.
    """
    if recipe.loader.common.conversions(facts.forms) != facts.conversions:
        return False
    return not facts.large or needs_whole(recipe) == facts.read_whole.removeprefix(GRIDS_DIFFER)


def _spanning(spans: Iterable[slice]) -> slice:
    ends = [end for span in spans for end in (span.start, span.stop)] or [0, 2]
    return slice(min(ends), max(ends))


def _from(outer: slice, inner: slice) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)


def _inner(window: Window, patches: Sequence[Patch], sample: Sample) -> Sample:
    """Cut the halo off a window, and give the window its patches."""
    images, masks = (
        {name: each.isel(y=window[0], x=window[1]) for name, each in own.items()}
        for own in (sample.images, sample.masks)
    )
    return replace(sample, images=images, masks=masks, patches=dict.fromkeys(images, patches))
