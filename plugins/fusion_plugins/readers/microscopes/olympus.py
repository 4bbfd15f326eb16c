"""Reads Olympus FluoView OIB and OIF files."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusion import Choose, Reader, check_size
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.microscopes.axes import micrograph, micrometres
from fusion_plugins.readers.tiff.reader import LOST_PIXELS

if TYPE_CHECKING:
    from xarray import DataArray


class Olympus(Reader):
    """The acquired image of a FluoView file, without the reference pictures stored beside it."""

    suffixes = (".oib", ".oif")
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        from oiffile import OifFile

        with refusing_damage("tifffile", LOST_PIXELS), OifFile(path) as file:
            check_size(file.shape)
            # Each plane is a TIFF of its own, and a missing one would be read as zeros.
            found = len(file.series[0]) if file.series else 0
            if found != (planned := math.prod(file.shape[:-2])):
                raise ValueError(f"it holds {found} of its {planned} planes")
            pixels = file.asarray(ioworkers=1)
            axes = file.series[0].axes.upper() + file.axes[-2:]
            pixels = pixels.reshape(*file.series[0].shape, *pixels.shape[-2:])
            bands = {"C": _channels(file.mainfile), "L": ()}
            return micrograph(pixels, axes, bands, _sizes(file.mainfile))

    def companions(self, path: Path) -> Sequence[Path]:
        return [path.with_name(f"{path.name}.files")] if path.suffix.lower() == ".oif" else []


def _channels(settings: dict[str, Any]) -> list[str]:
    """Return the name of each channel's dye, or else of its detector."""
    names: list[str] = []
    while channel := settings.get(f"Channel {len(names) + 1} Parameters"):
        dye = str(channel.get("DyeName", ""))
        names.append(str(channel.get("CH Name", "")) if dye in ("", "None", "(null)") else dye)
    return names


def _sizes(settings: dict[str, Any]) -> dict[str, float]:
    plane = settings.get("Reference Image Parameter", {})
    sizes = {
        dim: _number(plane.get(f"{side}ConvertValue", 0)) * micrometres(plane.get(f"{side}Unit"))
        for dim, side in (("x", "Width"), ("y", "Height"))
    }
    for name, axis in settings.items():
        if name.endswith("Parameters Common") and axis.get("AxisCode") == "Z":
            sizes["z"] = abs(_number(axis.get("Interval", 0))) * micrometres(axis.get("PixUnit"))
    return sizes


def _number(value: object) -> float:
    # With a decimal comma, FluoView writes 0.207 as "0,207.0".
    return float(re.sub(r",(\d+)(\.0)?$", r".\1", str(value)))
