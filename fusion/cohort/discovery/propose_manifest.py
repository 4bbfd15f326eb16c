"""Proposes a manifest from the names in a folder tree."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusion.cohort.discovery.path_patterns import (
    Parts,
    find_labels,
    find_subjects,
    is_split,
    split_off_channels,
)
from fusion.cohort.discovery.walk import SEPARATOR, Item, Words, split_words
from fusion.cohort.manifest.repeat_words import ONE_READER, ONE_VISIT
from fusion.errors import listed
from fusion.spelling import normalise_name

NO_CLASSES = "The names show no classes. Fill in the label column."
NO_SUBJECTS = (
    "The names do not show which patient, animal or donor each sample is from. Fill in the subject "
    "column: samples of one subject under different names inflate the scores."
)
COMPARTMENTS = {
    "cells_mask": ("cell", "cells"),
    "nuclei_mask": ("nuc", "nuclei", "nucleus", "nuclear"),
    "cytoplasm_mask": ("cyto", "cytoplasm"),
}
"""The mask columns for the parts of cells, each with the words that name it in a path."""


@dataclass
class Row:
    parts: Parts
    sample: str
    subject: str = ""
    label: str = ""
    files: dict[str, Path] = field(default_factory=dict)


@dataclass
class ProposedManifest:
    rows: list[Row] = field(default_factory=list)
    inferred: dict[str, str] = field(default_factory=dict)
    unresolved: list[str] = field(default_factory=list)
    second_reader: dict[str, list[str]] = field(default_factory=dict)
    """For each mask column, the columns of further readers' masks."""

    def visits(self) -> list[str]:
        """Return the visit that each row's path names, or nothing if no subject has several."""
        found = [ONE_VISIT.findall("_".join(_words(row.parts))) for row in self.rows]
        visits = [each[0] if each else "" for each in found]
        pairs = {(row.subject, visit) for row, visit in zip(self.rows, visits, strict=True)}
        counts = Counter(subject for subject, visit in pairs if subject and visit)
        return visits if max(counts.values(), default=0) > 1 else []


def infer_layout(items: Sequence[Item]) -> ProposedManifest:
    layout = ProposedManifest()
    images = [item for item in items if not item.is_mask]
    paths = [item.parts for item in images]
    channels, rests = split_off_channels(paths) or ([""] * len(paths), paths)
    spelling: dict[str, str] = {}
    rows: dict[Parts, Row] = {}
    placed, twins = [], []
    for item, channel, rest in zip(images, channels, rests, strict=True):
        column = spelling.setdefault(normalise_name(channel), channel or "image")
        sample = "_".join(as_typed(part, item.path) for part in rest if part)
        row = rows.setdefault(rest, Row(rest, sample or item.path.name))
        if column in row.files:
            twins.append(item)
        else:
            row.files[column] = item.path
            placed.append((item, row, column))
    layout.rows = list(rows.values())
    layout.inferred["Samples"] = f"{len(rows):,}, from {len(placed):,} images"
    layout.inferred["Channels"] = _tally([column for _, _, column in placed])
    _leave_out(layout, twins, "other images have the same names but for the suffix or separators")
    _add_masks(layout, [item for item in items if item.is_mask], placed)
    _add_subjects(layout, _add_labels(layout))
    if splits := sorted(
        {"_".join(part) for parts in rows for part in parts[:-1] if is_split(part)}
    ):
        layout.unresolved.append(
            f"The folders {listed(splits, 5)} were pooled. If they are sites or a test set, add a "
            "column, and name it with `site` or `test_where`."
        )
    return layout


def as_typed(words: Sequence[str], path: Path) -> str:
    """Join words as `path` does, so that `LUNG-001` stays the name that other sheets know."""
    pattern = SEPARATOR.join(map(re.escape, words))
    return str(["_".join(words), *re.findall(pattern, path.as_posix())][-1])


def _add_labels(layout: ProposedManifest) -> list[Parts]:
    paths = [row.parts for row in layout.rows]
    if not (found := find_labels(paths)):
        layout.unresolved.append(NO_CLASSES)
        return paths
    labels, rests, evidence = found
    for row, label in zip(layout.rows, labels, strict=True):
        row.label = label
    layout.inferred["Classes"] = f"{_tally(labels)}, from {evidence}"
    return rests


def _add_subjects(layout: ProposedManifest, paths: list[Parts]) -> None:
    if not (found := find_subjects(paths)):
        layout.unresolved.append(NO_SUBJECTS)
        return
    names, evidence = found
    spelling: dict[str, str] = {}  # "P01" and "p_1" may well be one subject.
    for row, name in zip(layout.rows, names, strict=True):
        typed = as_typed(name.split("_"), min(row.files.values()))
        row.subject = spelling.setdefault(re.sub(r"_|(?<!\d)0+", "", normalise_name(name)), typed)
    example = layout.rows[0].subject
    layout.inferred["Subjects"] = f"{len(spelling):,}, from {evidence} such as '{example}'"
    classes = Counter(subject for subject, _ in {(row.subject, row.label) for row in layout.rows})
    if both := sorted(subject for subject, count in classes.items() if count > 1):
        layout.unresolved.append(
            f"These occur in several classes, and count as one subject each: {listed(both, 5)}. "
            "If each class is numbered afresh, rename them."
        )


