"""Describes several differences in acquisition at once.

If a third of the cases have another offset, a third another bit depth and a third padding, no one
of those need follow the label closely. Together they give it away.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fusion.analysis.confounding.descriptors import SITE, Descriptor
from fusion.analysis.confounding.groups import has_few_values
from fusion.errors import listed
from fusion.interfaces import Integers

MIX = "mix of differences"
USUAL = "usual"
MOSTLY_KNOWN = 0.75
"""A descriptor is often unknown because of the specimen, which must not shape a mix."""
COMMON = 1 / 3
"""A quantity of many values has a usual one if this share of the units have it."""
UNITS_PER_SETUP = 4
"""With fewer units for each combination of values, the combinations are not told apart."""


def mixes_of(descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    """Return whether each unit differs from the usual acquisition at all, and in which way.

    No label is used. A mix that divides the units as one descriptor does is left out.
    """
    parts = [each for each in descriptors if each.name != SITE and _has_a_usual_value(each)]
    if len(parts) < 2:
        return []
    departures = np.column_stack([_departures(each) for each in parts])
    setups, setup = np.unique(departures, axis=0, return_inverse=True)
    name = f"{MIX} [{listed(dict.fromkeys(each.name for each in parts), 3)}]"
    found = [Descriptor(name, departures.any(axis=1).astype(float), (USUAL, "another"), True)]
    if 2 < len(setups) <= len(setup) / UNITS_PER_SETUP:
        names = (f"setup {at + 1}" if each.any() else USUAL for at, each in enumerate(setups))
        found.append(Descriptor(name, setup.astype(float), tuple(names), True))
    known = {pd.factorize(each)[0].tobytes() for each in departures.T}
    return [e for e in found if e.varies and pd.factorize(e.levels)[0].tobytes() not in known]


def _has_a_usual_value(descriptor: Descriptor) -> bool:
    counts, units = np.bincount(descriptor.levels[descriptor.levels >= 0]), len(descriptor.levels)
    has_one = has_few_values(descriptor) or counts.max() >= COMMON * units
    return bool(has_one and counts.sum() >= MOSTLY_KNOWN * units)


def _departures(descriptor: Descriptor) -> Integers:
    """Return 0 where the value is the commonest or unknown, and otherwise a number for it."""
    levels = descriptor.levels
    return np.where(levels == np.bincount(levels[levels >= 0]).argmax(), 0, levels + 1)
