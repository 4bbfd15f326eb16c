"""States how a microscope was set, in the same words for every format."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


@dataclass(frozen=True)
class Instrument:
    """The settings that a file states, as it writes them. None stands for one that it does not."""

    objective: str | None = None
    bits: str | int | None = None
    """The significant bits of a pixel."""
    exposures: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    """Each channel's exposure time, and its unit."""
    gains: Mapping[str, str | None] = field(default_factory=dict)
    """Each channel's detector gain or voltage."""

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes `scanner` and `bits` of the image, where anything is known of them."""
        scanner: dict[str, str | float] = {}
        if objective := " ".join((self.objective or "").split()):
            scanner["objective"] = objective
        for channel, (time, unit) in self.exposures.items():
            if seconds := _number(time) * SECONDS.get(unit, 0):
                scanner[f"exposure time in channel {channel}"] = float(f"{seconds:.4g}")
        for channel, gain in self.gains.items():
            if value := _number(gain):
                scanner[f"detector gain in channel {channel}"] = float(f"{value:.4g}")
        found = {"scanner": scanner, "bits": int(_number(self.bits))}
        return {name: value for name, value in found.items() if value}


def _number(value: str | int | None) -> float:
    with suppress(ValueError):  # A setting that is no number must not stop the reading.
        return float(value or 0)
    return 0
