"""Permutation importance: what the score loses when held-out subjects exchange values."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from fusion import Analysis, Findings, Floats, Integers, RunView, SmallFold
from fusion.wording import metric_name
from fusion_plugins.analyses.captions import count_held_out, describe_folds
from fusion_plugins.analyses.importance.feature_blocks import group_features
from fusion_plugins.analyses.importance.figures import bar_exhibit

HELD_OUT_ROWS = 250
CHANGED_ROWS = 20_000
"""The rows to predict for the features, and again for the views. It sets the repeats."""
REPEATS = (2, 20)
"""The fewest and the most exchanges in each fold."""


class PermutationImportance(Analysis):
    """Measures what the best candidate's method, fitted to all views, relies on."""

    def analyse(self, run: RunView) -> Findings:
        data, family = run.data, run.ranking[0].family
        parts = run.small_folds(family, HELD_OUT_ROWS)
        block, blocks = group_features(run, family.features)
        features = data.sets[family.features]
        used, view = np.unique(features.view[features.first_column], return_inverse=True)
        tables = {"feature": blocks, "view": pd.DataFrame({"view": np.array(data.views)[used]})}
        rows = count_held_out(parts)
        repeats = [int(np.clip(CHANGED_ROWS // (rows * len(t)), *REPEATS)) for t in tables.values()]
        task = partial(measure_losses, list(zip((block, view), repeats, strict=True)))
        losses = zip(*run.map(task, parts, "Permutation importance"), strict=True)
        metric, exhibits = metric_name(next(iter(run.metrics))), {}
        for (by, table), count, of_folds in zip(tables.items(), repeats, losses, strict=True):
            lost = pd.DataFrame(np.vstack(of_folds))
            noun = run.view_noun if by == "view" else by
            caption = (
                f"How much worse the {metric} gets when held-out subjects exchange their values of "
                f"one {noun}: the mean and standard deviation over {count} exchanges in each fold. "
                f"One that others can replace scores near 0. {describe_folds(parts)}"
            )
            shown = table.assign(importance=lost.mean(), sd=lost.std())
            exhibits[by] = bar_exhibit(
                "permutation", by, caption, shown, f"Loss in {metric}", "view", noun
            )
        return Findings(exhibits=[exhibits["view"], exhibits["feature"]])


def measure_losses(groupings: list[tuple[Integers, int]], part: SmallFold) -> list[Floats]:
    """Return the score that is lost, as (repeats, groups), for each grouping of the features.

    A grouping is each feature's group, and the number of repeats.
    """
    fold, data = part.fold, part.data
    values, rows = np.hstack(fold.test), np.arange(len(fold.test_rows))
    rng, feature = np.random.default_rng(fold.seed), fold.feature
    subject, sample = data.subject[fold.test_rows], data.sample[fold.test_rows]
    most = max(repeats for _, repeats in groupings)
    exchanged = [values[choose_donors(subject, sample, rng)] for _ in range(most)]
    changed = (
        (np.where(group[feature] == each, other, values), rows)
        for group, repeats in groupings
        for other in exchanged[:repeats]
        for each in range(group.max() + 1)
    )
    predicted = part.predict(chain([(values, rows)], changed))
    merits = part.merits(predicted.reshape(-1, len(rows), len(fold.prior)))
    ends = np.cumsum([repeats * (group.max() + 1) for group, repeats in groupings])
    lost = np.split(merits[0] - merits[1:], ends[:-1])
    return [each.reshape(repeats, -1) for each, (_, repeats) in zip(lost, groupings, strict=True)]


def choose_donors(subject: Integers, sample: Integers, rng: np.random.Generator) -> Integers:
    """Return the row whose values each row takes. A subject takes all from one other subject.

    A donor's samples come in random order, since their place may follow their label, and its rows
    repeat if it has too few.
    """
    _, first, counts = np.unique(subject, return_index=True, return_counts=True)
    donor = np.repeat(rng.permutation(len(first)), counts)
    place = np.arange(len(subject)) - np.repeat(first, counts)
    shuffled = np.lexsort((rng.random(sample.max() + 1)[sample], subject))
    return np.asarray(shuffled[first[donor] + place % counts[donor]])
