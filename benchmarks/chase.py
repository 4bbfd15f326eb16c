"""A U-Net on the retinal vessels of CHASE_DB1, beside the second observer and a threshold.

    python -m benchmarks.chase [SEED ...]

Subjects 1 to 10 serve for training and early stopping. Subjects 11 to 14, the usual test set,
are only scored. The reference is the first observer. The network has its default settings.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import DATA

THRESHOLD = "threshold:objects=dark,window=25,sigma=2"


def manifest(file, subjects):
    stems = [(n, DATA / "chase-db1" / f"Image_{n:02}{eye}") for n in subjects for eye in "LR"]
    rows = [(n, f"{x}.jpg", f"{x}_1stHO.png", f"{x}_2ndHO.png") for n, x in stems]
    pd.DataFrame(rows, columns=["subject", "fundus", "mask", "second"]).to_csv(file, index=False)
    return [file, "--subject", "subject", "--image", "fundus"]


def segment(*arguments):
    """Run `fusion segment` on one core, and return the CPU seconds that it took."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "fusion", "segment", *arguments, "--jobs=1"], check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main(folder, seeds):
    known = manifest(folder / "train.csv", range(1, 11))
    unseen = manifest(folder / "test.csv", range(11, 15))
    for seed in seeds:
        model = folder / f"model-{seed}"
        options = ["--segmenter", "unet", "--held-out=0", f"--seed={seed}", "--out", model]
        seconds = segment("train", *known, *options)
        print(f"Training with seed {seed} took {seconds:.0f} CPU seconds on one core.", flush=True)
        segment("evaluate", model, *unseen, "--observer", "second")
    segment("evaluate", THRESHOLD, *unseen, "--channel", "fundus_green")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1:] or range(3))
