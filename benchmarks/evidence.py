"""How well the evidence maps find a planted disc, how pale they are without one, and their cost.

Each demo is run with one repeat and no explanations. The argument is the number of seeds.
"""

import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import tifffile
from sklearn.metrics import roc_auc_score

import fusion
from fusion_plugins.analyses.evidence.entry import EvidenceMaps
from fusion_plugins.demos.focal import Focal
from fusion_plugins.demos.osteon import Null

DEMOS = {"evidence": Focal(), "evidence, no effect": Focal(effect=0), "null": Null()}


def measure(demo, seed):
    spent, analyse = [], EvidenceMaps.analyse

    def timed(*arguments):
        start = time.process_time()
        found = analyse(*arguments)
        spent.append(time.process_time() - start)
        return found

    with tempfile.TemporaryDirectory() as folder, patch.object(EvidenceMaps, "analyse", timed):
        study = fusion.Study.read(demo.write(Path(folder), seed))
        compare = study.compare.model_copy(update={"explain": False, "repeats": 1})
        start = time.process_time()
        result = fusion.run(study.model_copy(update={"compare": compare}), jobs=1, cache=False)
        row = {"seconds": time.process_time() - start, "of which maps": spent[0]}
        patches = pd.read_csv(BytesIO(result.files["evidence/patches.csv"].content))
        row["p"] = result.summary["p_value"]
        row["mean size"] = patches["evidence_fused"].abs().mean()
        if len(affected := patches[patches["label"] == "affected"]):
            truth = {n: tifffile.imread(f"{folder}/truth/{n}.tif") for n in set(affected["sample"])}
            boxes = affected[["y", "x", "width"]].astype(int).to_numpy()
            inside = np.array(
                [
                    np.mean(truth[name][y : y + side, x : x + side] > 0) > 0.5
                    for name, (y, x, side) in zip(affected["sample"], boxes, strict=True)
                ]
            )
            row["AUC"] = roc_auc_score(inside, affected["evidence_fused"])
            row["mean inside"] = affected["evidence_fused"][inside].mean()
    return row


if __name__ == "__main__":
    for name, demo in DEMOS.items():
        seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
        rows = pd.DataFrame([measure(demo, seed) for seed in seeds])
        print(name, rows.round(3).to_string(), sep="\n", flush=True)
