"""The evaluation engine beside a plain scikit-learn script, on one thread.

python -m benchmarks.engine [models] [stacking] [scale]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fusion
from benchmarks.cohorts import held_out_subjects, plain_table, simulate, subject_auc, subsets
from benchmarks.timing import race

COHORT = simulate((11, 17), seed=0, patches=8, effect=0.8)
TABLE_ONLY = {"nested": False, "permutations": 0, "jobs": 1}
SMOOTHERS = ["knn", "ridge", "kernel_ridge"]


def report(name, times):
    ratio = times["script"] / times["fusion"]
    print(f"{name:34}{times['fusion']:8.3f} s  script {times['script']:7.2f} s  {ratio:6.1f} x")


def models():
    for model in (*SMOOTHERS, "rank_ensemble"):
        ours = partial(fusion.compare, **COHORT, models=[model], **TABLE_ONLY)
        script = partial(plain_table, COHORT, held_out_subjects(ours()), model)
        table = ours().scores.set_index("views")["value"]
        script = cache(script)  # It runs once, and its scores are then checked.
        times = race({"script": script}, rounds=1, warm_up=False) | race({"fusion": ours}, rounds=3)
        assert all(abs(table[views] - value) < 1e-9 for views, value in script().items())
        report(f"{model}, 31 subsets x 50 splits", times)
    default = partial(fusion.compare, **COHORT, jobs=1)
    whole = race({"fusion": default, "smoothers": partial(default, models=SMOOTHERS)}, rounds=2)
    report("default run / one un-nested pass", {**whole, "script": times["script"]})
    print(f"The same run with the three smoothers takes {whole['smoothers']:.3f} s.")


def plain_stacking(held_out):
    labels, subjects = COHORT["labels"], COHORT["subjects"]
    for subset in subsets(COHORT["views"]):
        for names in held_out:
            test = np.isin(subjects.astype(str), names)
            train_scores, test_scores = [], []
            for name in subset:
                rows, forest = COHORT["views"][name], RandomForestClassifier(100, random_state=0)
                forest.fit(rows[~test], labels[~test])
                test_scores.append(forest.predict_proba(rows[test])[:, 1])
                if len(subset) > 1:
                    inner = {"groups": subjects[~test], "cv": GroupKFold(4)}
                    shares = cross_val_predict(
                        forest, rows[~test], labels[~test], method="predict_proba", **inner
                    )
                    train_scores.append(shares[:, 1])
            scores = test_scores[0]
            if len(subset) > 1:
                second = make_pipeline(StandardScaler(), LogisticRegression())
                second.fit(np.column_stack(train_scores), labels[~test])
                scores = second.predict_proba(np.column_stack(test_scores))[:, 1]
            subject_auc(labels[test], subjects[test], scores)


def stacking():
    settings = {"models": "fast_rf", "strategies": "stacking", "repeats": 1, "search": "exhaustive"}
    ours = partial(fusion.compare, **COHORT, **settings, **TABLE_ONLY)
    held_out = held_out_subjects(ours())
    times = race({"fusion": ours}, rounds=1)
    start = time.perf_counter()
    plain_stacking(held_out)
    report("stacked forests, 31 x 5 splits", {**times, "script": time.perf_counter() - start})


def default_run(shape):
    cohort = simulate(seed=1, effect=0.5, **shape)
    start = time.perf_counter()
    summary = fusion.compare(**cohort, jobs=1).summary
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    seconds = time.perf_counter() - start
    return f"{seconds:6.1f} s {peak:5.0f} MB  {summary['search']}, {summary['splits']} splits"


def scale():
    shapes = {
        "10 views, 224 rows": {"sizes": (11, 17), "patches": 8, "views": 10},
        "20 views, 224 rows": {"sizes": (11, 17), "patches": 8, "views": 20},
        "5 views of 2,048, 224 rows": {"sizes": (11, 17), "patches": 8, "features": 2048},
        "22 subjects x 90 patches": {"sizes": (11, 11), "patches": 90},
        "500 subjects x 40 patches": {"sizes": (250, 250), "patches": 40},
        "2,000 subjects": {"sizes": (1000, 1000), "patches": 1},
        "20,000 subjects": {"sizes": (10_000, 10_000), "patches": 1},
    }
    for name, shape in shapes.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(f"{name:34}{fresh.submit(default_run, shape).result()}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("models", "stacking", "scale"):
        {"models": models, "stacking": stacking, "scale": scale}[part]()
