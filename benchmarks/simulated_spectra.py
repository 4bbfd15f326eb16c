"""Simulates spectral stacks whose components are known, for benchmarks and tests."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import linear_sum_assignment

RAMAN = np.linspace(600, 1800, 300)
STRETCH = np.linspace(2800, 3050, 60)


def peaks(rng, axis, count):
    """Return a function of the axis that gives `count` spectra of overlapping peaks.

    They are narrow Lorentzians in a wide range, and broad Gaussians in the C-H stretch.
    """
    span, is_broad = np.ptp(axis), np.ptp(axis) < 500
    size = (count, 3 if is_broad else 8, 1)
    centres = axis.min() + span * rng.uniform(*((0.12, 0.85) if is_broad else (0.04, 0.96)), size)
    widths = rng.uniform(10, 25, size) if is_broad else rng.uniform(4, 16, size)
    heights = rng.uniform(0.3, 1, size)

    def at(places):
        z = (places - centres) / widths
        return (heights * (np.exp(-(z**2) / 2) if is_broad else 1 / (1 + z**2))).sum(axis=1)

    return at


def maps_of(rng, count, side, kind):
    """Return amounts as (components, y, x)."""
    fields = gaussian_filter(rng.normal(size=(count, side, side)), (0, 2, 2))
    fields /= fields.std()
    if (
        kind == "patches"
    ):  # Each component is absent from half of the field, so some pixels are pure.
        return np.maximum(fields, 0)
    if kind == "mixed":  # No component makes up more than 80% of any pixel.
        shares = rng.dirichlet(np.ones(count), 4 * side**2)
        shares = shares[shares.max(axis=1) < 0.8][: side**2].T.reshape(count, side, side)
        return shares * np.exp(0.2 * fields[0])
    return np.exp(0.6 * fields) / count  # "everywhere": no component is absent anywhere.


def stack_of(rng, spectra, maps, noise=0.02, baseline=False, spikes=False):
    """Mix a (bands, y, x) stack, with shot noise, a varying background and cosmic rays."""
    stack = np.einsum("kb,kyx->byx", spectra, maps)
    t = np.linspace(0, 1, len(stack))[:, None, None]
    if baseline:
        first, second, third = rng.uniform(0.5, 2, (3, *maps.shape[1:]))
        if len(stack) > len(STRETCH):  # Fluorescence, several times as strong as the peaks.
            stack += 2 * first * np.exp(-second * t) + third * np.exp(-(((t - 0.6) / 0.4) ** 2))
        else:
            stack += 0.3 * first + 0.2 * second * t
    stack += noise * np.sqrt(0.5 + 0.5 * stack / stack.mean()) * rng.normal(size=stack.shape)
    for _ in range(maps[0].size // 20 if spikes else 0):
        band, y, x = rng.integers(stack.shape)
        stack[band : band + rng.integers(1, 4), y, x] += rng.uniform(1, 50)
    return (100 * stack).astype(np.float32)


def worst_correlations(spectra, maps, found_spectra, found_maps):
    """Pair found and true components, and return the lowest correlation of spectra and of maps."""
    count = len(spectra)
    if len(found_spectra) < count:
        return 0.0, 0.0
    of_spectra = np.corrcoef(spectra, found_spectra)[:count, count:]
    flat = [np.reshape(each, (len(each), -1)) for each in (maps, found_maps)]
    of_maps = np.corrcoef(*flat)[:count, count:]
    pairs = linear_sum_assignment(-np.nan_to_num(of_spectra + of_maps))
    return float(of_spectra[pairs].min()), float(of_maps[pairs].min())


def susceptibility(axis, centres, width):
    """Return the resonant third-order susceptibility of Lorentzian lines with their peaks at 1."""
    return sum(width / (centre - axis - 1j * width) for centre in centres)
