"""Simulated stages, and statsmodels' ordinal model with a stepwise search."""

import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel


def staged(rows, features, seed=0):
    """Three stages that follow the first three features."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    return x, np.digitize(x[:, :3] @ [1.2, -0.8, 0.6] + rng.logistic(size=rows), [-1, 1])


def ordered_model(x, y, columns, **options):
    exog = x[:, sorted(columns)] if len(columns) else None
    return OrderedModel(y, exog, distr="logit").fit(method="bfgs", disp=False, **options)


def stepwise(x, y, **options):
    """The columns that R's `step` would take, with every change fitted at every step."""
    taken, aic = set(), ordered_model(x, y, [], **options).aic
    while True:
        changes = [taken ^ {at} for at in range(x.shape[1])]
        scores = [ordered_model(x, y, each, **options).aic for each in changes]
        if min(scores) >= aic:
            return sorted(taken)
        taken, aic = changes[np.argmin(scores)], min(scores)
