"""Simulated multiphoton stacks of trabecular bone, from control and treated mice.

Osteoblasts line the bone, osteoclasts sit on it, and vessels and nuclei lie in the marrow. The
treatment removes every other osteoclast, at random, and changes nothing else. That halves their
coverage, and with it their number and total area, but not their size. Each stain's brightness
varies between mice. The outermost planes hold bright debris from sectioning.
"""

from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Demo, Floats, Mask
from fusion_plugins.demos.files import write_study

SIDE, PLANES = 256, 9
PIXEL, DEPTH = 1.4, 8.0
"""The pixel size and the distance between planes, in µm."""
MARKERS = ("alp", "trap", "endomucin", "dapi", "shg")
PHOTONS, BACKGROUND = 40, 2

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated bone stacks, in which a treatment halves osteoclast coverage"

[cohort]
manifest = "manifest.csv"  # one row per stack
label = "group"
positive = "treated"
subject = "mouse"

[modalities.confocal]      # each marker is a view; these are the channels' names in the files
bands = { alp = "alp", trap = "trap", endomucin = "endomucin", dapi = "dapi", shg = "shg" }

[features]                 # objects above 30 square micrometres
cells = [{ use = "cells", min_area = 30 }]

[compare]
models = ["knn", "ridge"]
repeats = 2                # of the five folds
explain = true             # overlays and group tests
"""


class Confocal(Demo):
    """Simulated stacks of ALP, TRAP, endomucin, DAPI and SHG. Only TRAP differs between groups."""

    subjects: int = Field(default=24, ge=6)
    """The number of mice, split evenly between the groups."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        (folder / "images").mkdir(parents=True, exist_ok=True)
        sizes = {"PhysicalSizeX": PIXEL, "PhysicalSizeY": PIXEL, "PhysicalSizeZ": DEPTH}
        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects), 1):
            treated, file = number % 2 == 0, f"images/m{number:02}.ome.tif"
            stack = np.array([scanned(mask, rng) for mask in tissue(rng, treated).values()])
            metadata = {"axes": "CZYX", "Channel": {"Name": list(MARKERS)}, **sizes}
            metadata["UUID"] = UUID(bytes=rng.bytes(16)).urn  # The default ignores the seed.
            imwrite(folder / file, stack, metadata=metadata)
            group = "treated" if treated else "control"
            rows.append({"mouse": f"m{number:02}", "group": group, "stack": file})
        return write_study(folder, rows, STUDY)


def tissue(rng: np.random.Generator, treated: bool) -> dict[str, Mask]:
    """Return the mask of what each marker stains."""
    from scipy.ndimage import distance_transform_edt

    shape = _field(rng, 18)
    bone = shape > np.quantile(shape, rng.uniform(0.6, 0.7))
    # Negative inside the bone. In a projection, the cells on its surface overlap its edge.
    height = distance_transform_edt(~bone) - distance_transform_edt(bone)
    sites = _scattered(rng, height == 1, 26, 200)
    sites = sites[rng.random(len(sites)) < rng.uniform(0.6, 0.8)]
    spared = sites[rng.permutation(len(sites)) % 2 == rng.integers(2)]
    return {
        "alp": (height > -3) & (height < 4) & (_field(rng, 8) > rng.uniform(-1, -0.5)),
        "trap": _discs(spared if treated else sites, 9) & (height > -3) & (height < 7),
        "endomucin": (np.abs(_field(rng, 14)) < 0.15) & (height > 10),
        "dapi": _discs(_scattered(rng, height > 2, 9, 1500), 3),
        "shg": bone,
    }


def scanned(stained: Mask, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return photon counts as (z, y, x). Each part of the tissue is in focus at its own depth."""
    from scipy.ndimage import gaussian_filter

    focus = PLANES // 2 + _field(rng, 20)
    light = np.exp(-(((np.arange(PLANES)[:, None, None] - focus) / 3) ** 2))
    light *= gaussian_filter(stained.astype(float), 0.7)
    light[[0, -1]] += _field(rng, 4) > 2
    return np.asarray(rng.poisson(PHOTONS * rng.uniform(0.6, 1.4) * light + BACKGROUND), np.uint8)


def _field(rng: np.random.Generator, grain: float) -> Floats:
    from scipy.ndimage import fourier_gaussian

    spectrum = np.fft.rfft2(rng.normal(size=(SIDE, SIDE)))
    values = np.fft.irfft2(fourier_gaussian(spectrum, grain, SIDE))
    return np.asarray((values - values.mean()) / values.std())


def _scattered(rng: np.random.Generator, where: Mask, gap: int, tries: int) -> NDArray[Any]:
    """Return random pixels of `where` that are at least `gap` apart along one axis."""
    free, kept = where.copy(), []
    for y, x in rng.choice(np.argwhere(where), tries).tolist():
        if free[y, x]:
            kept.append((y, x))
            free[max(y - gap + 1, 0) : y + gap, max(x - gap + 1, 0) : x + gap] = False
    return np.array(kept)


def _discs(centres: NDArray[Any], radius: float) -> Mask:
    from scipy.ndimage import distance_transform_edt

    outside = np.ones((SIDE, SIDE), bool)
    outside[tuple(centres.T)] = False
    return np.asarray(distance_transform_edt(outside) <= radius)
