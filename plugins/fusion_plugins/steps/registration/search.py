"""Scores every shift at once, by Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.spatial.transform import Rotation

from fusion import Floats
from fusion_plugins.steps.registration.pictures import Picture, matrix_of, onto

PEAK = 5
"""How many pixels a peak reaches to each side."""


def agreement_with(fixed: Picture) -> Callable[[Picture], NDArray[Any]]:
    """Return a function that scores every shift of a picture that lies on the grid of `fixed`.

    The score is the sum of the squared correlations of all pairs of channels.

    Between whitened channels it is the sum of the squared canonical correlations, so it does not
    depend on which mixture of channels shows a structure, or with what sign.
    """
    shape = [fft.next_fast_len(size * 3 // 2, real=True) for size in fixed.valid.shape]
    spectra = _spectra(fixed, shape).conj()

    def agreement(moving: Picture) -> NDArray[Any]:
        total = np.zeros(shape, np.float32)
        for other in _spectra(moving, shape):
            correlations = fft.irfftn(spectra * other, shape, overwrite_x=True)
            total += np.einsum("c...,c...->...", correlations, correlations)
        return total / max(int(np.count_nonzero(moving.valid)), 1)

    return agreement


def _spectra(picture: Picture, shape: list[int]) -> NDArray[Any]:
    """Return each channel's Fourier transform, padded to `shape`. Rows of padding are skipped."""
    return np.asarray(
        fft.fftn(fft.rfft(picture.values, shape[-1]), shape[:-1], range(1, len(shape)))
    )


def best_shifts(fixed: Picture, moving: Picture, starts: list[Floats], most: int) -> list[Floats]:
    """Return the `most` best of the matrices `starts`, each combined with its best shift."""
    agreement, found = agreement_with(fixed), []
    for start in starts:
        scores = agreement(onto(moving, fixed, start))
        half = np.array(scores.shape) // 2
        peak = (np.unravel_index(scores.argmax(), scores.shape) + half) % scores.shape - half
        shift = fixed.to_image[:-1, :-1] @ peak
        found.append((scores.max(), start @ matrix_of(np.eye(len(shift)), shift)))
    return [matrix for _, matrix in sorted(found, key=lambda each: -each[0])[:most]]


def distinctness(fixed: Picture, moving: Picture, matrix: Floats) -> float:
    """Return the correlation as aligned, divided by the highest at any clearly different shift."""
    scores = agreement_with(fixed)(onto(moving, fixed, matrix))
    aligned = float(scores.flat[0])
    scores[np.ix_(*(np.arange(-PEAK, PEAK + 1) % size for size in scores.shape))] = 0
    return float(np.sqrt(aligned / scores.max())) if scores.max() > 0 else 0.0


def turns_within(reaches: Floats, stride: float) -> list[Floats]:
    """Return rotation matrices such that any turn up to `reaches` radians is near one of them.

    Both `reaches` and the matrices are in the order of the three axes. No turn comes first.
    """
    counts = np.ceil(reaches / stride - 0.5).astype(int)
    vectors = stride * np.array(list(product(*(range(-n, n + 1) for n in counts))), float)
    lengths = np.linalg.norm(vectors, axis=1)
    kept = vectors[np.argsort(lengths, kind="stable")][np.sort(lengths) <= np.pi + stride / 2]
    return list(Rotation.from_rotvec(kept).as_matrix())
