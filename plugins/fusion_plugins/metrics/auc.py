"""The area under the ROC curve."""

import numpy as np

from fusion import Floats, Integers, Metric
from fusion_plugins.metrics.intervals import newcombe

MOST_PAIRS = 300
"""Up to this many pairs of subjects, comparing them all is quicker than sorting."""


class Auc(Metric):
    """The chance that a positive subject scores above a negative one. A tie counts half.

    With several classes it is the mean of each present class against the rest.
    """

    limits = (0.0, 1.0)
    chance = 0.5
    relative = True

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        areas = []
        for output in range(truth.shape[1]):
            member = truth[:, output] > 0.5
            if 0 < np.count_nonzero(member) < len(member):
                scores = predicted[:, :, output]
                areas.append(_area(scores.compress(member, 1), scores.compress(~member, 1)))
        if not areas:
            return np.full(len(predicted), np.nan)
        return areas[0] if len(areas) == 1 else np.mean(areas, axis=0)

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        sizes = counts[counts > 0].astype(float)
        if len(sizes) < 2:
            return None
        low, high = newcombe(np.asarray(values)[..., None], sizes, sizes.sum() - sizes)
        return low.mean(axis=-1), high.mean(axis=-1)


def _area(positive: Floats, negative: Floats) -> Floats:
    """Return each candidate's AUC. The (candidates, subjects) scores may be reordered."""
    pairs = positive.shape[1] * negative.shape[1]
    if pairs <= MOST_PAIRS:
        lead = np.sign(positive[:, :, None] - negative[:, None, :]).sum(axis=(1, 2))
    else:
        positive.sort()
        negative.sort()
        lead = np.full(len(positive), -float(pairs))
        for candidate, (own, rest) in enumerate(zip(positive, negative, strict=True)):
            lead[candidate] += (rest.searchsorted(own) + rest.searchsorted(own, "right")).sum()
        lead[np.isnan(positive[:, -1]) | np.isnan(negative[:, -1])] = np.nan
    areas: Floats = (lead + pairs) / (2 * pairs)
    return areas
