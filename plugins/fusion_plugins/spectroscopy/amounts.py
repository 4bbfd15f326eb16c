"""Fits known components, and a baseline beside them, to the spectra of a stack."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.modalities.unmixing import WORST_CONDITION
from fusion_plugins.spectroscopy.baseline import without


@dataclass(frozen=True)
class Unmixing:
    """Fits known components, and a baseline beside them, to any spectra on the same bands."""

    components: Floats
    baseline: Floats
    basis: Floats
    """An orthonormal basis of all that the two can describe."""

    @classmethod
    def of(cls, components: Floats, baseline: Floats) -> Unmixing:
        both = np.column_stack([baseline, components.T])
        if both.shape[1] > len(both) or np.linalg.cond(both) > WORST_CONDITION:
            raise InputError(
                f"On its {len(both)} bands, the {len(components)} components cannot be told from "
                "each other and the baseline. Record more bands, or lower `components`."
            )
        return cls(components, baseline, np.linalg.qr(both)[0])

    def amounts(self, spectra: NDArray[Any]) -> Floats:
        """Return the non-negative amounts, as (components, spectra)."""
        from fusion_plugins.modalities.nnls import solve_pixels

        shapes = without(self.components, self.baseline)
        lengths = np.linalg.norm(shapes, axis=1, keepdims=True)
        shapes = shapes / lengths
        amounts = np.ascontiguousarray(shapes.astype(spectra.dtype) @ spectra.T, float)
        solve_pixels(shapes @ shapes.T, amounts)
        return np.asarray(amounts / lengths)

    def baselines(self, spectra: NDArray[Any], amounts: Floats) -> Floats:
        """Return the baseline that goes with these amounts, as (spectra, bands)."""
        own = spectra @ self.baseline - amounts.T @ (self.components @ self.baseline)
        return np.asarray(own @ self.baseline.T)
