"""Intraclass correlations of single measurements, for many features at once.

The formulas are those of Shrout and Fleiss 1979 (doi:10.1037/0033-2909.86.2.420) and of McGraw and
Wong 1996 (doi:10.1037/1082-989X.1.1.30).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from fusion.interfaces import Floats, Integers
from fusion.study.robustness import IccForm

FEWEST_SUBJECTS = 3
TAIL = 0.025
ROUNDING = 1e-12
"""A feature whose SD is below this share of its mean is constant."""


class Icc(NamedTuple):
    """Each feature's ICC with its 95% interval, and the subjects that it rests on."""

    value: Floats
    low: Floats
    high: Floats
    subjects: Integers


class _MeanSquares(NamedTuple):
    """An analysis of variance of each feature."""

    between: Floats
    occasions: Floats
    error: Floats
    samples: Floats
    size: Floats
    """The measurements of a sample. Where they differ, it is their effective number."""
    error_freedom: Floats


def intraclass_correlation(
    values: Floats, form: IccForm, subject: Integers | None = None, bounded: bool = True
) -> Icc:
    """Return the ICC of each feature of `values`, which are (occasions, samples, features).

    In the one-way form, a sample counts if it has two values of a feature. In the two-way forms it
    needs one from every occasion that has the feature at all. A feature that is constant, or that
    too few subjects have, gets NaN.

    `subject` numbers the subject of each sample. A subject's samples are not independent, so the
    interval has only as many degrees of freedom as one sample of each would give.
    """
    known = np.isfinite(values)
    needed = 2 if form == "ICC(1,1)" else np.maximum(known.any(axis=1).sum(axis=0), 2)
    counted = known.sum(axis=0) >= needed
    known &= counted
    if subject is None:
        subjects = counted.sum(axis=0)
    else:
        order = np.argsort(subject, kind="stable")
        firsts = np.unique(subject[order], return_index=True)[1]
        subjects = np.logical_or.reduceat(counted[order], firsts).sum(axis=0)

    with np.errstate(divide="ignore", invalid="ignore"):
        squares = _analyse_variance(np.where(known, values, 0.0), known, form != "ICC(1,1)")
        between, occasions, error, samples, size, _ = squares
        bias = size * (occasions - error) / samples if form == "ICC(2,1)" else 0
        value = (between - error) / (between + (size - 1) * error + bias)
        value[subjects < FEWEST_SUBJECTS] = np.nan
        low, high = _interval(squares, form, value, subjects) if bounded else (value, value)
    return Icc(value, low, high, subjects)


def _analyse_variance(values: Floats, known: np.ndarray, two_way: bool) -> _MeanSquares:
    """Analyse values that are 0 wherever they are not `known`. They are overwritten."""
    counts = known.sum(axis=0, dtype=float)
    total, samples = counts.sum(axis=0), np.count_nonzero(counts, axis=0).astype(float)
    mean = values.sum(axis=(0, 1)) / total
    np.subtract(values, mean, out=values, where=known)
    of_samples = values.sum(axis=0) / np.maximum(counts, 1)
    between = np.einsum("sf,sf,sf->f", counts, of_samples, of_samples)
    np.subtract(values, of_samples, out=values, where=known)
    size = (total - np.einsum("sf,sf->f", counts, counts) / total) / (samples - 1)
    occasions, freedom = np.zeros_like(between), total - samples
    if two_way:
        of_occasions = values.sum(axis=1, keepdims=True) / samples
        occasions = samples * np.square(of_occasions).sum(axis=(0, 1))
        np.subtract(values, of_occasions, out=values, where=known)
        freedom = (samples - 1) * (size - 1)
    error = np.einsum("osf,osf->f", values, values)
    between[between + occasions + error <= total * (ROUNDING * mean) ** 2] = np.nan
    return _MeanSquares(
        between / (samples - 1), occasions / (size - 1), error / freedom, samples, size, freedom
    )


def _interval(
    squares: _MeanSquares, form: IccForm, value: Floats, subjects: Integers
) -> tuple[Floats, Floats]:
    between, occasions, error, samples, size, error_freedom = squares
    freedom = subjects - 1.0
    share = subjects / samples if form == "ICC(1,1)" else freedom / (samples - 1)
    error_freedom, rest = error_freedom * share, (size - 1) * error
    if form == "ICC(2,1)":  # Satterthwaite's degrees of freedom, for occasions and error together.
        weight = size * value / (samples * (1 - value))
        first, second = weight * occasions, (1 + weight * (samples - 1)) * error
        error_freedom = (first + second) ** 2 / (first**2 / (size - 1) + second**2 / error_freedom)
        rest = rest + size * (occasions - error) / samples
    # Most features share their degrees of freedom, and a quantile is slow to find.
    pairs, at = np.unique(np.nan_to_num(freedom + 1j * error_freedom), return_inverse=True)
    low, high = (
        (scaled - error) / (scaled + rest)
        for scaled in (between / fdtri(pairs.real, pairs.imag, q)[at] for q in (1 - TAIL, TAIL))
    )
    is_open = np.isnan(value) | (value == 1)
    return np.where(is_open, value, low), np.where(is_open, value, high)
