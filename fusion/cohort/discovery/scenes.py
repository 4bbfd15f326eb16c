"""Makes an image of each scene, where a microscope saved several fields in one file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fusion.cohort.discovery.layout import Item
from fusion.cohort.discovery.names.words import compact, split_words
from fusion.cohort.images.address import Chooser
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError
from fusion.registry import defaults
from fusion.spelling import normalise_name

CONTAINERS = (".h5", ".hdf5", ".npz", ".mat")
"""The suffixes of files whose parts are arrays of any kind, and not fields of view."""


def list_parts(file: Path, readers: Readers) -> list[str]:
    """Return the names of a file's scenes or arrays."""
    # No part has this name, so the reader lists them and reads none.
    choose = Chooser("#", "scene", insists=True)
    if reader := readers.find(file.name):
        with suppress(InputError), blaming(file, file):
            reader.read(file, choose)
    return choose.offered


def split_scenes(items: Sequence[Item], readers: Readers) -> list[Item]:
    """Replace each file of several scenes by those. Files are opened only if the first few have."""
    suffixes = tuple(defaults("scene_suffixes"))
    files = [item.path for item in items if item.name.lower().endswith(suffixes)]
    if not any(len(list_parts(file, readers)) > 1 for file in files[:: len(files) // 3 + 1]):
        return list(items)
    scenes = {file: list_parts(file, readers) for file in files}
    found = []
    for item in items:
        names = scenes.get(item.path, [])
        counts = Counter(map(normalise_name, names))
        for number, name in enumerate(names, start=1):
            is_own = name.strip() and counts[normalise_name(name)] == 1 and not name.isdecimal()
            part = name if is_own else str(number)
            words = (*(split_words(name) if is_own else ()), f"scene{number}")
            found.append(replace(item, part=part, parts=compact([*item.parts, words])))
        found += [] if names else [item]
    return found
