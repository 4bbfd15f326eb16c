"""SHAP values of held-out rows, for any model and strategy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fusion.analysis.importance.feature_blocks import players
from fusion.analysis.importance.subsampled_folds import Question, Scope, SubsampledFold, excerpts
from fusion.evaluation.data.dataset import starts
from fusion.evaluation.evaluate import Evaluation
from fusion.interfaces import Floats, Integers
from fusion.tasks import Runner

BACKGROUND = 4
CHANGED_ROWS = 25_000
"""It sets the rows explained and then their orders, within these limits."""
ROWS, PAIRS = (40, 100), (1, 8)
AGAIN = 5
"""One row in this many is explained twice, which shows the sampling noise."""
QUIET, MOST_GROWTH, MOST_CELLS = 0.2, 8, 4e8
"""Noise above the first starts again with more orders, as far as the other two allow."""


@dataclass(frozen=True)
class ShapValues:
    scope: Scope
    orders: int
    """For each row and background point."""
    outputs: tuple[str, ...]
    """The class that each output scores. One empty name for a continuous target."""
    features: pd.DataFrame
    rows: pd.DataFrame
    standardised: Floats
    """(rows, features). NaN for a view that the row lacks."""
    values: Floats
    """(rows, features, outputs)"""
    base: Floats
    """(rows, outputs)"""
    predicted: Floats
    differences: Floats
    """Between two estimates of some rows' values."""

    @property
    def noise(self) -> float:
        """The share of the values' mean square that the sampling of orders put there."""
        total = max(float(np.mean(self.values**2)), 1e-18 * float(np.mean(self.predicted**2)))
        return min(float(np.mean(self.differences**2)) / 2 / (total or 1), 1)


def attribution(evaluation: Evaluation, runner: Runner) -> ShapValues:
    """For the best candidate's family, on all views."""
    data, family = evaluation.plan.search_space.data, evaluation.ranking[0].family
    player, about = players(data, family.features)
    affordable = CHANGED_ROWS // (2 * BACKGROUND * (len(about) + 1))
    parts = excerpts(evaluation, family, int(np.clip(affordable, *ROWS)))
    scope = Scope.of(parts)
    pairs = int(np.clip(affordable // scope.rows, *PAIRS))
    outputs = data.classes[1:] if data.task == "binary" else data.classes or ("",)

    def estimate(pairs: int) -> ShapValues:
        found = runner.map(partial(_of_excerpt, player, pairs), parts, "SHAP values")
        rows, arrays = zip(*found, strict=True)
        joined = map(np.concatenate, zip(*arrays, strict=True))
        table = pd.concat(rows, ignore_index=True)
        return ShapValues(scope, 2 * pairs, outputs, about, table, *joined)

    first = estimate(pairs)
    cells = scope.rows * BACKGROUND * first.orders * len(about) * len(player)
    growth = min(MOST_GROWTH, int(MOST_CELLS / cells))
    return estimate(growth * pairs) if first.noise > QUIET and growth > 1 else first


def shap_values(
    answers: Callable[[Iterable[Question]], Floats],
    asked: Question,
    background: tuple[Floats, Floats],
    player: Integers,
    pairs: int,
    seed: int,
) -> tuple[Floats, Floats, Floats]:
    """SHAP values (rows, players, outputs), and the base and the prediction that they join.

    Walks from each background point to each row, one player at a time, in `pairs` random orders
    and their reverses. Each walk adds up exactly, and a pair of walks is exact where at most two
    players interact at a time.
    """
    (values, rows), (points, weights), count = asked, background, int(player.max()) + 1
    shape = (len(values), len(points), pairs, count)
    turns = np.random.default_rng(seed).random(shape).argsort()
    turns = np.concatenate([turns, count - 1 - turns], axis=2)
    steps = np.arange(count + 1)[:, None]
    walks = (
        (np.where(turn[player] < steps, values[row], points[point]), rows[[row] * len(steps)])
        for row, point in np.ndindex(shape[:2])
        for turn in turns[row, point]
    )
    along = answers(walks).reshape(*turns.shape[:3], count + 1, -1)
    gains = np.take_along_axis(np.diff(along, axis=3), turns[..., None], axis=3)
    average = partial(np.average, axis=1, weights=weights)
    return average(gains.mean(axis=2)), average(along[:, :, 0, 0]), along[:, 0, 0, -1]


def summarised(train: Floats, seed: int) -> tuple[Floats, Floats]:
    """A few k-means centres and their weights. Their mean is that of `train`, unlike a sample's."""
    from scipy.cluster.vq import kmeans, vq

    guess = np.random.default_rng(seed).permutation(train)[:BACKGROUND]
    cluster = vq(train, kmeans(train, guess)[0])[0] if len(guess) > 1 else np.zeros(1)
    found, sizes = np.unique(cluster, return_counts=True)
    return np.array([train[cluster == each].mean(axis=0) for each in found]), sizes / len(train)


def _of_excerpt(
    player: Integers, pairs: int, part: SubsampledFold
) -> tuple[pd.DataFrame, list[Floats]]:
    fold, data = part.fold, part.search_space.data
    values, rows = np.hstack(fold.test), fold.test_rows
    background = summarised(np.hstack(fold.train), fold.seed)
    names = {
        "subject": data.subject_names[data.subject[rows]],
        "sample": data.sample_name[rows],
        "patch": data.patch_name[rows],
    }
    present = fold.test_present[data.sets[part.family.features].view].T
    means = np.add.reduceat(np.where(present, values, np.nan), starts(player), axis=1)
    count = len(rows)
    asked = np.r_[:count, :count:AGAIN]
    found = shap_values(part.answers, (values[asked], asked), background, player, pairs, fold.seed)
    differences = found[0][count:] - found[0][:count:AGAIN]
    kept = (each[:count] for each in found)
    return pd.DataFrame(names), [means / np.bincount(player), *kept, differences]
