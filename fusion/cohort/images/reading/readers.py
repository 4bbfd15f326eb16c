"""Reads a file as an image with named axes, through the reader that claims its suffix."""

from __future__ import annotations

import math
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from fusion.cohort.images.address import Address, Chooser
from fusion.cohort.images.axes import at_time, parse_axes, standardise
from fusion.cohort.images.decays import as_decays
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.numbered_files import numbered_files, read_folder
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.spacing import parse_spacing, with_spacing
from fusion.cohort.images.stacks import as_stack
from fusion.cohort.images.windows import pack_mask, whole
from fusion.cohort.masks.exif_rotation import ORIENTATION, follow_rotation
from fusion.cohort.masks.placement import in_scanner_space
from fusion.cohort.masks.regions import is_name, place_mask
from fusion.cohort.masks.transparency import apply_alpha
from fusion.errors import InputError, listed
from fusion.interfaces import Reader
from fusion.interfaces.imaging import reader_for
from fusion.interfaces.optional import ConvertsUnits, StatesModality
from fusion.interfaces.sample import SPACE
from fusion.registry import Listing, catalogue, create

if TYPE_CHECKING:
    from xarray import DataArray

MOST_LAZY = 2**38
"""The most values that an image may have, even if it is read by windows."""


@dataclass(frozen=True)
class Readers:
    """The readers to choose from. It can be sent to a worker process."""

    readers: tuple[Reader, ...]
    skipped: tuple[str, ...] = ()
    """Why each of the other registered readers cannot be used."""

    @classmethod
    def installed(cls) -> Readers:
        """Return every registered reader that loads."""
        global _installed
        found = catalogue().listings
        if _installed is None or _installed[0] is not found:
            _installed = found, cls._from(found)
        return _installed[1]

    @classmethod
    def _from(cls, found: list[Listing]) -> Readers:
        readers, skipped = [], []
        names = (listing.name for listing in found if listing.kind == Reader.kind)
        for name in dict.fromkeys(names):
            try:
                reader = create(Reader, name)
            except InputError as error:
                skipped.append(str(error))
                continue
            if isinstance(getattr(reader, "suffixes", None), tuple | list):
                readers.append(reader)
            else:
                skipped.append(f"The reader '{name}' is broken: `suffixes` must be a tuple.")
        return cls(tuple(readers), tuple(skipped))

    def find(self, name: str) -> Reader | None:
        """Return the reader for a file name: the longest suffix wins, then the highest priority."""
        return self._by_suffix.get(self._suffix_of(name) or "")

    def reader_of(self, path: Path) -> Reader | None:
        """Return the reader of a path, by its suffix or else by its content.

        For a folder of numbered files, this is the reader of those files.
        """
        return self._survey(path, path.is_dir())[0]

    def files(self, path: Path) -> list[Path]:
        """Return every file on which the image at `path` depends."""
        reader, groups = self._survey(path, path.is_dir())
        if groups:
            return [file for group in groups for member in group for file in self.files(member)]
        places = [path, *(reader.companions(path) if reader else ())]
        return [
            file for each in places for file in (each, *sorted(each.rglob("*"))) if file.is_file()
        ]

    def read(self, address: Address, choices: ReadOptions, lazy: bool = False) -> DataArray:
        """Read an image as `read_image` does. With `lazy`, a large image may stay in its file."""
        choose = Chooser(address.part or choices.scene, "scene", insists=bool(address.part))
        sizes = parse_spacing(choices.spacing, choices.unit)
        image = self._open(address, choices, partial(_read_image, choose, choices.level), lazy)
        if address.part and not choose.offered:
            raise InputError(f"{address}: It has no parts. Remove '#{address.part}'.")
        return with_spacing(image, sizes, choices.unit)

    def modality_of(self, address: Address, choices: ReadOptions) -> str | None:
        """Return the modality that a file states, "" if it states none, or None if it cannot.

        The answer is also None for an unreadable file, whose sample will report the cause.
        """
        choose = Chooser(address.part or choices.scene, "scene", insists=bool(address.part))
        with suppress(InputError), blaming(address, address.path):
            reader = self.reader_of(address.path)
            if reader and hasattr(type(reader), "modality_of"):  # Far quicker than isinstance.
                stating = cast(StatesModality, _set_up(reader, choices))
                return stating.modality_of(address.path, choose)
        return None

    def read_mask(
        self, address: Address, choices: ReadOptions, image: DataArray, lazy: bool = False
    ) -> DataArray:
        """Return a mask file's pixels, or its drawn regions on the grid of the one-channel `image`.

        In a file with no parts to choose among, `#3` is the region of label 3.
        """
        part = address.part or ""
        wanted = part or (None if choices.mask_label is None else str(choices.mask_label))
        choose = Chooser(wanted, "mask_label", insists=bool(part) and not part.isdecimal())
        read = partial(_read_mask, choose, choices.level, lazy, in_scanner_space(image))
        mask = self._open(address, choices, read, lazy, mask_of=image)
        if choices.conventions > 1 and choose.offered_regions and is_name(wanted):
            # A reader may take a file's only region unasked, but it must have the name.
            with blaming(address, address.path):
                if not choose.has_wanted:
                    choose(list(choose.offered))
        if not part or len(choose.offered) > 1 or part in choose.offered:
            return mask
        if choose.offered and choose.insists:
            return mask
        with blaming(address, address.path):
            if not part.isdecimal() or (mask.dtype == bool and int(part) != 1):
                raise InputError(
                    f"It has no part '{part}'. Remove '#{part}', or give the number of a label."
                )
            return place_mask(mask, image, int(part))

    def check_mask_name(self, masks: Sequence[Address], choices: ReadOptions) -> list[str]:
        """Return the problem, if `mask_label` is a name and the cohort's masks have only numbers.

        Beside files that do have names, a mask with a single region stands for the named one.
        """
        unchosen = list(dict.fromkeys(mask for mask in masks if not mask.part))
        name = choices.mask_label
        if not (unchosen and is_name(name) and choices.conventions > 1):
            return []
        if any(self._may_have(str(name), mask) for mask in unchosen):
            return []
        return [
            f"`mask_label` is '{name}', but no mask has a region of that name: "
            f"{listed((mask.path.name for mask in unchosen), 3)}. Give the number of a label, or "
            "leave `mask_label` out."
        ]

    def _may_have(self, name: str, mask: Address) -> bool:
        """Whether a mask may have a region called `name`.

        The answer is yes for an unreadable mask, whose sample will report the cause, and for a
        drawing, which checks the name itself.
        """
        choose = Chooser(name, "mask_label")
        with suppress(InputError), blaming(mask, mask.path):
            reader, slices = self._survey(mask.path, mask.path.is_dir())
            if reader is not None and not draws(reader):
                reader_for(reader, as_mask=True).read(slices[0][0] if slices else mask.path, choose)
                return choose.has_wanted
        return True

    def _open(
        self,
        address: Address,
        choices: ReadOptions,
        read: Callable[[Reader, Path], DataArray],
        lazy: bool,
        mask_of: DataArray | None = None,
    ) -> DataArray:
        dims = None if choices.axes is None else parse_axes(choices.axes)
        with blaming(address, address.path):
            reader, groups = self._survey(address.path, stat.S_ISDIR(address.path.stat().st_mode))
            if reader is None:
                raise InputError(self._explain_no_reader(address.path))
            reader = _set_up(reader, choices, as_mask=mask_of is not None)
            if groups:
                member = partial(
                    _read_member, read, reader_for(reader, choices.conventions, reader.as_mask)
                )
                dims = parse_axes("cyx") if choices.stack and len(dims or ()) < 4 else dims
                dims = parse_axes("hyx") if choices.decays and len(dims or ()) < 4 else dims
                image = read_folder(groups, member, dims)
            else:
                image = read(reader, address.path)
                if math.prod(image.shape) > MOST_LAZY:
                    raise InputError(
                        f"The header claims {' x '.join(map(str, image.shape))} pixels, and the "
                        f"limit is {MOST_LAZY:,}. If it is not damaged, read a coarser `level`."
                    )
                # A drawing already has the axes of its image.
                drawn = reader.as_mask and draws(reader) and image.dtype == bool
                if mask_of is not None and choices.time is None and _has_slices_of(image, mask_of):
                    dims = list(SPACE)
                name_axes = as_stack if choices.stack else standardise
                image = (as_decays if choices.decays else name_axes)(image, None if drawn else dims)
            # A drawing lies on the stored pixels, unless its reader says that it lies upright.
            if mask_of is not None and (ORIENTATION in image.attrs or not draws(reader)):
                image = follow_rotation(image, mask_of, choices.conventions)
            image = at_time(image, choices.time)
            return image if lazy else whole(image)

    def _survey(self, path: Path, folder: bool) -> tuple[Reader | None, list[list[Path]]]:
        """Return the reader of a path and, for a folder of numbered files, its groups of files."""
        if not folder and (reader := self.find(path.name)):
            return reader, []
        for reader in sorted(self.readers, key=lambda reader: -reader.priority):
            if reader.recognises(path):
                return reader, []
        groups = numbered_files(path, self._readable_suffix) if folder else []
        return self.reader_of(groups[0][0]) if groups else None, groups

    def _readable_suffix(self, file: Path) -> str | None:
        if not file.is_file():
            return None
        return self._suffix_of(file.name) or (file.suffix.lower() if self.reader_of(file) else None)

    def _explain_no_reader(self, path: Path) -> str:
        if path.is_dir():
            return (
                "The folder holds no scan and no series of numbered images. Name a file, or the "
                "folder that holds the slices themselves."
            )
        remedy = f"Save it as one of {listed(sorted(self._suffixes), 50)}, or install a reader."
        return " ".join(["No reader knows this suffix.", remedy, *self.skipped])

    def _suffix_of(self, name: str) -> str | None:
        name = name.lower()
        return (
            next(filter(name.endswith, self._suffixes)) if name.endswith(self._suffixes) else None
        )

    @cached_property
    def _by_suffix(self) -> dict[str, Reader]:
        rising = sorted(self.readers, key=lambda reader: reader.priority)
        return {suffix.lower(): reader for reader in rising for suffix in reader.suffixes}

    @cached_property
    def _suffixes(self) -> tuple[str, ...]:
        return tuple(sorted(self._by_suffix, key=len, reverse=True))


