"""Points out masks that change no feature."""

from collections.abc import Sequence

from fusion.cohort.file_columns import mask_columns
from fusion.errors import listed
from fusion.features.measurement import Measurement
from fusion.features.recipe import Recipe


def idle_masks(recipe: Recipe, measurements: Sequence[Measurement]) -> list[str]:
    """Notes on the manifest's masks, and the segmenters', that nothing asks for."""
    images, given = recipe.loader.images, recipe.loader.masks
    present = {name: drawn for each in measurements for name, drawn in each.facts.masks.items()}
    used = {name for image in images for name in mask_columns(image, given)}
    others = (entry for entry in recipe.preparation if not getattr(entry, "segments", False))
    used.update(value for entry in others for _, value in entry if isinstance(value, str))
    for number, wanted in enumerate(recipe.wanted):
        used.update(wanted.extractor.needs_masks)
        for view in {block.view for each in measurements for block in each.blocks[number]}:
            used.update((wanted.extractor.masks_for(view, list(present)) or {}).values())
    notes = []
    if idle := [name for name in given if name not in used]:
        notes.append(
            f"No image is masked by {listed(idle)}. A mask column is called 'mask', or after "
            f"its image, as in '{images[0]}_mask'."
        )
    if idle := [name for name, drawn in present.items() if drawn and name not in used]:
        notes.append(
            f"A segmenter drew {listed(idle)}, which no extractor and no step's setting names. "
            "Make it a channel or a region, or give it the name that an extractor looks for."
        )
    return notes
