"""Fits exponentials and an IRF to one decay, or to several that share parts of the IRF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.optimize import least_squares, nnls

from fusion import Floats
from fusion_plugins.modalities.flim.decay_model import Instrument

SHORTEST, LONGEST = 0.1, 15.0
"""The lifetimes that are looked for, in ns. In a long window, they reach half of it."""
SCALES = {"period": 10, "tail_share": 1, "lifetime": 1}
"""The size of a fair step in each value, if it is not 0.1. Lifetimes are fitted as logarithms."""


@dataclass(frozen=True)
class Model:
    """A decay, and the instrument and the lifetimes that are to explain it."""

    decay: Floats
    live: slice
    """The bins to fit."""
    variances: Floats
    instrument: Instrument
    lifetimes: Floats
    free: tuple[str, ...]
    """The fields of the instrument that are fitted."""
    misfit: float = np.inf
    """Chi-squared."""

    def amounts(self) -> tuple[Floats, Floats]:
        """Return the best amounts of the lifetimes and the background, and the residuals."""
        shapes = np.vstack([self.instrument.decays(self.lifetimes), np.ones(len(self.decay))])
        weights = self.variances[self.live] ** -0.5
        design, target = (shapes[:, self.live] * weights).T, self.decay[self.live] * weights
        amounts = nnls(design, target, maxiter=200)[0]
        return amounts, design @ amounts - target

    def limits(self, name: str) -> tuple[float, float]:
        """Return the range of a field of the instrument, or of the logarithm of a "lifetime"."""
        instrument = self.instrument
        step, window = instrument.bin_width, instrument.bins * instrument.bin_width
        return {
            "centre": (instrument.centre - 0.4 - step, instrument.centre + 0.4 + step),
            "width": (step / 50, max(1.0, step)),
            "tail": (0.03, 0.4),
            "tail_share": (0, 1),
            "echo": (0.05, 3),
            "echo_share": (0, 0.4),
            "period": (min(instrument.period, len(self.decay[self.live]) * step), 20 * window),
            "lifetime": (np.log(SHORTEST), np.log(max(LONGEST, window / 2))),
        }[name]


def solve(model: Model) -> Model:
    """Fit the lifetimes and the free fields of the instrument, starting from the model's."""
    return solve_together([model], ())[0]


def solve_together(models: Sequence[Model], shared: Sequence[str]) -> list[Model]:
    """Fit several models, whose instruments have one value for each of the `shared` fields."""
    unknowns = [(models[0], name, getattr(models[0].instrument, name)) for name in shared]
    for model in models:
        unknowns += [(model, name, getattr(model.instrument, name)) for name in model.free]
        unknowns += [(model, "lifetime", each) for each in np.log(model.lifetimes)]
    sizes = (len(model.free) + len(model.lifetimes) for model in models)
    spans = list(pairwise(accumulate(sizes, initial=len(shared))))

    @cache  # A step in one model's own value leaves the other models as they were.
    def trial(number: int, values: tuple[float, ...]) -> tuple[Model, Floats]:
        model = models[number]
        fields: dict[str, Any] = dict(zip((*shared, *model.free), values, strict=False))
        instrument = replace(model.instrument, **fields)
        model = replace(model, instrument=instrument, lifetimes=np.exp(values[len(fields) :]))
        return model, model.amounts()[1]

    def trials(values: Floats) -> list[tuple[Model, Floats]]:
        plain = values.tolist()
        return [
            trial(number, (*plain[: len(shared)], *plain[start:stop]))
            for number, (start, stop) in enumerate(spans)
        ]

    def all_residuals(values: Floats) -> Floats:
        return np.concatenate([residuals for _, residuals in trials(values)])

    low, high = np.transpose([model.limits(name) for model, name, _ in unknowns])
    found = least_squares(
        all_residuals,
        np.clip([start for *_, start in unknowns], low, high),
        bounds=(low, high),
        x_scale=[SCALES.get(name, 0.1) for _, name, _ in unknowns],
        ftol=1e-3 / len(models),
        max_nfev=30,
    )
    return [
        replace(model, lifetimes=np.sort(model.lifetimes), misfit=float(residuals @ residuals))
        for model, residuals in trials(found.x)
    ]
