"""Optional methods that bear on what an image's values mean. An entry opts in by defining one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fusion.interfaces.imaging import Choose, Reader


@runtime_checkable
class ConvertsUnits(Protocol):
    """A reader that converts values to a standard unit, and refuses files where it cannot."""

    def in_stored_units(self) -> Reader:
        """Return a copy of the reader that leaves the values in the unit of their file."""


@runtime_checkable
class StatesModality(Protocol):
    """A reader of files that say by which method they were made."""

    def modality_of(self, path: Path, choose: Choose) -> str:
        """Return the name of the modality that suits the file, or "", without reading pixels."""


@runtime_checkable
class NeedsMasks(Protocol):
    """A modality whose steps read masks other than its channels' regions."""

    def needs_masks(self) -> Sequence[str]:
        """Return the mask columns that must lie on the grid of its channels."""


@runtime_checkable
class HasPublishedForm(Protocol):
    """An extractor whose defaults depart from the published definition of its features."""

    def published_settings(self) -> Mapping[str, Any]:
        """Return the settings that give the published values, for `fusion.extract` to use."""
