"""Finds equal rows, and tells copies from rows that tie by chance."""

from collections.abc import Iterator

import numpy as np

from fusion.interfaces import Floats, Integers, Mask

CELLS_AT_A_TIME = 2**16
UNLIKELY = 1e-3
"""A tie is a copy if fewer than this many such ties are expected in the whole table."""
FALSE_SHARE = 0.05
"""Among many copies, up to this share may be expected to be chance ties."""
PRECISE = 1e-4
"""The chance of a tie in a value of six or more digits, in a column that has no other tie."""
RARE = 0.1
"""A value is rare, and so is evidence of a copy, if at most this share of the subjects have it."""
MOST_NEIGHBOURS = 256


def row_patterns(values: Floats) -> Integers:
    """Number the rows, so that rows which are equal in single precision get the same number."""
    weights = np.random.default_rng(0).integers(2**64, size=values.shape[1], dtype=np.uint64)
    size = max(1, CELLS_AT_A_TIME // values.shape[1])
    sums = []
    for start in range(0, len(values), size):
        bits = _rounded(values[start : start + size]).view(np.uint64)
        sums.append((bits ^ (bits >> np.uint64(32))) @ weights)
    return np.unique(np.concatenate(sums), return_inverse=True)[1]


def are_copies(values: Floats, pattern: Integers, subject: Integers, tied: Integers) -> Mask:
    """Return, for each of the patterns `tied`, whether it is too detailed to recur by chance.

    A value's evidence is minus the log of its chance. Columns may depend on each other, so common
    values count only where they differ from those of the most similar other subject.
    """
    by_subject = np.argsort(subject, kind="stable")
    distinct = by_subject[np.unique(pattern[by_subject], return_index=True)[1]]
    owner, needed = subject[distinct], np.log(len(values) ** 2 / 2 / UNLIKELY)
    copies, unsettled = np.zeros(len(tied), bool), np.arange(len(tied))
    rare, used = np.zeros(len(tied)), 0
    distances = np.where(owner[tied, None] == owner[:MOST_NEIGHBOURS], np.inf, np.float32(0))
    for column in _unlike_columns(values, distinct):
        rows, used = tied[unsettled], used + 1
        evidence, is_rare = _evidence(column, owner, rows)
        rare += evidence * is_rare
        distances += (column[rows, None] != column[:MOST_NEIGHBOURS]) * evidence[:, None]
        nearest = np.nan_to_num(distances.min(axis=1), posinf=0)
        settled = (np.maximum(rare, nearest) > needed) & (used > 1)
        copies[unsettled[settled]] = True
        unsettled, rare, distances = unsettled[~settled], rare[~settled], distances[~settled]
        if not len(unsettled):
            return copies
    if used < 2:
        return copies
    # Many unlikely ties support each other, as in Benjamini and Hochberg's procedure.
    evidence = np.maximum(rare, nearest[~settled])
    count = copies.sum() + np.arange(1, len(evidence) + 1)
    slack = np.log(np.minimum(count**2, count * FALSE_SHARE / UNLIKELY))
    ranked = np.sort(evidence)[::-1]
    copies[unsettled] = evidence >= ranked[ranked + slack > needed].min(initial=np.inf)
    return copies


def _unlike_columns(values: Floats, rows: Integers) -> Iterator[Floats]:
    """Yield the columns that vary, except those that only rescale another, as a logarithm does."""
    seen = set()
    for cells in values.T:
        column = _rounded(cells[rows])
        known = ~np.isnan(column)
        kinds, rank = np.unique(column[known], return_inverse=True)
        upward, downward = (hash(each.tobytes()) for each in (rank, len(kinds) - 1 - rank))
        if len(kinds) > 1 and upward not in seen:
            seen |= {upward, downward}
            yield column


def _evidence(column: Floats, owner: Integers, tied: Integers) -> tuple[Floats, Mask]:
    """Return the evidence of each tied row's value, and whether few other subjects have it."""
    known, value = ~np.isnan(column), column[tied]
    kinds, kind = np.unique(column[known], return_inverse=True)
    counts = np.bincount(np.unique(owner[known] * len(kinds) + kind) % len(kinds))
    count = counts[kinds.searchsorted(value).clip(max=len(kinds) - 1)]
    gaps, is_own = np.diff(kinds), count == 1
    # The smallest gap bounds the column's resolution, and so how many values were possible.
    fineness = gaps.min() / np.median(gaps) if np.mean(counts > 1) < RARE else 1
    chance = np.where(is_own, fineness, count) / counts.sum()
    if counts.max() == 1 and fineness < 0.5:
        with np.errstate(all="ignore"):
            digits = value / 10 ** (np.floor(np.log10(np.abs(value))) - 4)
        chance = np.where(np.abs(digits - np.round(digits)) > 0.01, chance.clip(0, PRECISE), chance)
    is_rare = is_own | (count <= RARE * counts.sum())
    # Rows where nothing was found, or where a detector was at its limit, agree without copying.
    at_limit = np.isin(value, kinds[[0, -1]]) & (value == np.round(value))
    says_nothing = np.isnan(value) | (is_rare & ((value == 0) | at_limit))
    return np.where(says_nothing, 0, -np.log(chance)), is_rare


def _rounded(values: Floats) -> Floats:
    """Round to single precision without its limits on size, with one zero and one NaN."""
    bits = np.add(values, 0.0, dtype=float, order="C").view(np.uint64)
    bits += np.uint64(2**28)
    bits &= ~np.uint64(2**29 - 1)
    rounded = bits.view(float)
    rounded[~np.isfinite(values)] = np.nan
    return rounded
