"""Keeps a model from learning an acquisition that follows the label.

Removing each acquisition group's shift would not do, since a new sample's group is unknown and the
model would never have seen such a shift. So the training subjects exchange their groups' shifts,
until every label has the same mix of them. The model then learns to disregard them.
"""

import numpy as np

from fusion.interfaces import Floats, Integers, Mask

EFFECT_SIZES = np.r_[0, 4.0 ** np.arange(8)]
"""The variances that a label's effect may have, as multiples of its estimate's error variance."""
ROUNDS = 50
TINY = 1e-9


def exchange_shifts(
    values: Floats, targets: Floats, subject: Integers, group: Integers, seed: int
) -> Floats:
    """Return standardised training rows, each with the shift of a group that was dealt to it.

    The rows of a subject that share a label and a group move together. NaN stays NaN.
    """
    group = np.unique(group, return_inverse=True)[1]
    if not group.any():
        return values
    keys = np.column_stack([subject, group, targets])
    _, first, unit = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sums, counts = np.zeros((2, len(first), values.shape[1]))
    np.add.at(sums, unit, np.nan_to_num(values))
    np.add.at(counts, unit, ~np.isnan(values))
    shifts = group_shifts(sums / np.maximum(counts, 1), counts > 0, targets[first], group[first])
    dealt = deal_groups(targets[first], group[first], seed)
    return np.asarray(values - shifts[group] + shifts[dealt[unit]])


def group_shifts(values: Floats, known: Mask, targets: Floats, group: Integers) -> Floats:
    """Return each group's mean of each feature, less what its labels explain: (groups, features).

    The label's effect is fitted by least squares within the groups. `values` are centred, and are 0
    where they are not `known`.
    """
    labels = (targets - targets.mean(axis=0)) / np.fmax(targets.std(axis=0), np.finfo(float).tiny)
    member = np.eye(group.max() + 1)[group].T
    counts = member @ known
    means = member @ values / np.maximum(counts, 1)
    label_means = np.stack([member * each @ known for each in labels.T], axis=2)
    label_means /= np.maximum(counts, 1)[:, :, None]

    deviations = (values - means[group]) * known
    scatter = np.tensordot(known.T, labels[:, :, None] * labels[:, None], 1)
    scatter -= np.einsum("gf,gfi,gfj->fij", counts, label_means, label_means)
    sizes, axes = np.linalg.eigh(scatter)
    products = deviations.T @ labels
    along = np.einsum("fij,fi->fj", axes, products) / np.where(sizes > TINY, sizes, np.inf)
    effects = np.einsum("fij,fj->fi", axes, along)

    total = np.square(deviations).sum(axis=0)
    if (fitted := (total > TINY) & (sizes > TINY).any(axis=1)).any():
        explained = (effects * products).sum(axis=1)[fitted] / total[fitted]
        freedom, terms = np.maximum(counts - 1, 0).sum(axis=0), (sizes > TINY).sum(axis=1)
        effects[fitted] *= _real_share(explained, freedom[fitted], terms[fitted])[:, None]
    return np.asarray(means - np.einsum("gfi,fi->gf", label_means, effects))


def _real_share(explained: Floats, freedom: Floats, terms: Integers) -> Floats:
    """Return how much of each feature's fitted effect is expected to be real, from its R squared.

    Chance effects would enter the shifts with the opposite sign, and over many features lead a
    model back to the acquisition. The prior is a mixture of Zellner's g-priors whose weights are
    fitted to all features, after Stephens (2017, doi:10.1093/biostatistics/kxw041).
    """
    sizes = EFFECT_SIZES[:, None]
    left = (1 - explained).clip(0)
    evidence = ((freedom - terms) * np.log1p(sizes) - freedom * np.log1p(sizes * left)) / 2
    posterior = likelihood = np.exp(evidence - evidence.max(axis=0))
    for _ in range(ROUNDS):
        posterior = likelihood * posterior.mean(axis=1, keepdims=True)
        posterior /= posterior.sum(axis=0)
    return np.asarray(EFFECT_SIZES / (1 + EFFECT_SIZES) @ posterior)


def deal_groups(targets: Floats, group: Integers, seed: int) -> Integers:
    """Deal the units' groups out again, so that each stretch of labels gets its share of each.

    A plain shuffle would leave a chance link to the label, which matters where a shift is large.
    """
    rng, sizes = np.random.default_rng([seed, 4]), np.bincount(group)
    places = np.concatenate([(np.arange(size) + rng.random()) / size for size in sizes])
    dealt = np.empty_like(group)
    dealt[np.lexsort((rng.random(len(group)), *targets.T))] = np.sort(group)[places.argsort()]
    return dealt
