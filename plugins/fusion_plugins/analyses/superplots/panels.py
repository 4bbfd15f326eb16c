"""Chooses the features and the rows that SuperPlots show, and tests the subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from fusion import Floats, InputError, Integers, LabelledRows, Mask
from fusion_plugins.analyses.groups.arrays import number_combinations, varies, z_scores
from fusion_plugins.analyses.groups.choose_tests import run_tests, select_label_tests
from fusion_plugins.analyses.groups.means import average_subjects
from fusion_plugins.analyses.groups.trend import trend_tests

LEADING, MOST_NAMED = 6, 24
MOST_DOTS, MOST_DOTS_EACH = 4000, 250
"""The most rows that are drawn in a panel, and for one mean."""
ALIKE = 0.98
"""A feature that correlates this well with one that is drawn would show the same again."""
MOST_LABELS_EACH = 8
"""A subject with more values of a continuous label gets a mean for each of this many ranges."""


@dataclass(frozen=True)
class Panels:
    """What the figure shows. `dots` and `means` hold only its features, in its order."""

    dots: LabelledRows
    """The rows that are drawn."""
    owner: Integers
    """For each of the `dots`, its row of `means`."""
    means: LabelledRows
    """The mean of each subject and label, over all its rows, sorted by subject."""
    subjects: list[str]
    """The name of each mean's subject."""
    counts: Integers
    """The (means, features) number of rows that have a value."""
    is_tested: Mask
    """Whether each mean's subject fits the design of the test."""
    tests: pd.DataFrame
    """Each feature's test."""
    within: bool
    """Whether labels were compared within subjects."""
    is_trend: bool
    """Whether the tests look for a rise or a fall, and not for any difference."""
    rows: int
    """The number of rows, drawn or not."""
    tested: int
    """The number of features that were tested, which `q` allows for."""
    is_picked: bool
    """Whether the features were picked for their p-values, and not named by the user."""


def choose_panels(
    rows: LabelledRows, subjects: Sequence[str], ordered: bool, named: Sequence[str] = ()
) -> Panels | None:
    """Return the panels, or None if no feature varies within a subject.

    `subjects` names the subject of each row of the feature table.
    """
    tests = trend_tests(rows) if ordered else run_tests(rows)
    ranked = (tests.table if ordered else select_label_tests(tests)).set_index("feature")
    rows = _with_few_labels(rows)
    owner = number_combinations(rows.subject, rows.label)
    drawn = _thin(owner)
    chosen = _find(rows, named) if named else _leading(rows, owner, drawn, ranked.index)
    if not chosen:
        return None
    rows = replace(
        rows,
        names=rows.names[chosen],
        channels=rows.channels[chosen],
        values=rows.values[:, chosen],
    )
    means = average_subjects(rows)
    return Panels(
        dots=rows.take(drawn),
        owner=owner[drawn],
        means=means,
        subjects=[subjects[row] for row in means.source.tolist()],
        counts=pd.DataFrame(rows.values).groupby(owner).count().to_numpy(),
        is_tested=np.isin(means.subject, tests.means.subject),
        tests=ranked.loc[rows.names.tolist()],
        within=tests.within,
        is_trend=ordered or not rows.classes,
        rows=len(owner),
        tested=int(ranked["p"].count()),
        is_picked=not named,
    )


def _with_few_labels(rows: LabelledRows) -> LabelledRows:
    """Where each cell has a continuous label of its own, cut a subject's labels into ranges."""
    if rows.classes:
        return rows
    labels = pd.Series(rows.label)
    by_subject = labels.groupby(rows.subject)
    is_crowded = by_subject.transform("nunique") > MOST_LABELS_EACH
    ranges = np.ceil(by_subject.rank(pct=True) * MOST_LABELS_EACH)
    centres = labels.groupby([rows.subject, ranges]).transform("mean")
    return replace(rows, label=labels.mask(is_crowded, centres).to_numpy())


def _thin(owner: Integers) -> Integers:
    """Pick the rows to draw at random, and no more than a share for each mean."""
    shuffled = np.random.default_rng(0).permutation(len(owner))
    place = pd.Series(owner[shuffled]).groupby(owner[shuffled]).cumcount().to_numpy()
    most = min(max(MOST_DOTS // (owner.max() + 1), 1), MOST_DOTS_EACH)
    return np.sort(shuffled[place < most])


def _find(rows: LabelledRows, named: Sequence[str]) -> list[int]:
    names, named = rows.names.tolist(), list(dict.fromkeys(named))
    if len(named) > MOST_NAMED:
        raise InputError(f"One figure holds up to {MOST_NAMED} features. Name fewer at a time.")
    for name in named:
        if name not in names:
            near = get_close_matches(name, names, cutoff=0.4) or names[:3]
            raise InputError(f"There is no feature '{name}'. Name one such as {', '.join(near)}.")
    return [names.index(name) for name in named]


def _leading(
    rows: LabelledRows, owner: Integers, drawn: Integers, ranked: "pd.Index[str]"
) -> list[int]:
    """Return the first of the `ranked` features that are each row's own, and not alike."""
    has_patches = len(np.unique(rows.sample)) < len(rows.sample)
    # A feature of a whole sample or subject is only repeated over its rows.
    is_own = _varies_within(rows.values, rows.sample if has_patches else owner)
    is_own &= ~np.isin(rows.names, [*rows.levels])
    chosen: list[int] = []
    shown: list[Floats] = []
    for at in pd.Index(rows.names).get_indexer(ranked).tolist():
        if not is_own[at] or not varies(values := rows.values[drawn, at, None])[0]:
            continue
        scores = np.nan_to_num(z_scores(pd.DataFrame(values).rank().to_numpy())[:, 0])
        scores /= np.linalg.norm(scores)
        if all(abs(scores @ other) < ALIKE for other in shown):
            chosen.append(at)
            shown.append(scores)
        if len(chosen) == LEADING:
            break
    return chosen


def _varies_within(values: Floats, group: Integers) -> Mask:
    groups = pd.DataFrame(values, copy=False).groupby(group)
    return np.asarray((groups.max() > groups.min()).any().to_numpy(copy=True))
