"""Simulated cells, and the weight map as it is usually computed."""

import numpy as np
from scipy import ndimage
from skimage import draw


def cells(count, side, seed=0):
    """Discs that do not touch."""
    random, mask = np.random.default_rng(seed), np.zeros((side, side), bool)
    while count:
        centre, radius = random.uniform(0, side, 2), random.uniform(4, 10)
        if not mask[draw.disk(centre, radius + 1.5, shape=mask.shape)].any():
            mask[draw.disk(centre, radius, shape=mask.shape)] = True
            count -= 1
    return mask


def one_transform_per_cell(mask, amplitude=100, sigma=5):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    nearest = second = np.full(mask.shape, np.inf)
    for label in range(1, count + 1):
        distance = ndimage.distance_transform_edt(labels != label)
        second = np.minimum(second, np.maximum(nearest, distance))
        nearest = np.minimum(nearest, distance)
    return 1 + ~mask * amplitude * np.exp(-((nearest + second) ** 2) / (2 * sigma**2))
