"""Groups the files of a scanner's export into series, by their tags."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import cast

from fusion.cohort.discovery.layout import Item
from fusion.cohort.discovery.names.words import compact, split_words
from fusion.cohort.discovery.walk import SORTED_SERIES, name_item
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError
from fusion.interfaces.optional import GroupsSeries
from fusion.spelling import normalise_name

SAMPLED = 6
"""So many files, spread over a folder, and its odd ones, tell whether it holds one series."""
MOST_HEADERS = 200_000


@dataclass(frozen=True)
class Tags:
    """What `GroupsSeries.series_of` says of a file."""

    kind: str
    series: str
    subject: str = ""
    study: str = ""
    date: str = ""
    method: str = ""
    description: str = ""
    name: str = ""
    frames: int = 1
    space: str = ""
    drawn_on: Sequence[str] = ()
    structures: Sequence[str] = ()


@dataclass(frozen=True)
class Series:
    tags: Tags
    files: Sequence[Path]
    item: Item
    """Where a manifest finds it."""
    is_linked: bool = False
    """Whether `item` is a folder of links, which `link` has yet to make."""

    @property
    def slices(self) -> int:
        return len(self.files) * self.tags.frames


def find_series(
    tagged: Mapping[Path, Sequence[Path]], folder: Path, out: Path, readers: Readers
) -> tuple[list[Series], list[Path]]:
    """Return the images and masks among the `tagged` files, and the other files."""
    grouped: dict[object, dict[Path, Tags]] = {}
    residents: dict[Path, dict[str, Tags]] = {}
    others, count = [], 0
    for here, files in tagged.items():
        sampled = {file: _read(file, readers) for file in _sample(files)}
        first, *rest = {each and (each.kind, each.series) for each in sampled.values()}
        is_sorted = first and first[0] == "image" and not rest
        if not is_sorted and (count := count + len(files)) > MOST_HEADERS:
            raise InputError(
                f"{folder} has over {MOST_HEADERS:,} files that are not sorted by series. Export "
                "each series to a folder of its own, or give a part of the folder."
            )
        for file in files:
            tags = sampled[files[0]] if is_sorted else sampled.get(file) or _read(file, readers)
            if tags and tags.kind != "mask":
                residents.setdefault(here, {})[tags.series] = tags
            if tags is None or tags.kind == "other":
                others.append(file)
            else:
                # Careless anonymisation can leave many patients with one series' identifier.
                is_whole = tags.kind == "mask" or not tags.series
                key = file if is_whole else (tags.subject, tags.series)
                grouped.setdefault(key, {})[file] = tags
    found = [part for files in grouped.values() for part in _split_copies(files)]
    return [_locate(files, residents, folder, out) for files in found], others


def _sample(files: Sequence[Path]) -> set[Path]:
    """Return a few files: some evenly spread, the extremes of size, and each kind of name."""
    if len(files) <= SAMPLED:
        return set(files)
    by_size = sorted(files, key=lambda file: file.stat().st_size)
    kinds = {re.sub(r"\d+", "", file.name): file for file in files}
    spread = (files[at * (len(files) - 1) // (SAMPLED - 1)] for at in range(SAMPLED))
    return {*spread, files[1], by_size[0], by_size[-1], *list(kinds.values())[:SAMPLED]}


def _read(file: Path, readers: Readers) -> Tags | None:
    with suppress(InputError), blaming(file, file):
        return Tags(**cast(GroupsSeries, readers.reader_of(file)).series_of(file))
    return None


def _split_copies(files: Mapping[Path, Tags]) -> list[Mapping[Path, Tags]]:
    """Keep folders apart that name no patient, or whose files have the very same names."""
    folders: dict[Path, dict[Path, Tags]] = {}
    for file, tags in files.items():
        folders.setdefault(file.parent, {})[file] = tags
    names = {frozenset(file.name for file in each) for each in folders.values()}
    is_one = len(names) > 1 and all(tags.subject for tags in files.values())
    return [files] if is_one else list(folders.values())


def _locate(
    found: Mapping[Path, Tags],
    residents: Mapping[Path, Mapping[str, Tags]],
    folder: Path,
    out: Path,
) -> Series:
    """Name a series by its file, its folder, its name in a folder, or a folder of links."""
    files = list(found)
    tags, here = found[files[0]], Path(os.path.commonpath(files))
    item = name_item(here, here.relative_to(folder).as_posix(), is_folder=len(files) > 1)
    if tags.kind == "mask":
        return Series(tags, files, replace(item, is_mask=True))
    beside = residents.get(here, {}).values()
    is_together = {file.parent for file in files} == {here}
    if len(files) == 1 or (is_together and len(beside) == 1):
        return Series(tags, files, item)
    item = replace(item, parts=compact([*item.parts, split_words(tags.name)]))
    names = Counter(normalise_name(each.name) for each in beside)
    is_private = {each.subject for each in beside} == {tags.subject}
    if is_together and is_private and names[normalise_name(tags.name)] == 1:
        return Series(tags, files, replace(item, part=tags.name))
    digest = sha256(f"{tags.subject} {tags.series}".encode()).hexdigest()[:8]
    name = re.sub(r"[^\w-]+", "_", f"{tags.subject}_{tags.method}")[:60]
    return Series(tags, files, replace(item, path=out / SORTED_SERIES / f"{name}_{digest}"), True)


def link(series: Series) -> None:
    """Make the folder of links that stands for a series. No file is copied or moved."""
    folder = series.item.path
    folder.mkdir(parents=True, exist_ok=True)
    for stale in [each for each in folder.iterdir() if each.is_symlink()]:
        stale.unlink()
    for number, file in enumerate(series.files):
        if not (new := folder / f"{number:05}.dcm").exists():
            try:
                new.symlink_to(os.path.relpath(file.resolve(), folder.resolve()))
            except OSError:  # Windows lets few users make symbolic links.
                new.hardlink_to(file)
