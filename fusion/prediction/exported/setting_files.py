"""Keeps the files that a study's settings name, such as a reference image, out of the predictor.

They go into a folder beside it, where their owner can look at them before handing them on.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from fusion.errors import InputError
from fusion.storage.paths import Keys, is_absolute_path, map_values


def folder_beside(file: Path) -> Path:
    return file.with_name(f"{file.stem}-files")


def detach_files(
    study: Mapping[str, Any], files: Mapping[str, bytes]
) -> tuple[dict[str, Any], dict[str, bytes], dict[str, str]]:
    """Return the study without folders or needless file names, and its files under their new names.

    The third item gives the absolute path of each file that was too large to copy, by its new name.
    """
    renamed: dict[str, bytes] = {}
    large: dict[str, str] = {}

    def rename(keys: Keys, value: Any) -> Any:
        if is_absolute_path(value):
            large[name := f"large/{len(large)}/{Path(value).name}"] = str(value)
            return name
        if not (isinstance(value, str) and "/" in value):
            return value
        old = PurePosixPath(value)
        # A file may be named after a subject. But the names of features may include an extractor's.
        is_extractor = "features" in keys or "extractors" in keys
        suffix = "".join(old.suffixes[-2:] if old.suffix == ".gz" else old.suffixes[-1:])
        new = old if is_extractor else old.with_name(f"file{suffix}")
        inside = [name for name in files if PurePosixPath(name).is_relative_to(old)]
        renamed.update({str(new / PurePosixPath(n).relative_to(old)): files[n] for n in inside})
        if value in files:  # The files that it refers to, by their names, lie beside it.
            beside = [
                n for n in files if PurePosixPath(n).is_relative_to(old.parent) and n != value
            ]
            renamed.update({n: files[n] for n in beside})
        return str(new) if inside else value

    return map_values(study, rename), renamed, large


def attach_large(study: Mapping[str, Any], places: Mapping[str, str]) -> dict[str, Any]:
    """Return the study with the absolute `places` of the files that were too large to copy."""
    return dict(map_values(study, lambda _, value: places.get(value, value)))


class FilesBeside(Mapping[str, bytes]):
    """The files beside a predictor. They are read only if images are to be measured."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = folder, names

    def __getitem__(self, name: str) -> bytes:
        if not (file := self._folder / name).is_file():
            raise InputError(
                f"To measure images, the predictor needs {file}, which a setting of its study "
                f"names. Copy the folder {self._folder.name} that `fusion export` wrote beside it."
            )
        return file.read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
