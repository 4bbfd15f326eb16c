"""What a run's options really did to its cohort, so that the methods claim no more than that."""

from typing import Any

import numpy as np

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.feature_selection import Learner
from fusion.evaluation.fitting.standardise_combat import combat_scope, standardise
from fusion.evaluation.splits import balanced
from fusion.interfaces import DerivedFeatures, DescribesFit


def what_was_done(evaluation: Evaluation, whole: Dataset) -> dict[str, Any]:
    """Return the facts as plain data. `whole` is the dataset before any averaging."""
    search_space = evaluation.plan.search_space
    data, strategies = search_space.data, search_space.strategies
    return {
        "features": len({name for each in data.sets.values() for name in each.names}),
        "gaps": any(bool(np.isnan(each.values).any()) for each in data.sets.values()),
        "augmented_dropped": bool(whole.augmented.any() and not data.augmented.any()),
        "rows_pooled": bool((~data.augmented).sum() > len(data.truth)),
        "searched": any(map(search_space.searched, search_space.families)),
        "selects_among": {
            n: s.selects_among for n, s in strategies.items() if isinstance(s, DerivedFeatures)
        },
        "fits_in_words": {
            _plain_name(label, each): each.model.fit_in_words
            for label, each in search_space.models.items()
            if isinstance(each.model, DescribesFit)
        },
        "labels_vary": data.label_level != "subject",
        "blind_folds": min(evaluation.plan.permutation_folds, int(data.is_cross_validated.sum())),
        "blind_repeats": evaluation.plan.permutation_repeats,
        "tests_features": evaluation.plan.tests_features,
        "harmonised": _harmonised(evaluation) if search_space.harmonise else None,
    }


def _plain_name(label: str, learner: Learner) -> str:
    """Return a model's name without its settings and its selector."""
    return (learner.selection.base if learner.selection else label).partition("(")[0]


def _harmonised(evaluation: Evaluation) -> dict[str, Any]:
    """Find the sites that ComBat adjusted, and those whose held-out rows it left alone."""
    search_space = evaluation.plan.search_space
    data, splits = search_space.data, list(evaluation.scoreboard.splits)
    if evaluation.nested_splits is not evaluation.scoreboard.splits:
        splits += evaluation.nested_splits
    adjusted, always, sometimes, constant = set[int](), set[int](), set[int](), False
    for split in splits:
        rows = (balanced(data, split) if search_space.balance else split).train[data.subject]
        here = set[int]()
        for features in data.sets.values():
            values = standardise(features.values[rows], int(rows.sum()))
            values[:, features.is_level] = np.nan
            for block in features.blocks:
                sites, fitted, _ = combat_scope(values[:, block], data.site[rows])
                here.update(sites if fitted.any() else ())
                constant |= bool(np.nan_to_num(values[:, block][:, ~fitted]).any())
        held_out = set(data.site[split.test[data.subject]].tolist())
        adjusted |= here
        always |= held_out & here
        sometimes |= held_out - here
    groups = {
        "sites": adjusted,
        "never": set(range(len(data.site_names))) - adjusted,
        "only_in_training": (sometimes - always) & adjusted,
        "not_always": sometimes & always,
    }
    named = {name: data.site_names[sorted(sites)].tolist() for name, sites in groups.items()}
    return {**named, "skipped_features": constant}
