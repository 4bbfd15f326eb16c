"""Looks at a few files of each kind, to tell masks from images where their names do not."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fusion.cohort.discovery.layout import Item
from fusion.cohort.discovery.names.channels import is_named_channel
from fusion.cohort.discovery.names.words import NUMBERED_CHANNEL, all_words, split_words
from fusion.cohort.discovery.walk import UNSURE_MASK, is_drawing, name_item
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.images.windows import whole
from fusion.cohort.masks.content import Content, content_of
from fusion.errors import InputError

PROBED, MOST_KINDS, MOST_PIXELS = 3, 48, 2**28
"""Up to so many files are read of each of so many kinds, unless they have more pixels than this."""


def sort_by_pixels(
    items: Sequence[Item], readers: Readers, has_images: bool
) -> tuple[list[Item], bool]:
    """Return the items with `is_mask` as their pixels say, and whether that made any a mask.

    A word such as "mask" is believed. If every file looks like a mask, those are the images,
    unless the cohort `has_images` besides these.
    """
    doubtful = [item for item in items if not item.is_mask or _may_be_image(item)]
    kinds = _kinds(doubtful)
    if len(kinds) == 1 and not (has_images or doubtful[0].is_mask):
        return list(items), False
    contents = [(kind, _content(kind, readers)) for kind in kinds[:MOST_KINDS]]
    has_images |= any(content == Content.INTENSITIES for _, content in contents)
    changed: dict[Item, Item] = {}
    for kind, content in contents:
        if kind[0].is_mask and content == Content.INTENSITIES:
            changed |= {item: name_item(item.path, item.name, as_image=True) for item in kind}
        elif not kind[0].is_mask and has_images and content in (Content.BINARY, Content.LABELS):
            changed |= {item: replace(item, is_mask=True) for item in kind}
    return [changed.get(item, item) for item in items], any(i.is_mask for i in changed.values())


def _may_be_image(mask: Item) -> bool:
    """Whether only a word such as "roi" makes a file a mask."""
    if is_drawing(mask.name) or mask.structure or not mask.path.is_file():
        return False
    words = [word for part in mask.name.split("/") for word in split_words(part)]
    surer = "/".join(word for word in words if not UNSURE_MASK.fullmatch(word))
    return any(map(UNSURE_MASK.fullmatch, words)) and not name_item(mask.path, surer).is_mask


def _kinds(items: Sequence[Item]) -> list[list[Item]]:
    """Group files whose paths have the same common words, but for numbers. The largest is first."""
    words = [{*all_words(item.parts), item.path.suffix} for item in items]
    shapes = {word: _shape(word) for word in set().union(*words)}
    named = [frozenset(map(shapes.__getitem__, each)) for each in words]
    counts = Counter(shape for each in named for shape in each)
    common = {shape for shape, count in counts.items() if 40 * count > len(items) and count > 1}
    kinds: dict[object, list[Item]] = {}
    for item, each in zip(items, named, strict=True):
        kinds.setdefault((item.is_mask, len(item.parts), each & common), []).append(item)
    return sorted(kinds.values(), key=len, reverse=True)


def _shape(word: str) -> str:
    is_channel = is_named_channel(word) or NUMBERED_CHANNEL.fullmatch(word)
    return word.lower() if is_channel else re.sub(r"\d+", "0", word.lower())


def _content(kind: Sequence[Item], readers: Readers) -> Content:
    highest = Content.BLANK
    for item in kind[:: len(kind) // PROBED + 1]:
        with suppress(InputError):  # `fusion check` will report it.
            image = readers.read(item.address, ReadOptions(axes="zyx"), lazy=True)
            if image.size > MOST_PIXELS:
                return Content.INTENSITIES
            highest = max(highest, content_of(whole(image).values))
        if highest == Content.INTENSITIES:
            break
    return highest
