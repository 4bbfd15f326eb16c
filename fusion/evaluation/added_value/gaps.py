"""Keeps a view from getting credit for the gaps of a reference.

Where age was not written down, a copy of age does tell more than the record. But age can be had
without imaging, so those subjects are left out. And that a value is missing is itself on record.
"""

from collections.abc import Sequence

import numpy as np

from fusion.evaluation.added_value.algebra import TINY, axes_of, chance_of_share, unit_length
from fusion.evaluation.added_value.cohort import Contrast, centred, prepare
from fusion.evaluation.added_value.terms import CLEAR, LEADING_AXES
from fusion.evaluation.data.dataset import Dataset
from fusion.interfaces import Floats, Mask, Subset

LEAST_KEPT = 0.5
"""What most subjects lack is not had anyway, so at least this share of them is always tested."""
FEWEST_GAPS = 3


def prepare_recorded(data: Dataset, reference: Subset) -> tuple[list[Floats], list[Contrast], int]:
    """Return what `prepare` does, without the subjects whose reference has a gap that matters.

    The last item is the number of subjects who were left out.
    """
    (views, contrasts), left_out = prepare(data), 0
    if reference and contrasts and not (kept := _recorded(views, reference, contrasts[-1])).all():
        recorded = contrasts[-1].data.take(kept)
        left_out = contrasts[-1].data.subjects - recorded.subjects
        views, contrasts = prepare(recorded)
    views = [_with_gaps(view) if at in reference else view for at, view in enumerate(views)]
    return views, contrasts, left_out


def _recorded(views: Sequence[Floats], reference: Subset, contrast: Contrast) -> Mask:
    """Mark the rows that have each reference view, and each column that another view could fill."""
    given = np.hstack([views[at] for at in reference])
    given = given[:, (contrast.known(given) == 0).any(axis=0)]
    if not given.size:
        return np.ones(len(given), bool)
    others = [contrast.free(view) for at, view in enumerate(views) if at not in reference]
    others += [axes_of(each)[0][:, :LEADING_AXES] for each in others]
    on_label = _chance_of_following(given, contrast.label, contrast)
    on_others = _chance_of_following(given, np.hstack(others), contrast)
    chance = np.maximum(on_label, on_others)
    order = np.argsort(chance.round(12), kind="stable")
    columns = order[chance[order] < CLEAR]
    whole = [np.isnan(views[at]).all(axis=1) for at in reference if views[at].size]
    unit, kept = contrast.data.unit, np.ones(len(contrast.data.truth), bool)
    for is_missing in (*whole, *np.isnan(given[:, columns]).T):
        if (fewer := kept & (np.bincount(unit, ~is_missing) > 0)).mean() >= LEAST_KEPT:
            kept = fewer
    return kept[unit]


def _chance_of_following(given: Floats, targets: Floats, contrast: Contrast) -> Floats:
    """Return how often chance brings each column, straight or folded, as near to any target."""
    if not targets.size:
        return np.ones(given.shape[1])
    targets = unit_length(targets)
    forms = (unit_length(contrast.free(each)) for each in (given, centred(np.abs(given))))
    share = np.square([targets.T @ each for each in forms]).sum(axis=0).max(axis=0)
    return np.asarray(chance_of_share(share, 2, contrast.freedom) * targets.shape[1])


def _with_gaps(view: Floats) -> Floats:
    """Add a feature for each pattern of missing values."""
    is_absent = np.asarray(np.isnan(view).all(axis=1))
    gaps = np.unique(np.isnan(view), axis=1)
    gaps = gaps[:, gaps[~is_absent].sum(axis=0) >= FEWEST_GAPS]
    marks = centred(np.where(is_absent[:, None], np.nan, gaps))
    spread = np.sqrt(np.nansum(np.square(marks), axis=0) / len(marks))
    return np.hstack([view, marks[:, spread > TINY] / spread[spread > TINY]])
