"""The features that an explanation changes one at a time."""

from math import ceil

import numpy as np
import pandas as pd

from fusion.evaluation.data.dataset import Dataset, starts
from fusion.interfaces import Integers

MOST_SINGLE_FEATURES = 1000


def described(data: Dataset, feature_set: str) -> pd.DataFrame:
    """Each feature's name, channel and view."""
    features = data.sets[feature_set]
    views = np.array(data.views)[features.view]
    return pd.DataFrame({"feature": features.names, "channel": features.channels, "view": views})


def players(data: Dataset, feature_set: str) -> tuple[Integers, pd.DataFrame]:
    """Each feature's player, and what each player is.

    A player is one feature. The work grows as players times features, so in a very wide set it is
    a block of neighbours within one view.
    """
    features, about = data.sets[feature_set], described(data, feature_set)
    size = ceil((len(about) / MOST_SINGLE_FEATURES) ** 2)
    place = np.arange(len(about)) - np.array(features.edges)[features.view]
    player = np.cumsum(place % size == 0) - 1
    if size > 1:
        blocks = about.groupby(player)
        about = about.iloc[starts(player)].reset_index(drop=True)
        about["feature"] += " to " + blocks["feature"].last()
        about["channel"] = blocks["channel"].agg(lambda names: "+".join(names.unique()))
    return player, about
