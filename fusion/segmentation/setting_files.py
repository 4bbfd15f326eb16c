"""The files that a trained segmenter's settings name. Its folder keeps copies of them."""

import shutil
from itertools import count
from pathlib import Path

from fusion.interfaces import Segmenter
from fusion.study import EntrySpec

_PLACE = Path("weights", "settings")


def keep_setting_files(use: EntrySpec, entry: Segmenter, folder: Path) -> EntrySpec:
    """Copy the files that decide the entry's masks into `folder`, and return `use` with the copies.

    Of a path that holds no such file, such as one that only training needs, the name is kept.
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
    """Return `use` with the paths at which the model in `folder` has the copies now."""
    return use.with_paths(
        Segmenter.kind, lambda path: folder / path if path.is_relative_to(_PLACE) else path
    )
