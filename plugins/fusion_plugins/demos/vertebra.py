"""A simulated cohort of vertebrae: spongy bone in CT, reconstructed with two kernels.

A subject has a density and a coarseness, the distance between the struts of bone. The two traits
are independent and normal. The diagnosis shifts each by d' standard deviations, and one trait then
gives an AUC of Phi(d' / sqrt 2). The effects illustrate the method, and are not measurements of
osteoporosis. They follow from these choices:

- Density alone, which is what mean HU measures, gives an AUC of 0.80: d' = 1.19. With a mean of
  150 HU in health and a deviation of 30, the ill have 114 HU.
- Coarseness tells as much, and leaves the mean as it is. Together they have d' = 1.19 sqrt 2 =
  1.68, an AUC of 0.88, so ideal texture gains 0.08 over mean HU.
- Both kernels see the same bone and the same noise. No effect is planted in either: the soft one
  blurs both more, and averages twice the thickness.

The diagnosis is drawn first and is no threshold on density, so the baseline is not circular here.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from fusion import Demo, Floats
from fusion_plugins.demos.files import write_study

SIDE, PIXEL = 96, 0.5
SLICES, THINNEST = 8, 1.25
CLASSES = ("healthy", "osteoporosis")
EFFECT = 1.19
KERNELS = {"soft": (2.5, 0.6), "bone": (1.25, 0.3)}
"""The thickness of a slice and the width of the blur within it, in mm."""

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated vertebrae in CT, with two kernels"

[cohort]
manifest = "manifest.csv"  # one row per scan, with a folder of DICOM files for each kernel
label = "diagnosis"
positive = "osteoporosis"
subject = "subject"

[modalities]               # each kernel is a view; the window is in Hounsfield units
ct = { bands = { soft = "soft", bone = "bone" }, window = [-256, 512] }

[[steps]]                  # 50 x 50 pixels in each slice, about the centre in these columns
use = "squares"
x = "centre_x"
y = "centre_y"

[features]                 # a fixed range, so that no histogram is stretched
texture = [{ use = "mazda", intensity_range = [0, 256] }]

[compare]
cleanse = true
selectors = ["fisher", "relief"]
keep = [2, 4, 8]
models = ["knn", "ridge"]
repeats = 2                # of the five folds
"""


class Vertebra(Demo):
    """Simulated DICOM series of one vertebra per subject, in slices of 2.5 mm and of 1.25 mm.

    The osteoporotic group has less dense and coarser bone: an AUC of 0.80 each, and 0.88 together.
    """

    subjects: int = Field(default=100, ge=6)
    """The number of subjects, split evenly between the classes."""

    def write(self, folder: Path, seed: int) -> Path:
        from fusion_plugins.demos.series import write_series

        rows = []
        for number, rng in enumerate(np.random.default_rng(seed).spawn(self.subjects)):
            subject, group = f"s{number + 1:03}", number % 2
            scan, y, x = scan_of(group, rng)
            row = {"sample": subject, "subject": subject, "diagnosis": CLASSES[group]}
            for kernel, (thickness, blur) in KERNELS.items():
                row[kernel] = f"images/{subject}/{kernel}"
                units = reconstruct(scan, thickness, blur)
                write_series(folder / row[kernel], units, (thickness, PIXEL), subject, seed)
            rows.append({**row, "centre_x": x, "centre_y": y})
        return write_study(folder, rows, STUDY)


def scan_of(group: int, rng: np.random.Generator) -> tuple[Floats, int, int]:
    """Return a healthy (0) or ill (1) subject's thin slices, and the bone's centre as y and x."""
    density, coarseness = rng.normal(size=2) + group * np.array([-EFFECT, EFFECT])
    y, x = (SIDE // 2 + rng.integers(-3, 4, 2)).tolist()
    return _vertebra(density, coarseness, y, x, rng), y, x


def _vertebra(
    density: float, coarseness: float, y: int, x: int, rng: np.random.Generator
) -> Floats:
    """Return unblurred thin slices in HU, of struts in marrow, a shell, soft tissue and noise."""
    from scipy.ndimage import gaussian_filter

    shape = (SLICES, SIDE, SIDE)
    grain = 1.0 * np.exp(0.15 * coarseness) / np.array([THINNEST, PIXEL, PIXEL])
    field = gaussian_filter(rng.normal(size=shape), grain, mode="wrap")
    struts = np.exp(-4 * (field / field.std()) ** 2)  # Sheets, where the field crosses zero.
    spongy = 150 + 30 * density + 100 * (struts - struts.mean()) / struts.std()
    rows, columns = np.indices(shape[1:])
    radius = np.hypot((rows - y) / 39, (columns - x) / 41)
    tissue = np.where(radius < 1, spongy, np.where(radius < 1.06, 600, 40))
    return np.asarray(tissue + rng.normal(0, 80, shape))


def reconstruct(scan: Floats, thickness: float, blur: float) -> Floats:
    """Average thin slices to `thickness`, and blur them by `blur`, both in mm."""
    from scipy.ndimage import gaussian_filter

    thick = scan.reshape(-1, round(thickness / THINNEST), SIDE, SIDE).mean(axis=1)
    return np.asarray(gaussian_filter(thick, (0, blur / PIXEL, blur / PIXEL)))
