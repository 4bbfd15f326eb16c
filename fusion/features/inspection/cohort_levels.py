"""Compares a cohort's estimates with each other, and removes the differences that are only noise.

No label is used. What is left of a difference is scored against the label later, so an estimate
must not be allowed to vary with the specimen, by however little.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fusion.features.inspection.stored_bands import Band
from fusion.interfaces import Floats

STEEPEST = 0.25
"""A flat, empty area gains at most this share of the light by which a field gets brighter."""
SAME_NOISE = 0.08
"""Noise that spreads by no more than this share counts as one."""
FEWEST_CLIPPED_SAMPLES = 3


def merge_close(values: Floats, tolerance: float | Floats) -> Floats:
    """Give one value, their median, to each cluster that spreads by no more than `tolerance`."""
    merged, tolerances = values.copy(), np.broadcast_to(tolerance, values.shape)
    loose = [np.argsort(values)[: np.count_nonzero(~np.isnan(values))]]
    for gap in (2, 1):  # What is not tight between wide gaps may be so between narrower ones.
        clusters = [each for part in loose for each in _split(part, values, gap * tolerances)]
        loose = []
        for cluster in clusters:
            deviations = values[cluster] - (middle := np.median(values[cluster]))
            if np.mean((deviations / tolerances[cluster]) ** 2) <= 1:
                merged[cluster] = middle
            else:
                loose.append(cluster)
    return merged


def _split(order: NDArray[np.intp], values: Floats, gaps: Floats) -> list[NDArray[np.intp]]:
    """Split indices, which are in the order of their values, wherever those leave a gap."""
    is_gap = np.diff(values[order]) > np.maximum(gaps[order][1:], gaps[order][:-1])
    return np.split(order, np.flatnonzero(is_gap) + 1) if len(order) else []


def background_levels(bands: Sequence[Band | None]) -> tuple[Floats, Floats]:
    """Return each sample's background level and noise, with NaN where it has no true background.

    In one image, evenly lit tissue and the specimen's scattered light look like a background. A
    cohort tells them apart. The instrument has a few settings, whereas light varies from sample to
    sample, follows the specimen's brightness, and brings noise with it.
    """
    levels, noises = np.full((2, len(bands)), np.nan)
    found = {at: band.background for at, band in enumerate(bands) if band and band.background}
    # The two kinds of background are measured in different ways, and do not give quite one level.
    is_flat = 2 * sum(each["is_flat"] for each in found.values()) > len(found)
    found = {at: each for at, each in found.items() if each["is_flat"] == is_flat}
    # If most fields have no background, the few that seem to have one show dim tissue.
    if not found or 3 * len(found) < sum(map(bool, bands)):
        return levels, noises
    level, noise, error, light = np.array(
        [(b["level"], b["noise"], b["error"], b["light"]) for b in found.values()]
    ).T
    level = merge_close(level, error)
    noise = merge_close(noise, np.maximum(error, SAME_NOISE * noise))
    if _is_specimen(level, noise, light, STEEPEST if is_flat else 0):
        return levels, noises
    for kept, own, other in ((levels, level, noise), (noises, noise, level)):
        is_light = _rises_with(own, light) or _rises_with(own, other)
        if not _has_few_values(own) and (is_light or not is_flat):
            break  # Where the level is the specimen's, so is the noise.
        kept[list(found)] = own
    return levels, noises


def _is_specimen(level: Floats, noise: Floats, light: Floats, steepest: float) -> bool:
    """Whether the level rises with the specimen's brightness too steeply for an empty area.

    A change of the detector's gain does that too, but it raises the noise in proportion, where more
    light raises it only by the square root.
    """
    if not (_rises_with(level, light) and _rises_with(level, noise)):
        return False
    low, high = level < level.mean(), level >= level.mean()
    (dim, bright), (quiet, noisy) = ((x[low].mean(), x[high].mean()) for x in (light, noise))
    is_steep = level[high].mean() - level[low].mean() > steepest * (bright - dim)
    return bool(is_steep and dim > 0 and noisy < quiet * (bright / dim) ** 0.75)


def _has_few_values(values: Floats) -> bool:
    """Whether nearly all samples share a few values, as they do the settings of an instrument."""
    commonest = np.sort(np.unique(values, return_counts=True)[1])[-max(2, len(values) // 8) :]
    return bool(commonest.sum() >= 0.85 * len(values))


def _rises_with(values: Floats, other: Floats) -> bool:
    """Whether the two correlate strongly, and more than chance would make them."""
    if not (np.ptp(values) and np.ptp(other)):
        return False
    return bool(np.corrcoef(values, other)[0, 1] > max(0.5, 2.3 / np.sqrt(len(values))))


def shared_ceiling(bands: Sequence[Band | None]) -> float | None:
    """Return the value at which some samples are clipped and which others exceed, if any.

    That shows two detectors or two exports, such as 12 and 16 bits in files of one type.
    """
    present = [band for band in bands if band and not band.is_blank]
    highest = np.array([band.highest for band in present])
    clipped = [band.highest for band in present if band.is_clipped]
    for ceiling, count in zip(*np.unique(clipped, return_counts=True), strict=True):
        within = np.count_nonzero(highest <= ceiling)
        if count >= max(FEWEST_CLIPPED_SAMPLES, within / 4) and within < len(present):
            return float(ceiling)
    return None
