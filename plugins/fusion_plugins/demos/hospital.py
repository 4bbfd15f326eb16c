"""A simulated hospital export: CT series, a drawn region for each patient, and a clinical workbook.

The scans are those of the demo `ct`, so patients with a fracture have less dense and coarser bone.
They are also 6 years older, with a deviation of 8: age alone gives an AUC of 0.70. Within each
group, age says nothing about the bone. Sex has no effect.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from fusion import Demo
from fusion_plugins.demos.files import write_study, write_workbook
from fusion_plugins.demos.vertebra import (
    KERNELS,
    PIXEL,
    SIDE,
    SLICES,
    THINNEST,
    reconstruct,
    scan_of,
)

RADII = (26, 32)
"""The range of the drawn region's radius, in pixels. The region lies within the spongy bone."""

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated vertebrae: does CT add to age and sex?"

[cohort]
manifest = "manifest.csv"   # one row per patient, with a folder of DICOM files and a mask
tables = ["clinical.xlsx"]
label = "Fracture"
subject = "Patient ID"

[views]
clinical = ["Age", "Sex"]

[compare]
reference = "clinical"      # what is known without the scan
"""


class Hospital(Demo):
    """A simulated CT series and mask for each patient, and a workbook of age, sex and fracture."""

    subjects: int = Field(default=80, ge=8)
    """The number of patients, half of whom have a fracture."""

    def write(self, folder: Path, seed: int) -> Path:
        from fusion_plugins.demos.series import write_mask, write_series

        thickness, blur = KERNELS["bone"]
        cohort = np.random.default_rng(seed)
        fractures = cohort.permutation(self.subjects) % 2
        rows, sheet = [], []
        for number, rng in enumerate(cohort.spawn(self.subjects)):
            patient, fracture = f"PAT{number + 1:03}", int(fractures[number])
            scan, y, x = scan_of(fracture, rng)
            ct, mask = f"patients/{patient}/CT", f"patients/{patient}/vertebra.nii.gz"
            sizes = (thickness, PIXEL)
            write_series(folder / ct, reconstruct(scan, thickness, blur), sizes, patient, seed)
            disc = np.hypot(*np.ogrid[-y : SIDE - y, -x : SIDE - x]) < rng.uniform(*RADII)
            write_mask(folder / mask, np.stack([disc] * SLICES), (THINNEST, PIXEL))
            rows.append({"Patient ID": patient, "ct": ct, "ct_mask": mask})
            about = {"Age": round(rng.normal(66 + 6 * fracture, 8)), "Sex": "FM"[rng.integers(2)]}
            sheet.append({"Patient ID": patient, **about, "Fracture": ("no", "yes")[fracture]})
        write_workbook(folder / "clinical.xlsx", sheet)
        return write_study(folder, rows, STUDY)
