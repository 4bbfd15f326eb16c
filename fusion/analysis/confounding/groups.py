"""Sorts subjects into groups within which the acquisition no longer follows the label.

Labels that are shuffled within such groups keep their link to the acquisition, whatever its effect
on the features. So a score that beats them is not the acquisition's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusion.analysis.confounding.association import Association, associate
from fusion.analysis.confounding.descriptors import Descriptor
from fusion.evaluation.data.dataset import Dataset
from fusion.interfaces import Floats, Integers, Mask

LEVEL = 0.05
SUSPECT = 0.3
"""A descriptor that shows in the features is allowed for while its p-value is under this."""
EXACT_VALUES = 4
"""A quantity with at most this many values gives each a group of its own."""
SMALLEST_CUT = 6
"""A group with fewer units is not cut in two by a quantity."""
MOST_CUTS = 30


@dataclass(frozen=True)
class Grouping:
    groups: Integers
    """A number for each unit."""
    by: tuple[int, ...]
    """The positions of the descriptors that formed the groups."""
    left: Association
    """What association with the label is left within the groups."""


def is_shown(found: Association) -> Mask:
    """Return which descriptors follow the label, allowing for their number."""
    return found.corrected_p <= LEVEL


def refine(
    start: Grouping,
    descriptors: Sequence[Descriptor],
    data: Dataset,
    seed: int,
    suspects: Mask | None = None,
) -> Grouping:
    """Cut the groups by the descriptor that follows the label most closely, until none does.

    Less evidence is asked of a descriptor that has cut before, and far less of the `suspects`.
    """
    grouping, spent = start, np.zeros(len(descriptors), bool)
    for _ in range(MOST_CUTS):
        left = grouping.left
        has_cut = np.isin(np.arange(len(descriptors)), grouping.by)
        due = is_shown(left) | has_cut & (left.p_value <= LEVEL)
        if suspects is not None:
            due |= suspects & (left.p_value < SUSPECT)
        if not (due := due & ~spent).any():
            break
        closest = int(np.where(due, left.strength, np.inf).argmin())
        groups = cut(grouping.groups, descriptors[closest])
        if groups.max() < len(np.unique(grouping.groups)):
            spent[closest] = True
            continue
        by = tuple(dict.fromkeys([*grouping.by, closest]))
        grouping = Grouping(groups, by, associate(descriptors, data, groups, seed))
    return grouping


def has_few_values(descriptor: Descriptor) -> bool:
    """Return whether each of its values gets a group of its own."""
    return bool(descriptor.categories) or descriptor.levels.max() < EXACT_VALUES


def cut(groups: Integers, descriptor: Descriptor) -> Integers:
    """Divide each group by a descriptor's categories, or in two by its quantity."""
    parts = descriptor.levels
    if not has_few_values(descriptor):
        parts = parts.clip(max=0)
        for group in np.unique(groups):
            members = (groups == group) & (parts == 0)
            parts[members] = _is_upper(descriptor.values[members])
    return np.unique(np.column_stack([groups, parts]), axis=0, return_inverse=True)[1]


def _is_upper(values: Floats) -> Mask:
    """Part the values where the two sides differ most, which is at a gap if there is one."""
    if len(values) < SMALLEST_CUT:
        return np.zeros(len(values), bool)
    ordered = np.sort(values)
    below = np.arange(1, len(values))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    return np.asarray(values > ordered[between.argmax()])
