"""Gives the IRF from a measurement, from a reference of known lifetime, or from a stored fit."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from fusion import Floats, InputError, read_image
from fusion_plugins.modalities.flim.live_bins import find_live_bins
from fusion_plugins.readers.decays.ptu import ptu_curves
from fusion_plugins.readers.decays.sdt import sdt_curves

if TYPE_CHECKING:
    from xarray import DataArray

    from fusion_plugins.modalities.flim.decay_model import Instrument

BEFORE, AFTER = 0.8, 3.0
"""The IRF is kept from this many ns before its peak until this many after."""
WIDEST = 1.2
"""An IRF falls to a fifth of its peak within this many ns, on both sides together."""
TEXT = (".txt", ".csv", ".tsv", ".dat", ".asc", ".irf")
_ROW = re.compile(r"[-+.]*\d[-+.\deE\s,;]*")


@dataclass(frozen=True)
class Curves:
    """The summed decay of each channel of a calibration measurement."""

    name: str
    counts: list[Floats]
    bin_width: float | None
    """The width of a time bin in ns, or None if it is that of the sample."""
    has_unknown_unit: bool = False
    """Whether `bin_width` may as well be in ps or in s."""

    @classmethod
    def of(cls, name: str, image: DataArray) -> Curves:
        """Sum an image of decays over its pixels."""
        if "decay" not in image.dims:
            raise InputError(f"{name} has no time bins. Give a decay, or a stack of decays.")
        channels = image.transpose("channel", ...) if "channel" in image.dims else [image]
        stacks = (each.transpose("decay", ...).values for each in channels)
        counts = [each.sum(tuple(range(1, each.ndim)), dtype=float) for each in stacks]
        return cls(name, counts, image.attrs.get("bin_width"))

    def response(self, channel: int, bin_width: float, lifetime: float) -> Floats:
        """Return the IRF in bins of the sample's width, from a decay with this lifetime, or 0."""
        lit = [each for each in self.counts if each.any()]
        if len(lit) != 1 and not (channel < len(self.counts) and self.counts[channel].any()):
            raise InputError(f"{self.name} has no photons for channel {channel + 1}.")
        counts = lit[0] if len(lit) == 1 else self.counts[channel]
        step = self.bin_width or bin_width
        if self.has_unknown_unit:
            steps = step * np.array([1, 1e-3, 1e9])
            step = float(steps[np.argmin(abs(np.log(steps / bin_width)))])
        if lifetime:  # This undoes the convolution with one exponential.
            live = counts[find_live_bins(counts)]
            counts = live - np.exp(-step / lifetime) * np.roll(live, 1)
            counts[0] = counts[0] if live[0] > live.max() / 2 else counts[1]
        counts = np.roll(counts, round(BEFORE / step) - int(counts.argmax()))
        kept = min(round((BEFORE + AFTER) / step), len(counts) * 3 // 4)
        # A reference's noise cancels in its mean, and an IRF's dead bins do not move its median.
        counts = counts[:kept] - (np.mean if lifetime else np.median)(counts[kept:])
        if np.count_nonzero(counts > counts.max() / 5) * step > WIDEST + step or counts.sum() <= 0:
            remedy = "Check `reference_lifetime`, which is in ns."
            if not lifetime:
                remedy = "For a dye, give it as `reference`, with its `reference_lifetime`."
            raise InputError(f"{self.name} does not give a short pulse, as an IRF is. {remedy}")
        edges = np.arange(kept + 1) * step
        wanted = np.arange(0, edges[-1] + bin_width / 2, bin_width)
        shares = np.diff(np.interp(wanted, edges, np.append(0, counts.cumsum()))) / counts.sum()
        # Its bins have blurred it. This takes back a little too much, and the fit adds the rest.
        return np.convolve(shares, [-0.15, 1.3, -0.15], "same")


class FittedIrf(BaseModel):
    """The shape of an IRF that a cohort's decays show, in ns. `Instrument` explains the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    tail: float = Field(0.1, gt=0)
    tail_share: float = Field(0, ge=0, le=1)
    echo: float = 1
    echo_share: float = Field(0, ge=0, le=1)
    fits_period: bool = False
    pulse: tuple[FiniteFloat, ...] = ()
    """The counts of a structure in the images that answers at once, if there is one."""
    bin_width: float = Field(1, gt=0)
    """The width of each time bin of `pulse`."""

    def applied_to(self, instrument: Instrument) -> Instrument:
        """Return the instrument with an IRF of this shape."""
        if not self.pulse:
            return replace(instrument, **self.model_dump(exclude={"pulse", "bin_width"}))
        curves = Curves("The `pulse` of `fitted_irfs`", [np.array(self.pulse)], self.bin_width)
        return replace(instrument, measured=curves.response(0, instrument.bin_width, 0))


def read_curves(path: Path) -> Curves:
    """Read a calibration file: a single decay, or an image of decays."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    stat = path.stat()
    try:
        return _read_once(path.absolute(), (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))
    except InputError:
        raise
    except Exception as error:  # The formats' libraries raise errors of many kinds.
        raise InputError(
            f"{path.name} is damaged, or holds no decay ({error}). Give an .sdt or .ptu file, a "
            "stack of decays, or a text file with the counts of one bin in each line."
        ) from error


@lru_cache(maxsize=8)
def _read_once(path: Path, _: tuple[int, ...]) -> Curves:
    suffix = path.suffix.lower()
    if read := {".sdt": sdt_curves, ".ptu": ptu_curves}.get(suffix):
        return Curves(path.name, *read(path))
    if suffix in TEXT:
        return _from_table(path.name, _numbers_in(path.read_text("utf-8-sig", "replace")))
    if suffix == ".npy" and (table := np.load(path, mmap_mode="r").squeeze()).ndim < 3:
        return _from_table(path.name, np.array(table, float))
    return Curves.of(path.name, read_image(path, decays=True))


def _numbers_in(text: str) -> Floats:
    """Return the rows of numbers between a file's header and its footer, none of them skipped."""
    stripped = (line.replace('"', "").strip().strip(",;") for line in text.splitlines())
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    numeric = [at for at, (_, line) in enumerate(lines) if _ROW.fullmatch(line)]
    if not numeric:
        raise ValueError("no line holds only numbers")
    rows: list[list[str]] = []
    for number, line in lines[numeric[0] : numeric[-1] + 1]:
        rows.append(re.split(r"[\s,;]+", line))
        if not _ROW.fullmatch(line) or len(rows[-1]) != len(rows[0]):
            raise ValueError(f"line {number} is unlike the first row of numbers: {line[:40]!r}")
    return np.array(rows, float)


def _rises_evenly(values: Floats) -> bool:
    """Whether the values could be the times of the bins, up to their rounding."""
    steps = np.diff(values)
    return bool(steps.mean() > 0 and np.ptp(steps) <= 1.5 * steps.mean())


def _from_table(name: str, table: Floats) -> Curves:
    """Read one column of counts, or one of times and one of counts."""
    columns = table.reshape(len(table), -1)
    columns = columns.T if len(columns) > columns.shape[1] else columns
    if len(columns) > 2 or columns.shape[1] < 8 or not np.isfinite(columns).all():
        raise ValueError(
            "it is not one column of counts, or two of times and counts, with decimal points"
        )
    columns = columns[::-1] if _rises_evenly(columns[-1]) else columns
    if _rises_evenly(columns[-1]):
        raise ValueError("it has times and no counts")
    if len(columns) == 2 and not _rises_evenly(columns[0]):
        raise ValueError("neither of its two columns rises in even steps, as times do")
    step = float(np.diff(columns[0]).mean()) if len(columns) == 2 else 1
    return Curves(name, [columns[-1]], None if step == 1 else step, step != 1)
