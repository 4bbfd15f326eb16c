"""Reads the SDT files of Becker & Hickl."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import MOST_PIXELS, Choose, Floats, InputError, Reader
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.decays.stack import NO_IMAGE, decay_image

if TYPE_CHECKING:
    from xarray import DataArray

FILE_HEADER = struct.Struct("<14xIh12xHI4x")
"""The first block's place, the number of blocks, a mark of validity, and that number if large."""
BLOCK_HEADER = struct.Struct("<2xIIH6xI")
"""The place of the block's data and of the next block, its type, and its bytes when unpacked."""
COMPRESSED = 0x5000


class Sdt(Reader):
    """A lifetime image. Each detector, routing channel or further block is a channel."""

    suffixes = (".sdt",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        blocks = [(_as_images(data, info), info) for data, info in _blocks(path)]
        found = [(images, info) for images, info in blocks if images is not None]
        if not found:
            raise InputError(NO_IMAGE)
        first, info = found[0]
        alike = [
            images
            for images, own in found
            if images.shape[1:] == first.shape[1:] and _bin_width(own) == _bin_width(info)
        ]
        counts = np.concatenate(alike) if len(alike) > 1 else first
        return decay_image(
            counts,
            ("channel", "y", "x", "decay"),
            range(1, len(counts) + 1),
            _bin_width(info),
            _period(info),
            _pixel_size(info, counts.shape[2]),
        )

    def modality_of(self, path: Path, choose: Choose) -> str:
        return "flim"


def sdt_curves(path: Path) -> tuple[list[Floats], float]:
    """Return each channel's summed decay and the bin width in ns, also if there is no image."""
    curves = []
    for data, info in (blocks := _blocks(path)):
        images = _as_images(data, info)
        for each in [data] if images is None else images:
            curves.append(each.reshape(-1, each.shape[-1]).sum(axis=0, dtype=float))
    return curves, _bin_width(blocks[0][1])


def _blocks(path: Path) -> list[tuple[NDArray[Any], Any]]:
    """Return each block's counts, with the description of its measurement."""
    from sdtfile import SdtFile

    _check_blocks(path)
    with refusing_damage("sdtfile", "truncated"), SdtFile(path) as file:
        return [(data, file.block_measure_info(at)) for at, data in enumerate(file.data)]


def _check_blocks(path: Path) -> None:
    """Refuse a file that is too large or cut short, since sdtfile unpacks it all when it opens."""
    size, total = path.stat().st_size, 0
    with path.open("rb") as file:
        place, count, mark, many = FILE_HEADER.unpack(file.read(FILE_HEADER.size))
        if mark != 0x5555 or count < 1:
            raise ValueError("its header is not that of a finished measurement")
        for _ in range(min(many if count == 0x7FFF else count, size // BLOCK_HEADER.size)):
            file.seek(place)
            start, place, kind, length = BLOCK_HEADER.unpack(file.read(BLOCK_HEADER.size))
            if (total := total + length // 2) > MOST_PIXELS:
                raise InputError(
                    f"The header claims over {MOST_PIXELS:,} values, which is the limit. If the "
                    "file is not damaged, save it in parts or with fewer time bins."
                )
            if not kind & COMPRESSED and start + length > size:
                raise ValueError("a block ends after the file does")


def _as_images(data: NDArray[Any], info: Any) -> NDArray[Any] | None:
    """Return a block as (channels, y, x, bins), or None if it is no image of decays."""
    bins = data.shape[-1]
    if data.ndim < 2 or bins < 2 or bins != int(info.adc_re):
        return None
    if data.ndim > 2:
        return data.reshape(-1, *data.shape[-3:]) if min(data.shape[-3:]) > 1 else None
    # Some programs put several channels in one block, and do not say so.
    for prefix in ("scan", "image"):
        height, width = (int(getattr(info, f"{prefix}_{axis}", 0)) for axis in "yx")
        if min(height, width) > 1 and len(data) % (height * width) == 0:
            return data.reshape(-1, height, width, bins)
    return None


def _bin_width(info: Any) -> float:
    span, steps = float(info.tac_r), int(info.tac_g) * (int(info.adc_re) or 2**16)
    if not (0 < span < 1 and steps > 0):
        raise ValueError("it states no valid time range")
    return 1e9 * span / steps


def _period(info: Any) -> float | None:
    """Return the laser's period in ns. Some programs leave random bytes where its rate belongs."""
    if not hasattr(info, "StopInfo"):
        return None
    low, high = float(info.StopInfo.min_sync_rate), float(info.StopInfo.max_sync_rate)
    return 2e9 / (low + high) if 1e5 < low <= high < min(1.05 * low, 1e9) else None


def _pixel_size(info: Any, width: int) -> float | None:
    """Return the pixel size in µm, which only files from the maker's own scanners state."""
    if not (hasattr(info, "minfo_ext") and info.extension_used):
        return None
    side = float(info.minfo_ext.image_size)
    return side / width if 0.1 < side < 1e6 else None
