"""Generalised linear models, fitted only for their likelihood.

Under separation the coefficients have no finite best value, but the deviance has a limit, which
the fits reach. So likelihood ratios stay meaningful where Wald tests do not.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from fusion import Floats
from fusion.hazards import PartialLikelihood

LinkFamily = Literal["logistic", "ordinal", "linear", "cox"]


class Fit(NamedTuple):
    deviance: float
    """Minus twice the log-likelihood."""
    parameters: int
    slope: float
    """The coefficient of the last term. Only its sign is meaningful."""


def fit(family: LinkFamily, truth: Floats, shared: Floats, terms: Floats) -> Fit:
    """Fit a model with an intercept, the columns of `shared`, and `terms`.

    `truth` is (rows, classes) with every class present, one column of values, or durations and
    events. `terms` is (rows, outputs, count). A logistic model has an output for each class: a term
    has one slope for all of them, and a shared column one for each. The others have one output.
    """
    shared = _basis(shared - shared.mean(axis=0))
    rows, classes = truth.shape
    if family == "logistic":
        own = np.kron(np.column_stack([np.ones(rows), shared]), np.eye(classes)[:, 1:])
        contrasts = (terms - terms[:, :1]).reshape(len(own), terms.shape[2])
        columns = np.hstack([own, contrasts])
    else:
        columns = np.hstack([shared, terms[:, 0] - terms[:, 0].mean(axis=0)])
    design = _basis(columns)
    solve = {"logistic": _logistic, "ordinal": _ordinal, "linear": _linear, "cox": _cox}[family]
    deviance, slopes = solve(truth, design)
    slope = np.linalg.lstsq(columns, design @ slopes)[0][-1] if design.size else 0
    intercepts = {"logistic": 0, "ordinal": classes - 1, "linear": 1, "cox": 0}[family]
    return Fit(deviance, design.shape[1] + intercepts, float(slope))


def _basis(columns: Floats) -> Floats:
    """Return orthogonal columns with the same span and a mean square of 1."""
    lengths = np.linalg.norm(columns, axis=0)
    axes, sizes, _ = np.linalg.svd(columns / np.where(lengths > 1e-9, lengths, np.inf), False)
    return np.asarray(axes[:, sizes > 1e-7] * np.sqrt(len(columns)))


def _linear(truth: Floats, design: Floats) -> tuple[float, Floats]:
    values = truth[:, 0] - truth.mean()
    slopes = design.T @ values / len(values)
    variance = max(np.mean((values - design @ slopes) ** 2), 1e-12 * values.var())
    return float(len(values) * (np.log(2 * np.pi * variance) + 1)), slopes


def _cox(truth: Floats, design: Floats) -> tuple[float, Floats]:
    """Fit proportional hazards by the partial likelihood, which has no intercept."""
    likelihood = PartialLikelihood(truth)
    slopes = likelihood.maximise(design, np.zeros((1, design.shape[1])))
    return 2 * float(likelihood.expand(slopes @ likelihood.columns_of(design)).loss[0]), slopes[0]


def _logistic(truth: Floats, design: Floats) -> tuple[float, Floats]:
    def loss(slopes: Floats) -> tuple[float, Floats]:
        logs = log_softmax((design @ slopes).reshape(truth.shape), axis=1)
        return -float(np.sum(truth * logs)), (np.exp(logs) - truth).ravel() @ design

    return _minimise(loss, np.zeros(design.shape[1]))


def _ordinal(truth: Floats, design: Floats) -> tuple[float, Floats]:
    """Fit proportional odds. The cuts are coded as the first cut and the logs of the steps."""
    stage, count = truth.argmax(axis=1), truth.shape[1] - 1

    def loss(point: Floats) -> tuple[float, Floats]:
        steps = np.exp(point[1:count].clip(-30, 30))
        cuts = np.r_[-np.inf, point[0] + np.r_[0, steps.cumsum()], np.inf]
        linear = design @ point[count:]
        low, high = cuts[stage] - linear, cuts[stage + 1] - linear
        width = np.r_[np.inf, steps, np.inf][stage]
        logs = log_expit(high) + log_expit(-low) + np.log(-np.expm1(-width))
        by_place = expit(-high) - expit(low)
        by_width = expit(-high) - np.exp(-width) / np.expm1(-width)
        later = np.bincount(stage, by_place)[::-1].cumsum()[::-1]
        by_step = (later[2:] + np.bincount(stage, by_width)[1:-1]) * steps
        return -float(logs.sum()), -np.r_[later[0], by_step, -by_place @ design]

    deviance, point = _minimise(loss, np.zeros(count + design.shape[1]))
    return deviance, point[count:]


def _minimise(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats
) -> tuple[float, Floats]:
    from scipy.optimize import minimize

    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-13, "maxcor": 30}
    )
    return 2 * float(found.fun), found.x
