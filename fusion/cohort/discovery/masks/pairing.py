"""Gives each mask to its image or its sample, by their names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fusion.cohort.discovery.layout import Item, ProposedManifest, Row, tally
from fusion.cohort.discovery.masks.structures import choose_structures
from fusion.cohort.discovery.names.wells import well_name
from fusion.cohort.discovery.names.words import (
    PIECE,
    SUBJECT,
    Parts,
    Words,
    all_words,
    as_typed,
    loose_key,
    split_words,
    without,
)
from fusion.cohort.manifest.repeat_words import ONE_READER
from fusion.errors import listed
from fusion.spelling import normalise_name

COMPARTMENTS = {
    "cells_mask": ("cell", "cells"),
    "nuclei_mask": ("nuc", "nuclei", "nucleus", "nuclear"),
    "cytoplasm_mask": ("cyto", "cytoplasm"),
}
"""The mask columns for the parts of cells, each with the words that name it in a path."""
Claims = dict[tuple[int, str], list[tuple[Row, Item]]]
"""The masks that could fill each cell of the manifest."""


def add_masks(layout: ProposedManifest, masks: list[Item], wanted: str | None) -> None:
    """Give each mask to the one image or sample that has its path, its name, or else its folder.

    `wanted` is the name of the structure to take, where there are several.
    """
    placed = [(item, row, column) for row in layout.rows for column, item in row.files.items()]
    placed = [each for each in placed if not each[0].is_mask]
    of_images = {word for item, _, _ in placed for word in all_words(item.parts)}
    owners: dict[tuple[str, Words], list[tuple[Row, str]]] = {}
    targets = [(item.parts, row, f"{column}_mask") for item, row, column in placed]
    samples = [(row.parts, row, "mask") for row in layout.rows]
    # Masks may lack a word that every image has, as `E34_mask` does beside `E34_imc`.
    shared = set.intersection(*(set(row.parts[-1] if row.parts else ()) for row in layout.rows))
    shared -= {word for mask in masks for word in mask.parts[-1]}
    shorter = [(without(parts, shared), row, column) for parts, row, column in samples]
    for each in (targets, samples, shorter) if masks else ():
        found: dict[tuple[str, Words], list[tuple[Row, str]]] = {}
        for parts, row, column in each:
            for name in _names(parts):
                found.setdefault(name, []).append((row, column))
        owners |= {
            name: them for name, them in found.items() if len(them) == 1 and name not in owners
        }

    def owner_of(mask: Item) -> tuple[Row, str] | None:
        return next((owners[name][0] for name in _names(mask.parts) if name in owners), None)

    below: dict[Path, dict[int, Row]] = {}
    for item, row, _ in placed if masks else ():
        for folder in Path(item.name).parents[:-1]:
            below.setdefault(folder, {})[id(row)] = row
    claims: Claims = {}
    strays = []
    compartments = {_split_off_compartment(mask, of_images)[1] for mask in masks}
    for mask, reader in _split_off_readers(masks, [item for item, _, _ in placed]):
        compartment = ""
        # The only kind of mask is the region, whatever it shows, if it pairs off as it is named.
        if len(compartments) > 1 or not owner_of(mask):
            mask, compartment = _split_off_compartment(mask, of_images)
        owner, mask = owner_of(mask), _split_off_structure(mask, of_images)
        if not owner or owner[1] == "mask":  # Without its structure, it may have an image's name.
            owner = owner_of(mask) or owner or _owner_nearby(mask, below, layout.rows)
        if owner:
            row, column = owner[0], compartment or owner[1]
            if reader:
                further = layout.second_reader.setdefault(column, [])
                column = f"{column}_{reader}"
                further += [] if column in further else [column]
            claims.setdefault((id(row), column), []).append((row, mask))
        else:
            strays.append(mask)
    for (_, column), rivals in _settle(layout, claims, wanted).items():
        # Of `ct_mask` and `ct_mask_2`, the first has the image's very name.
        claim = [each for each in rivals if _names(each[1].parts)[0] in owners] or rivals
        strays += [mask for row, mask in rivals if len(claim) > 1 or mask is not claim[0][1]]
        if len(claim) == 1:
            claim[0][0].files.setdefault(column, claim[0][1])
    layout.leave_out(strays, "they seem to be masks, but do not pair off with images")
    _describe(layout, placed)


def _settle(layout: ProposedManifest, claims: Claims, wanted: str | None) -> Claims:
    """Keep the masks of one structure, or those that name none, wherever several compete."""
    is_plain = not wanted and any(not m.structure for each in claims.values() for _, m in each)
    if is_plain or not any(m.structure for each in claims.values() for _, m in each):
        settled = {}
        for key, rivals in claims.items():
            settled[key] = [each for each in rivals if not each[1].structure] or rivals
            layout.passed_over += [m.path for row, m in rivals if (row, m) not in settled[key]]
        return settled
    regions = [key for key in claims if key[1] not in COMPARTMENTS]
    offered = [[mask.structure for _, mask in claims[key]] for key in regions]
    chosen = dict(zip(regions, choose_structures(layout, offered, wanted), strict=True))
    return {
        key: [each for each in rivals if each[1].structure == chosen.get(key, each[1].structure)]
        for key, rivals in claims.items()
    }


def _split_off_structure(mask: Item, of_images: set[str]) -> Item:
    """Take the words that no image has out of a mask's name, as that of its structure.

    A subject or a field that no image has is not such a word: that mask has no image.
    """
    name = mask.parts[-1]
    is_new = [
        word not in of_images
        and not (SUBJECT.match(word) or PIECE.fullmatch(word) or well_name(word))
        for word in name
    ]
    starts = [at for at, word in enumerate(name) if is_new[at] and re.search(r"^\D|\D\D", word)]
    if not starts:
        return mask
    stop = starts[0] + 1
    # The number in `GTV-1` belongs to the structure, but that in `GTV_001` to the patient.
    while stop < len(name) and is_new[stop]:
        stop += 1
    structure = as_typed(name[starts[0] : stop], mask.name)
    return replace(
        mask, parts=(*mask.parts[:-1], name[: starts[0]] + name[stop:]), structure=structure
    )


def _owner_nearby(
    mask: Item, below: Mapping[Path, Mapping[int, Row]], rows: Sequence[Row]
) -> tuple[Row, str] | None:
    """Return the only row `below` a folder of the mask, or that of the patient whom it names.

    The second needs patients that tags or a pattern gave.
    """
    path = f" {loose_key(mask.name.replace('/', ' '))} "
    nearest = next((below[each] for each in Path(mask.name).parents if each in below), {})
    found = list(nearest.values())
    if len(found) != 1 and "subject" in rows[0].stated and "field" not in rows[0].stated:
        found = [row for row in rows if f" {loose_key(row.stated['subject'])} " in path]
    # A mask of a field or a subject that has no image must not go to the one that is left.
    if len(found) != 1 or any(
        (PIECE.fullmatch(word) or SUBJECT.match(word))
        and f" {loose_key(word)} " not in f" {loose_key(found[0].name.replace('/', ' '))} "
        and loose_key(word) != loose_key(found[0].stated.get("subject", ""))
        for word in all_words(mask.parts)
    ):
        return None
    own = [name for name in found[0].files if f" {loose_key(name)} " in path]
    return found[0], f"{own[0]}_mask" if len(own) == 1 else "mask"


def _describe(layout: ProposedManifest, placed: Sequence[tuple[Item, Row, str]]) -> None:
    columns = [name for row in layout.rows for name, item in row.files.items() if item.is_mask]
    layout.say("Masks", tally(columns) or "none, so images are measured whole")
    kinds = set(columns)
    bare = [
        item.name
        for item, row, column in placed
        if (wanted := {"mask", f"{column}_mask"} & kinds) and not wanted & row.files.keys()
    ]
    if bare:
        layout.unresolved.append(
            f"These images lack the mask that others have, and will not be measured: "
            f"{listed(bare, 5)}. Add their masks to the manifest."
        )
    images = {column for _, _, column in placed}
    whole = sorted(column for column in images if f"{column}_mask" not in kinds)
    if whole and len(whole) < len(images) and "mask" not in kinds:
        layout.unresolved.append(
            f"No mask was found for {listed(whole)}, which will be measured whole. Add masks, or "
            "name the other channels with `images` under [cohort]."
        )


def _split_off_compartment(mask: Item, of_images: set[str]) -> tuple[Item, str]:
    """Return a mask without a word such as "nuclei" that no image has, and that word's column."""
    for word in all_words(mask.parts):
        for column, spellings in COMPARTMENTS.items():
            if word.lower() in spellings and word not in of_images:
                return replace(mask, parts=without(mask.parts, {word})), column
    return mask, ""


