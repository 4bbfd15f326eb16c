"""The given views' kernels, and the fit of a column's variance as such a kernel plus noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from fusion.evaluation.added_value.algebra import axes_of
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.terms import Block
from fusion.interfaces import Floats

RATIOS = np.concatenate([[0], np.geomspace(1e-3, 1e3, 37)])
"""The ratios of the kernel's variance to that of the noise, among which a fit chooses."""
LANDMARKS = 200


@dataclass(frozen=True)
class Kernel:
    """A kernel over the rows, by its eigenvectors and eigenvalues."""

    axes: Floats
    squares: Floats

    @classmethod
    def of(cls, factor: Floats) -> Kernel:
        """Return the kernel `factor @ factor.T`."""
        return cls(*axes_of(factor))

    @property
    def factor(self) -> Floats:
        return self.axes * np.sqrt(self.squares)

    @property
    def noise_shares(self) -> Floats:
        """The share of the variance along each axis that is noise, as (ratios, axes)."""
        return np.asarray(1 / (1 + RATIOS[:, None] * self.squares))

    def shrink(self, values: Floats, by: Floats) -> Floats:
        """Scale `values` along each axis. `by` is (axes, 1), or (axes, columns)."""
        return np.asarray(values - self.axes @ ((1 - by) * (self.axes.T @ values)))


def kernels_of(given: Sequence[Block], contrast: Contrast) -> tuple[Kernel, Kernel]:
    """Return the linear and the Gaussian kernel of the given views."""
    linear = Kernel.of(np.hstack([each.factor for each in given]) / np.sqrt(len(given)))
    rows, step = linear.factor, ceil(len(linear.axes) / LANDMARKS)
    lengths = np.square(rows).sum(axis=1)
    near = np.exp(rows @ rows[::step].T - (lengths[:, None] + lengths[::step]) / 2)
    squares, vectors = np.linalg.eigh(near[::step])
    kept = squares > 1e-8 * squares[-1]
    factor = near @ (vectors[:, kept] / np.sqrt(squares[kept]))
    # Nystrom's approximation, from some of the rows, would miss straight trends of a wide view.
    return linear, Kernel.of(contrast.settle(factor if step == 1 else np.hstack([factor, rows])))
