"""SHAP values of held-out rows, for any model and strategy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fusion import Analysis, Exhibit, Findings, Floats, Integers, RunView, SmallFold
from fusion_plugins.analyses.captions import count_held_out, describe_folds
from fusion_plugins.analyses.importance.feature_blocks import group_features
from fusion_plugins.analyses.importance.figures import MOST_PANELS, MOST_SHOWN, draw_beeswarm, rank

BACKGROUND = 4
CHANGED_ROWS = 25_000
"""The rows to predict. It sets how many rows are explained, and then in how many orders."""
ROWS, PAIRS = (40, 100), (1, 8)
"""The fewest and the most rows to explain, and pairs of orders."""
AGAIN = 5
"""One row in this many is explained twice, which shows the sampling noise."""
QUIET, MOST_GROWTH, MOST_CELLS = 0.2, 8, 4e8
"""With more noise than `QUIET`, the orders are multiplied as far as the other two allow."""
MOST_NOISE = 0.5
"""With more noise than this, the caption warns against reading the figure."""

Question = tuple[Floats, Integers]


class Shap(Analysis):
    """Explains held-out rows by the best candidate's method, fitted to all views."""

    def analyse(self, run: RunView) -> Findings:
        return Findings(exhibits=_make_exhibits(estimate_shap(run)))


@dataclass(frozen=True)
class ShapValues:
    """Estimated SHAP values, with what is needed to show them."""

    source: str
    """The sentence that says which folds they come from."""
    orders: int
    """The orders of the features that were walked for each row and background point."""
    outputs: tuple[str, ...]
    """The class that each output scores. One empty name for a continuous target."""
    features: pd.DataFrame
    rows: pd.DataFrame
    standardised: Floats
    """(rows, features). NaN for a view that the row lacks, and for a category of many levels."""
    values: Floats
    """(rows, features, outputs)"""
    base: Floats
    """(rows, outputs)"""
    predicted: Floats
    differences: Floats
    """The differences between two estimates of some rows' values."""

    @property
    def noise(self) -> float:
        """The share of the values' mean square that the sampling of orders put there."""
        total = max(float(np.mean(self.values**2)), 1e-18 * float(np.mean(self.predicted**2)))
        return min(float(np.mean(self.differences**2)) / 2 / (total or 1), 1)


