"""Each model's and selector's `cost` estimate beside its measured CPU time, on one thread.

The tables are simulated, at every size in `SIZES` and for every task that the entry takes. A model
is timed as a run uses it: it learns in a fold, and predicts a quarter as many held-out rows. A
smoother shares its work among the subsets of views, so its time is the mean over all subsets of
four views. Name entries as arguments to time only those.
"""

import sys
import time
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

import fusion
from benchmarks.cohorts import subsets
from fusion import registry
from fusion.evaluation import splits
from tests.folds import dataset, fold_of

SIZES = list(product((20, 70, 250, 900), (4, 40, 400)))
"""The numbers of training rows and of features."""
VARIANTS = {
    ("model", "ordinal"): {"stepwise": False},
    ("selector", "sfs"): {"model": "knn"},
    ("selector", "sbs"): {"model": "knn"},
}
"""Settings that have a formula of their own."""
KEPT = 32


def simulate(task, rows, width, views):
    """Return a dataset in which a few features of each view carry a moderate effect."""
    rng = np.random.default_rng(0)
    classes = {"binary": 2, "multiclass": 3}.get(task)
    labels = np.arange(rows) % classes if classes else rng.normal(size=rows)
    effect = 0.5 * (labels / labels.std())[:, None] * (np.arange(width) < 3)
    tables = {
        f"v{view}": rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1)) / 2 + effect
        for view in range(views)
    }
    return dataset(tables, labels, np.arange(rows), task)


def first_fold(data):
    return fold_of(data, splits.kfold(data, np.ones(data.subjects, bool), 5, 1, 0)[0])


def best_time(prepare, run):
    """Return the least CPU time of `run(prepare())` in as many tries as fit in 50 ms."""
    times = []
    while sum(times) < 0.05 and len(times) < 7:
        prepared, start = prepare(), time.process_time()
        run(prepared)
        times.append(time.process_time() - start)
    return min(times)


def time_model(model, task, rows, features):
    views, width = (4, features // 2) if model.smoother else (1, features)
    data, tried = simulate(task, rows * 5 // 4, width, views), subsets(range(views))
    return best_time(lambda: first_fold(data), lambda fold: fold.predict(model, tried)) / len(tried)


def time_selector(selector, task, rows, features):
    fold = first_fold(simulate(task, rows * 5 // 4, features, 1))
    subjects = np.arange(len(fold.targets))
    part = np.random.default_rng(0).permutation(subjects) % splits.INNER_FOLDS
    inner = [(subjects[part != at], subjects[part == at]) for at in range(splits.INNER_FOLDS)]
    training = fusion.Training(
        fold.train[0], fold.targets, task, subjects, inner, min(KEPT, features), 0
    )
    return best_time(lambda: training, selector.rank)


def measure(names):
    """Yield each entry's label, the entry, and its seconds by task, rows and features."""
    for interface, timer in ((fusion.Model, time_model), (fusion.Selector, time_selector)):
        for listing in registry.catalogue().listings:
            if listing.kind != interface.kind or (names and listing.name not in names):
                continue
            variant = VARIANTS.get((interface.kind, listing.name))
            for settings in [{}, variant] if variant else [{}]:
                entry = fusion.create(interface, listing.name, **settings)
                for task in entry.tasks:  # The first call imports and compiles.
                    timer(entry, task, *SIZES[0])
                cases = [(task, *size) for task in entry.tasks for size in SIZES]
                with threadpool_limits(1):
                    seconds = {case: timer(entry, *case) for case in cases}
                label = listing.name + "".join(f":{k}={v}".lower() for k, v in settings.items())
                yield f"{interface.kind} `{label}`", entry, seconds


def main(names):
    print("| Entry | Estimated / measured ms, 70 x 40 | Estimate over time: least, median, most |")
    print("|---|---|---|")
    for label, entry, seconds in measure(names):
        ratios = [entry.cost(*size) / taken for (_, *size), taken in seconds.items()]
        spread = ", ".join(f"{each:.2f}" for each in np.quantile(ratios, [0, 0.5, 1]))
        example = f"{1e3 * entry.cost(70, 40):.3g} / {1e3 * seconds['binary', 70, 40]:.3g}"
        print(f"| {label} | {example} | {spread} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
