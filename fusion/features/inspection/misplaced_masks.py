"""Finds masks that would be measured as images, and mask columns that would mask nothing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fusion.cohort.manifest.file_columns import MASK, MASK_LIKE
from fusion.cohort.manifest.repeat_words import ONE_READER
from fusion.cohort.manifest.rows import Manifest
from fusion.cohort.masks.content import Content
from fusion.cohort.masks.of_sample import region_columns
from fusion.errors import listed
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.inspection.unused_masks import reserved_masks
from fusion.interfaces import TakesObjects
from fusion.spelling import BLANKS, normalise_name

if TYPE_CHECKING:
    from fusion.features.extraction.sample_job import PendingSample

_PATH_HEADER = re.compile(r"mask[_ -](file|dir|folder|)[_ -]?(path|name|)", re.IGNORECASE)
"""Headers such as mask_path, which say what the cells are, and name no image or structure."""


def masks_among_images(recipe: Recipe, samples: Sequence[PendingSample]) -> list[str]:
    """Return a problem for each image column that holds masks and that the study does not name."""
    columns, problems = recipe.loader.images, []
    contents = {
        column: {
            each.record.images[column].path: Content(each.outline.facts.contents[column])
            for each in samples
            if each.outline.facts.contents.get(column, Content.BLANK) != Content.BLANK
        }
        for column in columns
    }
    of_masks = [
        column
        for column, files in contents.items()
        if 2 * sum(each != Content.INTENSITIES for each in files.values()) > len(files)
        # A mask that is held only in the alpha channel reads as a blank image.
        or (not files and MASK_LIKE.fullmatch(column) and _has_files(samples, column))
    ]
    images = [column for column in columns if column not in of_masks]
    if any(isinstance(step, TakesObjects) for step in recipe.all_steps):
        # Such a step may take label images out of the channels, so that they are never measured.
        left = {origin for each in samples for origin in each.outline.facts.origins.values()}
        columns = [column for column in columns if column in left or column not in of_masks]
    for column in (column for column in columns if not _is_read_as_masks(recipe, column)):
        way_out = f"To measure them as they are, name {column} with `images` or --image."
        if column in of_masks and (images or MASK_LIKE.fullmatch(column)):
            own = next(
                (name for name in images if normalise_name(name) in normalise_name(column)), None
            )
            remedy = (
                f"Rename the column '{own or images[0]}_mask' to mask that image, or 'mask' to "
                "mask every image."
                if images
                else "Add a column of images, and rename this one 'mask'."
            )
            if first := region_columns([own] if own else images, recipe.loader.masks):
                pair = shlex.quote(f"{first[0]}={column}")
                remedy += f" If a second reader drew them, add --second-reader {pair}."
            problems.append(f"The files in the column {column} are masks. {remedy} {way_out}")
        elif column not in of_masks:
            strays = [
                file.name for file, each in contents[column].items() if each == Content.BINARY
            ]
            if strays:
                problems.append(
                    f"The column {column} holds images, but these are masks: {listed(strays, 5)}. "
                    f"Correct their cells in the manifest. {way_out}"
                )
    return problems


def idle_mask_columns(manifests: Sequence[Manifest], recipe: Recipe) -> list[str]:
    """Return a problem for each column that was meant to mask images, and would mask none."""
    loader, sheet = recipe.loader, manifests[0].sheet
    filled = {normalise_name(name) for each in manifests for name in each.masks}
    # A segmenter's references are never read in a study, and most subjects have none.
    filled |= recipe.reference_columns
    filled |= set(map(normalise_name, manifests[0].role_headers.values()))
    owners = [name for source in loader.sources for name in (source.name, *source.bands)]
    meant = region_columns([*loader.images, *owners], sheet.headers)
    is_unmasked = bool(loader.images) and not region_columns(loader.images, loader.masks)
    if is_unmasked:
        blank = [
            header
            for at, header in enumerate(sheet.headers)
            if MASK.fullmatch(header)
            and all(normalise_name(cell) in BLANKS for cell in sheet.cells(at))
        ]
        optional = reserved_masks(replace(recipe, loader=replace(loader, masks=blank)))
        meant += [header for header in blank if header not in (*optional, *meant)]
    problems = [
        f"{sheet.path}: the mask column '{name}' names no file. Fill it in, or remove it to "
        "measure the images without it."
        for name in meant
        if normalise_name(name) not in filled
    ]
    if is_unmasked and loader.choices.conventions > 1:
        problems += [
            f"{sheet.path}: the column '{name}' would mask no image. Rename it 'mask', or "
            f"'{loader.images[0]}_mask' to mask only that image."
            for name in loader.masks
            if _PATH_HEADER.fullmatch(name) and name not in loader.reserved_masks
        ]
        free = (name for name in loader.masks if name not in loader.reserved_masks)
        readers = [name for name in free if ONE_READER.search(name) and name not in meant]
        # Beside a segmenter's references, another reader's masks are only there to score it.
        if readers and not recipe.reference_columns:
            again = shlex.quote(f"mask={readers[-1]}")
            problems.append(
                f"{sheet.path}: {listed(readers)} would mask no image. Rename the first reader's "
                f"column 'mask', or '{loader.images[0]}_mask' to mask only that image."
                + (f" Then add --second-reader {again}." if readers[1:] else "")
            )
    return problems


def _has_files(samples: Sequence[PendingSample], column: str) -> bool:
    return any(column in each.outline.facts.contents for each in samples)


def _is_read_as_masks(recipe: Recipe, column: str) -> bool:
    """Whether a modality or an extractor names the column, or an extractor of masks reads it."""
    named = [
        name for source in recipe.loader.sources for name in (source.name, *source.bands.values())
    ]
    named += [name for each in recipe.wanted for name in each.extractor.needs_channels]
    for_all = (each.extractor.reads_masks for each in recipe.wanted if each.source is None)
    return normalise_name(column) in map(normalise_name, named) or any(for_all)
