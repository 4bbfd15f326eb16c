"""A simulated lab folder: dated fields of cells from mice, and a workbook of their genotypes.

The fields are those of the demo `cells`, with a file for each stain. In knockouts, p65 has moved
into the nucleus of most cells, and nothing else differs. Each imaging day has mice of both
genotypes, and its own lamp brightness.
"""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from fusion import Demo
from fusion_plugins.demos.cells import MARKERS, PIXEL, Donor, culture
from fusion_plugins.demos.files import write_study, write_workbook

DAYS = ("2026-03-02", "2026-03-09")
GENOTYPES = ("WT", "KO")
FIELDS = 2

STUDY = """\
# Every image of this cohort is simulated. Edit this file and repeat it with `fusion run`.
format = 1
title = "Simulated cells from mice, in which a knockout moves p65 into the nucleus"

[cohort]
manifest = "manifest.csv"    # one row per field, with a file for each stain
tables = ["genotypes.xlsx"]  # one row per mouse
label = "Genotype"
positive = "KO"
subject = "Mouse"
site = "day"
"""


class Mice(Demo):
    """Simulated fields of DAPI, p65 and actin, named by day, mouse, field and stain.

    Only a workbook says which mice are knockouts.
    """

    subjects: int = Field(default=20, ge=8)
    """The number of mice, split evenly between the genotypes and the days."""

    def write(self, folder: Path, seed: int) -> Path:
        from tifffile import imwrite

        (folder / "images").mkdir(exist_ok=True)
        save = partial(
            imwrite, imagej=True, resolution=(1 / PIXEL, 1 / PIXEL), metadata={"unit": "um"}
        )
        colony = np.random.default_rng(seed)
        lamps = colony.uniform(0.8, 1.2, len(DAYS))
        rows, sheet = [], []
        for day, numbers in enumerate(np.array_split(range(1, self.subjects + 1), len(DAYS))):
            knockouts = colony.permutation(numbers % 2)
            for number, knockout, rng in zip(
                numbers, knockouts, colony.spawn(len(numbers)), strict=True
            ):
                mouse, donor = f"M{number:02}", Donor.drawn(rng)
                gains = lamps[day] * rng.uniform(0.7, 1.3, len(MARKERS))
                sheet.append({"Mouse": mouse, "Genotype": GENOTYPES[knockout]})
                for field in range(1, FIELDS + 1):
                    name = f"{DAYS[day]}_{mouse}_FOV{field}"
                    files = {marker: f"images/{name}_{marker}.tif" for marker in MARKERS}
                    planes = culture(rng, donor, bool(knockout), gains).photons
                    for file, plane in zip(files.values(), planes, strict=True):
                        save(folder / file, plane)
                    rows.append({"sample": name, "Mouse": mouse, "day": DAYS[day], **files})
        write_workbook(folder / "genotypes.xlsx", sheet)
        return write_study(folder, rows, STUDY)
