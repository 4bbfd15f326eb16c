"""Fits the summed decay of many pixels, which shows its IRF, its background and its lifetimes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares, nnls

from fusion import Floats
from fusion_plugins.modalities.flim.decay_model import Instrument

SHORTEST, LONGEST = 0.1, 15.0
"""The lifetimes that are looked for, in ns. In a long window, they reach half of it."""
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

    @property
    def decay(self) -> Floats:
        """The fitted counts in every bin."""
        return self.photons @ self.instrument.decays(self.lifetimes) + self.background


@dataclass(frozen=True)
class _Model:
    instrument: Instrument
    lifetimes: Floats
    free: tuple[str, ...]
    """The fields of the instrument that are fitted."""
    misfit: float = np.inf
    """Chi-squared."""


def shows_decay(counts: Floats) -> bool:
    """Tell whether counts rise above their lowest level by more than noise would."""
    parts = np.array([each.mean() for each in np.array_split(counts, min(16, len(counts)))])
    return bool(np.ptp(parts) > 8 * np.sqrt(parts.max() * len(parts) / len(counts)))


def fit_decay(decay: Floats, live: slice, start: Instrument) -> GlobalFit:
    """Fit the simplest model that explains a decay.

    Parameters
    ----------
    decay : ndarray of shape (bins,)
        Photon counts.
    live : slice
        The bins to fit.
    start : Instrument
        The time axis, and any measured IRF, whose shift and blur are still fitted. The period is
        corrected if the counts before the pulse contradict it.
    """
    instrument, free = _place_pulse(decay, live, start)
    problem = _Problem(decay, live, variance_of(decay, instrument)[live] ** -0.5)
    fall = np.count_nonzero(decay[live] > decay.max() / np.e) * instrument.bin_width
    model = _search(problem, _Model(instrument, np.array([fall]), free))
    # Weights from the counts favour bins that are low by chance, and those from a fit do not.
    variances = variance_of(problem.result(model).decay, model.instrument)
    problem = replace(problem, weights=variances[live] ** -0.5)
    return problem.result(problem.solve(model))


def variance_of(decay: Floats, instrument: Instrument) -> Floats:
    """Return the variance to assume in each bin.

    It is Poisson's, and more at the foot of the rising edge, whose shape no simple IRF gets right.
    A measured IRF adds its own noise.
    """
    times = (np.arange(len(decay)) + 0.5) * instrument.bin_width
    is_foot = (instrument.centre - times) % instrument.period < FOOT
    shares = FOOT_VARIANCE * is_foot + MEASURED_VARIANCE * (instrument.measured is not None)
    return np.asarray(np.maximum(decay, 1) + shares * decay.max())


def _search(problem: "_Problem", start: _Model) -> _Model:
    """Add to a model what helps most, until nothing does."""
    model, photons = problem.solve(start), problem.decay.sum()
    least_gain = max(LEAST_GAIN, LEAST_GAIN_PER_PHOTON * photons)

    def cost(model: _Model) -> float:
        unusual = max(len(model.lifetimes) - 2, 0) + ("period" in model.free)
        return float(model.misfit + unusual * UNUSUAL * photons)

    while model.misfit > least_gain:
        best = min(map(problem.solve, _richer(model)), key=cost, default=model)
        if cost(model) - cost(best) < least_gain:
            break
        model = best
    while len(model.lifetimes) > 1:  # A lifetime may have stood in for a part of the IRF.
        simpler = problem.solve(replace(model, lifetimes=model.lifetimes[1:]))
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
        return replace(instrument, centre=live.start * step, width=step / 100, measured=None), ()
    before = np.roll(counts, -peak - 1)[::-1]
    rise = int(np.argmax(before < (counts[peak] + floor) / 2))
    centre = (live.start + peak + 1 - rise) * step
    width = max(0.05 if instrument.measured is None else 0, step / 2)
    return replace(instrument, centre=centre, width=width), ("centre", "width")


def _richer(model: _Model) -> Iterator[_Model]:
    """Yield the models with one thing more: a lifetime, a tail, an echo or another period."""
    instrument, lifetimes, free = model.instrument, model.lifetimes, model.free
    if len(lifetimes) < MOST_COMPONENTS:
        spread = np.geomspace(min(lifetimes[0], 1) / 2, lifetimes[-1] * 1.5, len(lifetimes) + 1)
        yield _Model(instrument, spread, free)
    has_free_shape = "width" in free and instrument.measured is None
    if has_free_shape and "tail" not in free:
        tailed = replace(instrument, tail=0.12, tail_share=0.4, centre=instrument.centre - 0.03)
        yield _Model(tailed, lifetimes, (*free, "tail", "tail_share"))
    if has_free_shape and "echo" not in free:
        for delay, share in ((2 * instrument.width, 0.2), (1.2, 0.02)):
            echoed = replace(instrument, echo=delay, echo_share=share)
            yield _Model(echoed, lifetimes, (*free, "echo", "echo_share"))
    if free and "period" not in free:
        yield _Model(instrument, lifetimes, (*free, "period"))


@dataclass(frozen=True)
class _Problem:
    """Weighted least squares, in which the amounts are solved for at each step."""

    decay: Floats
    live: slice
    weights: Floats

    def solve(self, model: _Model) -> _Model:
        """Fit the lifetimes and the free fields of the instrument, starting from the model's."""
        instrument, free, count = model.instrument, model.free, len(model.lifetimes)
        step, window = instrument.bin_width, instrument.bins * instrument.bin_width
        limits = {
            "centre": (instrument.centre - 0.4 - step, instrument.centre + 0.4 + step),
            "width": (step / 50, max(1.0, step)),
            "tail": (0.03, 0.4),
            "tail_share": (0, 1),
            "echo": (0.05, 3),
            "echo_share": (0, 0.4),
            "period": (min(instrument.period, len(self.weights) * step), 20 * window),
        }
        logs = tuple(np.log([SHORTEST, max(LONGEST, window / 2)]))
        low, high = np.transpose([*(limits[name] for name in free), *[logs] * count])
        start = [*(getattr(instrument, name) for name in free), *np.log(model.lifetimes)]

        def unpack(values: Floats) -> _Model:
            fields = dict(zip(free, values.tolist(), strict=False))
            return _Model(replace(instrument, **fields), np.exp(values[len(free) :]), free)

        def residuals(values: Floats) -> Floats:
            return self._amounts(unpack(values))[1]

        found = least_squares(
            residuals,
            np.clip(start, low, high),
            bounds=(low, high),
            x_scale=[{"period": 10, "tail_share": 1}.get(name, 0.1) for name in free] + [1] * count,
            ftol=1e-3,
            max_nfev=30,
        )
        model = unpack(found.x)
        return replace(model, lifetimes=np.sort(model.lifetimes), misfit=2 * found.cost)

    def result(self, model: _Model) -> GlobalFit:
        amounts = self._amounts(model)[0]
        return GlobalFit(model.instrument, self.live, model.lifetimes, amounts[:-1], amounts[-1])

    def _amounts(self, model: _Model) -> tuple[Floats, Floats]:
        """Return the best amounts of the lifetimes and the background, and the residuals."""
        instrument = model.instrument
        shapes = np.vstack([instrument.decays(model.lifetimes), np.ones(instrument.bins)])
        design = (shapes[:, self.live] * self.weights).T
        target = self.decay[self.live] * self.weights
        amounts = nnls(design, target, maxiter=200)[0]
        return amounts, design @ amounts - target
