"""Fits Cox models whose ridge penalty gives each view the same say."""

from collections.abc import Sequence

import numpy as np

from fusion import Floats, Integers, Subset
from fusion.hazards import PartialLikelihood


def fit_subsets(
    features: Floats,
    views: Integers,
    subsets: Sequence[Subset],
    truth: Floats,
    subjects: Integers,
    penalty: float,
) -> Floats:
    """Return each subset's log hazard ratios, as (subsets, features). Other views' are 0.

    `views` has each feature's view. The rows of a subject weigh 1 together.
    """
    variance = np.bincount(views, features.var(axis=0))[views]
    used = np.array([np.isin(views, subset) for subset in subsets])
    likelihood = PartialLikelihood(truth, 1 / np.bincount(subjects)[subjects])
    return likelihood.maximise(features, np.where(used, penalty * variance, np.inf))


def as_risk(coefficients: Floats, features: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """Return the weights and the intercept of the risk, from the training rows.

    The risk is the centred log hazard times the share of events. Other models predict martingale
    residuals, which have about that size, so a blend can average them.
    """
    weights = coefficients * truth[:, 1].mean()
    return weights, -weights @ features.mean(axis=0)
