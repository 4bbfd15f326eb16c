"""Fits a method to single patches, and turns its scores into evidence.

Evidence is how far one patch moves the expected outcome from the training subjects' mean, in
standard deviations of the outcome. Scores become evidence by one slope for all patches, which is
fitted to cross-validated scores, so a model that predicts nothing gives next to none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.data.average_patches import subsample, was_averaged
from fusion.evaluation.data.dataset import Dataset, FeatureMatrix, starts
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction.refit import FittedCandidates

MOST_PATCHES = 1000
"""How many patches train the models, where the run itself was fitted to their means."""
HALVED_AT = 2
"""A slope of so many standard errors is halved. One of 1 keeps 6%, and one of 4 keeps 94%."""
SIGNIFICANCE = 0.05
BATCH = 2000


def fading(evaluation: Evaluation) -> float:
    """Return the factor by which all evidence of a run that found nothing is faded.

    A small cohort has chance associations that its training folds cannot tell from real ones.
    The p-value counts an external test set too, so a run that has one is not faded.
    """
    if not evaluation.test or evaluation.plan.search_space.data.is_external.any():
        return 1
    return min(SIGNIFICANCE / evaluation.test.p_value, 1) ** 2


def training_patches(whole: Dataset, fitted: Dataset, seed: int) -> Dataset:
    """Return the rows that train the maps' models, without the features of whole samples.

    Those are the same in all of a sample's patches, so they cannot say where anything lies. Where
    the run was fitted to the means of patches, equally many patches are drawn from each subject.
    """
    rows = np.flatnonzero(~whole.external & ~whole.augmented)
    first = starts(whole.sample[rows])
    if was_averaged(fitted, whole):
        if fitted.training_group is not None:
            whole = replace(
                whole, training_group=fitted.training_group[fitted.first_row][whole.unit]
            )
        subject = np.unique(whole.subject[rows], return_inverse=True)[1]
        data = whole.take(rows[subsample(subject, max(MOST_PATCHES // len(set(subject)), 1), seed)])
    else:
        data = fitted.take(~fitted.external)
    sets = {}
    for name, features in data.sets.items():
        by_sample = (whole.sets[name].values[at] for at in np.split(rows, first[1:]))
        varies = np.any([np.fmax.reduce(x) > np.fmin.reduce(x) for x in by_sample], axis=0)
        values = np.where(varies & ~features.is_level, features.values, np.nan)
        sets[name] = replace(features, values=values)
    return replace(data, sets=sets)


class PatchScorer:
    """A candidate, and its method on single views, fitted to the patches of some subjects."""

    def __init__(
        self,
        space: SearchSpace,
        picked: Candidate,
        views: Sequence[int],
        split: splits.Split,
        find_slopes: bool = True,
    ) -> None:
        """Fit to the data of `space`, which come from `training_patches`.

        Only those of `views` that vary within samples get a score.
        """
        family, self._set = picked.family, picked.family.features
        features = space.data.sets[self._set]
        self._columns = np.asarray(~np.isnan(features.values).all(axis=0))
        self._features = _with_columns(features, self._columns)
        data = replace(space.data, sets={self._set: self._features})
        space = replace(space, data=data)
        self.views = [view for view in space.views(family) if view in views]
        self.fused = tuple(v for v in self.views if v in picked.views) or tuple(self.views)
        """The views that the fused score draws on."""
        self._layers = [self.fused, *((view,) for view in self.views)]
        self._outputs = len(data.outcome.outputs)
        candidates = [Candidate(family, each) for each in dict.fromkeys(self._layers) if each]
        self._subsets = [each.views for each in candidates]
        self._fitted = FittedCandidates(space, candidates, split) if candidates else None
        self.slopes: Floats = np.zeros((len(self._layers), self._outputs))
        """With `find_slopes`, the evidence per unit of score, by the training subjects alone."""
        if candidates and find_slopes:
            slopes = _inner_slopes(space, candidates, split)
            self.slopes = slopes[[self._subsets.index(each) for each in self._layers]]

    def __call__(self, values: Mapping[str, Floats], site: Integers, rows: Integers) -> Floats:
        """Return the scores less their prior: (fused and then each of `views`, rows, outputs).

        They are NaN where a row has none of the views.
        """
        found = np.full((len(self._layers), len(rows), self._outputs), np.nan)
        if not self._fitted:
            return found
        for start in range(0, len(rows), BATCH):
            at, part = rows[start : start + BATCH], found[:, start : start + BATCH]
            own = values[self._set][at][:, self._columns]
            centred = self._fitted.predict({self._set: own}, site[at]) - self._fitted.prior
            present = replace(self._features, values=own).present
            for layer, subset in zip(part, self._layers, strict=True):
                layer[:] = centred[self._subsets.index(subset)]
                layer[~present[list(subset)].any(axis=0)] = np.nan
        return found


def _with_columns(features: FeatureMatrix, kept: Mask) -> FeatureMatrix:
    edges = np.concatenate([[0], np.cumsum(kept)])[list(features.edges)]
    names, channels = (tuple(compress(each, kept)) for each in (features.names, features.channels))
    return FeatureMatrix(features.values[:, kept], tuple(edges.tolist()), names, channels)


def _inner_slopes(
    space: SearchSpace, candidates: Sequence[Candidate], split: splits.Split
) -> Floats:
    """Fit each candidate's slope by cross-validation among a split's training subjects."""
    data, family = space.data, candidates[0].family
    rows = np.flatnonzero(split.train[data.subject] & ~data.augmented)
    centred = np.zeros((len(candidates), data.rows, len(data.outcome.outputs)))
    for inner in splits.inner(data, split):
        fold = space.fold(family.features, inner)
        predicted = space.predict_rows(fold, family, [each.views for each in candidates])
        centred[:, fold.test_rows] = predicted - fold.prior
    return slopes_of(data, rows, centred[:, rows])


def slopes_of(data: Dataset, rows: Integers, scores: Floats) -> Floats:
    """Return the evidence that a unit of each layer's score is worth, as (layers, outputs).

    `scores` are the held-out ones of `rows` less their prior, as (layers, rows, outputs).
    """
    first = starts(data.subject[rows])

    def by_subject(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, first, axis=-1) / np.diff([*first, len(rows)]))

    targets = data.outcome.fit_targets(data.targets[rows])
    targets = targets - by_subject(targets.T).mean(axis=1)
    deviation = np.sqrt(by_subject(targets.T**2).mean(axis=1))
    agreement, size = (by_subject((scores * other).sum(axis=-1)) for other in (targets, scores))
    total = np.maximum(size.sum(axis=1), 1e-20)
    slope = agreement.sum(axis=1) / total
    # Patches of one subject are not independent, so the error is that between like subjects.
    labels = np.column_stack([np.ones(len(first)), by_subject(targets.T).T])
    fitted, _, rank, _ = np.linalg.lstsq(labels, agreement.T, rcond=1e-9)
    scatter = np.linalg.norm(agreement.T - labels @ fitted, axis=0)
    error = scatter * np.sqrt(len(first) / max(len(first) - int(rank), 1)) / total
    helps = (slope > 0) & (total > 1e-20)
    shrunk = helps * slope / (1 + (HALVED_AT * error / np.where(helps, slope, 1)) ** 4)
    return np.asarray(shrunk[:, None] / np.where(deviation > 0, deviation, np.inf))