def _split_off_readers(masks: list[Item], images: list[Item]) -> list[tuple[Item, str]]:
    """Return each mask without its reader's name, and that name unless it is the first reader's.

    A name that the images have too, such as "r1" for a rat, is no reader's.
    """
    taken = {
        name for each in images for name in ONE_READER.findall("_".join(all_words(each.parts)))
    }
    found = []
    for mask in masks:
        texts = ["_".join(part) for part in mask.parts]
        name = next((n for text in texts for n in ONE_READER.findall(text) if n not in taken), "")
        *folders, last = (tuple(split_words(text.replace(name, ""))) for text in texts)
        parts = (*filter(None, folders), last) if name else mask.parts
        found.append((replace(mask, parts=parts), normalise_name(name)))
    first = min((name for _, name in found), default="")
    return [(mask, "" if name == first else name) for mask, name in found]


def _names(parts: Parts) -> list[tuple[str, Words]]:
    named = {"path": parts, "name": parts[-1:], "folder": parts[:-1]}
    words = {kind: _sort_words(all_words(each)) for kind, each in named.items()}
    return [(kind, each) for kind, each in words.items() if each or kind != "name"]


def _sort_words(words: list[str]) -> Words:
    """Sort the words, so that two names match whatever the order of their words.

    Numbers keep their order: field 2 of subject 1 is not field 1 of subject 2.
    """
    return tuple(
        sorted(map(normalise_name, words), key=lambda word: "" if word.isdecimal() else word)
    )
