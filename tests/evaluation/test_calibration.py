import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from fusion.evaluation.inference.calibration import FLOOR, Scored, calibrate

LABELS = (np.arange(30) % 3 == 0).astype(int)
NOISE = np.random.default_rng(0).normal(size=(30, 1))


def scored(scores):
    return Scored(scores, LABELS[:, None].astype(float), np.ones(30))


@pytest.mark.parametrize("effect", [1, 20])
def test_it_is_platt_scaling(effect):
    scores = NOISE + effect * LABELS[:, None]
    linear = FrozenEstimator(LogisticRegression().fit(scores, LABELS))
    expected = CalibratedClassifierCV(linear).fit(scores, LABELS).predict_proba(scores)
    found = calibrate(scored(scores)).probabilities(scores)
    np.testing.assert_allclose(found, expected, atol=FLOOR)


@pytest.mark.parametrize("scores", [NOISE - 3 * LABELS[:, None], 0 * NOISE])
def test_reversed_or_constant_scores_give_the_share_of_the_class(scores):
    calibration = calibrate(scored(scores))
    probabilities = calibration.probabilities(NOISE)
    assert calibration.slope == 0
    np.testing.assert_allclose(probabilities[:, 1], 1 / 3, atol=0.01)
