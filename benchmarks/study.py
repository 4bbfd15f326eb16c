"""The default sarcoma study from files to report, beside a PyRadiomics and scikit-learn script.

Both are new processes on one thread, measured in CPU time with their imports. The script resamples
to the pixel sizes that the study chose, extracts the same radiomics features with the same bins
(but not MaZda's), and scores the same subsets of views in the same nested cross-validation. It
makes no permutation test, checks nothing and draws no report. Its time is also given up to the end
of its first, un-nested pass.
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
INNER_FOLDS = 4
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"], "1"
)


def script(sizes):
    """Print the CPU seconds that were spent before the nested loops."""
    import numpy as np
    import pandas as pd
    from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

    from benchmarks.cohorts import plain_table

    manifest = pd.read_csv(MANIFEST)
    views = extract_views(manifest, sizes)
    labels, subjects = np.array(manifest["label"] == "lung_mets", int), np.arange(len(manifest))

    def score_subsets(rows, folds):
        held_out = [rows[test].astype(str) for _, test in folds.split(rows, labels[rows])]
        own = {name: values[rows] for name, values in views.items()}
        cohort = {"views": own, "labels": labels[rows], "subjects": rows}
        return plain_table(cohort, held_out, "rank_ensemble")

    outer = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    score_subsets(subjects, outer)
    print(time.process_time())
    # The pass above has already scored whichever subset each inner loop picks.
    for train, _ in outer.split(subjects, labels):
        score_subsets(train, StratifiedKFold(INNER_FOLDS))


def extract_views(manifest, sizes):
    """`sizes` has each column's pixel size as (z, y, x). Scans that have it are not resampled."""
    import numpy as np
    import pandas as pd
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.disable(logging.WARNING)
    views, shapes = {}, []
    for view, settings in PYRADIOMICS.items():
        extractor = RadiomicsFeatureExtractor(
            **settings,
            resampledPixelSpacing=(sizes[view] * 3)[:3][::-1],
            interpolator="sitkLinear",
            additionalInfo=False,
        )
        files = manifest[[view, f"{view}_mask"]].map(lambda name: str(MANIFEST.parent / name))
        table = pd.DataFrame(extractor.execute(*pair) for pair in files.to_numpy()).astype(float)
        is_shape = table.columns.str.contains("_shape_")
        views[view] = table.loc[:, ~is_shape].to_numpy()
        shapes.append(table.loc[:, is_shape].to_numpy())
    return views | {"shape": np.hstack(shapes)}


def seconds(*arguments):
    """Return the CPU time of a Python command with an empty feature cache, and what it printed."""
    with tempfile.TemporaryDirectory() as cache:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        environment = {**os.environ, **ONE_THREAD, "FUSION_CACHE": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        printed = subprocess.check_output([sys.executable, *arguments], env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def run_study(resample):
    """Return the study's best time of three, and the pixel sizes that it used."""
    command = ["-m", "fusion", "compare", str(MANIFEST), "--label", "label", "--subject", "subject"]
    command += [f"--modality={column}={name}" for column, name in MODALITIES.items()]
    command += ["--jobs=1", *(["--resample", resample] if resample else [])]
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, str(number)) for number in range(3)]  # The first may compile.
        best = min(seconds(*command, "--out", str(run))[0] for run in runs)
        study = tomllib.loads((runs[0] / "study.toml").read_text(encoding="utf-8"))
    return best, study["cohort"]["resample"]


def main(resample):
    ours, sizes = run_study(resample)
    nested, printed = seconds("-m", "benchmarks.study", "--script", json.dumps(sizes))
    print(f"Pixel sizes in mm: {sizes}")
    print(f"fusion: {ours:.1f} s")
    for name, theirs in {"script": nested, "script, un-nested": float(printed)}.items():
        print(f"{name}: {theirs:.1f} s, {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resample", help="A pixel size in mm, in place of the chosen ones.")
    parser.add_argument("--script", type=json.loads, help="Run only the script, at these sizes.")
    options = parser.parse_args()
    script(options.script) if options.script else main(options.resample)
