"""Standardises and harmonises features with what the training rows show."""

from collections.abc import Callable, Sequence

import numpy as np

from fusion.interfaces import Floats, Integers, Mask

Scaler = Callable[[Floats, Integers], Floats]
"""A function from rows' values and sites to their adjusted values. NaN stays NaN."""


def fit_scaler(
    values: Floats,
    site: Integers,
    train: int,
    harmonised: Sequence[slice],
    is_level: Mask,
    always_twice: bool = False,
) -> tuple[Floats, Scaler]:
    """Standardise all rows with the first `train`, and harmonise each block in `harmonised`.

    The levels of categories, which come scaled, are only centred. Return the values, with a
    function that does the same to other rows.
    """
    first = _fit_standardiser(values[:train], is_level)
    values = first(values)
    combats = [
        (block, fit_combat(np.where(is_level[block], np.nan, values[:train, block]), site[:train]))
        for block in harmonised
    ]

    def harmonise(values: Floats, site: Integers) -> Floats:
        parts = [combat(values[:, block], site) for block, combat in combats]
        return np.ascontiguousarray(np.hstack(parts))

    if combats:
        adjusted = harmonise(values, site)
        # Standardising again moves the last digits, which is enough to sway a tree.
        if always_twice or not np.array_equal(adjusted, values, equal_nan=True):
            return standardise_again(
                adjusted, train, lambda new, at: harmonise(first(new), at), is_level
            )
    return values, lambda new, sites: first(new)


def standardise_again(
    values: Floats, train: int, scaler: Scaler, is_level: Mask
) -> tuple[Floats, Scaler]:
    """Standardise rows that were changed, and make that the last step of their `scaler`."""
    last = _fit_standardiser(values[:train], is_level)
    return last(values), lambda new, sites: last(scaler(new, sites))


def standardise(values: Floats, train: int) -> Floats:
    """Give the first `train` rows mean 0 and SD 1 in each column, and move the rest alike.

    NaN stays NaN. A column that is constant in training becomes 0 in every row.
    """
    return _fit_standardiser(values[:train])(values)


def _fit_standardiser(train: Floats, is_level: Mask | bool = False) -> Callable[[Floats], Floats]:
    mean, variance, _ = _moments(train)
    varies = variance > (1e-13 * mean) ** 2
    factor = np.divide(1, np.sqrt(variance), out=np.zeros(len(mean)), where=varies)
    factor[varies & is_level] = 1

    def scale(values: Floats) -> Floats:
        scaled: Floats = values - mean
        scaled *= factor
        return scaled

    return scale


def fit_combat(train: Floats, train_site: Integers) -> Scaler:
    """Return a function that removes each site's shift and scale from one standardised view.

    This is parametric ComBat with no covariates (Johnson, Li and Rabinovic 2007,
    doi:10.1093/biostatistics/kxj037). Rows of a site with fewer than two training rows stay as
    they are.
    """
    sites, fitted, moments = combat_scope(train, train_site)
    if not fitted.any():
        return lambda values, site: values
    mean, variance, count = (part[:, fitted] for part in moments)
    centre = np.average(mean, axis=0, weights=count)
    spread = np.sqrt(np.average(variance, axis=0, weights=count))
    effects = {
        each: _shrink((mean[at] - centre) / spread, variance[at] / spread**2, count[at])
        for at, each in enumerate(sites)
    }

    def adjust(values: Floats, site: Integers) -> Floats:
        adjusted = values.copy()
        for each, (shift, scale) in effects.items():
            cells = np.ix_(site == each, fitted)
            adjusted[cells] = (values[cells] - centre - shift * spread) / np.sqrt(scale) + centre
        return adjusted

    return adjust


def combat_scope(train: Floats, site: Integers) -> tuple[list[int], Mask, list[Floats]]:
    """Return the sites and the features that ComBat can be fitted to, and the sites' moments.

    It needs two sites with two training rows each, and a feature must vary within all of them.
    """
    usable = ~np.isnan(train).all(axis=1)
    sites = [each for each in np.unique(site).tolist() if (usable & (site == each)).sum() > 1]
    if len(sites) < 2:
        return [], np.zeros(train.shape[1], bool), []
    moments = [_moments(train[site == each]) for each in sites]
    mean, variance, count = (np.array(part) for part in zip(*moments, strict=True))
    fitted = np.asarray((count > 1).all(axis=0) & (variance > 1e-20).all(axis=0))
    return sites, fitted, [mean, variance, count]


def _shrink(mean: Floats, variance: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Estimate one site's shifts and variances by empirical Bayes, pooling over the features."""
    sample_variance = variance * count / (count - 1)
    if len(mean) < 2 or np.ptp(sample_variance) < 1e-12:
        return mean, sample_variance
    shift_mean, shift_variance = mean.mean(), mean.var(ddof=1)
    # The inverse gamma prior of the variances, by the method of moments.
    shape = 2 + sample_variance.mean() ** 2 / sample_variance.var(ddof=1)
    rate = sample_variance.mean() * (shape - 1)
    scale = sample_variance
    for _ in range(200):
        trust = count * shift_variance
        shift = (trust * mean + scale * shift_mean) / (trust + scale)
        squares = count * (variance + (mean - shift) ** 2)
        previous, scale = scale, (rate + squares / 2) / (count / 2 + shape - 1)
        if np.abs(scale / previous - 1).max() < 1e-8:
            break
    return shift, scale


def _moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each column's mean, variance and count, leaving out NaN."""
    missing = np.isnan(values)
    if not missing.any():
        mean = values.sum(axis=0) / len(values)
        deviations = values - mean
        count = np.full(len(mean), float(len(values)))
    else:
        count = len(values) - missing.sum(axis=0, dtype=float)
        mean = np.where(missing, 0, values).sum(axis=0) / np.maximum(count, 1)
        deviations = np.where(missing, 0, values - mean)
    return mean, np.einsum("ij,ij->j", deviations, deviations) / np.maximum(count, 1), count
