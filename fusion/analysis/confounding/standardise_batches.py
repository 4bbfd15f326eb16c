"""Puts the features of unlike acquisitions on one scale, so that they hide no true effect.

This serves the permutation test. No label is looked at, so that stays exact.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fusion.analysis.confounding.descriptors import Descriptor
from fusion.analysis.confounding.groups import cut, has_few_values
from fusion.evaluation.data.dataset import Dataset, FeatureMatrix
from fusion.interfaces import Floats, Integers

SMALLEST_BATCH = 5
"""Fewer units than this say too little of a batch's mean and spread."""


def find_batches(descriptors: Sequence[Descriptor], units: int) -> Integers:
    """Divide the units by each descriptor with few values, as long as most batches stay large."""
    batches = np.zeros(units, np.int64)
    for descriptor in filter(has_few_values, descriptors):
        finer = cut(batches, descriptor)
        if np.mean(np.bincount(finer)[finer] >= SMALLEST_BATCH) >= 0.9:
            batches = finer
    return batches


def standardise_batches(data: Dataset, batch: Integers) -> Dataset:
    """Give each quantity mean 0 and SD 1 within the rows of each batch."""

    def standardise(features: FeatureMatrix) -> Floats:
        frame = pd.DataFrame(features.values)
        by_batch = frame.groupby(batch)
        mean, spread = by_batch.transform("mean"), by_batch.transform("std")
        varies = spread > 1e-12 * mean.abs()
        scaled = (frame - mean) / spread.where(varies, np.inf)
        return np.ascontiguousarray(np.where(features.is_level, features.values, scaled))

    sets = {name: replace(each, values=standardise(each)) for name, each in data.sets.items()}
    return replace(data, sets=sets)
