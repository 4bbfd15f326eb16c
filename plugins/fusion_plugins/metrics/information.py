"""Measures of information in a spectrum of principal components.

They follow doi:10.3390/bioengineering12080894. Each docstring settles what that paper leaves open.
"""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from fusion import Floats, SpectrumMetric

DECAYS = np.geomspace(0.01, 30, 24)
"""The values of b among which the search for a power law starts."""


class Entropy(SpectrumMetric):
    """-sum(p log2 p) over the shares p, in bits: k equal components give log2 k."""

    limits = (0, float("inf"))

    normalised: bool = False
    """Divide by the entropy of a flat spectrum of the same length, for values from 0 to 1."""

    def measure(self, spectrum: Floats) -> float:
        shares = spectrum[spectrum > 0]
        bits = abs(shares @ np.log2(shares))
        return float(bits / np.log2(len(spectrum)) if self.normalised else bits)


class InverseAuc(SpectrumMetric):
    """The area above the cumulative shares, drawn from (0, 0) to (1, 1).

    Of K components, k equal ones give k / 2K. Higher means that the variance is more spread out.
    """

    limits = (0, 0.5)

    def measure(self, spectrum: Floats) -> float:
        return float(1 - (spectrum.cumsum() - spectrum / 2).mean())


class Pc95(SpectrumMetric):
    """The fewest components that hold a share of the variance."""

    limits = (1, float("inf"))

    share: float = Field(default=0.95, gt=0, lt=1)
    """The share of the variance to reach."""

    def measure(self, spectrum: Floats) -> float:
        return float(np.searchsorted(spectrum.cumsum(), self.share - 1e-9) + 1)


class PowerLaw(SpectrumMetric):
    """Fits a n^-b + c to the cumulative shares by least squares, with b > 0 and c <= 1.

    The score is log_K |a| - b: the logarithm, to base K, of what the curve still lacks of c at the
    last of the K components. Less negative means a slower decay. The fit is poor where the spectrum
    is nearly flat: see its root mean squared error, rmse.
    """

    def measure(self, spectrum: Floats) -> float:
        if (fitted := self.fit(spectrum)) is None:
            return float("nan")
        return float(np.log(abs(fitted[0]["a"])) / np.log(len(spectrum)) - fitted[0]["b"])

    def fit(self, spectrum: Floats) -> tuple[Mapping[str, float], Floats] | None:
        from scipy.optimize import minimize_scalar

        if len(spectrum) < 3 or spectrum[0] > 1 - 1e-9:
            return None
        total, logs = spectrum.cumsum(), np.log(np.arange(1, len(spectrum) + 1))
        level = total.mean()

        def given(b: float) -> tuple[float, float, Floats]:
            """Fit a and c for a given b, which is a linear problem."""
            power = np.exp(-b * logs)
            mean = power.sum() / len(power)
            centred = power - mean
            c = min(level - mean * (centred @ total) / (centred @ centred), 1)
            a = power @ (total - c) / (power @ power)
            return float(a), float(c), a * power + c

        def error(b: float) -> float:
            residuals = given(b)[2] - total
            return float(residuals @ residuals)

        at = int(np.argmin([error(b) for b in DECAYS]))
        bounds = DECAYS[max(at - 1, 0)], DECAYS[min(at + 1, len(DECAYS) - 1)]
        b = float(minimize_scalar(error, bounds=bounds, options={"xatol": 1e-7}).x)
        a, c, curve = given(b)
        return {"a": a, "b": b, "c": c, "rmse": (error(b) / len(total)) ** 0.5}, curve
