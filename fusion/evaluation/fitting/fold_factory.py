"""Turns a split of the subjects into a fold of standardised features."""

from dataclasses import dataclass

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.code_levels import fit_level_coding
from fusion.evaluation.fitting.exchange_shifts import exchange_shifts
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.fitting.rare_values import hide_rare_values
from fusion.evaluation.fitting.standardise_combat import fit_scaler, standardise_again
from fusion.interfaces import Metric, Rows


@dataclass(frozen=True)
class FoldFactory:
    """Cuts one feature set into folds."""

    data: Dataset
    feature_set: str
    metric: Metric
    harmonise: bool = False
    as_in_0_2_0: bool = False
    """Set for that release's predictors. It standardised again even if ComBat changed nothing."""
    hides_rare_values: bool = False
    """Whether what only a few training subjects hold is made missing, as an export needs."""

    def fold(self, split: splits.Split, *, augmented: bool = False) -> CachedFold:
        """Return a split's fold. Augmented rows are among the held-out rows only if `augmented`."""
        data, features = self.data, self.data.sets[self.feature_set]
        held_out = split.test[data.subject]
        train_rows = split.train[data.subject].nonzero()[0]
        test_rows = (held_out if augmented else held_out & ~data.augmented).nonzero()[0]
        rows, count = np.concatenate([train_rows, test_rows]), len(train_rows)
        if self.hides_rare_values:
            features = hide_rare_values(features, train_rows, data.subject)
        coding = fit_level_coding(features, train_rows)
        if data.icc_filter:
            coding = coding.without(data.dropped(self.feature_set, split.train))
        values, blocks, is_level = coding(features.values[rows]), coding.blocks, coding.is_level
        present = features.present[:, rows] if coding.changes_nothing else coding.present(values)
        harmonised = blocks if self.harmonise else []
        values, scaler = fit_scaler(
            values, data.site[rows], count, harmonised, is_level, self.as_in_0_2_0
        )
        targets = data.outcome.fit_targets(data.targets[train_rows])
        if data.training_group is not None:
            about = data.subject[train_rows], data.training_group[train_rows], split.seed
            values[:count] = exchange_shifts(values[:count], targets, *about)
            values, scaler = standardise_again(values, count, scaler, is_level)
        values[np.isnan(values)] = 0
        values.flags.writeable = False
        train_present = present[:, :count]
        test_present = present[:, count:] & train_present.any(axis=1, keepdims=True)
        return CachedFold(
            task=data.outcome.fit_task,
            ordered=data.outcome.ordered,
            seed=split.seed,
            views=data.views,
            train=[values[:count, block] for block in blocks],
            categories=[coding.category[block] for block in blocks],
            train_present=train_present,
            held_out=Rows([values[count:, block] for block in blocks], test_present),
            targets=targets,
            train_rows=train_rows,
            test_rows=test_rows,
            source=self,
            split=split,
            coding=coding,
            scaler=scaler,
        )
