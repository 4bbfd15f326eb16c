"""Where an image or a mask is: a file or a folder, and perhaps one of its parts."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fusion.errors import InputError, listed
from fusion.spelling import normalise_name

ALL = "all"
"""The name that chooses every label of a mask. It has no number, which could be a real label's."""


@dataclass(frozen=True)
class Address:
    """The location of an image or a mask.

    It is written `file`, or `file#part` for one scene, series, variable or drawn structure.
    """

    path: Path
    part: str | None = None

    def __str__(self) -> str:
        return f"{self.path}#{self.part}" if self.part else str(self.path)


def locate(text: str, folder: Path) -> Address | None:
    """Return the address that `text` names relative to `folder`, or None if no such file exists.

    A `#` either introduces a part or belongs to the file's own name.
    """
    cuts = [at for at, letter in enumerate(text) if letter == "#"]
    for cut in (len(text), *reversed(cuts)):
        name = text[:cut].replace("\\", "/")
        # macOS stores accents apart from their letters.
        for form in (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)):
            if form and os.path.exists(path := folder / form):  # noqa: PTH110 (never raises)
                return Address(path.absolute(), text[cut + 1 :].strip() or None)
    return None


@dataclass(frozen=True)
class Chooser:
    """The `choose` function that a reader calls to learn which of a file's parts to read."""

    wanted: str | None
    setting: str
    """The study's setting that chooses for every file."""
    insists: bool = False
    """Whether `wanted` must match even in a file with one part. A cohort-wide choice need not."""
    offered: list[str] = field(default_factory=list, compare=False)
    """The names of the parts that the reader last asked about."""

    def __call__(
        self,
        names: Sequence[str],
        details: Sequence[str] = (),
        *,
        numbers: Sequence[int] = (),
        default: int | None = None,
    ) -> int:
        if not names:
            raise InputError("It holds nothing to read. Export it again.")
        self.offered[:] = names
        if self.wanted is None and default is not None:
            return default
        if len(names) == 1 and not self.insists:
            return 0
        wanted = normalise_name(self.wanted or "")
        named = [at for at, name in enumerate(names) if wanted and normalise_name(name) == wanted]
        if len(named) == 1:
            return named[0]
        whole = self.offered_regions
        names = names[:-1] if whole else names
        numbers = list(numbers or range(1, len(names) + 1))
        if not named and wanted.isdecimal() and int(wanted) in numbers:
            return numbers.index(int(wanted))
        shown = listed(
            f"{numbers[at]}: {name or '(no name)'}" + (f" ({details[at]})" if details else "")
            for at, name in enumerate(names)
        )
        cause = f"It holds {len(names)} parts"
        if self.wanted:
            cause = f"It has {'several parts' if named else 'no part'} '{self.wanted}' among"
        or_all = f' The name "{ALL}" takes them all.' if whole else ""
        raise InputError(
            f"{cause}: {shown}. Choose by name or number, with `{self.setting}` for every file or "
            f"as 'file#2' for one.{or_all}"
        )

    @property
    def has_wanted(self) -> bool:
        """Whether one of the parts that the reader asked about has the wanted name."""
        return normalise_name(self.wanted or "") in map(normalise_name, self.offered)

    @property
    def offered_regions(self) -> bool:
        """Whether the reader asked about a mask's regions, whose list ends with "all"."""
        return self.setting == "mask_label" and len(self.offered) > 1 and self.offered[-1] == ALL
