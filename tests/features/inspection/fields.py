"""Simulated fields of view, and what is said of their acquisition without any file."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import norm

from fusion import as_image
from fusion.cohort.images.loading.loaded import Loaded
from fusion.features.inspection.descriptors import describe_acquisition
from fusion.features.inspection.stored_bands import describe_loaded

GROUPS = np.arange(20) % 2


def tissue(rng, grain=2, side=64):
    """A smooth random field with a mean of 0 and a standard deviation of 1."""
    field = gaussian_filter(rng.normal(size=(side, side)), grain)
    return field / field.std()


def cells(rng, cover=0.3, side=64):
    """Smooth blobs that cover about this share of an empty field."""
    return np.clip(tissue(rng, 3, side) - norm.ppf(1 - cover), 0, None)


def camera(rng, light, offset=100, read_noise=2):
    counts = offset + rng.poisson(light) + rng.normal(0, read_noise, light.shape)
    return np.rint(counts).astype(np.uint16)


def described(draw, seed=0):
    """Return the descriptors of a cohort whose images are `draw(rng, group)`."""
    rng = np.random.default_rng(seed)
    images = (as_image(draw(rng, int(group)), "yx") for group in GROUPS)
    searched = Loaded(padded={"x"})
    samples = [describe_loaded({"x": image}, searched) for image in images]
    return describe_acquisition(samples, ["x"]).values


def varying(descriptors):
    """Return the names of the descriptors that have several known values."""
    known = {
        name: values[values != ""] if values.dtype.kind == "U" else values[~np.isnan(values)]
        for name, values in descriptors.items()
    }
    return {name for name, values in known.items() if len(set(values)) > 1}
