"""The normal scores behind the direct test and the p-value."""

import numpy as np
import pytest
from scipy.stats import norm

from fusion.evaluation.data.normal_scores import normal_scores


@pytest.mark.parametrize(
    ("offset", "shares"),
    [(0, [4 / 5, 1.5 / 5, 3 / 5, 1.5 / 5]), (0.5, [7 / 8, 2 / 8, 5 / 8, 2 / 8])],
)
def test_ties_share_a_score_and_gaps_take_no_rank(offset, shares):
    values = np.column_stack([[1e9, 1, np.nan, 2, 1], np.full(5, np.nan)])
    scores = normal_scores(values, offset)
    np.testing.assert_allclose(scores[[0, 1, 3, 4], 0], norm.ppf(shares))
    np.testing.assert_array_equal(np.isnan(scores), np.isnan(values))
