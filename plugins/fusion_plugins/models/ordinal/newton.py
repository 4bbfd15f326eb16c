"""Newton's method for the cumulative logit likelihood.

With u and l a row's upper and lower thresholds less its linear predictor, and F the logistic
function, its probability F(u) - F(l) equals F(u) F(-l) (1 - exp(l - u)). So the loss is two
logistic terms and one in the gap between thresholds: it is convex, and nothing cancels.
"""

import math

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

_TOLERANCE, _JITTER, _MOST_STEPS = 1e-10, 1e-9, 60


@kernel
def minimise(x: Floats, stage: Integers, weight: Floats, penalty: float, point: Floats) -> float:
    """Move `point` in place to where the loss is least, and return that loss.

    `point` holds the columns' weights and then the thresholds.
    The loss is minus the log-likelihood, plus half of `penalty` times the squared weights.
    """
    size = len(point)
    slope, curvature, step = np.empty(size), np.empty((size, size)), np.empty(size)
    loss = _expand(x, stage, weight, penalty, point, slope, curvature)
    for _ in range(_MOST_STEPS):
        if not _solve(curvature, slope, step) > _TOLERANCE:
            break
        start, before, length = point.copy(), loss, 1.0
        while True:
            for at in range(size):
                point[at] = start[at] - length * step[at]
            loss = _expand(x, stage, weight, penalty, point, slope, curvature)
            if loss <= before or length == 0:
                break
            length = length / 2 if length > 1e-9 else 0.0
        if not loss < before:
            break
    return loss


@kernel
def _expand(
    x: Floats,
    stage: Integers,
    weight: Floats,
    penalty: float,
    point: Floats,
    slope: Floats,
    curvature: Floats,
) -> float:
    """Return the loss at `point`, and fill in the gradient and the Hessian's lower triangle."""
    rows, terms = x.shape
    size, loss = len(point), 0.0
    slope.fill(0)
    curvature.fill(0)
    between = np.zeros(size + 1)
    for row in range(rows):
        linear, pull, bend = 0.0, 0.0, 0.0
        for a in range(terms):
            linear += x[row, a] * point[a]
        upper = terms + stage[row]
        between[upper] += weight[row]
        for cut in range(max(upper - 1, terms), min(upper + 1, size)):
            sign = 1.0 if cut == upper else -1.0
            margin = sign * (point[cut] - linear)
            odds = math.exp(-abs(margin))
            loss += weight[row] * (math.log1p(odds) - min(margin, 0.0))
            miss = sign * weight[row] * (odds if margin > 0 else 1.0) / (1 + odds)
            variance = weight[row] * odds / ((1 + odds) * (1 + odds))
            pull += miss
            bend += variance
            slope[cut] -= miss
            curvature[cut, cut] += variance
            for a in range(terms):
                curvature[cut, a] -= variance * x[row, a]
        for a in range(terms):
            slope[a] += pull * x[row, a]
            scaled = bend * x[row, a]
            for b in range(a + 1):
                curvature[a, b] += scaled * x[row, b]
    for a in range(terms):
        loss += penalty * point[a] * point[a] / 2
        slope[a] += penalty * point[a]
        curvature[a, a] += penalty
    for cut in range(terms + 1, size):
        gap = point[cut] - point[cut - 1]
        if gap <= 0:
            return math.inf
        loss -= between[cut] * math.log(-math.expm1(-gap))
        push = 1 / math.expm1(gap)
        slope[cut] -= between[cut] * push
        slope[cut - 1] += between[cut] * push
        bend = between[cut] * push * (1 + push)
        curvature[cut, cut] += bend
        curvature[cut - 1, cut - 1] += bend
        curvature[cut, cut - 1] -= bend
    return loss


@kernel
def _solve(lower: Floats, slope: Floats, step: Floats) -> float:
    """Fill in Newton's step by Cholesky's method, and return twice the expected fall in loss."""
    size, gain = len(slope), 0.0
    for a in range(size):
        for b in range(a + 1):
            rest = lower[a, b]
            for c in range(b):
                rest -= lower[a, c] * lower[b, c]
            lower[a, b] = rest / lower[b, b] if b < a else math.sqrt(max(rest, _JITTER))
        rest = slope[a]
        for c in range(a):
            rest -= lower[a, c] * step[c]
        step[a] = rest / lower[a, a]
        gain += step[a] * step[a]
    for a in range(size - 1, -1, -1):
        for c in range(a + 1, size):
            step[a] -= lower[c, a] * step[c]
        step[a] /= lower[a, a]
    return gain
