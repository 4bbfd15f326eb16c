"""Simulated optoacoustic volumes of skin, from healthy subjects and three stages of disease.

Capillaries stand under a sheet of melanin, and a net of wider vessels lies in the dermis. With
each stage the capillaries multiply and the net loses branches. Age does the same, and the later
stages are older, so it is a confounder. The manifest lists what was drawn in each volume.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Demo, Floats
from fusion_plugins.demos.files import write_study

SHAPE, VOXEL = (112, 24, 128), (10.0, 20.0, 15.0)
"""The volume's shape and the voxel's size in µm, both as (z, y, x)."""
STAGES = ("healthy", "A", "B", "C")
SITES, NET = 16, (4, 8)
EPIDERMIS, NOISE = 200, 0.03

COHORT = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated skin, {title}"

[cohort]
manifest = "manifest.csv"  # one row per scan
subject = "subject"
covariates = ["age"]
{label}

[modalities]               # the views are two layers, each in 2D and 3D
rsom = {{ bands = {{ low = "low", high = "high" }} }}

[compare]
{compare}
"""
STAGING = COHORT.format(
    title="whose vessels change with stage and with age",
    label='label = "stage"\norder = ["healthy", "A", "B", "C"]',
    compare='by = "layer"               # or "dimension", "scale" or "channel"\n'
    'models = ["ordinal", "ridge"]\nrepeats = 2                # of the five folds',
)
SCORE = COHORT.format(
    title="scored for disease",
    label='label = "group"\npositive = "disease"',
    compare='by = "modality"\nmodels = ["fast_rf"]\nselectors = ["anova"]\n'
    'keep = [10, 32, 64]\nrepeats = 1                # or scheme = "leave-one-subject-out"',
)


@dataclass(frozen=True)
class Graph:
    """Straight vessels, as (vessels, 2 ends, zyx) in µm, with depths from the surface."""

    capillaries: Floats
    dermal: Floats
    junctions: int
    """Nodes of the dermal net at which three or more vessels meet."""


class Skin(Demo):
    """Simulated two-band scans. study.toml stages them, and score.toml detects disease."""

    subjects: int = Field(default=48, ge=8)
    """The number of subjects, split evenly between health and three stages."""
    age_only: bool = False
    """Whether age alone changes the vessels, so that a score can add nothing to it."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        (folder / "images").mkdir(parents=True, exist_ok=True)
        rows = []
        metadata = {"axes": "ZYX", "spacing": VOXEL[0], "unit": "um"}
        resolution = (1 / VOXEL[2], 1 / VOXEL[1])
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects)):
            stage, name = number % len(STAGES), f"s{number + 1:02}"
            age = round(rng.normal(46 + 6 * stage, 9))
            aged = (age - 30) / 50
            damage = aged if self.age_only else 0.25 * aged + 0.25 * stage
            drawn = graph(rng, float(np.clip(damage + rng.normal(0, 0.08), 0, 1)))
            files = {band: f"images/{name}_{band}.tif" for band in ("low", "high")}
            for file, band in zip(files.values(), scanned(drawn, rng), strict=True):
                imwrite(folder / file, band, imagej=True, resolution=resolution, metadata=metadata)
            group = "disease" if stage else "healthy"
            about = {"subject": name, "stage": STAGES[stage], "group": group, "age": age}
            counts = {"capillaries": len(drawn.capillaries), "junctions": drawn.junctions}
            rows.append({**about, **files, **{f"drawn_{what}": n for what, n in counts.items()}})
        (folder / "score.toml").write_text(SCORE, encoding="utf-8")
        return write_study(folder, rows, STAGING)


def graph(rng: np.random.Generator, damage: float) -> Graph:
    """Draw the vessels. From `damage` 0 to 1, capillaries triple and dermal branches halve."""
    _, breadth, width = np.multiply(SHAPE, VOXEL)
    sites = rng.choice(SITES, round(SITES * (0.3 + 0.6 * damage)), replace=False)
    tips = np.column_stack(
        [np.full(len(sites), 70), rng.uniform(0.2, 0.8, len(sites)) * breadth, sites + 0.5]
    ) * (1, 1, width / SITES)
    roots = tips + rng.uniform((70, -20, -12), (100, 20, 12), tips.shape)

    row, column = np.indices(NET).reshape(2, -1)
    nodes = np.column_stack(
        [340 + 180 * row, np.full(row.size, breadth / 2), (column + 0.5) * width / NET[1]]
    ) + rng.uniform((-35, -110, -45), (35, 110, 45), (row.size, 3))
    edges = np.argwhere(np.triu(abs(row - row[:, None]) + abs(column - column[:, None]) == 1))
    edges = rng.permutation(edges)[: round(len(edges) * (0.95 - 0.5 * damage))]
    junctions = np.count_nonzero(np.bincount(edges.ravel()) > 2)
    return Graph(np.stack([tips, roots], axis=1), nodes[edges], int(junctions))


def scanned(drawn: Graph, rng: np.random.Generator) -> list[NDArray[np.uint16]]:
    """Return the low and the high frequency band. Thin vessels are brighter in the high one."""
    from scipy.special import expit

    z, y, x = (np.arange(n, dtype=float) * step for n, step in zip(SHAPE, VOXEL, strict=True))
    level, slope = rng.uniform(90, 130), rng.uniform(-0.03, 0.03)
    lift = np.array([1, 0, 0])

    def placed(ends: Floats) -> Floats:
        return np.asarray(ends + lift * (level + slope * (ends[..., 2:] - x.mean())))

    depth = z[:, None, None] - level - slope * (x - x.mean())
    melanin = rng.uniform(0.3, 0.5) * expit(depth / 15) * expit((EPIDERMIS - depth) / 25)
    thin, wide = (
        _tubes(placed(drawn.capillaries), 14, (z, y, x)),
        _tubes(placed(drawn.dermal), 22, (z, y, x)),
    )
    light = np.exp(-depth.clip(0) / 1500)
    bands = melanin + 0.4 * thin + wide, 0.4 * melanin + thin + 0.4 * wide
    return [
        np.rint(rng.uniform(500, 1500) * rng.normal(band * light, NOISE).clip(0)).astype(np.uint16)
        for band in bands
    ]


def _tubes(vessels: Floats, radius: float, axes: tuple[Floats, ...]) -> Floats:
    """Draw the vessels as tubes that are half as bright at `radius` from their centre lines."""
    volume = np.zeros(SHAPE)
    for ends in vessels:
        limits = zip(axes, ends.min(0) - 3 * radius, ends.max(0) + 3 * radius, strict=True)
        box = tuple(slice(*axis.searchsorted([low, high])) for axis, low, high in limits)
        near = [axis[part] for axis, part in zip(axes, box, strict=True)]
        offset, span = np.stack(np.meshgrid(*near, indexing="ij"), -1) - ends[0], ends[1] - ends[0]
        offset -= (offset @ span / (span @ span)).clip(0, 1)[..., None] * span
        volume[box] = np.maximum(volume[box], 0.5 ** (np.square(offset).sum(-1) / radius**2))
    return volume
