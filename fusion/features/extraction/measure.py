"""Calls an extractor, and holds it to its contract."""

from collections.abc import Sequence

import numpy as np

from fusion.errors import InputError
from fusion.interfaces import Extractor, Floats, Region


def measure(extractor: Extractor, regions: Sequence[Region], ndim: int) -> Floats:
    """Return a (regions, features) array, with NaN for empty regions and infinite values."""
    filled = [index for index, region in enumerate(regions) if region.mask.any()]
    values = np.full((len(regions), len(extractor.features(ndim))), np.nan)
    if filled:
        measured = np.asarray(extractor.extract([regions[index] for index in filled]), dtype=float)
        if measured.shape != (expected := (len(filled), values.shape[1])):
            raise InputError(
                f"The extractor {type(extractor).__name__} is broken: it returned shape "
                f"{measured.shape}, not (regions, features) = {expected}."
            )
        values[filled] = np.where(np.isfinite(measured), measured, np.nan)
    return values


def zeros(extractor: Extractor, regions: Sequence[Region], ndim: int) -> Floats:
    """Stand in for `measure` with zeros of the same shape, which take almost no memory."""
    rows = np.array([[0.0 if region.mask.any() else np.nan] for region in regions])
    return np.broadcast_to(rows, (len(regions), len(extractor.features(ndim))))
