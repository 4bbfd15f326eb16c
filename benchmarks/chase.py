"""A U-Net on the retinal vessels of CHASE_DB1, beside the second observer and a threshold.

    python -m benchmarks.chase [FOLDER]

Subjects 1 to 10 serve for training and early stopping. Subjects 11 to 14, the usual test set,
are only scored. The reference is the first observer.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import DATA

NETWORK = "unet:patch=128,batch=4,epochs=12"
THRESHOLD = "threshold:objects=dark,window=25,sigma=2"


def manifest(file, subjects):
    stems = [(n, DATA / "chase-db1" / f"Image_{n:02}{eye}") for n in subjects for eye in "LR"]
    rows = [(n, f"{x}.jpg", f"{x}_1stHO.png", f"{x}_2ndHO.png") for n, x in stems]
    pd.DataFrame(rows, columns=["subject", "fundus", "mask", "second"]).to_csv(file, index=False)
    return [file, "--subject", "subject", "--image", "fundus"]


def segment(*arguments):
    subprocess.run([sys.executable, "-m", "fusion", "segment", *arguments], check=True)


def main(folder):
    folder.mkdir(exist_ok=True)
    known = manifest(folder / "train.csv", range(1, 11))
    unseen, model = manifest(folder / "test.csv", range(11, 15)), folder / "model"
    start = time.perf_counter()
    segment("train", *known, "--segmenter", NETWORK, "--held-out=0", "--jobs=1", "--out", model)
    print(f"Training took {time.perf_counter() - start:.0f} s on one core.", flush=True)
    segment("evaluate", model, *unseen, "--observer", "second")
    segment("evaluate", THRESHOLD, *unseen, "--channel", "fundus_green")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
