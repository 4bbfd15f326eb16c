"""How well the step `bone_mask` finds simulated bone without SHG, by each of its methods.

The tissue is that of the demo `confocal`, and a second simulation with osteocytes in the bone and
nuclei of unequal brightness. Its bone is a random field, or slices of real trabecular bone from
micro-CT, shrunk to the size of a mouse's. The argument is the first seed: the method's constants
were chosen with seeds 0 to 3.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from skimage.filters import threshold_otsu

import fusion
from fusion_plugins.demos import confocal

SLICES = Path(__file__).parents[2] / "shared/data/bone-microct/slices"
FIELD = 400
"""The side of a simulated field, in µm."""
TISSUES = {
    "sparse marrow": {"nuclei": 2000},
    "usual marrow": {},
    "packed marrow": {"nuclei": 20000},
    "hardly any lining": {"lined": 0.1},
    "uneven staining": {"uneven": 0.6},
    "glowing bone": {"glow": 0.2},
    "brightly glowing bone": {"glow": 0.5},
    "pixels of 0.6 µm": {"pixel": 0.6},
}


def smooth_noise(rng, side, grain):
    spectrum = np.fft.rfft2(rng.normal(size=(side, side)))
    values = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, grain, side), (side, side))
    return (values - values.mean()) / values.std()


def random_bone(rng, side):
    """Return blobs or, half of the time, struts."""
    shape = smooth_noise(rng, side, side / rng.uniform(10, 18))
    shape = -np.abs(smooth_noise(rng, side, side / 8)) if rng.random() < 0.5 else shape
    return shape > np.quantile(shape, rng.uniform(0.6, 0.8))


def scanned_bone(rng, side):
    """Return 1.6 mm of a micro-CT slice, in a field of a quarter of that size."""
    image = tifffile.imread(rng.choice(sorted(SLICES.glob("*.tif")))).astype(float)
    y, x = (rng.integers(length // 2 - 60, length // 2 - 20) for length in image.shape)
    return ndimage.zoom(image[y : y + 80, x : x + 80], side / 80) > threshold_otsu(image)


def stained(rng, shape, nuclei=6000, lined=0.6, uneven=0.2, pixel=1.2, glow=0.0):
    """Return the channels, the bone, its osteoblasts and the pixel size. Nuclei are per mm²."""
    side = round(FIELD / pixel)
    bone = shape(rng, side)
    height = pixel * (ndimage.distance_transform_edt(~bone) - ndimage.distance_transform_edt(bone))

    def field(grain):
        return smooth_noise(rng, side, grain / pixel)

    def patches(share, grain):
        values = field(grain)
        return values > np.quantile(values, 1 - share)

    density = np.where(bone, 300, nuclei * (height > 2)) * (pixel / 1000) ** 2
    distance, nearest = ndimage.distance_transform_edt(
        rng.random(bone.shape) > density, pixel, return_indices=True
    )
    radius = rng.uniform(2.5, 4, bone.shape)[tuple(nearest)]
    brightness = rng.lognormal(0, 0.25, bone.shape)[tuple(nearest)]
    stains = {
        "alp": (height > -2) & (height < 7) & patches(lined, 15),
        "trap": (height > -2) & (height < 12) & patches(lined / 4, 12),
        "endomucin": (np.abs(field(25)) < 0.1) & (height > 15),
        "dapi": (distance < radius) * brightness,
    }
    light = 30 * np.exp(uneven * field(60))
    channels = {
        name: rng.poisson(3 + light * ndimage.gaussian_filter(1.0 * stain, 0.7 / pixel))
        for name, stain in stains.items()
    }
    if glow:  # Autofluorescence, as a share of a cell's brightness.
        for each in channels.values():
            each += rng.poisson(30 * glow * bone * np.exp(0.3 * field(3.6)))
    return channels, bone, stains["alp"], pixel


def demo_tissue(rng):
    masks = confocal.tissue(rng, treated=rng.random() < 0.5)
    bone = masks.pop("shg")
    channels = {name: confocal.scanned(mask, rng)[1:-1].max(axis=0) for name, mask in masks.items()}
    return channels, bone, masks["alp"], confocal.PIXEL


def found_bone(channels, pixel, **settings):
    spacing = {"y": pixel, "x": pixel}
    images = {n: fusion.as_image(c, "yx", spacing=spacing, unit="µm") for n, c in channels.items()}
    step = fusion.create(fusion.Step, "bone_mask", **settings)
    return step.apply(fusion.Sample("simulated", images)).masks["bone"].values


def coverage(cells, bone):
    """Return the percentage of the bone's dilated contour that the cells cover."""
    edge = bone & ndimage.binary_dilation(~bone)
    return 100 * cells[ndimage.binary_dilation(edge, np.ones((3, 3)))].mean()


def dice(found, bone):
    return 2 * (found & bone).sum() / (found.sum() + bone.sum())


def main(first=100, count=6):
    makers = {("demo", ""): demo_tissue}
    for shape in (random_bone, scanned_bone):
        for name, tissue in TISSUES.items():
            makers[shape.__name__, name] = lambda rng, s=shape, t=tissue: stained(rng, s, **t)
    rows = []
    for (shape, name), make in makers.items():
        for seed in range(first, first + count):
            channels, bone, osteoblasts, pixel = make(np.random.default_rng(seed))
            for method in ("discs", "smooth"):
                start = time.process_time()
                found = found_bone(channels, pixel, method=method)
                spent = time.process_time() - start
                error = abs(coverage(osteoblasts, found) - coverage(osteoblasts, bone))
                rows.append((shape, name, method, dice(found, bone), error, spent))
    table = pd.DataFrame(rows, columns=["bone", "tissue", "method", "dice", "coverage", "cpu"])
    measures = {"dice": ["mean", "min"], "coverage": "mean", "cpu": "median"}
    summary = table.groupby(["bone", "tissue", "method"], sort=False).agg(measures)
    print(summary.unstack().round(2).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
