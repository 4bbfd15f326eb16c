"""The part of the p-value that finds a few informative features among many, without any fit."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.data.normal_scores import normal_scores
from fusion.evaluation.outcomes.within_groups import centre_within
from fusion.interfaces import Floats

CELLS_AT_ONCE = 2**21


def sparse_evidence(data: Dataset, centred: Floats) -> Floats:
    """Return the evidence that one feature follows the labels, under each labelling.

    `centred` holds the labels as (units, labellings, outputs). The evidence is the logarithm of the
    mean Bayes factor over the features' normal scores, with each view counting the same.
    """
    units, count, outputs = centred.shape
    totals = np.maximum(np.einsum("ulo,ulo->l", centred, centred), 1e-300)
    # Several classes that sum to 1 have one degree of freedom fewer than they have outputs.
    factors = units * max(np.linalg.matrix_rank(centred[:, 0]), 1) / (2 * totals)
    labels, step = centred.reshape(units, -1), max(1, CELLS_AT_ONCE // max(centred[0].size, units))
    evidence = np.full(count, -np.inf)
    for features in data.sets.values():
        view, feature = features.view, features.feature
        # The levels of a category share the weight of one feature.
        widths = np.bincount(view[features.first_column])[view] * np.bincount(feature)[feature]
        for start in range(0, len(widths), step):
            part = slice(start, start + step)
            products = _unit_scores(data, features.values[:, part]).T @ labels
            explained = np.square(products).reshape(-1, count, outputs).sum(axis=2)
            logs = explained * factors - np.log(widths[part, None])
            evidence = np.logaddexp(evidence, logsumexp(logs, axis=0))
    return evidence


def _unit_scores(data: Dataset, values: Floats) -> Floats:
    """Return the normal scores of the units' means, centred in their groups and of length 1."""
    rows = ~data.augmented
    means = pd.DataFrame(values[rows]).groupby(data.unit[rows]).mean()
    scores = normal_scores(means.to_numpy(), 0)
    groups = np.zeros(len(scores), int) if data.unit_group is None else data.unit_group
    scores = np.nan_to_num(centre_within(scores, groups))
    return np.asarray(scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-9))


def combine(first: Floats, second: Floats) -> Floats:
    """Join two statistics into one that is high where either is unusual among the labellings.

    This is the smaller of their two p-values (Tippett), and the larger one breaks ties.
    """
    ranks = [pd.Series(each.round(9)).rank(method="min").to_numpy() for each in (first, second)]
    return np.asarray(np.maximum(*ranks) + np.minimum(*ranks) / (len(first) + 1))