_installed: tuple[list[Listing], Readers] | None = None
"""The loaded readers, which are reused until the catalogue's listings change."""


def _set_up(reader: Reader, choices: ReadOptions, as_mask: bool = False) -> Reader:
    if choices.stored_units and isinstance(reader, ConvertsUnits):
        reader = reader.in_stored_units()
    return reader_for(reader, choices.conventions, as_mask, choices.stack)


def _has_slices_of(mask: DataArray, image: DataArray) -> bool:
    """Whether a mask that names no z axis has a page for each slice of its image."""
    pages = tuple(size for size in mask.shape if size > 1)
    is_unnamed = "z" not in mask.dims and mask.dims[-2:] == ("y", "x")
    return is_unnamed and image.ndim == 3 and pages == image.shape


def draws(reader: Reader) -> bool:
    """Whether the reader overrides `read_mask`, as the readers of drawn outlines do."""
    return type(reader).read_mask is not Reader.read_mask


def _read_image(choose: Chooser, level: int | None, reader: Reader, path: Path) -> DataArray:
    if not level:
        return reader.read(path, choose)
    if level < 0 or (image := reader.read_level(path, choose, level)) is None:
        raise InputError(f"It has no level {level}. Choose a finer one: 0 is the full resolution.")
    return image


def _read_mask(
    choose: Chooser, level: int | None, lazy: bool, image: DataArray, reader: Reader, path: Path
) -> DataArray:
    if level and draws(reader):
        raise InputError("A drawing fits only the full resolution. Leave out `level`.")
    # A mask without a pyramid may have been drawn on the chosen level.
    mask = reader.read_level(path, choose, level) if level else None
    mask = reader.read_mask(path, choose, image) if mask is None else mask
    mask = apply_alpha(mask)
    mask = pack_mask(mask) if lazy and not draws(reader) else mask
    # A one-bit image has the label 1, unless its reader has chosen the region.
    plain = mask.dtype == bool and not (draws(reader) or choose.offered_regions)
    return mask.copy(deep=False, data=mask.data.astype(np.uint8)) if plain else mask


def _read_member(
    read: Callable[[Reader, Path], DataArray], reader: Reader, file: Path
) -> DataArray:
    with blaming(file.name, file):
        return whole(read(reader, file))
