"""Finds the categories whose levels give the outcome away."""

from collections.abc import Sequence
from math import lgamma, log

import numpy as np
import pandas as pd

from fusion.cohort.manifest.classes import FEW_CLASSES, class_names, number_of
from fusion.interfaces import Floats, Integers, Mask

UNLIKELY = 0.01
"""The chance that any of a table's categories is left out, where none follows the label."""


def level_copies(codes: Floats, labels: Sequence[str], subject: Integers) -> Mask:
    """Return which categories settle the label, beyond what chance explains.

    Such a category divides the classes further, as the cause of death divides the dead, or is
    filled in for one class alone, or cuts a continuous label into bands.
    """
    names = np.array(class_names(labels))
    copies, labelled = np.zeros(codes.shape[1], bool), names != ""
    numbers = [number_of(name) for name in names[labelled].tolist()]
    is_quantity = None not in numbers and len(set(numbers)) > FEW_CLASSES
    label = np.array(numbers, float) if is_quantity else pd.factorize(names[labelled])[0]
    if len(set(label)) < 2:
        return copies
    for at, column in enumerate(np.nan_to_num(codes[labelled], nan=-1).T):
        # The rows of one subject are no independent evidence.
        _, own, level = np.unique(np.column_stack([subject[labelled], label, column]), axis=0).T
        chance = _chance_of_bands(level, own) if is_quantity else _chance_of_classes(level, own)
        copies[at] = chance + log(codes.shape[1]) < log(UNLIKELY)
    return copies


def _chance_of_classes(level: Floats, label: Floats) -> float:
    """Return the log of the chance that levels keep to one class as they do, or 0 if they do not.

    A gap, which is -1, may be a level of its own or stand for any.
    """
    counts = pd.crosstab(level, label)
    shares, known = np.log(counts.sum().to_numpy() / len(label)), counts[counts.index >= 0]
    chances = [0.0]
    for part in (counts.to_numpy(), known.to_numpy(), known.sum().to_numpy()[None]):
        if part.any() and ((part > 0).sum(axis=1) == 1).all():
            sizes = part.sum(axis=1, keepdims=True)
            chances.append(float(np.logaddexp.reduce(sizes * shares, axis=1).sum()))
    return min(chances)


def _chance_of_bands(level: Floats, label: Floats) -> float:
    """Return the log of the chance that each level is one range of the label, or 0 if one isn't."""
    ranges = pd.Series(label[level >= 0]).groupby(level[level >= 0]).agg(["min", "max", "size"])
    low, high, sizes = ranges.sort_values("min").to_numpy().T
    if len(sizes) < 2 or (low[1:] <= high[:-1]).any():
        return 0.0
    return lgamma(len(sizes) + 1) + sum(map(lgamma, sizes + 1)) - lgamma(sizes.sum() + 1)
