"""The distances from the training centre at which an export takes a row to be unlike the others."""

from dataclasses import dataclass

import numpy as np

from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction.withholding.distance import FOLDS, UNUSUAL_QUANTILE, usual_and_far
from fusion.prediction.withholding.moments import Moments
from fusion.prediction.withholding.shared_shift import SharedShift


@dataclass(frozen=True)
class ViewLimits:
    """The distances beyond which a row is far and unusual in one view."""

    far: float
    unusual: float
    shift: SharedShift

    @classmethod
    def of(cls, values: Floats, subject: Integers, classes: Mask) -> "ViewLimits":
        """Learn them from the distances that the training subjects have when they are held out."""
        fold = np.unique(subject, return_inverse=True)[1] % FOLDS
        held_out = np.empty((len(values), 2))
        for own in (fold == each for each in np.unique(fold)):
            held_out[own] = Moments.of(values[~own], subject[~own]).distances(values[own])
        robust, plain = held_out.T
        limits = usual_and_far(robust)[1], np.quantile(plain, UNUSUAL_QUANTILE)
        # A quantile is one subject's distance, so it is rounded.
        far, unusual = (float(f"{each:.2g}") for each in limits)
        return cls(far, unusual, SharedShift.of(plain, subject, classes))
