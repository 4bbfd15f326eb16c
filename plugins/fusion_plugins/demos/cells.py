"""Simulated fluorescence fields of cultured cells, in which a stimulus moves p65 into the nucleus.

Each donor's cells are split into an untreated and a stimulated well. The stimulus shifts p65 from
the cytoplasm to the nucleus in most cells, and changes nothing else, not even a cell's total of it.
Donors differ in the size of their cells, in the p65 that rests in the nucleus and in how strongly
they respond. Each stain's brightness varies between wells. Some nuclei touch.
"""

from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Demo, Floats, Integers
from fusion_plugins.demos.files import write_study

SIDE, PIXEL = 256, 0.65
"""A field's side in pixels, and the pixel size in µm."""
MARKERS = ("dapi", "p65", "actin")
CONDITIONS = ("untreated", "stimulated")
FIELDS, CELLS = 2, 36
"""The fields of a well, and the most places in a field at which a cell or a pair of cells lies."""
PHOTONS, BACKGROUND = 150, 10

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated cells, in which a stimulus moves p65 into the nucleus"

[cohort]
manifest = "manifest.csv"  # one row per field
label = "condition"        # each donor has both
positive = "stimulated"
subject = "donor"

[modalities.generic]       # each marker is a view; these are the channels' names in the files
bands = { dapi = "dapi", p65 = "p65", actin = "actin" }

[[steps]]                  # find the nuclei, and grow a cell around each: one row per cell
use = "cells"
nuclei = "dapi"
"""


class Donor(NamedTuple):
    radius: float
    """The usual radius of a nucleus, in pixels."""
    resting: float
    """The logarithm of p65's concentration in the nucleus over that in the cytoplasm."""
    response: float
    """What the stimulus adds to that, in a cell that responds."""

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Donor":
        """Return a random donor."""
        return cls(rng.uniform(6.5, 8), rng.normal(-0.6, 0.2), rng.normal(0.9, 0.2))


class Culture(NamedTuple):
    """A simulated field, with the truth behind it."""

    photons: NDArray[np.uint16]
    """The (markers, y, x) image."""
    nuclei: Integers
    cells: Integers
    """Label images, in which a cell has its nucleus's number."""
    ratios: Floats
    """For each cell, p65's concentration in the nucleus over that in the cytoplasm."""


class Cells(Demo):
    """Simulated fields of DAPI, p65 and actin. Only where p65 lies differs between conditions."""

    subjects: int = Field(default=10, ge=6)
    """The number of donors, each of whom has both conditions."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        for condition in CONDITIONS:
            (folder / "images" / condition).mkdir(parents=True, exist_ok=True)
        metadata = {"axes": "CYX", "Channel": {"Name": list(MARKERS)}}
        metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), str(PIXEL))
        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects), 1):
            donor = Donor.drawn(rng)
            for condition in CONDITIONS:
                gains = rng.uniform(0.7, 1.3, len(MARKERS))
                for field in range(1, FIELDS + 1):
                    file = f"images/{condition}/donor{number:02}_field{field}.ome.tif"
                    image = culture(rng, donor, condition == "stimulated", gains).photons
                    uuid = UUID(bytes=rng.bytes(16)).urn  # The default ignores the seed.
                    imwrite(folder / file, image, metadata={**metadata, "UUID": uuid})
                    about = {"sample": f"{condition}_{number}.{field}", "donor": f"d{number:02}"}
                    rows.append({**about, "condition": condition, "image": file})
        return write_study(folder, rows, STUDY)


def culture(rng: np.random.Generator, donor: Donor, stimulated: bool, gains: Floats) -> Culture:
    """Simulate one field. `gains` has the brightness of each marker."""
    from scipy.ndimage import gaussian_filter

    centres = _centres(rng, donor.radius)
    count, reach = len(centres), _reach(rng, centres, donor.radius)
    nearest, distance = reach.argmin(axis=0), reach.min(axis=0)
    edge = rng.uniform(2, 2.4, count)[nearest] + 0.15 * _grain(rng, 5)
    nuclei, cells = (np.where(distance < limit, nearest + 1, 0) for limit in (1, edge))
    in_nucleus, in_cell = nuclei > 0, cells > 0

    responds = (rng.random(count) < 0.8) & stimulated
    ratios = np.exp(donor.resting + donor.response * responds + rng.normal(0, 0.2, count))
    share = np.bincount(nearest[in_nucleus], minlength=count) / np.bincount(nearest[in_cell])
    in_cytoplasm = 1 / (1 - share + share * ratios)  # This keeps each cell's total as it was.
    stains = (
        in_nucleus * (1 - 0.3 * distance**2) * (1 + 0.1 * _grain(rng, 1.5)),
        in_cell * np.where(in_nucleus, ratios[nearest], 1) * in_cytoplasm[nearest],
        in_cell * (0.6 + 0.5 * (edge - distance < 0.3)) * (1 + 0.15 * _grain(rng, 1)),
    )
    light = [
        gaussian_filter(stain * gain * rng.lognormal(0, 0.2, count)[nearest], 0.8)
        for stain, gain in zip(stains, gains, strict=True)
    ]
    photons = rng.poisson(PHOTONS * np.clip(light, 0, None) + BACKGROUND).astype(np.uint16)
    return Culture(photons, nuclei, cells, ratios)


def _centres(rng: np.random.Generator, radius: float) -> Floats:
    """Scatter the cells, and give a fifth of them a sister whose nucleus touches theirs."""
    kept = np.empty((0, 2))
    for place in rng.uniform(2 * radius, SIDE - 2 * radius, (10 * CELLS, 2)):
        if len(kept) < CELLS and (np.linalg.norm(kept - place, axis=1) > 4 * radius).all():
            kept = np.vstack([kept, place])
    angles = rng.uniform(0, 2 * np.pi, len(kept) // 5)
    steps = 1.8 * radius * np.column_stack([np.sin(angles), np.cos(angles)])
    return np.vstack([kept, kept[: len(angles)] + steps])


def _reach(rng: np.random.Generator, centres: Floats, radius: float) -> Floats:
    """Return (cells, y, x) distances from each centre, in units that make its nucleus's edge 1."""
    reach, axis = np.empty((len(centres), SIDE, SIDE)), np.arange(SIDE)
    for out, (row, column) in zip(reach, centres, strict=True):
        y, x = axis[:, None] - row, axis - column
        angle, stretch = rng.uniform(0, np.pi), rng.uniform(1, 1.2)
        size = radius * rng.lognormal(0, 0.08)
        cos, sin = np.cos(angle) / size, np.sin(angle) / size
        along = x * (cos / stretch) + y * (sin / stretch)
        across = y * (cos * stretch) - x * (sin * stretch)
        np.sqrt(along**2 + across**2, out=out)
    return reach


def _grain(rng: np.random.Generator, size: float) -> Floats:
    from scipy.ndimage import gaussian_filter

    values = gaussian_filter(rng.normal(size=(SIDE, SIDE)), size)
    return np.asarray(values / values.std())
