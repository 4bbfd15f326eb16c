"""The cut of a score with the best sum of sensitivity and specificity."""

import numpy as np

from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Floats


def youden(truth: Floats, scores: Floats) -> float:
    """Midway between two neighbouring scores; the middle one of equally good cuts.

    `truth` is 1 for a positive. Without two labels and two scores, it is 0.5.
    """
    values, place = np.unique(scores, return_inverse=True)
    if len(values) < 2 or not np.ptp(truth):
        return 0.5
    share = (1 - truth) / np.sum(1 - truth) - truth / truth.sum()
    index = np.bincount(place, share).cumsum()[:-1]
    best = np.flatnonzero(index > index.max() - 1e-9)
    return float(values[best[len(best) // 2] :][:2].mean())


def threshold(scoreboard: Scoreboard, candidate: Candidate) -> float:
    """From the candidate's held-out scores on the scoreboard. Only two classes have one."""
    data, place = scoreboard.search_space.data, scoreboard.place[candidate]
    if data.task != "binary":
        return np.nan
    units = np.concatenate([each.units for each in scoreboard.held])
    scores = np.concatenate([each.predicted[place, :, 0] for each in scoreboard.held])
    return youden(data.truth[units, 0], scores)
