"""The features, or blocks of features, that an importance changes one at a time."""

from math import ceil

import numpy as np
import pandas as pd

from fusion import Integers, RunView

MOST_SINGLE_FEATURES = 1000


def list_features(run: RunView, feature_set: str) -> pd.DataFrame:
    """Return each feature's name, channel and view."""
    features = run.data.sets[feature_set]
    views = np.array(run.data.views)[features.view]
    about = pd.DataFrame({"feature": features.names, "channel": features.channels, "view": views})
    return about.iloc[features.first_column].reset_index(drop=True)


def group_features(run: RunView, feature_set: str) -> tuple[Integers, pd.DataFrame]:
    """Return the number of each feature's block, and a table that names the blocks.

    A block is usually one feature. The work grows as blocks times features, so in a very wide set
    it is a run of neighbours within one view.
    """
    about = list_features(run, feature_set)
    size = ceil((len(about) / MOST_SINGLE_FEATURES) ** 2)
    place = about.groupby("view").cumcount().to_numpy()
    block = np.cumsum(place % size == 0) - 1
    if size > 1:
        blocks = about.groupby(block)
        about = about[place % size == 0].reset_index(drop=True)
        about["feature"] += " to " + blocks["feature"].last()
        about["channel"] = blocks["channel"].agg(lambda names: "+".join(names.unique()))
    return block, about
