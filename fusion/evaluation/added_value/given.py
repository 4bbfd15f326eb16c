"""Models the label from the given views, and whitens what they leave unexplained.

The label is a few unpenalised terms, plus a random function with one of the given views' kernels,
plus noise. A kernel alone shrinks every direction evenly, and so leaves part of one strong effect
behind. But each unpenalised term costs power, so it has to earn its place.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fusion.evaluation.added_value.algebra import (
    TINY,
    axes_of,
    sums_of_squares,
    unit_length,
    without,
)
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.kernels import Kernel
from fusion.evaluation.added_value.terms import most_terms, strongest
from fusion.interfaces import Floats

ADDED_AXES = 3
CLEAR_BEND = 8.0
"""The chi-squared at which the label is taken to level off."""
COST_OF_CURVES = 1.0
"""The gain in log likelihood that the Gaussian kernel needs over the linear one."""
COST_OF_TERMS = 1.5
"""What chosen terms must gain, as a multiple of the extended Bayesian information criterion."""


@dataclass(frozen=True)
class LabelModel:
    """A fitted model of the label. Calling it whitens values, and takes its `terms` out."""

    kernel: Kernel
    noise_share: Floats
    terms: Floats
    """The unpenalised terms."""
    likelihood: float

    @classmethod
    def fit(cls, kernel: Kernel, terms: Floats, contrast: Contrast, freedom: int) -> LabelModel:
        """Choose the ratio of kernel to noise by restricted likelihood. `terms` are orthonormal."""
        shares, count = kernel.noise_shares, terms.shape[1]
        label = without(terms, contrast.label)
        on_label, on_terms = kernel.axes.T @ label, kernel.axes.T @ terms
        explained = (1 - shares)[:, None, :] * on_terms.T
        gram, cross = np.eye(count) - explained @ on_terms, explained @ on_label
        total = np.square(label).sum()
        noise = total - (1 - shares) @ np.square(on_label).sum(axis=1)
        noise -= (cross * np.linalg.solve(gram, cross)).sum(axis=(1, 2))
        noise = np.maximum(noise, TINY * np.square(contrast.label).sum())
        volume = kernel.log_volumes - np.linalg.slogdet(gram)[1]
        likelihoods = ((volume - freedom * np.log(noise)) / 2).round(9)
        share = shares[likelihoods.argmax(), :, None]
        return cls(kernel, share, terms, float(likelihoods.max()))

    @cached_property
    def whitened_terms(self) -> Floats:
        """Orthonormal axes for the whitened `terms`."""
        return np.linalg.qr(self.kernel.shrink(self.terms, np.sqrt(self.noise_share)))[0]

    def __call__(self, values: Floats) -> Floats:
        return without(self.whitened_terms, self.kernel.shrink(values, np.sqrt(self.noise_share)))

    def fitted(self, label: Floats) -> Floats:
        return label - self.kernel.shrink(self(label), np.sqrt(self.noise_share))

    def prior(self) -> tuple[Floats, Floats]:
        """Return the model as a ridge regression: its orthonormal columns, and their penalties."""
        share = self.noise_share[:, 0]
        used = share < 1 - TINY
        penalties = [np.zeros(self.terms.shape[1]), share[used] / (1 - share[used])]
        return np.hstack([self.terms, self.kernel.axes[:, used]]), np.concatenate(penalties)

    @property
    def spent(self) -> float:
        """The effective number of parameters."""
        return float(self.terms.shape[1] + (1 - self.noise_share).sum())


def model_label(
    curves: Floats,
    unpenalised: Floats,
    kernels: tuple[Kernel, Kernel],
    added: Floats,
    contrast: Contrast,
) -> LabelModel:
    """Return the likeliest model of the label, from the given views' curves and kernels.

    The `unpenalised` axes are always among its terms. `added` are the added views' leading axes.
    """
    terms = curves.reshape(len(curves), curves.shape[1] * curves.shape[2])
    most, choose = most_terms(contrast), partial(strongest, terms, squares=sums_of_squares(terms))
    shared = _with_shared_terms(choose, added, unpenalised, contrast.freedom, most)
    freedom = contrast.freedom - shared.shape[1]
    chosen = choose(contrast.label, shared, freedom, most)
    options = [shared, np.hstack([shared, chosen])] if chosen.size else [shared]
    choice = np.log(max(curves.shape[1], 1)) / len(axes_of(contrast.label)[1])
    cost = COST_OF_TERMS * (np.log(freedom) / 2 + choice)

    def merit(model: LabelModel) -> float:
        return float(model.likelihood - cost * model.terms.shape[1])

    linear, curved = (
        max((LabelModel.fit(kernel, each, contrast, freedom) for each in options), key=merit)
        for kernel in kernels
    )
    best = curved if merit(curved) > merit(linear) + COST_OF_CURVES else linear
    return _saturating(best, linear, contrast)


def _with_shared_terms(
    choose: Callable[..., Floats], added: Floats, unpenalised: Floats, freedom: int, most: int
) -> Floats:
    """Add to `unpenalised` the given terms that follow the added views' leading axes.

    This is the second half of double selection (Belloni et al. 2014, doi:10.1093/restud/rdt044),
    and ignores the label. `choose` is `strongest` for the given terms.
    """
    used = unpenalised
    for axis in added.T[:ADDED_AXES]:
        room = min(2, most + unpenalised.shape[1] - used.shape[1])
        used = np.hstack([used, choose(axis[:, None], used, freedom - used.shape[1], room)])
    return used


def _saturating(best: LabelModel, linear: LabelModel, contrast: Contrast) -> LabelModel:
    """Let the label level off along the linear fit, as a class does, if it clearly does so."""
    label, freedom = contrast.label, contrast.freedom - round(linear.spent)
    # A fit with many parameters has seen the noise, and any function of it would hide the label.
    if not 1 < linear.spent < contrast.freedom / 5:
        return best
    index = unit_length(linear.fitted(label)) * np.sqrt(len(label))
    bent = np.tanh(1.5 * index)
    straight = axes_of(unit_length(np.hstack([linear.terms, index])))[0]
    more = strongest(contrast.settle(bent), label, straight, freedom, label.shape[1])
    gained = np.square(more.T @ label).sum() / max(np.square(without(straight, label)).sum(), TINY)
    if gained * freedom < CLEAR_BEND:
        return best
    # The direction of the fit is uncertain, which matters where the curve is steep.
    slope = 3 * (1 - np.square(bent)).mean(axis=1, keepdims=True)
    tangents = contrast.settle(slope * linear.kernel.factor)
    kernel = Kernel.of(np.hstack([best.kernel.factor, tangents]))
    terms = axes_of(np.hstack([best.terms, more]))[0]
    return LabelModel.fit(kernel, terms, contrast, contrast.freedom - terms.shape[1])
