"""Tests whether descriptors of the acquisition go with the label, or with the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from fusion.analysis.confounding.descriptors import MOST_LEVELS, Descriptor
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.permuted_labels import draw
from fusion.evaluation.outcomes.within_groups import centre_within
from fusion.interfaces import Floats, Integers, Mask

COMPONENTS = 5
MOST_DECOMPOSED = 500
"""How many evenly spaced features the principal components are taken from."""
TRACE = 0.01
"""The corrected p-value under which a descriptor is taken to show in the features."""
LABELLINGS = 999
FEWEST_LABELLINGS = 99
MOST_VALUES = 2**22
"""How many shuffled labels are held at once. A large cohort gets fewer labellings."""


@dataclass(frozen=True)
class Association:
    """The evidence that each descriptor follows the label, from one set of shuffled labels."""

    strength: Floats
    """A parametric p-value. It only orders the descriptors, since its assumptions need not hold."""
    p_value: Floats
    corrected_p: Floats
    """How often any descriptor follows shuffled labels as closely (Westfall and Young's min-p)."""
    smallest_p: float
    """The smallest p-value that any test can give within these groups."""


def associate(
    descriptors: Sequence[Descriptor], data: Dataset, groups: Integers, seed: int
) -> Association:
    """Shuffle the labels within `groups`, which has a number for each unit of `data`."""
    outcome, scores = data.outcome.permutation_scores(data.truth)
    data = replace(data, outcome=outcome, targets=scores[data.unit], group=groups[data.unit])
    count = int(np.clip(MOST_VALUES // scores.size, FEWEST_LABELLINGS, LABELLINGS))
    labellings = draw(data, count, seed)
    # Shuffling within groups changes neither their mean labels nor the covariance around them.
    centred = centre_within(scores, groups)
    whitening = np.linalg.pinv(centred) @ _basis(centred)
    shuffled = (labellings.values @ whitening)[labellings.codes.T]
    freedom = len(groups) - len(np.unique(groups))
    strength = np.ones((len(descriptors), len(labellings.codes)))
    for row, descriptor in zip(strength, descriptors, strict=True):
        for basis in _bases(descriptor, groups):
            np.minimum(row, _pillai_p(basis, shuffled, freedom), out=row)
    observed = strength[:, 0] * (1 + 1e-6)
    return Association(
        strength=strength[:, 0],
        p_value=(strength <= observed[:, None]).mean(axis=1),
        corrected_p=(strength.min(axis=0, initial=1) <= observed[:, None]).mean(axis=1),
        smallest_p=labellings.smallest_p(outcome.has_swappable_labels),
    )


def shows_in_features(descriptors: Sequence[Descriptor], data: Dataset) -> Mask:
    """Return whether each descriptor leaves a trace in the features. No label is looked at.

    The ranks of each feature, and their leading principal components, are set against it.
    """
    values = np.hstack([features.values for features in data.sets.values()])
    means = pd.DataFrame(values).groupby(data.unit).mean()
    # A gap lies at the mean, as it does for the models, and so shows in the distance from it.
    ranks = np.nan_to_num(means.rank(pct=True).to_numpy() - 0.5)
    some = ranks[:, :: 1 + ranks.shape[1] // MOST_DECOMPOSED]
    components = some @ np.linalg.eigh(some.T @ some)[1][:, -COMPONENTS:]
    columns = np.hstack([ranks, abs(ranks), components])
    columns = columns[:, np.ptp(columns, axis=0) > 1e-9]
    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0) / np.sqrt(len(columns))
    everyone = np.zeros(len(columns), np.int64)
    smallest = [
        min(_pillai_p(each, columns[..., None], len(columns) - 1).min(initial=1) for each in bases)
        for bases in (_bases(descriptor, everyone) for descriptor in descriptors)
    ]
    return np.array(smallest) < TRACE / max(columns.shape[1], 1)


def _bases(descriptor: Descriptor, groups: Integers) -> list[Floats]:
    """Return orthonormal columns for each way in which something could depend on a descriptor."""
    codings = [np.nan_to_num(centre_within(each, groups)) for each in descriptor.codings]
    if len(codings) > 1 and 0 < groups.max() < MOST_LEVELS:
        # A bent dependence rises in one group and falls in another, so each gets its own slope.
        codings.append(codings[0] * (groups[:, None] == np.unique(groups)))
    return [_basis(each) for each in codings]


def _basis(columns: Floats) -> Floats:
    """Return orthonormal columns that span the same space."""
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, sizes > 1e-9 * sizes.max(initial=0)]


def _pillai_p(basis: Floats, labels: Floats, freedom: int) -> Floats:
    """Return the p-value of Pillai's trace for whitened (units, labellings, outputs) labels."""
    terms, outputs = basis.shape[1], labels.shape[2]
    fewer = min(terms, outputs)
    left = fewer * (freedom - terms - outputs + fewer)
    if left <= 0:
        return np.ones(labels.shape[1])
    explained = np.square(np.tensordot(basis, labels, (0, 0))).sum(axis=(0, 2)) / fewer
    return np.asarray(betainc(left / 2, terms * outputs / 2, (1 - explained).round(12).clip(0, 1)))
