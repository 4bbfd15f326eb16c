"""The default learner beside the defaults of release 0.2.0 and a random forest, on real tables.

python -m benchmarks.learner [REPEATS] [SEED]      10 repeats of 5 folds by default
python -m benchmarks.learner --cohorts             whole studies of multimodal cohorts instead
"""

import re
import sys
import time
from functools import partial

import numpy as np
import pandas as pd

import fusion
from benchmarks.blend import STUDIES
from benchmarks.timing import DATA
from fusion.tasks import Runner
from fusion_plugins.release_0_2_0 import MODELS

BY_PREFIX = ["Brancato2023", "HCC-TACE-Seg", "Meningioma-SEG-CLASS", "QIN-HEADNECK", "Sasaki2019"]
BY_FILTER = ["Dai2023", "Fusco2022", "Hosny2018A", "ISPY1", "LNDb", "Petrillo2023"]
BY_FILTER += ["WORC-Desmoid", "WORC-Liver", "Zhang2024B"]
LARGE_STUDIES = {  # These are run with one repeat.
    "lymphocytes": (
        "lymphocyte-omi/all_data.csv",
        {"label": "Activation", "subject": "Donor"},
        {"nadh": "NADH_*", "fad": "FAD_*"},
    ),
    "mfeat": (
        "mfeat/mfeat-mor.csv",
        {"label": "0.1", "subject_per_row": True},
        {name: f"mfeat-{name}.csv" for name in ("fac", "fou", "kar", "mor", "pix", "zer")},
    ),
}


def view_of(table, column):
    if table in BY_PREFIX:
        return column.split("_")[0]
    return "wavelet" if "wavelet" in column else "log" if re.search("log.sigma", column) else "rest"


def scores(settings, name):
    """Return the three AUCs on the same folds, and the CPU seconds of the two nested runs."""
    table = pd.read_csv(DATA / "radmlbench" / f"{name}.csv.gz")
    features = table.drop(columns=["ID", "Target"])
    views = {view: part.T for view, part in features.T.groupby(partial(view_of, name))}
    compare = partial(fusion.compare, labels=table["Target"], subjects=table["ID"], jobs=1)
    found = {}
    for title, models in ("default", []), ("0.2.0", MODELS):
        compare(views, models=models, repeats=1, nested=False, permutations=9)
        start = time.thread_time()
        found[title] = compare(views, models=models, **settings).summary["estimate"]["value"]
        found[f"{title}, s"] = time.thread_time() - start
    forest = compare({"all": features}, models="fast_rf", nested=False, permutations=0, **settings)
    return found | {"forest": forest.scores["value"].iloc[0]}


def main(repeats=10, seed=0):
    names = sorted(BY_PREFIX + BY_FILTER)
    rows = Runner().map(partial(scores, {"repeats": repeats, "seed": seed}), names)
    table = pd.DataFrame(rows, names)
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())
    for rival in "0.2.0", "forest":
        gains = table["default"] - table[rival]
        error = gains.std() / np.sqrt(len(gains))
        print(f"over {rival}: {gains.mean():+.3f} (standard error {error:.3f})")


def cohorts():
    print(f"{'':12} default  0.2.0")
    for name, (file, columns, views) in (STUDIES | LARGE_STUDIES).items():
        cohort, found = {"manifest": DATA / file, **columns}, []
        repeats = 1 if name in LARGE_STUDIES else 10
        # Release 0.2.0 leaves its kernel model out of so many rows as the lymphocytes have.
        for models in [], ["knn", "ridge"] if name == "lymphocytes" else MODELS:
            compare = {"models": models, "repeats": repeats, "permutations": 0, "explain": False}
            study = fusion.Study(cohort=cohort, views=views, compare=compare)
            found.append(fusion.run(study).summary["estimate"]["value"])
        print(f"{name:12} {found[0]:7.3f} {found[1]:6.3f}", flush=True)


if __name__ == "__main__":
    cohorts() if "--cohorts" in sys.argv else main(*map(int, sys.argv[1:]))
