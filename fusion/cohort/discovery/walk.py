"""Finds the images and masks in a folder tree, and splits their paths into words."""

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from fusion.cohort.discovery.layout import Item
from fusion.cohort.discovery.names.words import Words, any_of, compact, listed_words, split_words
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError
from fusion.registry import defaults
from fusion.storage.guard import OUTPUT_LISTING

MOST_FILES = 1_000_000
SORTED_SERIES = "fusion-series"
"""The folder in which `init` gathers links to the files of each series of an unsorted export."""
UNSURE_MASK = re.compile(r"(?i)rois?|labels?")
"""Words for masks that people also give to fields of view and to stained images."""
_MASK = re.compile(
    r"(?i)masks?|rois?|roiset|seg|segs|segmentations?|labels?(t[rs])?|annotations?|gt|contours?|"
    + any_of("structure_words")
)
_FILLER = re.compile(r"(?i)images?(t[rs])?|imgs?|imaging|raw|data|" + any_of("format_words"))
_NUMBERED_SLICE = re.compile(r"(?i)(.*(?:slice|stack|band|(?<![a-z])z))[_ -]?\d+\.\w+")
_PREVIEW = re.compile(r"(?i).*(_thumb|(?<![a-z])(thumbnail|overlay|merged?|composite)(?![a-z])).*")


@dataclass
class Contents:
    items: list[Item] = field(default_factory=list)
    tagged: dict[Path, list[Path]] = field(default_factory=dict)
    """The files whose tags tell their series, by folder. They are not among the `items`."""
    others: list[Path] = field(default_factory=list)


def find_items(folder: Path, readers: Readers) -> Contents:
    """Return the images and masks under `folder`, and the other files."""
    found, count = Contents(), 0
    visited: set[Path] = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        is_output = {"summary.json", "report.html"} <= set(names) or OUTPUT_LISTING in names
        is_run = is_output and here != folder
        if is_run or here.resolve() in visited:
            folders.clear()
            continue
        if (count := count + len(names)) > MOST_FILES:
            raise InputError(
                f"{folder} has over {MOST_FILES:,} files. Give the cohort's own folder."
            )
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not _is_passed_over(name, names))
        # A folder with a reader's suffix, such as OME-Zarr's, is one image.
        files = [here / n for n in folders if _is_store(here / n, readers)]
        folders[:] = [name for name in folders if here / name not in files]
        for name in sorted(names):
            if not name.startswith((".", "fusion-check")) and not name.endswith(".toml"):
                _sort_file(here / name, readers, files, found)
        files = _without_companions(files, readers)
        if len(slices := _slices(files)) > 1 and readers.reader_of(here):
            files = [here, *sorted(set(files) - slices)]
        found.items += [
            name_item(file, file.relative_to(folder).as_posix(), is_folder=file == here)
            for file in files
        ]
    previews = {item.path for item in found.items if _PREVIEW.fullmatch(item.path.name)}
    if 2 * len(previews) <= len(found.items):
        found.items = [item for item in found.items if item.path not in previews]
        found.others += sorted(previews)
    return found


def _is_passed_over(folder: str, files: list[str]) -> bool:
    """Whether a folder is hidden, is fusion's own, or holds the planes of a file beside it."""
    is_attached = folder.endswith(".files") and folder.removesuffix(".files") in files
    return folder.startswith((".", "__")) or folder == SORTED_SERIES or is_attached


def _sort_file(file: Path, readers: Readers, images: list[Path], found: Contents) -> None:
    name = file.name.lower()
    # A reader could take a CSV file for pixels, but it is more often a table.
    reader = None if name.endswith(SUFFIXES) else readers.find(name) or readers.reader_of(file)
    if reader is None or (name.endswith(".json") and not reader.recognises(file)):
        found.others.append(file)
    elif hasattr(type(reader), "series_of"):  # Far quicker than isinstance.
        found.tagged.setdefault(file.parent, []).append(file)
    else:
        images.append(file)


def _slices(files: list[Path]) -> set[Path]:
    """Return the files that are the slices of one image: those that differ only in that number."""
    stems = {file: found[1] for file in files if (found := _NUMBERED_SLICE.fullmatch(file.name))}
    return set(stems) if len(set(stems.values())) == 1 else set()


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


def _is_store(path: Path, readers: Readers) -> bool:
    reader = readers.find(path.name)
    return reader is not None and reader.recognises(path)


def is_drawing(name: str) -> bool:
    """Whether a file's suffix is that of drawn outlines."""
    return name.lower().endswith(tuple(defaults("outline_suffixes")))


def name_item(path: Path, name: str, is_folder: bool = False, as_image: bool = False) -> Item:
    """Return what the `name` of a file says of it. With `as_image`, no word makes it a mask."""
    *folders, last = f"{name}/".removeprefix("./").split("/") if is_folder else name.split("/")
    stem = re.sub(r"(?i)\.[a-z]\w*(\.gz)?$", "", last)
    stem = re.sub(r"(?i)^(mask|image|img)(?=\d)", r"\1_", stem)
    # Folders such as "roi_2" and "image_2" are fields of view, so they keep their word.
    folders = [re.sub(r"(?i)^(roi|image|img)[_ -](?=\d)", r"\1", each) for each in folders]
    if as_image:
        stem = re.sub(r"(?i)(?<![a-z])(roi)[_ .-]+(?=\d)", r"\1", stem)
    parts = [_read_words(text, as_image) for text in (*folders, stem)]
    # Only a file's own name makes it a structure, since a folder of them may hold the scan too.
    structure = "" if as_image else _structure(stem)
    is_mask = is_drawing(last) or bool(structure) or any(marks for _, marks in parts)
    kept = compact([words for words, _ in parts])
    return Item(path, name, kept, is_mask, structure=structure)


@lru_cache(maxsize=2**12)
def _read_words(text: str, as_image: bool) -> tuple[Words, bool]:
    """Return the words of a name that tell images apart, and whether another marks a mask."""
    words = [word for word in split_words(text) if not _FILLER.fullmatch(word)]
    kept = tuple(word for word in words if as_image or not _MASK.fullmatch(word))
    return kept, len(kept) < len(words)


def _structure(stem: str) -> str:
    return next(filter(listed_words("outlined_words").fullmatch, split_words(stem)), "")
