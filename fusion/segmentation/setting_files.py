"""Keeps copies, in a trained segmenter's folder, of the files that its settings name."""

import shutil
from itertools import count
from pathlib import Path

from fusion.interfaces import Segmenter
from fusion.study import EntrySpec

_PLACE = Path("weights", "settings")


def keep_setting_files(use: EntrySpec, entry: Segmenter, folder: Path) -> EntrySpec:
    """Copy the files that the entry's masks depend on into `folder`, and point `use` at the copies.

    A path that holds no such file, such as one that only training needs, is cut down to its name.
    """
    needed, numbers = list(entry.files()), count(1)

    def keep(path: Path) -> Path:
        inside = [file for file in needed if file.is_relative_to(path)]
        place = _PLACE / str(next(numbers)) / path.name
        for file in inside:
            copy = folder / place / file.relative_to(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return place if inside else Path(path.name)

    return use.with_paths(Segmenter.kind, keep)


def locate_setting_files(use: EntrySpec, folder: Path) -> EntrySpec:
    """Return `use` with its paths pointing at the copies in the model's current `folder`."""
    return use.with_paths(
        Segmenter.kind, lambda path: folder / path if path.is_relative_to(_PLACE) else path
    )
