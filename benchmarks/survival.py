"""A time to an event: false claims and intervals on simulated cohorts, and speed on `hancock`.

python -m benchmarks.survival [COHORTS] [CASE ...]
python -m benchmarks.survival speed
"""

import resource
import sys
import warnings

import numpy as np
import pandas as pd

import fusion
from benchmarks.cohorts import held_out_subjects, subsets
from benchmarks.timing import DATA, cpu_time

CASES = {
    "null": {},
    "null-censored-by-features": {"bias": 1.5},
    "null-few-events": {"follow_up": 0.2, "subjects": 50},
    "null-sites": {"site_effect": 1},
    "null-leave-one-out": {"subjects": 30, "scheme": "leave-one-subject-out"},
    "one-view": {"effects": (1, 0, 0)},
    "one-view-few-events": {"effects": (1, 0, 0), "follow_up": 0.15, "subjects": 50},
    "two-views": {"effects": (1, 1, 0)},
}
FEWEST_EVENTS, NEW_SUBJECTS = 6, 2000
HANCOCK = {
    "clinical": "clinical.csv",
    "pathology": "pathological.csv",
    "blood": "blood.csv",
    "cells": "tma_cell_density.csv",
    "he": "texture_HE.csv.gz",
    "cd8": "texture_CD8.csv.gz",
}


def simulate(rng, subjects, effects, bias, follow_up, site_effect=0):
    """Return three views of ten features, each with one hidden factor, and their truth.

    Each factor multiplies the hazard by the exp of its effect, and the first multiplies that of
    censoring by exp(bias). Every second subject has all features and the log hazard raised by
    `site_effect`.
    """
    factors, shift = rng.normal(size=(3, subjects)), site_effect * (np.arange(subjects) % 2)
    features = (factors + shift)[:, :, None] + rng.normal(size=(3, subjects, 10))
    death = rng.exponential(np.exp(-np.dot(effects, factors) - shift))
    end = rng.exponential(follow_up * np.exp(-bias * factors[0]))
    truth = np.column_stack([np.minimum(death, end), death < end])
    return dict(zip("abc", features, strict=True)), truth


def trial(seed, subjects=80, effects=(0, 0, 0), bias=0, follow_up=1, site_effect=0, **settings):
    """Run one cohort. The true C is that of its predictor in new subjects."""
    rng, truth = np.random.default_rng(seed), np.zeros((1, 2))
    population = effects, bias, follow_up, site_effect
    while truth[:, 1].sum() < FEWEST_EVENTS:
        views, truth = simulate(rng, subjects, *population)
    outcome = {"durations": truth[:, 0], "events": truth[:, 1], "subject_per_row": True}
    settings["sites"] = np.arange(subjects) % 2 if site_effect else None
    result = fusion.compare(views, **outcome, repeats=2, permutations=199, jobs=1, **settings)
    summary, true = result.summary, 0.5
    if any(effects):
        with warnings.catch_warnings(action="ignore"):
            true = result.predictor().score(*simulate(rng, NEW_SUBJECTS, *population))
    estimate, tests = summary["estimate"], summary["added_value"]["views"]
    noise = [test for test, effect in zip(tests, effects, strict=True) if not effect]
    return {
        "events": summary["events"],
        "C": estimate["value"],
        "true C": true,
        "p <= 0.05": summary["p_value"] <= 0.05,
        "covered": estimate["low"] <= true <= estimate["high"],
        "fusion helps": summary["fusion_verdict"] == "helps",
        "noise adds": any(test["adds"]["corrected"] <= 0.05 for test in noise),
    }


def speed():
    """Time one repeat of the nested search over 63 subsets, and a scikit-survival loop.

    The loop needs 25 fits for each subset: 5 outer folds, each with 4 inner ones. It is timed on
    every subset in one training set of an inner fold's size, which is the smaller kind.
    """
    targets = pd.read_csv(DATA / "hancock/targets.csv", index_col=0)
    views = {
        name: pd.read_csv(DATA / "hancock" / file, index_col=0).reindex(targets.index)
        for name, file in HANCOCK.items()
    }
    days, died = targets["days_to_last_information"], targets["survival_status"] == "deceased"
    settings = {"subjects": targets.index, "repeats": 1, "permutations": 0, "jobs": 1}
    trial(0)  # It loads the compiled code.
    for model in ("rank_ensemble", "cox"):
        start = cpu_time()
        result = fusion.compare(
            views, durations=days, events=died, models=model, search="exhaustive", **settings
        )
        seconds, summary = cpu_time() - start, result.summary
        print(
            f"{model}: {seconds:.1f} s for {summary['candidates']} subsets, "
            f"C {summary['estimate']['value']:.3f}, "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB",
            flush=True,
        )
    time_peers(views, days, died, targets.index.astype(str).isin(held_out_subjects(result)[0]))


def time_peers(views, days, died, test):
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    train, y = np.delete(np.flatnonzero(~test), np.s_[::4]), Surv.from_arrays(died, days)
    peers = CoxnetSurvivalAnalysis(l1_ratio=0.01, alphas=[0.5]), CoxPHSurvivalAnalysis(alpha=100)
    for peer in peers:
        pipeline, start = make_pipeline(SimpleImputer(), StandardScaler(), peer), cpu_time()
        for subset in subsets(views):
            rows = np.hstack([views[name] for name in subset])
            pipeline.fit(rows[train], y[train]).score(rows[test], y[test])
        print(f"{peer}: {25 * (cpu_time() - start):.0f} s", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["speed"]:
        speed()
    else:
        cohorts = int(sys.argv[1]) if sys.argv[1:] else 500
        for name in sys.argv[2:] or CASES:
            found = pd.DataFrame([trial(seed, **CASES[name]) for seed in range(cohorts)]).mean()
            figures = (f"{key} {value:.3f}" for key, value in found.items())
            print(name, *figures, sep="; ", flush=True)
