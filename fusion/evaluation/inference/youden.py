"""The cut of a score with the best sum of sensitivity and specificity."""

import numpy as np

from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.scoreboard import Scoreboard


def threshold(scoreboard: Scoreboard, candidate: Candidate) -> float:
    """Return the best cut of a candidate's held-out scores, or NaN if the outcome has none."""
    data, place = scoreboard.search_space.data, scoreboard.place[candidate]
    if not data.outcome.has_threshold:
        return np.nan
    units = np.concatenate([each.units for each in scoreboard.held])
    scores = np.concatenate([each.predicted[place] for each in scoreboard.held])
    return data.outcome.threshold(data.truth[units], scores)
