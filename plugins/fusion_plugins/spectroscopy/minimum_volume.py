"""Finds the narrowest cone around a cloud of points, whose edges are the pure components.

Many non-negative factorisations fit mixed spectra equally well. The one of least volume is unique
if each component is absent from enough pixels, and needs no pure pixel (Fu, Huang and Sidiropoulos
2018, https://doi.org/10.1109/LSP.2018.2789405). Here the cone's faces are as soft as the noise.
"""

import numpy as np

from fusion import Floats

SOFTNESS = (0.2, 0.05, 0.01, 0.002)
"""The least softness of a face in each round, as a share of a component's mean amount."""
NOISE_SHARE = 0.35
"""A face's softness in SDs of the noise across it."""
COARSE = 2000
"""How many points all rounds but the last one use."""


def separate(points: Floats, noise: Floats) -> Floats:
    """Return the square matrix that takes points to the amounts of their components.

    `points` is (points, directions), with a mean square of 1 along uncorrelated directions, and
    `noise` has the variance of the noise along each.
    """
    from scipy.optimize import minimize

    size = points.shape[1]
    if size == 1:
        return np.array([[1.0 if points.mean() >= 0 else -1.0]])
    few = points[:: -(-len(points) // COARSE)]

    def descend(start: Floats, cloud: Floats, softness: float) -> tuple[float, Floats]:
        given = np.ascontiguousarray(cloud.T, np.float32), noise, softness
        found = minimize(
            _cost, start.ravel(), given, "L-BFGS-B", True, options={"maxiter": 150, "ftol": 1e-6}
        )
        return float(found.fun), found.x

    tried = []
    for start in _starts(few):
        for softness in SOFTNESS[:2]:
            cost, start = descend(start, few, softness)
        tried.append((round(cost, 3), start))
    best = min(tried, key=lambda each: each[0])[1]
    best = descend(best, few, SOFTNESS[2])[1]
    # Pixels without a component would push its face outward by their noise, unless they are known.
    best = descend(np.append(best, np.zeros(size)), few, SOFTNESS[2])[1]
    return descend(best, points, SOFTNESS[3])[1][: size**2].reshape(size, size).T


def purest_points(points: Floats) -> Floats:
    """Return one outermost point for each direction, by the successive projection algorithm."""
    rest, purest = points.copy(), []
    for _ in range(points.shape[1]):
        purest.append(int(np.square(rest).sum(axis=1).argmax()))
        edge = rest[purest[-1]] / (np.linalg.norm(rest[purest[-1]]) or 1)
        rest -= np.outer(rest @ edge, edge)
    return points[purest]


def _starts(points: Floats) -> list[Floats]:
    """Return the cone through the purest points, and a regular one around the mean."""
    size, mean, purest = points.shape[1], points.mean(axis=0), purest_points(points)
    mirror = mean / (np.linalg.norm(mean) or 1) + size**-0.5
    regular = 2 * np.outer(mirror, mirror) / (mirror @ mirror) - np.eye(size)
    starts = [regular]
    if np.linalg.cond(purest) < 1e6:
        starts.insert(0, np.linalg.inv(purest.T))
    return [each / np.abs(points @ each.T).mean(axis=0)[:, None] for each in starts]


def _cost(flat: Floats, points: Floats, noise: Floats, least: float) -> tuple[float, Floats]:
    """Return minus the log likelihood of the amounts, and its gradient.

    Amounts are exponential, with a soft edge at 0. If `flat` has a value for each component after
    the faces, these are the log odds that it is absent from a pixel, which then shows only noise.
    """
    size, count = points.shape
    faces, odds = flat[: size**2].reshape(size, size), flat[size**2 :]
    sign, volume = np.linalg.slogdet(faces)
    if not sign:
        return np.inf, np.zeros_like(flat)
    soft = np.sqrt(least**2 + NOISE_SHARE**2 * (faces**2 @ noise))[:, None]
    width = soft.astype(np.float32)
    z = (faces / soft).astype(np.float32) @ points
    fading = np.exp(-np.minimum(np.abs(z), 30))
    by_soft = np.maximum(z, 0) + np.log1p(fading)
    costs = (width + 1) * by_soft - z
    by_z = (np.copysign(1 / (1 + fading) - 0.5, z) + 0.5) * (width + 1) - 1
    by_odds, prior = np.empty(0), 0.0
    if len(odds):
        level = np.log(soft / NOISE_SHARE * np.sqrt(2 * np.pi)) - odds[:, None]
        if_absent = (NOISE_SHARE * z) ** 2 / 2 + level.astype(np.float32)
        lead = costs - if_absent
        fading = np.exp(-np.minimum(np.abs(lead), 30))
        absent = np.copysign(1 / (1 + fading) - 0.5, lead) + 0.5
        costs = np.minimum(costs, if_absent) - np.log1p(fading)
        by_z += absent * (NOISE_SHARE**2 * z - by_z)
        by_soft += absent * (1 / width - by_soft)
        by_odds = (1 + np.tanh(odds / 2)) / 2 - absent.mean(axis=1, dtype=float)
        prior = float(np.logaddexp(0, odds).sum())
    direct = (by_z @ points.T) / (count * soft)
    through = by_soft.mean(axis=1, dtype=float)[:, None] - (direct * faces).sum(1)[:, None] / soft
    slope = direct + through / soft * NOISE_SHARE**2 * faces * noise - np.linalg.inv(faces).T
    return float(costs.sum(dtype=float) / count + prior - volume), np.append(slope, by_odds)
