"""Fits the summed decay of many pixels, which shows its IRF, its background and its lifetimes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fusion import Floats
from fusion_plugins.modalities.flim.decay_model import Instrument
from fusion_plugins.modalities.flim.least_squares import Model, solve

MOST_COMPONENTS = 4
FOOT, FOOT_VARIANCE = 0.6, 0.3
"""For this many ns before the pulse, the variance is raised by this share of the peak's."""
MEASURED_VARIANCE = 0.05
LEAST_GAIN, LEAST_GAIN_PER_PHOTON = 14, 2e-5
"""A richer model must lower chi-squared by both. The first rules out chance. The second rules out
detail that only a bright image shows, so that bright and dim images get the same model."""
UNUSUAL = 1e-3
"""What a third lifetime or another period must gain besides, for each photon. Both are hard to tell
from background, and would otherwise come and go by chance."""


@dataclass(frozen=True)
class GlobalFit:
    """One decay, as a sum of exponentials over a constant background."""

    instrument: Instrument
    live: slice
    lifetimes: Floats
    photons: Floats
    """Each lifetime's photons in a whole period."""
    background: float
    """The counts in each bin that do not follow the laser."""

    @classmethod
    def of(cls, model: Model) -> "GlobalFit":
        amounts = model.amounts()[0]
        return cls(model.instrument, model.live, model.lifetimes, amounts[:-1], amounts[-1])

    @property
    def decay(self) -> Floats:
        """The fitted counts in every bin."""
        return self.photons @ self.instrument.decays(self.lifetimes) + self.background


def shows_decay(counts: Floats) -> bool:
    """Tell whether counts rise above their lowest level by more than noise would."""
    parts = np.array([each.mean() for each in np.array_split(counts, min(16, len(counts)))])
    return bool(np.ptp(parts) > 8 * np.sqrt(parts.max() * len(parts) / len(counts)))


def fit_decay(decay: Floats, live: slice, start: Instrument) -> Model:
    """Fit the simplest model that explains a decay.

    Parameters
    ----------
    decay : ndarray of shape (bins,)
        Photon counts.
    live : slice
        The bins to fit.
    start : Instrument
        The time axis and the shape of the IRF, whose shift and blur are fitted. The period is
        corrected if the counts before the pulse contradict it.
    """
    instrument, free = _place_pulse(decay, live, start)
    fall = np.count_nonzero(decay[live] > decay.max() / np.e) * instrument.bin_width
    variances = variance_of(decay, instrument)
    model = _search(Model(decay, live, variances, instrument, np.array([fall]), free))
    # Weights from the counts favour bins that are low by chance, and those from a fit do not.
    return solve(replace(model, variances=variance_of(GlobalFit.of(model).decay, model.instrument)))


def variance_of(decay: Floats, instrument: Instrument) -> Floats:
    """Return the variance to assume in each bin.

    It is Poisson's, and more at the foot of the rising edge, whose shape no simple IRF gets right.
    A measured IRF adds its own noise.
    """
    times = (np.arange(len(decay)) + 0.5) * instrument.bin_width
    is_foot = (instrument.centre - times) % instrument.period < FOOT
    shares = FOOT_VARIANCE * is_foot + MEASURED_VARIANCE * (instrument.measured is not None)
    return np.asarray(np.maximum(decay, 1) + shares * decay.max())


def _search(start: Model) -> Model:
    """Add to a model what helps most, until nothing does."""
    model, photons = solve(start), start.decay.sum()
    least_gain = max(LEAST_GAIN, LEAST_GAIN_PER_PHOTON * photons)

    def cost(model: Model) -> float:
        unusual = max(len(model.lifetimes) - 2, 0) + ("period" in model.free)
        return float(model.misfit + unusual * UNUSUAL * photons)

    while model.misfit > least_gain:
        best = min(map(solve, _richer(model)), key=cost, default=model)
        if cost(model) - cost(best) < least_gain:
            break
        model = best
    while len(model.lifetimes) > 1:  # A lifetime may have stood in for another period.
        simpler = solve(replace(model, lifetimes=model.lifetimes[1:]))
        if cost(simpler) - cost(model) > least_gain:
            break
        model = simpler
    return model


def _place_pulse(
    decay: Floats, live: slice, instrument: Instrument
) -> tuple[Instrument, tuple[str, ...]]:
    """Place the pulse at the rising edge, and name the fields that the decay can show."""
    counts, step = decay[live], instrument.bin_width
    peak, floor = int(counts.argmax()), float(np.quantile(counts, 0.05))
    if counts[0] >= 0.9 * counts[peak] and counts[-1] < counts[-3:].min() + 0.1 * counts[peak]:
        # There is no rising edge, so the pulse is taken to be instant, at the first bin's start.
        return Instrument(len(decay), step, instrument.period, live.start * step, step / 100), ()
    before = np.roll(counts, -peak - 1)[::-1]
    rise = int(np.argmax(before < (counts[peak] + floor) / 2))
    centre = (live.start + peak + 1 - rise) * step
    width = max(0.05 if instrument.measured is None else 0, step / 2)
    free = ("centre", "width", "period") if instrument.fits_period else ("centre", "width")
    return replace(instrument, centre=centre, width=width), free


def with_another_lifetime(model: Model) -> Model:
    """Return a start for a fit of one lifetime more."""
    lifetimes = model.lifetimes
    spread = np.geomspace(min(lifetimes[0], 1) / 2, lifetimes[-1] * 1.5, len(lifetimes) + 1)
    return replace(model, lifetimes=spread)


def with_free_period(model: Model) -> Model:
    """Return the model with its period to be fitted too, if its decay has a rising edge."""
    can_show = model.free and "period" not in model.free
    return replace(model, free=(*model.free, "period")) if can_show else model


def _richer(model: Model) -> Iterator[Model]:
    """Yield the models with one thing more: a lifetime or another period."""
    if len(model.lifetimes) < MOST_COMPONENTS:
        yield with_another_lifetime(model)
    if (freed := with_free_period(model)) is not model:
        yield freed
