"""Makes each subject count once, whatever identifiers it has."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.manifest.classes import class_names
from fusion.cohort.manifest.subjects import subject_names
from fusion.errors import InputError, listed
from fusion.features.screening.ties import are_copies, row_patterns
from fusion.features.table.schema import coordinate, covariates_of, is_extracted
from fusion.interfaces import Integers, Mask

FEW_COPIES, COMMON_SHARE = 3, 0.25
"""A row that more subjects share than both of these limits allow is a common value, not a copy."""


class Subjects(NamedTuple):
    names: NDArray[np.str_]
    """Each row's subject. Identifiers of the same subject have become one."""
    kept: Mask
    """False for a row that only repeats what its subject has under another identifier."""


def distinct_subjects(table: DataArray, notes: list[str]) -> Subjects:
    """Join the subjects whose identifiers are the same number, or whose features are copies.

    A subject that is in both the training and the test set is refused.
    """
    subjects, labels, sites = (
        coordinate(table, name).tolist() for name in ("subject", "label", "site")
    )
    names, subject = np.unique(subject_names(subjects, labels, sites, notes), return_inverse=True)
    external, real = coordinate(table, "external"), ~coordinate(table, "augmented")
    if len(both := np.intersect1d(subject[external], subject[~external])):
        raise InputError(
            f"These subjects are in both the training and the test set, which would leak: "
            f"{listed(names[both])}. Keep each subject in one of them."
        )
    kept = np.ones(len(table), bool)
    pattern, groups = _identical_subjects(table, subject)
    if not groups:
        return Subjects(names[subject], kept)

    rows_of = np.split(np.argsort(subject, kind="stable"), np.bincount(subject).cumsum()[:-1])
    facts = [coordinate(table, "site"), *covariates_of(table).values()]
    train_only, label = coordinate(table, "train_only"), np.array(class_names(labels))

    classes = {each: frozenset(label[rows_of[each]]) - {""} for group in groups for each in group}

    def precedence(group: list[int], each: int) -> tuple[object, ...]:
        """Return the sort key that decides which copy stays.

        Names count last, since they may be no more than row numbers.
        """
        rows = rows_of[each]
        agreeing = sum(classes[other] == classes[each] for other in group) if classes[each] else 0
        about = [min(fact[rows].tolist()) for fact in facts]
        about += sorted(classes[each]) if table.attrs.get("numbered_subjects") else []
        size = real[rows].sum()
        return not train_only[rows].any(), -size, -agreeing, about, len(names[each]), names[each]

    groups = sorted(sorted(group, key=partial(precedence, group)) for group in groups)
    if leaking := [g for g in groups if len({external[rows_of[each][0]] for each in g}) > 1]:
        raise InputError(
            f"These subjects of the training and the test set are identical in all views, which "
            f"would leak: {_equations(leaking, names)}. Keep each subject in one of the sets."
        )
    disputed = []
    for group in groups:
        seen: set[tuple[int, str]] = set()
        for each in group:
            rows = rows_of[each]
            own = list(zip(pattern[rows].tolist(), label[rows].tolist(), strict=True))
            new = np.array([pair not in seen for pair in own]) & real[rows]
            # Another label would make labels vary within subjects, and change the whole design.
            new &= np.isin(label[rows], ["", *classes[group[0]]])
            kept[rows] = np.where(real[rows], new, new.any())
            seen.update(own)
            subject[rows] = group[0]
        if len({classes[each] for each in group if classes[each]}) > 1:
            disputed.append(group)
    notes.append(
        f"Subjects that are identical in all views count once: {_equations(groups, names)}."
    )
    if disputed:
        notes.append(
            f"Some identical subjects have different labels, and keep that of the first one named: "
            f"{_equations(disputed, names)}. Check which label is right."
        )
    return Subjects(names[subject], kept)


def _identical_subjects(table: DataArray, subject: Integers) -> tuple[Integers, list[list[int]]]:
    """Return each row's pattern, and the groups of subjects that are copies of each other."""
    values, external = np.asarray(table.values, float), coordinate(table, "external")
    compared = ~coordinate(table, "augmented")
    if (extracted := is_extracted(table)).any():
        # Before the images are measured, zeros stand in for their features.
        unknown = np.isnan(values) | ~extracted
        compared &= unknown.all(axis=1) | ((values != 0) & ~unknown).any(axis=1)
    # Ignore the views that one whole set lacks, so that copies across the sets are still found.
    if external.any():
        known = ~np.isnan(values)
        values = values[:, known[external].any(axis=0) & known[~external].any(axis=0)]
    if not values.size:
        return subject, []
    pattern = row_patterns(values)
    pairs = np.unique(pattern[compared] * len(values) + subject[compared])
    patterns, owners = np.divmod(pairs, len(values))
    holders = np.bincount(patterns, minlength=len(values))
    most = max(FEW_COPIES, COMMON_SHARE * (subject.max() + 1))
    tied = np.flatnonzero((holders > 1) & (holders <= most))
    if not len(tied):
        return pattern, []
    copied = tied[are_copies(values, pattern, subject, tied)]
    suspects = np.isin(owners, owners[np.isin(patterns, copied)])
    rows: dict[int, set[int]] = defaultdict(set)
    for owner, each in zip(owners[suspects].tolist(), patterns[suspects].tolist(), strict=True):
        rows[owner].add(each)
    return pattern, _groups(rows, set(copied.tolist()))


def _groups(rows: dict[int, set[int]], copied: set[int]) -> list[list[int]]:
    """Group the subjects that have the same rows, and pairs in which one has most of the
    other's.
    """
    alike: dict[frozenset[int], list[int]] = defaultdict(list)
    for owner, patterns in rows.items():
        alike[frozenset(patterns)].append(owner)
    group_of = {owner: group for group in alike.values() for owner in group}
    holders: dict[int, list[int]] = defaultdict(list)
    for own, group in alike.items():
        for each in own & copied:
            holders[each].append(group[0])
    # A row that three or more otherwise different subjects share is taken for an empty patch.
    shared = Counter(tuple(pair) for pair in holders.values() if len(pair) == 2)
    for (one, other), count in shared.items():
        if count > min(len(rows[one]), len(rows[other])) / 2:
            joined = sorted({*group_of[one], *group_of[other]})
            group_of.update(dict.fromkeys(joined, joined))
    return [group for owner, group in group_of.items() if len(group) > 1 and owner == group[0]]


def _equations(groups: Sequence[Sequence[int]], names: NDArray[np.str_]) -> str:
    return listed(" = ".join(names[list(group)]) for group in groups)
