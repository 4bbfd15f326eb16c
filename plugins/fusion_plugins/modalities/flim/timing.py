"""Settles the time axis of a stack of decays, from its file and the settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fusion import InputError

if TYPE_CHECKING:
    from xarray import DataArray

USUAL_PERIOD = 12.5
"""The period of a titanium-sapphire laser at 80 MHz, in ns."""
SHORTEST_WINDOW, LONGEST_WINDOW = 1, 2000


def timing_of(
    name: str, stack: DataArray, bin_width: float | None, period: float | None
) -> tuple[float, float]:
    """Return the bin width and the laser's period in ns. The last two arguments are settings."""
    bins, stated = stack.sizes["decay"], stack.attrs.get("bin_width")
    period = period or stack.attrs.get("period")
    if not (bin_width := stated or bin_width or (period and period / bins)):
        raise InputError(
            f"The file of {name} does not say how long its {bins} time bins are. Give flim the "
            "`period` or the `bin_width` in ns, as in --modality COLUMN=flim:period=12.5."
        )
    window = bins * bin_width
    if not period:
        # A card is usually set to a window a little shorter than the period.
        is_usual = stated and 0.6 * USUAL_PERIOD < window < 1.02 * USUAL_PERIOD
        period = USUAL_PERIOD if is_usual else window
    if not (SHORTEST_WINDOW <= window <= LONGEST_WINDOW and window / 4 <= period <= 1e5):
        raise InputError(
            f"The {bins} time bins of {name} would span {window:.3g} ns, with a laser pulse every "
            f"{period:.3g} ns. Give `period` and `bin_width` in ns, such as 12.5 and 0.049."
        )
    return float(bin_width), float(period)
