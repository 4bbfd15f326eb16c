"""Measures the information in every combination of views, with controls and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fusion.analysis.information.comparisons import subsets_of
from fusion.analysis.information.spectra import Spectra, Weights, centre_columns
from fusion.errors import InputError
from fusion.interfaces import CurveFit, Floats, Integers, SpectrumMetric, Subset
from fusion.study import Information

FEWEST_UNITS = 4


@dataclass(frozen=True)
class Content:
    table: pd.DataFrame
    """The measures, with one row for each combination of views."""
    spectra: dict[str, Floats]
    fits: dict[str, Floats]
    """The first fitted curve of each combination."""
    redundancy: pd.DataFrame
    """The overlap (CKA), with one row for each pair of views."""


@dataclass(frozen=True)
class _Addition:
    """A combination seen as its best part, the view added to it, and that view's nearest in the
    part.
    """

    base: Subset
    added: int
    nearest: int


class _Scores:
    """Computes the metrics of combinations of views, and caches them."""

    def __init__(self, spectra: Spectra, metrics: Sequence[SpectrumMetric]) -> None:
        self.spectra, self.metrics = spectra, metrics
        self.shares: dict[Subset, Floats] = {}
        self._known: dict[Subset, Floats] = {}

    def of(self, subset: Subset) -> Floats:
        if subset not in self._known:
            self.shares[subset] = self.spectra.of(dict.fromkeys(subset, 1))
            self._known[subset] = self._measure(self.shares[subset])
        return self._known[subset]

    def instead(self, base: Subset, added: int, other: int) -> Floats:
        """Return the metrics of `base` plus `other`, scaled to the variance of the view `added`."""
        if base == (other,) or not self.spectra.variance(other):
            return self.of(base)
        weight = self.spectra.variance(added) / self.spectra.variance(other)
        weights: Weights = dict.fromkeys(base, 1) | {other: (other in base) + weight}
        return self._measure(self.spectra.of(weights))

    def gain(self, subset: Subset, step: _Addition, controls: bool) -> tuple[Floats, Floats]:
        """Return what a duplicate view scores, and the gain over the better of that and the
        base.
        """
        base = self.of(step.base)
        duplicate = self.instead(step.base, step.added, step.nearest) if controls else base
        gain = self.of(subset) - np.fmax(base, duplicate)
        return duplicate, np.where(np.abs(gain) < 1e-6, 0, gain)

    def _measure(self, shares: Floats) -> Floats:
        undefined = np.isnan(shares[0])
        return np.array([np.nan if undefined else m.measure(shares) for m in self.metrics], float)


def content_of(
    views: Mapping[str, Floats],
    units: Integers,
    metrics: Mapping[str, SpectrumMetric],
    settings: Information,
) -> Content:
    """Measure every combination of `views`.

    `units` numbers the rows from 0, with the same number for rows that are resampled together.
    """
    names, subsets = list(views), subsets_of(len(views))
    blocks = [centre_columns(values, settings.standardise) for values in views.values()]
    widths = [block.shape[1] for block in blocks]
    if not all(widths):
        raise InputError(f"No feature of {names[widths.index(0)]} varies. Leave that view out.")
    spectra = Spectra(blocks, max(2, min(len(units) - 1, sum(widths))))
    scores = _Scores(spectra, list(metrics.values()))
    cka = {pair: spectra.cka(*pair) for pair in combinations(range(len(names)), 2)}
    steps = {subset: _addition(subset, scores, cka) for subset in subsets if len(subset) > 1}
    rng = np.random.default_rng(settings.seed)
    noise = {}
    for width in dict.fromkeys(widths if settings.controls else ()):
        noise[width] = len(spectra.views)
        spectra.views.append(centre_columns(rng.normal(size=(len(units), width)), True))
    margins = _margins(list(views.values()), units, scores, steps, settings)

    def named(subset: Subset) -> str:
        return "+".join(names[view] for view in subset)

    rows, fits = [], dict[str, Floats]()
    for at, subset in enumerate(subsets):
        value, (margin, gain_margin) = scores.of(subset), margins[at]
        row: dict[str, Any] = {"views": named(subset), "features": sum(widths[v] for v in subset)}
        row |= {"base": "", "added": "", "cka": np.nan}
        duplicate, gain, base, added = value, value * np.nan, tuple[int, ...](), subset[0]
        if step := steps.get(subset):
            base, added = step.base, step.added
            duplicate, gain = scores.gain(subset, step, settings.controls)
            row |= {"base": named(base), "added": names[added]}
            row["cka"] = cka[_pair(added, step.nearest)]
        parts = {"": value, "_low": value - margin, "_high": value + margin, "_gain": gain}
        parts |= {"_gain_low": gain - gain_margin, "_gain_high": gain + gain_margin}
        if settings.controls:
            parts["_duplicate"] = duplicate
            parts["_noise"] = scores.instead(base, added, noise[widths[added]])
        for number, (name, metric) in enumerate(metrics.items()):
            row |= {name + suffix: values[number] for suffix, values in parts.items()}
            for end in (f"{name}_low", f"{name}_high"):
                row[end] = np.clip(row[end], *metric.limits)
            if isinstance(metric, CurveFit) and (fitted := metric.fit(scores.shares[subset])):
                row |= {f"{name}_{key}": each for key, each in fitted[0].items()}
                fits.setdefault(named(subset), fitted[1])
        rows.append(row)
    pairs = [(names[one], names[other], value) for (one, other), value in cka.items()]
    return Content(
        pd.DataFrame(rows),
        {named(subset): scores.shares[subset] for subset in subsets},
        fits,
        pd.DataFrame(pairs, columns=["view", "other", "cka"]),
    )


def _pair(one: int, other: int) -> tuple[int, int]:
    return min(one, other), max(one, other)


def _addition(subset: Subset, scores: _Scores, cka: Mapping[tuple[int, int], float]) -> _Addition:
    parts = {added: tuple(view for view in subset if view != added) for added in reversed(subset)}
    added = max(
        parts, key=lambda view: np.nan_to_num(scores.of(parts[view])[0], nan=-np.inf).round(9)
    )
    nearest = max(parts[added], key=lambda view: np.nan_to_num(cka[_pair(view, added)]))
    return _Addition(parts[added], added, nearest)


def _margins(
    views: Sequence[Floats],
    units: Integers,
    whole: _Scores,
    steps: Mapping[Subset, _Addition],
    settings: Information,
) -> Floats:
    """Return the half-widths of the 95% intervals, as (subsets, value and gain, metrics).

    A bootstrap repeats rows, which steepens a spectrum. Halves drawn without replacement repeat
    none, and vary about their own mean as cohorts of the full size vary about theirs. They are
    steeper too, so only their spread is used, enlarged for a measure that grows with the rows.
    """
    from scipy.special import stdtrit

    subsets, count = subsets_of(len(views)), int(units.max()) + 1
    draws = np.full((settings.resamples, len(subsets), 2, len(whole.metrics)), np.nan)
    if not settings.resamples or count < FEWEST_UNITS:
        return np.full(draws.shape[1:], np.nan)
    rng, half = np.random.default_rng([settings.seed, 1]), count // 2
    for draw in draws:
        rows = np.isin(units, rng.choice(count, half, replace=False))
        blocks = [centre_columns(values[rows], settings.standardise) for values in views]
        scores = _Scores(Spectra(blocks, whole.spectra.length), whole.metrics)
        for at, subset in enumerate(subsets):
            draw[at, 0] = scores.of(subset)
            if subset in steps:
                draw[at, 1] = scores.gain(subset, steps[subset], settings.controls)[1]
    values, usual = np.array([whole.of(subset) for subset in subsets]), draws[:, :, 0].mean(axis=0)
    growth = np.divide(values, usual, out=np.ones_like(values), where=usual != 0).clip(1, 2)
    error = draws.std(axis=0, ddof=1) * growth[:, None] * np.sqrt(half / (count - half))
    freedom = 1 / (1 / (count - 1) + 1 / (settings.resamples - 1))
    return np.asarray(stdtrit(freedom, 0.975) * error)
