"""Simulated times to an event, for tests against survival libraries."""

import numpy as np


def censored_cohort(seed, rows=80, width=3, tied=False, effect=0.8):
    """Return features and their truth. The first feature is the log hazard, over `effect`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width))
    event, end = rng.exponential(10 * np.exp(-effect * x[:, 0])), rng.uniform(0, 30, rows)
    duration = np.minimum(event, end)
    return x, np.column_stack([np.ceil(duration / 2) if tied else duration, event <= end])


def structured(truth):
    """Return the truth as scikit-survival takes it."""
    return np.rec.fromarrays([truth[:, 1] > 0, truth[:, 0]], names="event,time")
