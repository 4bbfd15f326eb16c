"""A simulated cohort of tissue in which only one part of each affected subject's image differs.

Every subject has a brightness and a grain of its own in each channel, and a disc that covers about
a fifth of the image, at a random place. Inside an affected subject's disc, the collagen is coarser
and the NADH brighter. The elastin never changes.

A run scores a subject by the mean of its tiles, in which a fifth of the effect is left. To shift
that mean by 1.6 standard deviations between subjects, an AUC of 0.87 for one channel and 0.95 for
both, the effect inside the disc is 8 of them, or a factor of 1.5. The effects illustrate the
method, and are not measurements of any disease.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from fusion import Demo, Floats
from fusion_plugins.demos.files import write_study
from fusion_plugins.demos.osteon import texture

SIDE, RADIUS, PIXEL = 192, 48, 0.5
CLASSES = ("control", "affected")
SPREAD = 0.05
"""The standard deviation between subjects of the logarithms of brightness and grain."""
CHANNELS = {"collagen": (1.2, 0, 8), "nadh": (1.6, 8, 0), "elastin": (1.0, 0, 0)}
"""Each channel's grain in pixels, and the effects on its brightness and on its grain."""

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
# The folder truth/ shows where the effect was planted. The study does not read it.
format = 1
title = "Simulated tissue with {effect} planted in one part"

[cohort]
manifest = "manifest.csv"  # one row per image; paths are relative to it
label = "group"            # the column to predict
positive = "affected"      # the class that sensitivity refers to
subject = "subject"        # a subject's tiles stay together in every fold

[[steps]]                  # each tile is measured, scored and mapped
use = "tiles"
size = 24

[features]
texture = ["base_texture", "glcm"]

[compare]
models = ["ridge"]
repeats = 3                # of the five folds
"""


class Focal(Demo):
    """Simulated tiled images, in which an effect is planted in one disc of each affected subject.

    The collagen is coarser there and the NADH brighter, while the elastin carries no effect. The
    evidence maps should find the disc, which `truth/` holds for every subject.
    """

    subjects: int = Field(default=30, ge=6)
    """The number of subjects, split evenly between the classes."""
    effect: float = Field(default=1, ge=0)
    """A factor on the planted effect. With 0, the discs change nothing."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        for name in ("images", "truth"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects)):
            subject, group = f"s{number + 1:03}", number % 2
            offsets = np.indices((SIDE, SIDE)) - rng.uniform(RADIUS, SIDE - RADIUS, (2, 1, 1))
            disc = np.hypot(*offsets) < RADIUS
            row = {"sample": subject, "subject": subject, "group": CLASSES[group]}
            files = {f"truth/{subject}.tif": (255 * disc * group).astype(np.uint8)}
            for name, (grain, *effects) in CHANNELS.items():
                traits = rng.normal(size=2)
                changed = traits + self.effect * group * np.array(effects)
                inside, outside = (_tissue(grain, each, rng) for each in (changed, traits))
                row[name] = f"images/{subject}_{name}.tif"
                files[row[name]] = rng.poisson(np.where(disc, inside, outside)).astype(np.uint16)
            for path, pixels in files.items():
                scale = (1 / PIXEL, 1 / PIXEL)
                imwrite(
                    folder / path, pixels, imagej=True, resolution=scale, metadata={"unit": "um"}
                )
            rows.append(row)
        return write_study(
            folder, rows, STUDY.format(effect="an effect" if self.effect else "nothing")
        )


def _tissue(grain: float, traits: Floats, rng: np.random.Generator) -> Floats:
    """Return the expected counts of a channel, from its standardised brightness and grain."""
    brighter, coarser = np.exp(SPREAD * traits)
    return np.asarray(1000 * brighter * np.exp(0.2 * texture(grain * coarser, rng, SIDE)))
