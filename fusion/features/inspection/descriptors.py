"""Names what describes each sample's acquisition, as the feature table holds it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusion.features.extraction.apply_steps import SampleInfo
from fusion.features.inspection.stored_bands import Band


def describe_acquisition(samples: Sequence[SampleInfo]) -> dict[str, np.ndarray[Any, Any]]:
    """Return each descriptor's value in every sample. An unknown value is NaN, or empty text."""
    described = [describe_sample(sample) for sample in samples]
    found = {}
    for name, first in {name: v for each in described for name, v in each.items()}.items():
        unknown = "" if isinstance(first, str) else np.nan
        found[name] = np.array([each.get(name, unknown) for each in described], type(unknown))
    return found


def describe_sample(sample: SampleInfo) -> dict[str, float | str]:
    """Return what is known of one sample's acquisition, by name."""
    return {
        f"{what} of {name}": value
        for name, band in sample.bands.items()
        for what, value in _describe_band(band).items()
    }


def _describe_band(band: Band) -> dict[str, float | str]:
    found: dict[str, float | str] = {}
    if band.unit != "pixel":
        found["pixel size"] = float(f"{np.sqrt(np.prod(band.spacing[-2:])):.3g}")
        if len(band.shape) == 3:
            found["slice spacing"] = float(f"{band.spacing[0]:.3g}")
    found["dimensions"] = f"{len(band.shape)}D"
    found["stored type"] = band.dtype
    found["saturation"] = round(band.saturated, 2)
    return found
