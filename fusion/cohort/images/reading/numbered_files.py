"""Reads a folder of numbered files as one image with a new first axis."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion.cohort.images.axes import channel_names, standardise, unstated
from fusion.errors import InputError, listed
from fusion.interfaces import as_image, check_size

if TYPE_CHECKING:
    from xarray import DataArray

_NUMBER = re.compile(r"[0-9]+")
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")


def numbered_files(folder: Path, suffix_of: Callable[[Path], str | None]) -> list[list[Path]]:
    """Group a folder's readable files by their names without the numbers, largest group first.

    Hidden files, names without a number and lone files of another format are passed over.
    """
    groups: dict[tuple[str, str], list[Path]] = {}
    for file in sorted(folder.iterdir(), key=lambda file: file.name):
        if not file.name.startswith(".") and (suffix := suffix_of(file)):
            pattern, count = _NUMBER.subn("0", file.name[: -len(suffix)].lower())
            if count:
                groups.setdefault((pattern, suffix), []).append(file)
    series = {suffix for (_, suffix), files in groups.items() if len(files) > 1}
    kept = [files for (_, suffix), files in groups.items() if suffix in series]
    return sorted(kept, key=len, reverse=True)


def read_folder(
    groups: list[list[Path]], read: Callable[[Path], DataArray], dims: list[str] | None
) -> DataArray:
    """Stack the files in the order of their numbers. If they are bands, the numbers name them."""
    if len(groups) > 1:
        raise InputError(
            f"It holds {len(groups)} series of names, such as "
            f"{listed(files[0].name for files in groups)}. Give each series a folder of its own."
        )
    bands = dims is not None and dims[0] == "channel"
    if bands and (shifts := _by_decimal(groups[0])):
        image = standardise(_stack(list(shifts.values()), read), dims)
        return image.assign_coords(channel=list(map(str, shifts)))
    files = _by_number(groups[0])
    _check_gaps(files, even=dims is not None and not bands)
    image = standardise(_stack(list(files.values()), read), dims)
    return image.assign_coords(channel=list(map(str, files))) if bands else image


def _by_decimal(files: list[Path]) -> dict[float, Path]:
    """Sort files that differ in one number with a changing fraction, as in "srs_2850.5.tif"."""
    found = {}
    for file in files:
        if number := _DECIMAL.search(file.name):
            found[float(number[0])] = file
    is_alike = len({_DECIMAL.sub("", file.name, 1) for file in files}) == 1
    both_vary = len({n // 1 for n in found}) > 1 and len({round(n % 1, 9) for n in found}) > 1
    return (
        dict(sorted(found.items())) if is_alike and both_vary and len(found) == len(files) else {}
    )


def _by_number(files: Iterable[Path]) -> dict[int, Path]:
    numbers = {file: list(map(int, _NUMBER.findall(file.name))) for file in files}
    first, *others = numbers
    varying = {}
    for file in others:
        for at, (number, same) in enumerate(zip(numbers[file], numbers[first], strict=True)):
            if number != same:
                varying[at] = file.name
    if len(varying) > 1:
        raise InputError(
            f"More than one number changes among {listed(sorted({first.name, *varying.values()}))}"
            ". Give each series a folder of its own."
        )
    found: dict[int, Path] = {}
    for file, each in numbers.items():
        if (other := found.setdefault(each[next(iter(varying), 0)], file)) != file:
            raise InputError(f"{other.name} and {file.name} have the same number. Remove one.")
    return dict(sorted(found.items()))


def _check_gaps(files: Mapping[int, Path], even: bool) -> None:
    """Refuse a series in which a file seems to be missing.

    Numbers with no regular step, such as wavenumbers, are accepted unless `even` is set.
    """
    steps = {(low, high): high - low for low, high in pairwise(files)}
    least = min(steps.values())
    if even or not any(step % least for step in steps.values()):
        gaps = [pair for pair, step in steps.items() if step > least]
        if gaps:
            shown = listed((f"{files[low].name} and {files[high].name}" for low, high in gaps), 5)
            raise InputError(
                f"The numbers go up by {least}, with a gap between {shown}. Add the missing "
                "files, or number them without gaps."
            )


def _stack(files: list[Path], read: Callable[[Path], DataArray]) -> DataArray:
    first = read(files[0])
    check_size((len(files), *first.shape))
    pixels = np.empty((len(files), *first.shape), first.dtype)
    pixels[0], expected = first.values, _traits(first)
    for at, file in enumerate(files[1:], 1):
        image = read(file)
        for trait, value in _traits(image).items():
            if value != expected[trait]:
                raise InputError(
                    f"{files[0].name} and {file.name} differ in {trait}: {expected[trait]} and "
                    f"{value}. Keep only files that are alike in one folder."
                )
        pixels[at] = image.values
    stack = as_image(
        pixels,
        [f"unknown_{first.ndim}", *map(str, first.dims)],
        spacing=first.attrs.get("spacing"),
        unit=first.attrs.get("unit", "pixel"),
        channels=channel_names(first) or None,
        affine=expected["position"],
    )
    if expected["position"]:
        stack.attrs = first.attrs | stack.attrs
    else:
        kept = ("exif_orientation", "lossy", "scanner", "bits", "value_unit")
        stack.attrs |= {name: first.attrs[name] for name in kept if name in first.attrs}
    stack.attrs["unstated"] = sorted(unstated(first))
    return stack


def _traits(image: DataArray) -> dict[str, Any]:
    """Return the properties that all files of a stack must share.

    The position counts only for files of several slices, since single slices each have their own.
    """
    sizes, attrs = dict(zip(image.dims, image.shape, strict=True)), image.attrs
    placed = "affine" in attrs and sizes.get("z", 1) > 1
    return {
        "shape": list(sizes.items()),
        "numeric type": image.dtype.newbyteorder("="),
        "channels": channel_names(image),
        "pixel size": [*(f"{s:.4g}" for s in attrs.get("spacing", {}).values()), attrs.get("unit")],
        "position": attrs["affine"].round(6).tolist() if placed else None,
    }
