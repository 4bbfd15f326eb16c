"""Reads the PTU files of PicoQuant."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, Floats, InputError, Reader, check_size
from fusion_plugins.readers.damage import refusing_damage
from fusion_plugins.readers.decays.stack import NO_IMAGE, decay_image

if TYPE_CHECKING:
    from ptufile import PtuFile
    from xarray import DataArray

MOST_BINS = 512
"""Bins are merged down to this many in a period. Finer ones are nearly all empty."""
DIMS = {"Z": "z", "Y": "y", "X": "x", "C": "channel", "H": "decay"}
SUMMED = slice(None, None, -1)


class Ptu(Reader):
    """A lifetime image in T3 mode, with its frames summed. Each detector is a channel."""

    suffixes = (".ptu",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        with _open(path) as file:
            if not file.is_image:
                raise InputError(NO_IMAGE)
            bin_width, period = 1e9 * file.tcspc_resolution, 1e9 * file.global_resolution
            bins = min(int(period / bin_width + 1e-6), file.number_bins_max)
            merged = -(-bins // MOST_BINS)
            check_size((*file.shape[1:-1], bins // merged))
            counts = _decode(file, slice(0, bins - bins % merged, merged))
            first = min(file.active_channels, default=0) + 1
            return decay_image(
                counts[0],
                [DIMS[letter] for letter in file.dims[1:]],
                range(first, first + counts.shape[-2]),
                bin_width * merged,
                period,
                file.tags.get("ImgHdr_PixResol"),
            )

    def modality_of(self, path: Path, choose: Choose) -> str:
        return "flim"


def ptu_curves(path: Path) -> tuple[list[Floats], float]:
    """Return each channel's summed decay and the bin width in ns, also if there is no image."""
    with _open(path) as file:
        curves = np.asarray(file.decode_histogram(dtype=np.uint64, dtime=0), float)
        return list(curves), 1e9 * file.tcspc_resolution


def _decode(file: PtuFile, bins: slice) -> NDArray[Any]:
    """Return the counts with their frames summed, in the smallest type that holds a pixel's sum."""
    selection = SUMMED, ..., bins
    counts: Any = file.decode_image(selection, dtype=np.uint16)
    totals: Any = counts.sum(axis=-1, dtype=np.uint32)
    # A bin that overflows loses 65,536 photons. If fewer are missing, the totals need no decoding.
    if file.number_photons - int(totals.sum()) >= 2**16:
        totals = file.decode_image(frame=-1, dtime=-1, dtype=np.uint32)
    if (dtype := np.min_scalar_type(totals.max())).itemsize > counts.itemsize:
        counts = file.decode_image(selection, dtype=dtype)
    return np.asarray(counts, dtype)


@contextmanager
def _open(path: Path) -> Iterator[PtuFile]:
    from ptufile import PtuFile

    try:
        file = PtuFile(path, trimdims="TC")
    except UnboundLocalError as error:  # ptufile raises this where not even one tag is whole.
        raise ValueError("it ends inside its header") from error
    with refusing_damage("ptufile", "records, got"), file:
        if not file.is_t3:
            raise InputError("It was recorded in T2 mode, which has no decays. Record in T3 mode.")
        if file.record_offset + 4 * file.number_records > path.stat().st_size:
            raise ValueError("it has fewer photon records than its header says")
        if not 0 < file.tcspc_resolution < file.global_resolution:
            raise ValueError("it states no valid time resolution")
        yield file
