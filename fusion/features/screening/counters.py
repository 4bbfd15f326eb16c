"""Finds the columns that count rows, samples or subjects."""

from collections.abc import Sequence

import numpy as np

from fusion.cohort.tables.identifiers import is_called_measurement
from fusion.interfaces import Floats, Integers, Mask

PROBE_ROWS = 256
"""The number of rows that are checked first, which rules out nearly every measurement."""
FEWEST_ROWS, FEWEST_WITH_GAPS = 6, 8
"""Fewer values than these can be evenly spaced, or nearly so, in any measurement."""
FEWEST_IF_MIXED = 12
"""The fewest rows in which to look for a counter if the classes are mixed.

In fewer, a sorted score is as likely as a counter, and among mixed classes a counter is harmless.
"""
SHARE_OF_STEPS = 0.75
UNLIKELY, UNLIKELY_IF_SORTED = 1e-4, 0.02
OFF_GRID = 0.02
"""How far rounding may move a value from its grid, as a share of the step."""
FEWEST_SERIAL, SERIAL_SPREAD = 16, 0.25
"""Accession numbers span a small part of their size, where sizes and counts vary widely."""
FEWEST_RANKED = 3


def counters(
    values: Floats, rows: Integers, label: Integers, view: Integers, headers: Sequence[str]
) -> Mask:
    """Return which columns are counters over `rows`.

    `label` has each row's class, and `view` has each column's view.

    A counter goes up or down in equal steps, perhaps with gaps or fresh starts. In any order of
    the rows, it fills its range without a tie, which measurements on so coarse a scale do not.
    A series of doses does, so a column that is headed as a measurement must also step by one.
    """
    found, shuffled = np.zeros((2, values.shape[1]), bool)
    label = label[rows]
    in_blocks = _is_in_blocks(label)
    if len(rows) < (FEWEST_ROWS if in_blocks else FEWEST_IF_MIXED):
        return found
    probe = values[rows[:PROBE_ROWS]]
    columns = np.flatnonzero(_may_count(probe, label[:PROBE_ROWS]))
    if not len(columns):
        return found

    cells = values[np.ix_(rows, columns)]
    steps, known = np.diff(cells, axis=0), (~np.isnan(cells)).sum(axis=0)
    is_sorted = ~((steps >= 0).any(axis=0) & (steps <= 0).any(axis=0))
    chance, has_gaps = _chance_of_no_tie(cells, 0 * label)
    within_classes = _chance_of_no_tie(cells, label)[0]
    is_sorted &= (~np.isnan(steps)).sum(axis=0) >= FEWEST_ROWS - 1
    is_dense = ~has_gaps | ((chance < UNLIKELY_IF_SORTED) & (known >= FEWEST_WITH_GAPS))
    is_whole, has_classes = np.asarray(~(cells % 1 > 0).any(axis=0)), np.ptp(label) > 0
    # Long numbers that rise through one class and then the next were handed out in that order.
    low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
    is_serial = is_whole & (known >= FEWEST_SERIAL) & (high - low < SERIAL_SPREAD * low)
    is_serial &= in_blocks and has_classes
    in_order = is_sorted & (is_dense | is_serial)
    in_any_order = np.minimum(chance, within_classes) < UNLIKELY
    # Fractions count only if they were centred or scaled to 1, and sort the rows by class.
    is_rescaled = (np.abs(high + low) < (high - low) / 10) | ((abs(low) < 0.1) & (high == 1))
    for at in np.flatnonzero(in_order | in_any_order):
        along = label[np.argsort(cells[:, at])[: known[at]]]
        could_count = is_whole[at] or (is_rescaled[at] and has_classes and _is_in_blocks(along))
        if is_called_measurement(headers[columns[at]]) or not could_count:
            in_order[at] = in_any_order[at] = False
    found[columns] = (is_whole & _steps_by_one(cells)) | in_order
    shuffled[columns] = in_any_order
    shuffled &= ~found
    # Ranks fill their range too, but a view of ranks has them in many of its columns.
    orders = {(view[at], values[rows, at].argsort().tobytes()) for at in np.flatnonzero(shuffled)}
    width = np.bincount(view)
    count = np.bincount(np.array([each for each, _ in orders], int), minlength=len(width))
    ranked = (count >= FEWEST_RANKED) | ((count > 1) & (count == width))
    return np.asarray(found | (shuffled & ~ranked[view]))


def _is_in_blocks(label: Integers) -> bool:
    return bool(np.count_nonzero(np.diff(label)) < 2 * len(set(label)))


def _may_count(probe: Floats, label: Integers) -> Mask:
    """Return which columns lie on a grid, and either step by one or have no tie in a class."""
    whole = ~(probe[:FEWEST_WITH_GAPS] % 1 > 0).any(axis=0)
    gaps = np.diff(np.sort(probe, axis=0), axis=0)
    gaps[gaps == 0] = np.nan
    possible = whole | _on_grid(gaps[:FEWEST_WITH_GAPS], np.fmin.reduce(gaps))
    cells = probe[:, possible]
    tied = np.zeros(cells.shape[1], bool)
    for each in np.unique(label):
        tied |= (np.diff(np.sort(cells[label == each], axis=0), axis=0) == 0).any(axis=0)
    possible[possible] = ~tied | _steps_by_one(cells)
    return np.asarray(possible)


def _steps_by_one(cells: Floats) -> Mask:
    """Return which columns mostly go up by one from row to row, or mostly down."""
    steps = np.diff(cells, axis=0)
    ones = np.maximum((steps == 1).sum(axis=0), (steps == -1).sum(axis=0))
    share = ones / np.maximum((~np.isnan(steps)).sum(axis=0), 1)
    return np.asarray((ones >= FEWEST_ROWS) & (share >= SHARE_OF_STEPS))


def _on_grid(gaps: Floats, step: Floats) -> Mask:
    with np.errstate(all="ignore"):
        multiples = gaps / step
        return np.asarray(~(np.abs(multiples - np.round(multiples)) > OFF_GRID).any(axis=0))


def _chance_of_no_tie(cells: Floats, group: Integers) -> tuple[Floats, Mask]:
    """Return the chance that draws from each column's grid are all different in every group.

    This is the birthday problem. The chance is 1 for a column with a tie, or on no grid.
    The second array says whether any point of the grid is skipped.
    """
    gaps = [np.diff(np.sort(cells[group == each], axis=0), axis=0) for each in np.unique(group)]
    every = np.vstack(gaps)
    step = np.fmin.reduce(every, initial=np.nan)
    usable = (step > 0) & _on_grid(every, step)
    step = np.where(usable, step, np.nan)
    log_chance = np.zeros(cells.shape[1])
    for own in gaps:
        draws = 1 + (~np.isnan(own)).sum(axis=0)
        points = np.clip(1 + np.nansum(np.round(own / step), axis=0), draws, 1e10)
        unused = points - draws
        # Stirling's formula for log(points! / unused! / points ** draws).
        log_chance += (points + 0.5) * np.log1p(points) - (unused + 0.5) * np.log1p(unused)
        log_chance -= draws * (1 + np.log(points))
    has_gaps = ~usable | (every > 1.5 * step).any(axis=0)
    return np.where(usable, np.exp(np.minimum(log_chance, 0)), 1), has_gaps
