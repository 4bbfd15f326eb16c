"""Finds the images and masks in a folder tree, and splits their paths into words."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.tables.lines import MOST_ROWS
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError
from fusion.registry import defaults
from fusion.storage.guard import OUTPUT_LISTING

Words = tuple[str, ...]
SEPARATOR = r"[_\s.-]+"


def split_words(name: str) -> Words:
    """Split a name at its separators."""
    return tuple(filter(None, re.split(SEPARATOR, name)))


def any_of(role: str) -> str:
    """Return a regular expression for the words that `registry.toml` lists under `role`."""
    return "|".join(defaults(role))


_MASK = re.compile(
    r"(?i)masks?|rois?|roiset|seg|segs|segmentations?|labels?(t[rs])?|annotations?|gt|"
    + any_of("structure_words")
)
_FILLER = re.compile(r"(?i)images?(t[rs])?|imgs?|raw|data|" + any_of("format_words"))
_NUMBERED_SLICE = re.compile(r"(?i).*(slice|stack|band|(?<![a-z])z)[_ -]?\d+\.\w+")
_STRUCTURES = re.compile(
    rf"(?i).*({any_of('structure_words')}|(?<![a-z])({any_of('structure_initials')})(?![a-z])).*"
)


@dataclass(frozen=True)
class Item:
    """An image or a mask, which is one file or a folder of slices."""

    path: Path
    parts: tuple[Words, ...]
    """The words of each folder and of the file's name, without those such as "images" or "mask"."""
    is_mask: bool


def find_items(folder: Path, readers: Readers) -> tuple[list[Item], list[Path]]:
    """Return the images and masks under `folder`, and the other files."""
    items: list[Item] = []
    others: list[Path] = []
    visited: set[Path] = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        is_output = {"summary.json", "report.html"} <= set(names) or OUTPUT_LISTING in names
        is_run = is_output and here != folder
        if is_run or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        # A folder with a reader's suffix, such as OME-Zarr's, is one image.
        files = [here / n for n in folders if _is_store(here / n, readers)]
        folders[:] = [name for name in folders if here / name not in files]
        for name in sorted(names):
            if not name.startswith((".", "fusion-check")) and not name.endswith(".toml"):
                # A reader could take a CSV file for pixels, but it is more often a table.
                usable = not name.lower().endswith(SUFFIXES) and readers.reader_of(here / name)
                (files if usable else others).append(here / name)
        files = _without_companions(files, readers)
        slices = [
            file
            for file in files
            if file.is_file()
            and (_is_slice(file.name) or not readers.find(file.name))
            and not _STRUCTURES.fullmatch(file.name)
        ]
        if len(slices) > 1 and readers.reader_of(here):
            files = [here, *sorted(set(files) - set(slices))]
        items += [_item(file, folder, readers) for file in files]
        if len(items) + len(others) > MOST_ROWS:
            raise InputError(
                f"{folder} has over {MOST_ROWS:,} files. Give the cohort's own folder."
            )
    return items, others


def _without_companions(files: list[Path], readers: Readers) -> list[Path]:
    """Leave out a file that only holds the pixels of a header of the same name."""
    stems = {file.name.partition(".")[0] for file in files if not readers.find(file.name)}
    held = {
        companion
        for file in files
        if file.name.partition(".")[0] in stems and (reader := readers.find(file.name))
        for companion in reader.companions(file)
    }
    return [file for file in files if file not in held]


def _ends(name: str, role: str) -> bool:
    return name.lower().endswith(tuple(defaults(role)))


def _is_slice(name: str) -> bool:
    return _ends(name, "slice_suffixes") or bool(_NUMBERED_SLICE.fullmatch(name))


def _is_store(path: Path, readers: Readers) -> bool:
    reader = readers.find(path.name)
    return reader is not None and reader.recognises(path)


def _item(path: Path, folder: Path, readers: Readers) -> Item:
    *folders, name = path.relative_to(folder).parts or ("",)
    is_mask = _ends(name, "outline_suffixes")
    if path.is_dir() and not _is_store(path, readers):
        folders, name = [*folders, name], ""
    elif _ends(name, "structure_suffixes") and _STRUCTURES.fullmatch(name):
        is_mask = True
    stem = re.sub(r"(?i)\.[a-z]\w*(\.gz)?$", "", name)
    stem = re.sub(r"(?i)^(mask|image|img)(?=\d)", r"\1_", stem)
    # Folders such as "roi_2" and "image_2" are fields of view, so they keep their word.
    folders = [re.sub(r"(?i)^(roi|image|img)[_ -](?=\d)", r"\1", each) for each in folders]
    parts = list(map(split_words, (*folders, stem)))
    is_mask |= any(_MASK.fullmatch(word) for part in parts for word in part)
    kept = [tuple(w for w in p if not (_MASK.fullmatch(w) or _FILLER.fullmatch(w))) for p in parts]
    return Item(path, (*filter(None, kept[:-1]), kept[-1]), is_mask)
