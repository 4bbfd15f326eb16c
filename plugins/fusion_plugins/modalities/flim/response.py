"""Estimates one shape of the IRF from the decays of a whole cohort, where none was measured.

A slow tail of the IRF looks much like a short lifetime. If each image had its own shape, only the
bright ones would show the tail, and their lifetimes would be shorter for that reason alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusion import Floats, InputError
from fusion_plugins.modalities.flim.decay_model import Instrument
from fusion_plugins.modalities.flim.global_fit import (
    LEAST_GAIN,
    LEAST_GAIN_PER_PHOTON,
    fit_decay,
    shows_decay,
    with_another_lifetime,
    with_free_period,
)
from fusion_plugins.modalities.flim.least_squares import Model, solve, solve_together
from fusion_plugins.modalities.flim.live_bins import find_live_bins
from fusion_plugins.modalities.flim.references import AFTER, BEFORE, FittedIrf

MOST_DECAYS, MOST_LIFETIMES = 12, 3
"""The shape is fitted to so many of the brightest decays, with at most so many lifetimes each."""
WIDEST_PULSE = 0.4
"""A decay may be the IRF itself if it is narrower than this many ns at half its height."""
PARTS: list[dict[str, Any]] = [{"tail": 0.15, "tail_share": 0.3}, {"echo": 1.2, "echo_share": 0.02}]
"""What an IRF may have besides its Gaussian, with the values from which a fit starts."""


@dataclass(frozen=True)
class _JointFit:
    models: Sequence[Model]
    shared: tuple[str, ...] = ()

    @property
    def misfit(self) -> float:
        return sum(model.misfit for model in self.models)

    @property
    def frees_period(self) -> bool:
        return all("period" in model.free for model in self.models)

    def gain_over(self, simpler: "_JointFit") -> float:
        """Return the fall in chi-squared, discounted by what this fit still leaves unexplained."""
        bins = sum(len(model.decay[model.live]) for model in self.models)
        added = sum(len(m.lifetimes) + len(m.free) for m in self.models)
        added -= sum(len(m.lifetimes) + len(m.free) for m in simpler.models)
        gain = simpler.misfit - self.misfit
        if self.frees_period and not simpler.frees_period:
            gain -= LEAST_GAIN_PER_PHOTON * sum(model.decay.sum() for model in self.models)
        return gain / max(1, self.misfit / bins) - 4 * added


def estimate_irf(images: Sequence[Floats]) -> FittedIrf:
    """Return the IRF that best explains the decays of these images, which share a detector.

    It is a Gaussian with any tail and echo that the decays show together. Or it is the decay of
    a structure that answers at once, such as collagen or blood, if that explains the others better.
    An image has a row for each population: the bin width, the period, and then the summed decay.
    """
    decays, pulses = [], []
    for rows in images:
        (step, period), sums = rows[0, :2].tolist(), rows[:, 2:]
        live = find_live_bins(sums.sum(axis=0))
        own = [decay for decay in sums if shows_decay(decay[live])]
        own.sort(key=lambda decay: _width_of(decay[live]))
        if len(own) > 1 and _width_of(own[0][live]) * step < WIDEST_PULSE:
            pulses.append((_without_glow(own.pop(0), np.sum(own, axis=0), step), step))
        decays += [(decay, live, Instrument(len(decay), step, period)) for decay in own]
    decays.sort(key=lambda each: -each[0].sum())
    models = [model for each in decays[:MOST_DECAYS] if (model := fit_decay(*each)).free]
    if not models:  # No decay has a rising edge.
        return FittedIrf()
    fit = _fit_shape(_JointFit(models))
    if pulses:
        counts, step = max(pulses, key=lambda each: each[0].sum())
        pulse = FittedIrf(pulse=counts.round(1).tolist(), bin_width=step)
        if _explains_better(pulse, fit):
            return pulse
    shape = {name: round(getattr(fit.models[0].instrument, name), 4) for name in fit.shared}
    return FittedIrf.model_validate(shape | ({"fits_period": True} if fit.frees_period else {}))


def unless_contradicted(instrument: Instrument, decay: Floats, live: slice) -> Instrument:
    """Drop the cohort's tail and echo if a decay clearly has neither, as from another detector."""
    if not (instrument.tail_share or instrument.echo_share):
        return instrument
    plain = replace(instrument, tail_share=0, echo_share=0)
    shared = fit_decay(decay, live, instrument)
    own = solve(replace(fit_decay(decay, live, plain), variances=shared.variances))
    return plain if _JointFit([own]).gain_over(_JointFit([shared])) > LEAST_GAIN else instrument


def _width_of(counts: Floats) -> int:
    return int(np.count_nonzero(counts > (counts.max() + np.quantile(counts, 0.05)) / 2))


def _without_glow(pulse: Floats, others: Floats, step: float) -> Floats:
    """Take away the fluorescence around an instant structure, which is all there is long after."""
    since = (np.arange(len(pulse)) - pulse.argmax()) * step
    late = (since > AFTER) | (since < -BEFORE)
    return np.asarray(pulse - others * pulse[late].sum() / max(others[late].sum(), 1))


def _fit_shape(fit: _JointFit) -> _JointFit:
    """Add to the fit what helps most, until nothing does."""
    while True:
        best = max(_richer(fit), key=lambda each: each.gain_over(fit), default=fit)
        if best.gain_over(fit) < LEAST_GAIN:
            return fit
        fit = best


def _richer(fit: _JointFit) -> Iterator[_JointFit]:
    """Yield the fits with one thing more: a tail, an echo, another period or a lifetime each."""
    for shape in (part for part in PARTS if part.keys().isdisjoint(fit.shared)):
        shared = (*fit.shared, *shape)
        models = [replace(m, instrument=replace(m.instrument, **shape)) for m in fit.models]
        yield _JointFit(solve_together(models, shared), shared)
    for enrich in (_with_room, with_free_period):
        if any(enrich(model) is not model for model in fit.models):
            models = [solve(enrich(model)) for model in fit.models]
            yield _JointFit(
                solve_together(models, fit.shared) if fit.shared else models, fit.shared
            )


def _with_room(model: Model) -> Model:
    return with_another_lifetime(model) if len(model.lifetimes) < MOST_LIFETIMES else model


def _explains_better(pulse: FittedIrf, fit: _JointFit) -> bool:
    """Tell whether a pulse is the IRF. With a lifetime, it would be too slow for the rest."""
    misfit = 0.0
    for model in fit.models:
        fitted = model.instrument
        try:
            start = pulse.applied_to(Instrument(fitted.bins, fitted.bin_width, fitted.period))
        except InputError:  # It does not fall as quickly as an IRF does.
            return False
        other = replace(fit_decay(model.decay, model.live, start), variances=model.variances)
        misfit += min(solve(other).misfit, solve(_with_room(other)).misfit)
    return misfit < min(fit.misfit, sum(solve(_with_room(m)).misfit for m in fit.models))
