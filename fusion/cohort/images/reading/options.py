"""The settings by which a study's files are read."""

from dataclasses import dataclass

from fusion.interfaces import CONVENTIONS


@dataclass(frozen=True)
class ReadOptions:
    """The settings of a study that apply to the reading of all its files."""

    axes: str | None = None
    scene: str | None = None
    time: int | None = None
    mask_label: int | str | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    level: int | None = None
    conventions: int = CONVENTIONS
    stored_units: bool = False
    stack: bool = False
    """Whether the file is wanted as a stack of bands."""
    decays: bool = False
    """Whether an axis of the file may be time bins, though the file does not call it so."""
