"""A simulated cohort of osteons: rings of layered bone around a canal, as a microscope's raw bands.

In each of five substances a subject has a brightness and a grain, the width of the texture's blobs.
These ten traits are independent and normal. The diagnosis shifts three of them, by d' standard
deviations, and one trait then gives an AUC of Phi(d' / sqrt 2). The effects illustrate the method,
and are not measurements of diabetes. They follow from these choices:

- Protein alone gives an AUC of 0.80, about as in Zhang et al. 2026: d' = 1.19 on its grain.
- TPEF and hydroxyapatite together tell as much as protein. Independent effects add in quadrature,
  so each has d' = 1.19 / sqrt 2 = 0.84 on its brightness, an AUC of 0.72.
- All three have d' = 1.19 sqrt 2 = 1.68, an AUC of 0.88. Ideal fusion gains 0.08.
- An ideal test should find that gain four times in five, which takes 2.8 standard errors. With 60
  subjects in each class the two AUCs have errors of 0.040 and 0.030 and correlate by about 0.7, so
  their difference has an error of 0.03. Hence 120 subjects.

A run has to measure the traits in noisy pixels and to learn which of them matter, so its AUCs are
lower and its intervals wider.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Demo, Floats, Mask
from fusion_plugins.demos.files import write_study

SIDE = 96
CLASSES = ("control", "diabetic")
STRONG, WEAK = 1.19, 0.84

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "{title}"

[cohort]
manifest = "manifest.csv"  # one row per osteon; image paths are relative to it
label = "diagnosis"        # the column to predict
positive = "diabetic"      # the class that sensitivity refers to
subject = "subject"        # a subject's patches stay together in every fold

[modalities]               # srs unmixes its bands into lipid, protein and hydroxyapatite
srs = {{ bands = {{ 2850 = "ch2", 2930 = "ch3", 959 = "phosphate" }} }}
shg = {{}}
tpef = {{}}

[[steps]]                  # smooth inside the ring's mask
use = "gaussian"
sigma = 1

[[steps]]                  # unwrap the ring, and measure each sector
use = "polar_sectors"
count = 8

[features]                 # each channel has one grey scale for the whole cohort
texture = [
    {{ use = "base_texture", intensity_range = "cohort" }},
    {{ use = "glcm", intensity_range = "cohort" }},
]

[compare]
models = ["knn", "ridge"]
repeats = 3                # of the five folds
explain = true
"""


@dataclass(frozen=True)
class Substance:
    """How one substance looks, and what the diagnosis does to it."""

    counts: float
    """The typical intensity of bone."""
    grain: float
    """The typical width of the texture's blobs, in pixels."""
    lamellae: float
    """The strength of the concentric layers, relative to the texture."""
    brightness_effect: float = 0.0
    grain_effect: float = 0.0
    """A wider grain makes neighbouring pixels alike: a more homogeneous texture."""


SUBSTANCES = {
    "lipid": Substance(counts=3000, grain=2.0, lamellae=0.1),
    "protein": Substance(counts=9000, grain=1.2, lamellae=0.4, grain_effect=STRONG),
    "hydroxyapatite": Substance(counts=14000, grain=1.6, lamellae=0.5, brightness_effect=-WEAK),
    "collagen": Substance(counts=6000, grain=1.0, lamellae=1.5),
    "fluorophores": Substance(counts=4000, grain=1.4, lamellae=0.3, brightness_effect=WEAK),
}
BANDS = {
    "ch2": {"lipid": 0.93, "protein": 0.18},
    "ch3": {"lipid": 0.85, "protein": 1.0},
    "phosphate": {"hydroxyapatite": 1.0},
    "shg": {"collagen": 1.0},
    "tpef": {"fluorophores": 1.0},
}
"""The weight of each substance in each band. The first two are equation 1 of the paper."""


class Osteon(Demo):
    """Simulated SRS, SHG and TPEF images of one osteon from each control and diabetic subject.

    The diabetic group has a more homogeneous protein texture (an AUC of 0.80 at best), and brighter
    tpef and dimmer hydroxyapatite (0.72 each; 0.88 with protein). Lipid and shg carry no effect.
    """

    title: ClassVar[str] = "Simulated osteons with a planted effect"
    effect: ClassVar[float] = 1.0

    subjects: int = Field(default=120, ge=6)
    """The number of subjects, split evenly between the classes."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        (folder / "images").mkdir(parents=True, exist_ok=True)
        effects = np.array([(s.brightness_effect, s.grain_effect) for s in SUBSTANCES.values()])
        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects)):
            subject, group = f"s{number + 1:03}", number % 2
            traits = rng.normal(size=effects.shape) + self.effect * group * effects
            row = {"sample": subject, "subject": subject, "diagnosis": CLASSES[group]}
            for column, pixels in _osteon(traits, rng).items():
                row[column] = f"images/{subject}_{column}.tif"
                imwrite(folder / row[column], pixels, metadata={"axes": "YX"})
            rows.append(row)
        return write_study(folder, rows, STUDY.format(title=self.title))


class Null(Osteon):
    """The same simulated osteons, except that the diagnosis changes nothing."""

    title = "Simulated osteons with no effect"
    effect = 0.0


def _osteon(traits: Floats, rng: np.random.Generator) -> dict[str, NDArray[np.unsignedinteger]]:
    """Return the bands and the mask, from each substance's standardised brightness and grain."""
    bone, layers = _ring(rng)
    amounts = {}
    for (name, substance), (brightness, grain) in zip(SUBSTANCES.items(), traits, strict=True):
        blobs = texture(substance.grain * np.exp(0.15 * grain), rng)
        pattern = np.where(bone, np.exp(0.18 * (blobs + substance.lamellae * layers)), 0.1)
        amounts[name] = substance.counts * np.exp(0.1 * brightness) * pattern
    images: dict[str, NDArray[np.unsignedinteger]] = {}
    for band, weights in BANDS.items():
        signal = np.sum([weight * amounts[name] for name, weight in weights.items()], axis=0)
        noisy = rng.normal(signal, 2 * np.sqrt(signal))
        images[band] = noisy.clip(0, 2**16 - 1).astype(np.uint16)
    return {**images, "mask": bone.astype(np.uint8) * np.uint8(255)}


def _ring(rng: np.random.Generator) -> tuple[Mask, Floats]:
    """Return a slightly oval ring, and concentric layers that run from -1 to 1."""
    y, x = np.indices((SIDE, SIDE)) - rng.normal(SIDE / 2, 0.7, (2, 1, 1))
    oval = 1 + rng.uniform(0, 0.05) * np.cos(2 * np.arctan2(y, x) + rng.uniform(0, 2 * np.pi))
    radius = np.hypot(y, x) * oval
    bone = (radius > rng.uniform(12, 15)) & (radius < rng.uniform(40, 43))
    return bone, np.sin(2 * np.pi * (radius / rng.uniform(7, 9) + rng.random()))


def texture(grain: float, rng: np.random.Generator, side: int = SIDE) -> Floats:
    """Return white noise blurred by a Gaussian of width `grain`, with unit variance."""
    frequencies = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    blur = np.exp(-2 * (np.pi * grain * frequencies) ** 2)
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(side, side))) * blur)
    return np.asarray(field / field.std())