def estimate_shap(run: RunView) -> ShapValues:
    """Estimate the SHAP values of a few held-out rows, and again with more orders if noisy."""
    data, family = run.data, run.ranking[0].family
    player, about = group_features(run, family.features)
    affordable = CHANGED_ROWS // (2 * BACKGROUND * (len(about) + 1))
    parts = run.small_folds(family, int(np.clip(affordable, *ROWS)))
    explained = count_held_out(parts)
    pairs = int(np.clip(affordable // explained, *PAIRS))
    outputs = data.outcome.outputs if data.outcome.classes else ("",)

    def estimate(pairs: int) -> ShapValues:
        found = run.map(partial(_explain_fold, player, pairs), parts, "SHAP values")
        rows, arrays = zip(*found, strict=True)
        joined = map(np.concatenate, zip(*arrays, strict=True))
        table = pd.concat(rows, ignore_index=True)
        return ShapValues(describe_folds(parts), 2 * pairs, outputs, about, table, *joined)

    first = estimate(pairs)
    cells = explained * BACKGROUND * first.orders * len(about) * len(player)
    growth = min(MOST_GROWTH, int(MOST_CELLS / cells))
    return estimate(growth * pairs) if first.noise > QUIET and growth > 1 else first


def shap_values(
    predict: Callable[[Iterable[Question]], Floats],
    asked: Question,
    background: tuple[Floats, Floats],
    player: Integers,
    pairs: int,
    seed: int,
) -> tuple[Floats, Floats, Floats]:
    """Return SHAP values as (rows, players, outputs), then the base and the prediction.

    A player is a feature, or a block of them, and `player` gives each feature's. It walks
    from each background point to each row, one player at a time, in `pairs` random orders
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
    along = predict(walks).reshape(*turns.shape[:3], count + 1, -1)
    gains = np.take_along_axis(np.diff(along, axis=3), turns[..., None], axis=3)
    average = partial(np.average, axis=1, weights=weights)
    return average(gains.mean(axis=2)), average(along[:, :, 0, 0]), along[:, 0, 0, -1]


def summarise_background(train: Floats, seed: int) -> tuple[Floats, Floats]:
    """Return a few k-means centres and weights. Unlike a sample, they keep the mean of `train`."""
    from scipy.cluster.vq import kmeans, vq

    guess = np.random.default_rng(seed).permutation(train)[:BACKGROUND]
    cluster = vq(train, kmeans(train, guess)[0])[0] if len(guess) > 1 else np.zeros(1)
    found, sizes = np.unique(cluster, return_counts=True)
    return np.array([train[cluster == each].mean(axis=0) for each in found]), sizes / len(train)


def _explain_fold(
    player: Integers, pairs: int, part: SmallFold
) -> tuple[pd.DataFrame, list[Floats]]:
    fold, data = part.fold, part.data
    values, rows, players = np.hstack(fold.test), fold.test_rows, player.max() + 1
    playing, player = np.unique(player[fold.feature], return_inverse=True)
    background = summarise_background(np.hstack(fold.train), fold.seed)
    names = {
        "subject": data.subject_names[data.subject[rows]],
        "sample": data.sample_name[rows],
        "patch": data.patch_name[rows],
    }
    present = np.repeat(fold.test_present, [each.shape[1] for each in fold.test], axis=0).T
    present &= np.bincount(fold.feature)[fold.feature] == 1  # Levels are neither high nor low.
    first = np.unique(player, return_index=True)[1]
    means = np.add.reduceat(np.where(present, values, np.nan), first, axis=1)
    count = len(rows)
    asked = np.r_[:count, :count:AGAIN]
    found = shap_values(part.predict, (values[asked], asked), background, player, pairs, fold.seed)
    # A feature that the fold has dropped moves no prediction.
    shap = np.zeros((len(asked), players, len(fold.prior)))
    standardised = np.full((count, players), np.nan)
    shap[:, playing], standardised[:, playing] = found[0], means / np.bincount(player)
    kept = (each[:count] for each in (shap, *found[1:]))
    return pd.DataFrame(names), [standardised, *kept, shap[count:] - shap[:count:AGAIN]]


def _make_exhibits(found: ShapValues) -> list[Exhibit]:
    ranked = rank(found.features.assign(importance=np.abs(found.values).mean(axis=(0, 2))))
    noise = "under 1%" if found.noise < 0.01 else f"about {found.noise:.0%}"
    caption = (
        "Each dot is a held-out row, placed by how far the feature moved its prediction. Estimated "
        f"from {found.orders} orders of the features from each of up to {BACKGROUND} centres of "
        f"the training rows, which leaves {noise} of the dots' scatter as sampling "
        f"noise. {found.source}"
    )
    if found.noise > MOST_NOISE:
        caption = (
            "Do not read this ranking: it is mostly sampling noise, as happens when predictions "
            "move in jumps over many features. Use a smooth model or fewer features. " + caption
        )
    if np.isnan(found.standardised).any():
        caption += " A black dot is of a missing view, or of a category with over two levels."
    if len(found.outputs) > MOST_PANELS:
        caption += f" The first {MOST_PANELS} classes are drawn."
    lines, order = [], list(ranked.index)
    for at, name in enumerate(found.outputs):
        values = pd.DataFrame(found.values[..., at], columns=found.features["feature"])
        front = found.rows.assign(**{"class": name})
        front = front.assign(base=found.base[:, at], prediction=found.predicted[:, at])
        lines.append(pd.concat([front.loc[:, (front != "").any()], values.iloc[:, order]], axis=1))
    every = "Every feature's value for each row drawn above. With base, they sum to the prediction."
    top, names = order[:MOST_SHOWN], list(ranked["feature"].head(MOST_SHOWN))
    outputs = found.outputs[:MOST_PANELS]
    draw = partial(draw_beeswarm, names, outputs, found.values[:, top], found.standardised[:, top])
    return [
        Exhibit(
            "shap",
            "SHAP values",
            caption,
            ranked,
            draw,
            reading="A dot on the right means that the feature raised a prediction, and its "
            "colour says whether the feature was high or low.",
        ),
        Exhibit("shap_by_row", "SHAP values by row", every, pd.concat(lines)),
    ]
