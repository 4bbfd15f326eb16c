"""Fits the rules for calling classes, by cross-validation among a split's training subjects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.inference.scoring import rules_from
from fusion.evaluation.search.candidates import Candidate, SearchSpace, predict
from fusion.interfaces import Floats


def inner_rules(
    search_space: SearchSpace, candidates: Sequence[Candidate], split: splits.Split
) -> Floats:
    """Return each candidate's rule.

    The folds are those in which a nested run makes its choice, so both find the same rules. A class
    of one subject cannot be both learnt and held out, so the training scores then stand in.
    """
    data = search_space.data
    scored = np.bincount(data.subject, ~data.augmented) > 0
    folds = [f for f in splits.inner(data, split) if f.train.any() and (f.test & scored).any()]
    if not folds or (data.holds[split.train].sum(axis=0) == 1).any():
        folds = [replace(split, test=split.train)]
    return rules_from(data, [predict(search_space, candidates, fold) for fold in folds])
