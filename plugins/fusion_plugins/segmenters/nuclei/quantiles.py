"""Rough quantiles. A search takes dozens, so NumPy's exact ones would use a fifth of its time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.thresholds import MAD_TO_SD


def sample(values: NDArray[Any]) -> NDArray[Any]:
    """Return enough of the values for their quantiles."""
    return values.reshape(-1)[:: values.size // 8000 | 1]


def quantile(values: NDArray[Any], share: float) -> float:
    """Return the value that this share of the values lie below, or 0 if there are none."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else 0


def robust_sd(deviations: NDArray[Any]) -> float:
    """Return the SD of normal noise about 0, whatever outliers lie among it."""
    return MAD_TO_SD * quantile(np.abs(deviations), 0.5)
