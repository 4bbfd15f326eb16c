"""The default sarcoma study from files to report, beside a PyRadiomics and scikit-learn script.

Both are new processes, measured in CPU time with their imports and workers. The script resamples
to the pixel sizes that the study chose, extracts the same radiomics features with the same bins
(but not MaZda's), and makes one un-nested pass over the same candidates; it draws no report.
"""

import argparse
import json
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.timing import DATA

MANIFEST = DATA / "sts-pet-ct-mr" / "manifest.csv"
MODALITIES = {"ct": "ct", "pet": "pet", "mr_t1": "mri"}
PYRADIOMICS = {
    "ct": {"binWidth": 25},
    "pet": {"binWidth": 0.25},
    "mr_t1": {"binCount": 32, "normalize": True},
}
"""PyRadiomics' nearest settings to the defaults of those modalities."""


def script(sizes):
    """`sizes` has each column's pixel size as (z, y, x). Scans that have it are not resampled."""
    import numpy as np
    import pandas as pd
    from radiomics.featureextractor import RadiomicsFeatureExtractor
    from sklearn.model_selection import RepeatedStratifiedKFold

    from benchmarks.cohorts import plain_table

    logging.disable(logging.WARNING)
    manifest, views = pd.read_csv(MANIFEST), {}
    for view, settings in PYRADIOMICS.items():
        extractor = RadiomicsFeatureExtractor(
            **settings,
            resampledPixelSpacing=(sizes[view] * 3)[:3][::-1],
            interpolator="sitkLinear",
            additionalInfo=False,
        )
        files = manifest[[view, f"{view}_mask"]].map(lambda name: str(MANIFEST.parent / name))
        views[view] = np.array([[*extractor.execute(*pair).values()] for pair in files.to_numpy()])
    labels, subjects = np.array(manifest["label"] == "lung_mets", int), np.arange(len(manifest))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    held_out = [test.astype(str) for _, test in folds.split(subjects, labels)]
    cohort = {"views": views, "labels": labels, "subjects": subjects}
    plain_table(cohort, held_out, "rank_ensemble")


def seconds(*arguments):
    """CPU and wall time of a Python command, with an empty feature cache."""
    with tempfile.TemporaryDirectory() as cache:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        environment = {**os.environ, "FUSION_CACHE": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def run_study(resample):
    """Return the study's best times of three, and the pixel sizes that it used."""
    command = ["-m", "fusion", "compare", str(MANIFEST), "--label", "label", "--subject", "subject"]
    command += [f"--modality={column}={name}" for column, name in MODALITIES.items()]
    command += ["--resample", resample] if resample else []
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, str(number)) for number in range(3)]  # The first may compile.
        best = min(seconds(*command, "--out", str(run)) for run in runs)
        study = tomllib.loads((runs[0] / "study.toml").read_text(encoding="utf-8"))
    return best, study["cohort"]["resample"]


def main(resample):
    ours, sizes = run_study(resample)
    theirs = seconds("-m", "benchmarks.study", "--script", json.dumps(sizes))
    times = {"fusion": ours, "fusion, --resample off": run_study("off")[0], "script": theirs}
    print(f"Pixel sizes in mm: {sizes}")
    for name, (cpu, wall) in times.items():
        print(f"{name:24}{cpu:6.1f} s CPU {wall:6.1f} s wall")
    print(f"CPU time ratio {theirs[0] / ours[0]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resample", help="A pixel size in mm, in place of the chosen ones.")
    parser.add_argument("--script", type=json.loads, help="Run only the script, at these sizes.")
    options = parser.parse_args()
    script(options.script) if options.script else main(options.resample)
