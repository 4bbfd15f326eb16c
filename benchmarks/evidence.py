"""How well the evidence maps find a planted disc, how pale they are without one, and their cost.

Each demo is run with one repeat and no other explanations. The argument is the number of seeds of
the demo without an effect. The others get a quarter as many.
"""

import os
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from sklearn.metrics import roc_auc_score

import fusion
from fusion_plugins.demos.focal import Focal

FIRST_SEED = 100
"""The demo and the scale of the evidence were designed on lower seeds."""


def run(study, *skipped):
    changes = {"explain": False, "repeats": 1, "skipped_analyses": ["superplots", *skipped]}
    compare = study.compare.model_copy(update=changes)
    start = time.process_time()
    result = fusion.run(study.model_copy(update={"compare": compare}), jobs=1)
    return result, time.process_time() - start


def measure(demo, seed, timed):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FUSION_CACHE"] = f"{folder}/cache"
        study = fusion.Study.read(demo.write(Path(folder), seed))
        result, _ = run(study)
        patches = pd.read_csv(BytesIO(result.files["evidence/patches.csv"].content))
        evidence, is_affected = patches["evidence_fused"], patches["label"] == "affected"
        affected = patches[is_affected]
        truth = {n: tifffile.imread(f"{folder}/truth/{n}.tif") for n in set(affected["sample"])}
        boxes = affected[["y", "x", "width"]].astype(int).to_numpy()
        inside = np.array(
            [
                np.mean(truth[name][y : y + side, x : x + side] > 0) > 0.5
                for name, (y, x, side) in zip(affected["sample"], boxes, strict=True)
            ]
        )
        row = {
            "p": result.summary["p_value"],
            "AUC of scores": roc_auc_score(inside, affected["score_fused"]),
            "mean inside": affected["evidence_fused"][inside].mean(),
            "mean size": evidence.abs().mean(),
            "for own label": (evidence * np.where(is_affected, 1, -1)).mean(),
            "scores for own label": (patches["score_fused"] * np.where(is_affected, 1, -1)).mean(),
        }
        if timed:  # The features now come from the cache.
            row |= {"seconds": run(study)[1], "without maps": run(study, "evidence")[1]}
    return row


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 16
    for effect, seeds in (1, max(most // 4, 1)), (0, most):
        rows = [
            measure(Focal(effect=effect), FIRST_SEED + n, timed=effect and not n)
            for n in range(seeds)
        ]
        print(f"effect {effect}", pd.DataFrame(rows).round(3).to_string(), sep="\n", flush=True)
