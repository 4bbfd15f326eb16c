"""Finds the masks that steps and extractors ask for, and those that change no feature."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fusion.cohort.manifest.file_columns import MASK, mask_columns
from fusion.errors import InputError, listed
from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.recipe import Recipe
from fusion.interfaces import TakesObjects


def idle_masks(recipe: Recipe, measurements: Sequence[Measurement]) -> list[str]:
    """Return notes on the masks, from the manifest or from segmenters, that nothing asks for."""
    images, given = recipe.loader.images, recipe.loader.masks
    present = {name: drawn for each in measurements for name, drawn in each.facts.masks.items()}
    used = _named_in_settings(recipe)
    for number, wanted in enumerate(recipe.wanted):
        for view in {block.view for each in measurements for block in each.blocks[number]}:
            used.update((wanted.extractor.masks_for(view, list(present)) or {}).values())
    notes = []
    if idle := [name for name in given if name in present and name not in used]:
        notes.append(
            f"No image is masked by {listed(idle)}. A mask column is called 'mask', or after "
            f"its image, as in '{images[0]}_mask'."
        )
        if first := mask_columns(images[0], given):
            again = shlex.quote(f"{first[0]}={idle[0]}")
            notes[-1] += f" If a second reader drew it, add --second-reader {again}."
    idle = [name for name, drawn in present.items() if drawn and name not in used]
    if idle and not any(isinstance(step, TakesObjects) for step in recipe.all_steps):
        notes.append(
            f"A segmenter drew {listed(idle)}, which no extractor and no step's setting names. "
            "Make it a channel or a region, or give it the name that an extractor looks for."
        )
    return notes


def reserved_masks(recipe: Recipe) -> list[str]:
    """Return the manifest's masks that a step or an extractor asks for, before any file is read."""
    given, used = recipe.loader.masks, _named_in_settings(recipe)
    views = {view for name in given if (match := MASK.fullmatch(name)) for view in match.groups()}
    for wanted in recipe.wanted:
        for view in filter(None, views):
            with suppress(InputError):  # It is reported when the view is measured.
                used.update((wanted.extractor.masks_for(view, given) or {}).values())
    return [name for name in given if name in used]


def _named_in_settings(recipe: Recipe) -> set[str]:
    names = {name for wanted in recipe.wanted for name in wanted.extractor.needs_masks}
    for entry in (entry for entry in recipe.entries if not getattr(entry, "segments", False)):
        for _, setting in entry:
            values = setting.values() if isinstance(setting, Mapping) else [setting]
            names.update(value for value in values if isinstance(value, str))
    return names
