"""The given views' kernels, and the fit of a column's variance as such a kernel plus noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fusion.evaluation.added_value.algebra import axes_of, sums_of_squares
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.terms import Block
from fusion.interfaces import Floats

RATIOS = np.concatenate([[0], np.geomspace(1e-3, 1e3, 37)])
"""The ratios of the kernel's variance to that of the noise, among which a fit chooses."""
LANDMARKS = 200
LEAST_SQUARE = 1e-8
"""The landmarks' eigenvalues below this share of the largest are dropped."""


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

    @cached_property
    def noise_shares(self) -> Floats:
        """The share of the variance along each axis that is noise, as (ratios, axes)."""
        return np.asarray(1 / (1 + RATIOS[:, None] * self.squares))

    @cached_property
    def log_volumes(self) -> Floats:
        """The log determinant of the precision at each ratio, where the noise has variance 1."""
        return np.asarray(np.log(self.noise_shares).sum(axis=1))

    def shrink(self, values: Floats, by: Floats, along: Floats | None = None) -> Floats:
        """Scale `values` along each axis. `by` is (axes, 1), or (axes, columns).

        Pass `along` if the values' products with the axes are at hand.
        """
        taken = self.axes @ ((1 - by) * (self.axes.T @ values if along is None else along))
        return np.asarray(np.subtract(values, taken, out=taken))


def kernels_of(given: Sequence[Block], contrast: Contrast) -> tuple[Kernel, Kernel]:
    """Return the linear and the Gaussian kernel of the given views."""
    if len(given) == 1:
        linear = Kernel(given[0].axes, given[0].squares)
    else:
        factors = [each.axes * np.sqrt(each.squares / len(given)) for each in given]
        linear = Kernel.of(np.hstack(factors))
    rows, step = linear.factor, ceil(len(linear.axes) / LANDMARKS)
    halves, near = sums_of_squares(rows.T) / 2, rows @ rows[::step].T
    near -= halves[:, None]
    near -= halves[::step]
    np.exp(near, out=near)
    factor = near @ _inverse_root(near[::step])
    # Nystrom's approximation, from some of the rows, would miss straight trends of a wide view.
    return linear, Kernel.of(contrast.settle(factor if step == 1 else np.hstack([factor, rows])))


def _inverse_root(kernel: Floats) -> Floats:
    """Return R for which `R @ R.T` inverts a positive kernel, without its negligible axes.

    Where there is provably no such axis, a Cholesky factor does that in a fraction of the time.
    """
    upper, failed = dpotrf(kernel)
    if not failed:
        root = np.asarray(dtrtri(upper, overwrite_c=1)[0])
        if sums_of_squares(root).sum() * kernel.sum(axis=1).max() * LEAST_SQUARE < 1:
            return root
    squares, vectors = np.linalg.eigh(kernel)
    kept = squares > LEAST_SQUARE * squares[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(squares[kept]))
