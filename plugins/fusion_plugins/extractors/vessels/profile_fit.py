"""Fits the profile of a tube to the pixels of many short pieces of vessel at once.

At the distance r from its axis, a tube adds `height * 0.5 ** (r / radius) ** power` to a sloping
background. The power is 1 for an exponential profile, 2 for a Gaussian and high for a flat one,
and the radius is always that at half maximum. In a volume the cross-section may be an ellipse.
Unlike an interpolated profile, a fitted one has its true peak when that lies between two pixels.
A neighbour on either side may add a glow, which fades exponentially with the same radius.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask

Singles = NDArray[np.float32]

FLOOR, HEIGHT, LOG_POWER, GLOW, SLOPE, SHIFT, TILT, LOG_RADIUS, SHEAR = 0, 1, 2, 3, 5, 6, 7, 8, 13
"""The parameters' places. There are two of glow, and a volume repeats those from the slope to the
radius for a second axis."""
EACH_AXIS = 4
SPREADS = (10, 10, 1, 1, 1, 0.03, 0.5, 0.2, 1, 0.03, 0.5, 0.2, 1, 0.5)
"""How far each parameter is expected to move from its start. This matters only in heavy noise."""
POWERS = (0.75, 16)
ROUNDS, SETTLED = 20, 0.25
"""A fit ends after so many steps, or with one that gains less than this in chi squared."""
CLEAR = 4
"""A tube counts if its height is this many standard errors."""


def fitted_radii(places: Singles, values: Singles, used: Mask) -> Floats:
    """Return each piece's radius at half maximum, or NaN if its pixels show no tube.

    `values` and `used` are (pieces, pixels). `places` stacks such arrays: each pixel's
    distance from a neighbour on either side, its place along the vessel, and its places across it.
    These are in units of a guessed radius, as the result is.
    """
    weights, count = used.astype(np.float32), np.maximum(used.sum(axis=1), 1)
    start = np.zeros((len(values), LOG_RADIUS + 1 if len(places) == 4 else SHEAR + 1), np.float32)
    start[:, HEIGHT], start[:, LOG_POWER] = 1, math.log(2)
    values = _standardised(values, _model(start, places)[1][:, HEIGHT], weights, count)
    priors = np.array(SPREADS[: start.shape[1]], np.float32) ** -2
    best, normal = start.copy(), np.zeros((*start.shape, start.shape[1]))
    downhill, variance = np.zeros(start.shape), np.zeros(len(start))
    cost, damping = np.full(len(start), np.inf), np.full(len(start), 0.1)
    going, trial = np.arange(len(start)), start
    for _ in range(ROUNDS):
        model, slopes = _model(trial, places[:, going])
        errors, moved = (values[going] - model) * weights[going], trial - start[going]
        slopes *= weights[going, None]
        noise = np.square(errors).sum(axis=1) / count[going] + 1e-4
        gain = cost[going] - (count[going] * np.log(noise) + moved**2 @ priors)
        better, pull = gain > 0, noise[:, None] * priors
        kept = going[better]
        best[kept], variance[kept] = trial[better], noise[better]
        cost[kept] = (count[going] * np.log(noise) + moved**2 @ priors)[better]
        normal[kept] = (slopes @ slopes.mT + pull[:, None] * np.eye(len(priors)))[better]
        downhill[kept] = ((slopes @ errors[..., None])[..., 0] - pull * moved)[better]
        damping[going] *= np.where(better, 0.3, 10)
        if not len(going := going[~(abs(gain) < SETTLED)]):
            break
        trial = _stepped(best[going], normal[going], downhill[going], damping[going])
    radii = np.exp(best[:, LOG_RADIUS::EACH_AXIS].mean(axis=1, dtype=float))
    shape = _model(best, places)[1][:, HEIGHT]
    signal = best[:, HEIGHT] * np.linalg.norm(_centred(shape, weights, count), axis=1)
    is_centred = np.linalg.norm(best[:, SHIFT::EACH_AXIS], axis=1) < np.maximum(radii, 1)
    is_clear = (signal > CLEAR * np.sqrt(variance)) & (count > 2 * len(priors))
    return np.where(is_clear & is_centred, radii, np.nan)


def _stepped(best: Singles, normal: Floats, downhill: Floats, damping: Floats) -> Singles:
    """Return the parameters after one step of Levenberg and Marquardt."""
    damped = normal * (1 + (damping[:, None, None] + 1e-4) * np.eye(best.shape[1]))
    least, most = np.log(POWERS)
    power, push = best[:, LOG_POWER], downhill[:, LOG_POWER]
    is_held = ((power < least + 1e-4) & (push < 0)) | ((power > most - 1e-4) & (push > 0))
    damped[is_held, LOG_POWER, LOG_POWER] *= 1e9
    step = np.linalg.solve(damped, downhill[..., None])[..., 0]
    trial: Singles = (best + step / abs(step).max(axis=1, keepdims=True).clip(1)).astype(np.float32)
    trial[:, LOG_POWER] = trial[:, LOG_POWER].clip(least, most)
    return trial


def _standardised(values: Singles, shape: Singles, weights: Singles, count: Floats) -> Singles:
    """Scale each piece to a floor of about 0 and a height of about 1, also if it is dark."""
    values, varying = _centred(values, weights, count), _centred(shape, weights, count)
    with np.errstate(divide="ignore", invalid="ignore"):
        height = (values * varying).sum(axis=1) / np.square(varying).sum(axis=1)
        scaled = values / height[:, None] + shape - varying
    return np.asarray(np.nan_to_num(scaled, posinf=0, neginf=0).clip(-100, 100))


def _centred(values: Singles, weights: Singles, count: Floats) -> Singles:
    means = (values * weights).sum(axis=1, dtype=float) / count
    return np.asarray((values - means[:, None].astype(np.float32)) * weights)


def _model(parameters: Singles, places: Singles) -> tuple[Singles, Singles]:
    """Return the model's values, and their derivatives as (pieces, parameters, pixels)."""
    each, neighbours, (along, *across) = parameters.T[..., None], places[:2], places[2:]
    firsts = range(0, EACH_AXIS * len(across), EACH_AXIS)
    scales = [np.exp(-each[LOG_RADIUS + at]) for at in firsts]
    offsets = [
        place - each[SHIFT + at] - each[TILT + at] * along
        for at, place in zip(firsts, across, strict=True)
    ]
    sheared = [offsets[0] + each[SHEAR] * offsets[1], offsets[1]] if len(across) == 2 else offsets
    scaled = [offset * scale for offset, scale in zip(sheared, scales, strict=True)]
    square = sum(part * part for part in scaled) + np.float32(1e-6)
    power, log_distance = np.exp(each[LOG_POWER]), np.log(square) / 2
    fall = math.log(2) * np.exp((power * log_distance).clip(-20, 3.3))
    shape = np.exp(-fall)
    steepness = each[HEIGHT] * power * fall * shape

    model = each[FLOOR] + each[HEIGHT] * shape
    slopes = np.empty((*parameters.shape, along.shape[1]), np.float32)
    slopes[:, FLOOR], slopes[:, HEIGHT], slopes[:, LOG_POWER] = 1, shape, -steepness * log_distance
    steepness /= square
    for at, place, offset, scale in zip(firsts, across, sheared, scales, strict=True):
        model += each[SLOPE + at] * place
        inward = steepness * offset * scale**2
        slopes[:, SLOPE + at], slopes[:, LOG_RADIUS + at] = place, inward * offset
        if at:
            inward += each[SHEAR] * slopes[:, SHIFT]
            slopes[:, SHEAR] = -slopes[:, SHIFT] * offset
        slopes[:, SHIFT + at], slopes[:, TILT + at] = inward, inward * along
    for at, distance in enumerate(neighbours, GLOW):
        fading = (math.log(2) * distance * scales[0]).clip(max=20)
        slopes[:, at] = np.exp(-fading)
        model += (glow := each[at] * slopes[:, at])
        slopes[:, LOG_RADIUS] += glow * fading
    return model, slopes
