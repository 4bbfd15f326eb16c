"""How often the report's hazard ratios hold the truth, on simulated cohorts.

python -m benchmarks.hazard_ratios [COHORTS] [CASE ...]

Beside the report's intervals stands what is usually done: a plain Cox model of one repeat's
held-out groups, whose test is as good as the log-rank test.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import fusion
from benchmarks.survival import simulate
from fusion.hazards import fit_cox

CASES = {
    "null": {},
    "null-one-repeat": {"repeats": 1},
    "null-300": {"subjects": 300, "repeats": 1},
    "null-few-events": {"follow_up": 0.3, "subjects": 50},
    "null-loso": {"subjects": 30, "scheme": "leave-one-subject-out", "repeats": None},
    "null-holdout": {"scheme": "holdout", "repeats": 10},
    "effect": {"effect": 1},
}
NEW_SUBJECTS = 3000


def trial(seed, subjects=80, effect=0, follow_up=1, repeats=3, **settings):
    """One run, and whether its intervals hold the ratios of its predictor in new subjects."""
    rng, truth = np.random.default_rng(seed), np.zeros((1, 2))
    while truth[:, 1].sum() < 6:
        views, truth = simulate(rng, subjects, (effect, 0, 0), 0, follow_up)
    outcome = {"durations": truth[:, 0], "events": truth[:, 1], "subject_per_row": True}
    settings |= {"repeats": repeats, "permutations": 0, "metrics": ["c_index"], "jobs": 1}
    result, true = fusion.compare(views, **outcome, **settings), np.zeros(2)
    if effect:
        views, truth = simulate(rng, NEW_SUBJECTS, (effect, 0, 0), 0, follow_up)
        with warnings.catch_warnings(action="ignore"):
            risk = result.predictor().predict(views)
        contrasts = risk > np.median(risk), risk / risk.std()
        true = [fit_cox(1.0 * each[:, None], truth).coefficients[0] for each in contrasts]
    found = {"events": result.summary["events"]}
    for (name, ratio), value in zip(
        result.summary["hazard_ratios"].items(), np.exp(true), strict=True
    ):
        found[f"{name} too high"] = (ratio["low"] or 0) > value
        found[f"{name} too low"] = (ratio["high"] or np.inf) < value
    rows = result.predictions.query("method == 'estimate'").drop_duplicates("subject")
    is_high, truth = rows[["risk_group"]] == "high", rows[["duration", "event"]]
    (plain,), ((variance,),) = fit_cox(is_high.to_numpy(float), truth.to_numpy(float))
    found["plain too high"] = plain - 1.96 * variance**0.5 > true[0]
    found["plain too low"] = plain + 1.96 * variance**0.5 < true[0]
    return found


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 300
    for name in sys.argv[2:] or CASES:
        means = pd.DataFrame([trial(seed, **CASES[name]) for seed in range(cohorts)]).mean()
        print(name, *(f"{key} {value:.3f}" for key, value in means.items()), sep="; ", flush=True)
