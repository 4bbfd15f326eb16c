"""Turns one stack of decays into maps of phasor, mean lifetime and component fraction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError, Mask
from fusion_plugins.imaging.phasors import weighted_sums
from fusion_plugins.modalities.flim.binning import pool
from fusion_plugins.modalities.flim.decay_model import Instrument
from fusion_plugins.modalities.flim.estimators import weights_for
from fusion_plugins.modalities.flim.global_fit import GlobalFit, fit_decay, shows_decay
from fusion_plugins.modalities.flim.live_bins import find_live_bins, runs_backwards
from fusion_plugins.modalities.flim.populations import find_populations
from fusion_plugins.modalities.flim.response import unless_contradicted

MAPS = ("lifetime", "long_fraction", "phasor_g", "phasor_s")
"""The mean lifetime in ns and the long component's share, both by amplitude, and the phasor."""
FEWEST_PHOTONS = 50
"""A pixel that has fewer after binning has no lifetime."""
TO_SORT, MOST_REACH = 2000, 3
"""Pixels are sorted into populations after binning to this many photons, over this many rings."""
PROBES, NOISE_FREE = 256, 1e6
"""Noise is measured in so many pixels. A pixel without any counts as so many photons."""


def sum_decays(stack: NDArray[Any], inside: Mask) -> Floats:
    """Return the summed decay of the pixels `inside`, from a stack of shape (bins, ..., y, x)."""
    total = np.zeros(len(stack))
    for row in np.ndindex(inside.shape[:-1]):
        total += stack[:, *row][:, inside[row]].sum(axis=1, dtype=float)
    return total


def photons_per_unit(stack: NDArray[Any], inside: Mask) -> float:
    """Return 1 for counts. For normalised or averaged decays, it is what their noise suggests."""
    if stack.dtype.kind != "f" or not inside.any():
        return 1
    places = np.argwhere(inside)
    probes = stack[:, *places[:: -(-len(places) // PROBES)].T].astype(float)
    levels = probes[1:-1].mean(axis=1)
    if (probes == probes.round()).all() or not (is_lit := levels > 0).any():
        return 1
    # The second difference of counts has six times their variance, which equals their mean.
    variances = np.mean(np.diff(probes, 2, axis=0) ** 2, axis=1) / 6
    unit = np.median(variances[is_lit] / levels[is_lit])
    return float(1 / max(unit, levels[is_lit].sum() / NOISE_FREE))


@dataclass(frozen=True)
class Survey:
    """What a first pass over a stack shows."""

    live: slice
    scale: float
    """The photons that a value of 1 stands for."""
    raw: NDArray[np.float32]
    """Each pixel's photons, and their sums of the cosine and the sine, as (..., y, x, 3)."""
    members: list[Mask]
    """The pixels of each population."""
    decays: Floats
    """The summed decay of each population."""


def survey(stack: NDArray[Any], inside: Mask) -> Survey | None:
    """Sort the pixels of a (bins, ..., y, x) stack, unless those `inside` show no decay."""
    scale = photons_per_unit(stack, inside)
    total = scale * sum_decays(stack, inside)
    if total.sum() < FEWEST_PHOTONS or not shows_decay(total[live := find_live_bins(total)]):
        return None
    if runs_backwards(total[live]):
        raise InputError(
            "Its counts rise slowly and fall at once, so time seems to run backwards, as in raw "
            "reverse start-stop timing. Reverse the axis of the time bins, or check `axes`."
        )
    angles = np.linspace(0, 2 * np.pi, len(stack), endpoint=False)
    waves = np.zeros((3, len(stack)))
    waves[:, live] = np.array([np.ones(len(stack)), np.cos(angles), np.sin(angles)])[:, live]
    raw = np.moveaxis(np.nan_to_num(weighted_sums(stack, scale * waves), copy=False), 0, -1)
    populations = find_populations(_pooled(raw, inside, TO_SORT, MOST_REACH), raw[..., 0], inside)
    members = [populations == each for each in range(populations.max() + 1)]
    decays = [scale * sum_decays(stack, inside & each) for each in members if members[1:]]
    return Survey(live, scale, raw, members, np.array(decays or [total]))


def map_lifetimes(
    stack: NDArray[Any], inside: Mask, instrument: Instrument, enough: float, reach: int
) -> dict[str, Floats]:
    """Measure every pixel of a (bins, ..., y, x) stack, and return the `MAPS` by name.

    They are NaN where there are too few photons, or they show no decay. The pixels `inside`
    place the IRF. `pool` explains `enough` and `reach`.
    """
    if not (found := survey(stack, inside)):
        return {name: np.full(inside.shape, np.nan) for name in MAPS}
    instrument = unless_contradicted(instrument, max(found.decays, key=np.sum), found.live)
    sums = np.zeros((*inside.shape, 14), np.float32)
    sums[..., :3] = found.raw
    for own, decay in zip(found.members, found.decays, strict=True):
        if not shows_decay(decay[found.live]):
            continue
        fit = GlobalFit.of(fit_decay(decay, found.live, instrument))
        weights = weights_for(fit, instrument.period)
        photons, _, _, amplitude, long = weights
        # For Poisson counts, the covariance of two sums is the sum under both their weights.
        products = [*(weights[:4] * photons), amplitude * amplitude, long * amplitude]
        rows = found.scale * np.vstack([weights, products])
        sums[own, 3:] = weighted_sums(stack, rows)[:, own].T
    counts, _, _, photons, g, s, amplitude, long, *noise = np.moveaxis(
        _pooled(sums, inside, enough, reach), -1, 0
    )
    of_photons, of_g, of_s, of_both, of_amplitude, of_long = noise
    defined = (counts >= FEWEST_PHOTONS) & (photons > 0)
    photons = np.where(defined, photons, np.nan).astype(float)
    amplitude = np.where(defined & (amplitude > 0), amplitude, np.nan).astype(float)
    maps = (
        _ratio(photons, amplitude, of_both, of_amplitude),
        _ratio(long, amplitude, of_long, of_amplitude),
        _ratio(g, photons, of_g, of_photons),
        _ratio(s, photons, of_s, of_photons),
    )
    return dict(zip(MAPS, maps, strict=True))


def _pooled(
    sums: NDArray[np.float32], inside: Mask, enough: float, reach: int
) -> NDArray[np.float32]:
    """Bin each slice by itself."""
    planes = np.ascontiguousarray(sums).reshape(-1, *sums.shape[-3:])
    masks = np.array(inside).reshape(-1, *inside.shape[-2:])
    pooled = [pool(*each, float(enough), reach) for each in zip(planes, masks, strict=True)]
    return np.reshape(pooled, sums.shape)


def _ratio(above: Floats, below: Floats, covariance: Floats, variance: Floats) -> Floats:
    """Divide two noisy sums by Beale's estimator, which removes the bias of a plain ratio.

    See Tin 1965, https://doi.org/10.1080/01621459.1965.10480792.
    """
    return (above * below + covariance) / (below**2 + variance)