def _add_masks(
    layout: ProposedManifest, masks: list[Item], placed: list[tuple[Item, Row, str]]
) -> None:
    """Give each mask to the one image or sample that has its path, its name, or else its folder."""
    owners: dict[tuple[str, Words], list[tuple[Row, str]]] = {}
    targets = [(item.parts, row, f"{column}_mask") for item, row, column in placed]
    samples = [(row.parts, row, "mask") for row in layout.rows]
    # Masks may lack a word that every image has, as `E34_mask` does beside `E34_imc`.
    shared = set.intersection(*(set(row.parts[-1] if row.parts else ()) for row in layout.rows))
    shared -= {word for mask in masks for word in mask.parts[-1]}
    shorter = [(_without(parts, shared), row, column) for parts, row, column in samples]
    for each in (targets, samples, shorter):
        found: dict[tuple[str, Words], list[tuple[Row, str]]] = {}
        for parts, row, column in each:
            for name in _names(parts):
                found.setdefault(name, []).append((row, column))
        owners |= {
            name: them for name, them in found.items() if len(them) == 1 and name not in owners
        }
    claims: dict[tuple[Parts, str], list[tuple[Row, Item]]] = {}
    strays, of_images = [], {word for item, _, _ in placed for word in _words(item.parts)}
    compartments = {_split_off_compartment(mask, of_images)[1] for mask in masks}
    for mask, reader in _split_off_readers(masks, [item for item, _, _ in placed]):
        compartment = ""
        # The only kind of mask is the region, whatever it shows, if it pairs off as it is named.
        if len(compartments) > 1 or owners.keys().isdisjoint(_names(mask.parts)):
            mask, compartment = _split_off_compartment(mask, of_images)
        if owner := next((owners[name] for name in _names(mask.parts) if name in owners), None):
            row, column = owner[0][0], compartment or owner[0][1]
            if reader:
                further = layout.second_reader.setdefault(column, [])
                column = f"{column}_{reader}"
                further += [] if column in further else [column]
            claims.setdefault((row.parts, column), []).append((row, mask))
        else:
            strays.append(mask)
    columns = []
    for (_, column), rivals in claims.items():
        # Of `ct_mask` and `ct_mask_2`, the first has the image's very name.
        claim = [each for each in rivals if _names(each[1].parts)[0] in owners] or rivals
        strays += [mask for row, mask in rivals if (row, mask) not in claim]
        if len(claim) == 1:
            claim[0][0].files[column] = claim[0][1].path
            columns.append(column)
        else:
            strays += [mask for _, mask in claim]
    layout.inferred["Masks"] = _tally(columns) or "none, so images are measured whole"
    _leave_out(layout, strays, "they seem to be masks, but do not pair off with images")
    kinds = set(columns)
    bare = [
        item.path.name
        for item, row, column in placed
        if (wanted := {"mask", f"{column}_mask"} & kinds) and not wanted & row.files.keys()
    ]
    if bare:
        layout.unresolved.append(
            f"These images lack the mask that others have, and will not be measured: "
            f"{listed(bare, 5)}. Add their masks to the manifest."
        )


def _split_off_compartment(mask: Item, of_images: set[str]) -> tuple[Item, str]:
    """Return a mask without a word such as "nuclei" that no image has, and that word's column."""
    for word in _words(mask.parts):
        for column, spellings in COMPARTMENTS.items():
            if word.lower() in spellings and word not in of_images:
                return replace(mask, parts=_without(mask.parts, {word})), column
    return mask, ""


def _without(parts: Parts, words: set[str]) -> Parts:
    kept = [tuple(word for word in part if word not in words) for part in parts]
    return (*filter(None, kept[:-1]), *kept[-1:])


def _split_off_readers(masks: list[Item], images: list[Item]) -> list[tuple[Item, str]]:
    """Return each mask without its reader's name, and that name unless it is the first reader's.

    A name that the images have too, such as "r1" for a rat, is no reader's.
    """
    taken = {name for each in images for name in ONE_READER.findall("_".join(_words(each.parts)))}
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
    words = {kind: _sort_words(_words(each)) for kind, each in named.items()}
    return [(kind, each) for kind, each in words.items() if each or kind != "name"]


def _sort_words(words: list[str]) -> Words:
    """Sort the words, so that two names match whatever the order of their words.

    Numbers keep their order: field 2 of subject 1 is not field 1 of subject 2.
    """
    return tuple(
        sorted(map(normalise_name, words), key=lambda word: "" if word.isdecimal() else word)
    )


def _leave_out(layout: ProposedManifest, items: list[Item], cause: str) -> None:
    if items:
        names = listed((item.path for item in items), 3)
        layout.unresolved.append(f"Left out, as {cause}: {names}. Add those that you need.")


def _words(parts: Parts) -> list[str]:
    return [word for part in parts for word in part]


def _tally(names: Sequence[str]) -> str:
    return listed(f"{name} ({count:,})" for name, count in Counter(names).items())
