"""Turns the maps that SPCImage and similar programs export into the channels of `flim`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion import Floats, InputError

if TYPE_CHECKING:
    from xarray import DataArray

QUANTITIES = {
    "a1": r"(a|alpha)_?1",
    "a2": r"(a|alpha)_?2",
    "a3": r"(a|alpha)_?3",
    "t1": r"(t|tau)_?1",
    "t2": r"(t|tau)_?2",
    "t3": r"(t|tau)_?3",
    "tm": r"tm|tau(_?m(ean)?)?|(mean_)?lifetime|colou?r_coded_value",
    "photons": r"photons|intensity|counts",
    "g": r"(phasor_)?g",
    "s": r"(phasor_)?s",
    "unused": r"chi2?|offset|shift|scatter|ti|q[123]",
}
"""How the name of a band or a file ends, for each quantity."""
_UNIT = r"(_(pct|percent|[np]s))?"
LONGEST = 20
"""Lifetimes that mostly exceed this are in ps. In ns, one that exceeds it is a failed fit."""


def split_name(name: str) -> tuple[str, str]:
    """Return what comes before the quantity in a name, and the quantity, which is "" if unknown.

    Examples
    --------
    >>> split_name("nadh-_a1[%]")
    ('nadh', 'a1')
    """
    plain = re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
    for quantity, pattern in QUANTITIES.items():
        if found := re.fullmatch(rf"(?:(.*?)_)??(?:{pattern}){_UNIT}", plain):
            return found[1] or "", quantity
    return plain, ""


def group_fits(bands: Mapping[str, DataArray]) -> dict[str, dict[str, str]]:
    """Return the band of each quantity, for each fit, by what the names of its bands begin with."""
    fits: dict[str, dict[str, str]] = defaultdict(dict)
    for band, image in bands.items():
        fit, quantity = split_name(band)
        if not quantity:
            fit, quantity = "", split_name(Path(image.attrs.get("file_name", "")).stem)[1]
        if not quantity:
            raise InputError(
                f"The band {band} has no time bins, and its name is not that of a fitted map. Give "
                "a stack of decays, or say what each map is, as in "
                'bands = { a1 = "...", t1 = "...", t2 = "...", photons = "..." }.'
            )
        if quantity in fits[fit]:
            raise InputError(f"{fits[fit][quantity]} and {band} are both {quantity}. Give one.")
        if quantity != "unused":
            fits[fit][quantity] = band
    return {fit: own for fit, own in fits.items() if own}


def propose_fit(files: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each band, if the columns' files are named as exported maps are."""
    maps = {column: split_name(Path(file).stem)[1] for column, file in files.items()}
    # Without an amplitude, t1 and t2 are more likely to be MRI.
    if not {"a1", "a2"} & set(maps.values()) or not {"t1", "t2", "tm"} & set(maps.values()):
        return {}
    names = {c: "_".join(filter(None, (split_name(c)[0], q))) for c, q in maps.items() if q}
    return {name: c for c, name in names.items() if maps[c] != "unused"}


def combine_fits(maps: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return what follows from the maps of one fit, in ns and as shares, with NaN if not fitted.

    The keys are among lifetime, long_fraction, short_lifetime, long_lifetime, phasor_g, phasor_s.
    """
    times = {name: _in_ns(values) for name, values in maps.items() if name[0] == "t"}
    shares = _shares({name: values for name, values in maps.items() if name[0] == "a"})
    found = {}
    if "tm" in times:
        found["lifetime"] = times["tm"]
    elif shares and all(f"t{name[1]}" in times for name in shares):
        terms = (np.where(share == 0, 0, share * times[f"t{n[1]}"]) for n, share in shares.items())
        found["lifetime"] = np.sum(list(terms), axis=0)
    elif maps.keys() - {"photons", "g", "s"} == {"t1"}:  # A fit of one exponential.
        found["lifetime"] = times.pop("t1")
    if shares:
        # A share of 0 or 1 is a value, so the lifetimes say better where there is no fit.
        unfitted = np.isnan(list(times.values())).all(axis=0) if times else False
        found["long_fraction"] = np.where(unfitted, np.nan, 1 - shares["a1"])
    for name, quantity in (("short_lifetime", "t1"), ("long_lifetime", "t2")):
        found |= {name: times[quantity]} if quantity in times else {}
    for quantity in sorted(maps.keys() & {"g", "s"}):
        found[f"phasor_{quantity}"] = np.where(maps[quantity] == 0, np.nan, maps[quantity])
    return found


def _in_ns(times: Floats) -> Floats:
    fitted = times[times > 0]
    times = times / 1000 if fitted.size and np.quantile(fitted, 0.75) > LONGEST else times
    return np.where((times > 0) & (times <= LONGEST), times, np.nan)


def _shares(amplitudes: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return each component's share, from amplitudes in any unit or from one of two shares."""
    if len(amplitudes) > 1 and "a1" in amplitudes:
        total = np.sum(list(amplitudes.values()), axis=0)
        return {
            name: each / np.where(total > 0, total, np.nan) for name, each in amplitudes.items()
        }
    for name, values in amplitudes.items():
        highest = values[np.isfinite(values)].max(initial=0)
        if highest > 100.01 or "a3" in amplitudes:
            raise InputError(
                f"The band {name} alone gives no share of the amplitude. Give a1 and a2 together, "
                "or export them in percent, as a1[%]."
            )
        share = np.where(values > 0, values / (100 if highest > 1.001 else 1), np.nan)
        return {"a1": share, "a2": 1 - share} if name == "a1" else {"a1": 1 - share, "a2": share}
    return {}
