"""The stepwise choice of terms in the test of added value, against plain least squares."""

import numpy as np
import pytest

from fusion.evaluation.added_value.terms import strongest


def left_by(columns, target):
    return target - columns @ np.linalg.lstsq(columns, target, rcond=1e-9)[0]


@pytest.mark.parametrize("seed", range(5))
def test_each_step_takes_the_term_that_least_squares_would(seed):
    rng = np.random.default_rng(seed)
    base, hidden = rng.normal(size=(200, 12)), rng.normal(size=(200, 1))
    beside = np.linalg.qr(base[:, :2])[0]
    # There are copies, a constant of 0, and a term that adds only a sliver to those beside it.
    terms = np.hstack([base, 3 * base[:, 2:4], 0 * hidden, base[:, :1] + 1e-4 * hidden])
    target = base[:, 1:5] @ [[5], [4], [3], [2]] + hidden + 0.1 * rng.normal(size=(200, 1))

    axes = strongest(terms, target, beside, 198, most=4)

    chosen = beside
    for step in range(4):
        tried = [np.column_stack([chosen, term]) for term in terms.T]
        chosen = min(tried, key=lambda columns: np.square(left_by(columns, target)).sum())
        ours = np.hstack([beside, axes[:, : step + 1]])
        np.testing.assert_allclose(ours.T @ ours, np.eye(step + 3), atol=1e-12)
        np.testing.assert_allclose(left_by(ours, target), left_by(chosen, target), atol=1e-8)


def test_terms_that_repeat_what_is_taken_are_never_chosen():
    rng = np.random.default_rng(0)
    term = rng.normal(size=(100, 1))
    target = 5 * term + rng.normal(size=(100, 1))
    assert strongest(term * [1, -2, 0.1], target, term[:, :0], 100, most=3).shape == (100, 1)
