"""Do the default statistics keep their promises on simulated cohorts?

python -m benchmarks.calibration [SHARE] [REPEATS]      all the cohorts and 10 repeats by default
"""

import sys
from functools import partial

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import fusion
from benchmarks.cohorts import UNDRAWN, fit_plainly, scores_of, simulate
from fusion.tasks import Runner

CASES = [  # Subjects in each class, the effect, and the number of cohorts.
    ((11, 11), 0.0, 1000),
    ((4, 4), 0.0, 300),
    ((3, 19), 0.0, 300),
    ((30, 30), 0.0, 300),
    ((11, 11), 0.8, 300),
    ((4, 4), 6.0, 100),
]
NEW_SUBJECTS = 1000


def cohort_of(sizes, effect, seed, patches=None):
    patches = patches or (10 if sum(sizes) < 60 else 4)
    return simulate(sizes, [*sizes, round(10 * effect), seed], patches, effect=effect)


def trial(sizes, effect, seed, patches=None, **settings):
    """One cohort's estimate, its p-value, whether its interval holds the truth, and its verdict."""
    cohort = cohort_of(sizes, effect, seed, patches)
    summary = fusion.compare(**cohort, **UNDRAWN, seed=seed, jobs=1, **settings).summary
    truth = true_auc(cohort, summary["best"], effect, seed) if effect else 0.5
    estimate = summary["estimate"]
    covered = estimate["low"] <= truth <= estimate["high"]
    return estimate["value"], summary["p_value"], covered, summary["fusion_verdict"] == "helps"


def true_auc(cohort, best, effect, seed):
    """What the recommended candidate, fitted by scikit-learn to all, scores on new subjects."""
    new = simulate((NEW_SUBJECTS // 2,) * 2, [1, seed], effect=effect)
    train, test = (np.hstack([each["views"][v] for v in best["views"]]) for each in (cohort, new))
    widths = [cohort["views"][view].shape[1] for view in best["views"]]
    model = fit_plainly(best["model"], train, cohort["labels"], widths, cohort["subjects"])
    scores = scores_of(model, test).reshape(NEW_SUBJECTS, -1).mean(axis=1)
    return roc_auc_score(new["labels"].reshape(NEW_SUBJECTS, -1)[:, 0], scores)


def main(share, repeats):
    print("classes    effect cohorts estimate  p<=0.05 (test of >5%)  coverage  'helps'")
    for sizes, effect, count in CASES:
        count = round(count * share)
        trials = Runner().map(partial(trial, sizes, effect, repeats=repeats), range(count))
        estimate, p_value, covered, helps = np.array(trials, float).T
        found = int((p_value <= 0.05).sum())
        excess = binomtest(found, count, 0.05, alternative="greater").pvalue
        print(
            f"{sizes!s:10} {effect:6} {count:7} {estimate.mean():8.3f} {found / count:8.1%} "
            f"({excess:.2f}) {covered.mean():16.1%} {helps.mean():8.1%}",
            flush=True,
        )


def p_values(sizes, count):
    """The p-value needs no nesting, so its level can be measured far more closely."""
    found = int((np.array(Runner().map(partial(p_value_of, sizes), range(count))) <= 0.05).sum())
    excess = binomtest(found, count, 0.05, alternative="greater").pvalue
    print(f"{sizes!s:10} {0.0:6} {count:7} {'':8} {found / count:8.1%} ({excess:.2f})")


def p_value_of(sizes, seed):
    settings = {"nested": False, "repeats": 1, "seed": seed, "jobs": 1, **UNDRAWN}
    return fusion.compare(**cohort_of(sizes, 0, seed), **settings).summary["p_value"]


if __name__ == "__main__":
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    main(share, int(sys.argv[2]) if len(sys.argv) > 2 else None)
    p_values((3, 19), round(4000 * share))
