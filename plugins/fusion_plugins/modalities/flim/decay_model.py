"""Predicts the histogram that a lifetime gives on an instrument. All times are in ns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from fusion import Floats


@dataclass(frozen=True)
class Instrument:
    """The time axis and the instrument response function (IRF) of one decay stack.

    The IRF is a Gaussian, of which a share is delayed by an exponential tail, and another comes
    again as an echo, as in a photomultiplier. A `measured` IRF is convolved with that.
    """

    bins: int
    bin_width: float
    period: float
    """The time between two pulses of the laser."""
    centre: float = 0
    """When the pulse arrives, from the start of the first bin."""
    width: float = 1e-3
    """The standard deviation of the Gaussian."""
    tail: float = 0.1
    tail_share: float = 0
    echo: float = 1
    """The delay of the echo."""
    echo_share: float = 0
    measured: Floats | None = None
    """Weights that sum to 1, one bin apart. The largest lies at `centre`."""
    fits_period: bool = False
    """Whether `period` is in doubt, so that the counts before the pulse are to decide it."""

    def decays(self, lifetimes: ArrayLike) -> Floats:
        """Return the share of each lifetime's photons in each bin, as (lifetimes, bins)."""
        taus = np.asarray(lifetimes, float).reshape(-1, 1)
        kernel = np.ones(1) if self.measured is None else self.measured
        places = np.arange(1 - len(kernel), self.bins + 1) + kernel.argmax()
        edges = places * self.bin_width - self.centre
        shares = self._with_tail(edges, taus)
        if self.echo_share:
            shares += self.echo_share * (self._with_tail(edges - self.echo, taus) - shares)
        if len(kernel) > 1:
            shares = np.array([np.convolve(each, kernel, "valid") for each in shares])
        return shares

    def _with_tail(self, edges: Floats, taus: Floats) -> Floats:
        if not self.tail_share:
            return self._between(edges, taus)
        # Two exponentials in a row are a weighted difference of the two alone.
        taus = np.where(abs(taus - self.tail) < 1e-5, self.tail + 1e-5, taus)
        both = self._between(edges, np.vstack([taus, [self.tail]]))
        shares, tail = both[:-1], both[-1]
        return np.asarray(
            shares + self.tail_share * self.tail / (taus - self.tail) * (shares - tail)
        )

    def _between(self, edges: Floats, taus: Floats) -> Floats:
        """Integrate between the edges a decay that repeats with the laser's period."""
        lead = min(6 * self.width, self.period / 2)
        pulses, since = np.divmod(edges + lead, self.period)
        since = since - lead
        scaled, ratio = since / self.width, self.width / taus
        exponent = ratio**2 / 2 - since / taus
        pending = np.exp(exponent + log_ndtr(scaled - ratio))
        # What earlier pulses have yet to emit is a geometric series.
        earlier = np.exp(np.minimum(exponent - self.period / taus, 0))
        earlier /= -np.expm1(-self.period / taus)
        return np.diff(pulses + ndtr(scaled) - pending - earlier, axis=1)


def semicircle(lifetimes: ArrayLike, period: float) -> tuple[Floats, Floats]:
    """Return the phasor (g, s) of single exponentials, at the frequency of this period."""
    angle = 2 * np.pi / period * np.asarray(lifetimes, float)
    return 1 / (1 + angle**2), angle / (1 + angle**2)
