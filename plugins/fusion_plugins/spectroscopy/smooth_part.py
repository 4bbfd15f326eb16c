"""Gives components back the smooth part of their spectra, which was taken out with the baseline.

Two things tell it. The pixels' polynomials rise with the amounts, unless these always add up to the
same or a varying background hides it. And a spectrum is a sum of lines, whose wings follow from
their tops. Each counts by how sure it is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fusion import Floats
from fusion_plugins.spectroscopy.baseline import without

MOST_POINTS = 120
"""Neighbouring bands are averaged down to this many before lines are fitted."""
WIDEST_LINE = 0.14
"""The half width of the widest line, as a share of the range."""
COST_OF_HEIGHT = 1e-4
"""What a line's height adds to the mean square error, with the spectrum's range as the unit."""
LINE_ERROR = 0.05
"""The usual error of each term of the polynomial that the lines give, over the spectrum's size."""
OWN_BACKGROUND = 0.5
"""Under narrow peaks, a polynomial of over this share of a spectrum's size is its fluorescence."""
INDEPENDENT = 200
"""Neighbouring pixels are alike, so they count as at most this many independent ones."""


def under_lines(spectra: Floats, axis: Floats, basis: Floats) -> Floats:
    """Return the polynomial that makes each spectrum a sum of few Gaussian and Lorentzian lines.

    The spectra's own polynomials are ignored. The result has the weight of each curve of `basis`.
    """
    from scipy.optimize import nnls

    places = (axis - axis[0]) / np.ptp(axis)
    groups = np.arange(len(axis)) // -(-len(axis) // MOST_POINTS)
    average = (groups == np.unique(groups)[:, None]) / np.bincount(groups)[:, None]
    widest = WIDEST_LINE * min(1, 5 / basis.shape[1])
    lines = []
    for width in np.geomspace(widest, min(0.8 / len(average), widest / 2), 7):
        squares = np.square((places - np.arange(0, 1, 0.6 * width)[:, None]) / width)
        lines += [0.5**squares, 1 / (1 + squares)]
    shapes, smooth = np.concatenate(lines), np.linalg.qr(average @ basis)[0]
    # A last equation, of tiny weights and a far target, acts as a cost on the sum of the heights.
    tiny = 1e-3
    system = np.vstack([without(shapes @ average.T, smooth).T, np.full(len(shapes), tiny)])
    found = []
    for rough in without(spectra @ average.T, smooth):
        size = np.ptp(rough) or 1
        target = np.append(rough / size, -COST_OF_HEIGHT * len(rough) / tiny)
        found.append(size * nnls(system, target, maxiter=20 * len(shapes))[0] @ shapes @ basis)
    return np.array(found)


@dataclass(frozen=True)
class SmoothPart:
    """The regression of the pixels' polynomials on their coordinates."""

    axis: Floats
    basis: Floats
    """Orthonormal polynomials, in which the background's weights are uncorrelated."""
    spread: Floats
    """The covariance of the coordinates, without that of their noise."""
    slopes: Floats
    """The weight of each polynomial that goes with each coordinate."""
    errors: Floats
    """The variance of each polynomial's slopes, where the spread is 1."""

    @classmethod
    def of(
        cls, rows: Floats, points: Floats, noise: Floats, axis: Floats, basis: Floats
    ) -> SmoothPart:
        """Regress the polynomials of spectra on their `points`, whose noise has these variances."""
        centred, weights = points - points.mean(axis=0), rows @ basis
        sizes, turn = np.linalg.eigh(centred.T @ centred / len(points) - np.diag(noise))
        varies = sizes > noise @ turn**2 / 2 + 1e-4
        sizes, turn = sizes[varies], turn[:, varies]
        slopes = turn / sizes @ turn.T @ centred.T @ weights / len(points)
        left = weights - weights.mean(axis=0) - centred @ slopes
        variances, own = np.linalg.eigh(left.T @ left / len(points))
        errors = np.maximum(variances, 1e-10 * rows.var()) / min(len(points), INDEPENDENT)
        return cls(axis, basis @ own, turn * sizes @ turn.T, slopes @ own, errors)

    def restored(self, shapes: Floats, faces: Floats, is_broad: bool) -> Floats:
        """Return the spectra of the components whose amounts are the coordinates times `faces`."""
        rough = without(np.linalg.solve(faces, shapes), self.basis)
        if not self.basis.size:
            return rough
        by_lines = under_lines(rough, self.axis, self.basis)
        sizes = np.linalg.norm(rough, axis=1)
        trust = np.diag((LINE_ERROR * sizes) ** -2)
        spread, gaps = faces.T @ self.spread @ faces, np.linalg.solve(faces, self.slopes) - by_lines
        shifts = np.transpose(
            [
                np.linalg.solve(spread + error * trust, spread @ gap)
                for error, gap in zip(self.errors, gaps.T, strict=True)
            ]
        )
        if not is_broad:
            shifts[np.linalg.norm(shifts, axis=1) > OWN_BACKGROUND * sizes] = 0
        return np.asarray(rough + (by_lines + shifts) @ self.basis.T)
