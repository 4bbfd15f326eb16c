"""The lean logistic regression, against scikit-learn's own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fusion_plugins.models.lean_logistic import LeanLogisticRegression


def table(rows=60, features=8, classes=2):
    rng = np.random.default_rng(rows)
    y = np.arange(rows) % 5 % classes + 3
    return rng.normal(size=(rows, features)) + rng.normal(size=(rows, 1)) + y[:, None] - 3, y


def assert_same(x, y, settings, **more):
    ours, theirs = (
        kind(**settings).fit(x, y, **more) for kind in (LeanLogisticRegression, LogisticRegression)
    )
    np.testing.assert_array_equal(ours.n_iter_, theirs.n_iter_)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-9)


@pytest.mark.parametrize("shape", [(4, 1), (60, 8), (20, 300), (400, 40)])
@pytest.mark.parametrize("settings", [{}, {"C": 0.1}, {"C": 10, "class_weight": "balanced"}])
def test_it_takes_the_same_steps(shape, settings):
    assert_same(*table(*shape), settings)


def test_other_cases_are_left_to_scikit_learn():
    x, y = table()
    assert_same(*table(classes=3), {})
    assert_same(pd.DataFrame(x).add_prefix("x"), y.astype(str), {})
    assert_same(x, y, {}, sample_weight=np.arange(len(y)))
    assert_same(x, y, {"fit_intercept": False})
    assert_same(x, y, {"class_weight": {3: 1, 4: 9}})
    with pytest.warns(ConvergenceWarning):
        LeanLogisticRegression(max_iter=1).fit(x, y)
    with pytest.raises(ValueError, match="NaN"):
        LeanLogisticRegression().fit(x * np.nan, y)
