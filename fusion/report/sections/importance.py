"""The exhibits that say what a model relies on: their captions and tables."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fusion.analysis.importance.impurity import Impurity
from fusion.analysis.importance.permutation import PermutationImportance
from fusion.analysis.importance.shap import BACKGROUND, ShapValues
from fusion.analysis.importance.subsampled_folds import Scope
from fusion.analysis.views.greedy_paths import Paths
from fusion.evaluation.data.average_patches import MOST_ROWS
from fusion.evaluation.search.candidates import Method
from fusion.features.table.schema import DEFAULT_SET
from fusion.interfaces import Exhibit
from fusion.report.figures import importance as figures
from fusion.report.wording import metric_name

MOST_NOISE = 0.5


def impurity_exhibits(found: Impurity) -> list[Exhibit]:
    source = (
        f"From {found.family.model}, fitted to {found.rows:,} training rows of all views side by "
        f"side{_set(found.family)}."
    )
    if found.stands_in:
        source += " None of your models reports impurity, so this one was fitted for the figure."
    if found.used < len(found.by_feature):
        source += (
            f" Cleansing or selection left it {found.used:,} of the {len(found.by_feature):,} "
            "features, and the others have no importance."
        )
    axis = "Share of the fall in impurity"
    by_channel = (
        f"The shares of each channel's features, summed, which favours channels with many. {source}"
    )
    by_feature = (
        "How much each feature's splits purify the trees' nodes. This is measured on the training "
        f"rows, so a feature that only tells subjects apart scores too. {source}"
    )
    channels = list(found.by_channel["channel"])
    return [
        _bars("impurity", "channel", by_channel, found.by_channel, axis, "channel", channels),
        _bars("impurity", "feature", by_feature, found.by_feature, axis, "channel", channels),
    ]


def permutation_exhibits(found: PermutationImportance) -> list[Exhibit]:
    metric = metric_name(found.metric)

    def caption(what: str, repeats: int) -> str:
        return (
            f"How much worse the {metric} gets when held-out subjects exchange their values of "
            f"one {what}: the mean and standard deviation over {repeats} exchanges in each fold. "
            f"A {what} that others can replace scores near 0. {_source(found.scope)}"
        )

    axis, views = f"Loss in {metric}", list(found.by_view["view"])
    by_view = caption("view", found.view_repeats)
    by_feature = caption("feature", found.feature_repeats)
    return [
        _bars("permutation", "view", by_view, found.by_view, axis, "view", views),
        _bars("permutation", "feature", by_feature, found.by_feature, axis, "view", views),
    ]


def shap_exhibits(found: ShapValues) -> list[Exhibit]:
    ranked = _ranked(found.features.assign(importance=np.abs(found.values).mean(axis=(0, 2))))
    noise = "under 1%" if found.noise < 0.01 else f"about {found.noise:.0%}"
    caption = (
        "Each dot is a held-out row, placed by how far the feature moved its prediction. Estimated "
        f"from {found.orders} orders of the features from each of up to {BACKGROUND} centres of "
        f"the training rows, which leaves {noise} of the dots' scatter as sampling "
        f"noise. {_source(found.scope)}"
    )
    if found.noise > MOST_NOISE:
        caption = (
            "Do not read this ranking: it is mostly sampling noise, as happens when predictions "
            "move in jumps over many features. Use a smooth model or fewer features. " + caption
        )
    if len(found.outputs) > figures.MOST_PANELS:
        caption += f" The first {figures.MOST_PANELS} classes are drawn."
    lines, order = [], list(ranked.index)
    for at, name in enumerate(found.outputs):
        values = pd.DataFrame(found.values[..., at], columns=found.features["feature"])
        front = found.rows.assign(**{"class": name})
        front = front.assign(base=found.base[:, at], prediction=found.predicted[:, at])
        lines.append(pd.concat([front.loc[:, (front != "").any()], values.iloc[:, order]], axis=1))
    every = "Every feature's value for each row drawn above. With base, they sum to the prediction."
    draw = partial(figures.beeswarm, found, order)
    return [
        Exhibit("shap", "SHAP values", caption, ranked, draw),
        Exhibit("shap_by_row", "SHAP values by row", every, pd.concat(lines)),
    ]


def strategy_exhibits(accounts: Iterable[tuple[Scope, Exhibit]]) -> list[Exhibit]:
    return [replace(each, caption=f"{each.caption} {_source(scope)}") for scope, each in accounts]


def path_exhibits(found: Paths | None) -> list[Exhibit]:
    if found is None:
        return []
    caption = (
        "Forward adds the view that helps most (+), and backward drops the one that is missed "
        "least (\N{MINUS SIGN}); in a tie, the first. Scores are those of "
        f"{_fitted(found.family)}{_set(found.family)} over {found.splits} splits, which also chose "
        "the steps, so the peak is too high to quote."
    )
    return [
        Exhibit("greedy_paths", "Greedy paths", caption, found.steps, partial(figures.paths, found))
    ]


def _bars(
    method: str, by: str, caption: str, table: pd.DataFrame, axis: str, hue: str, groups: list[str]
) -> Exhibit:
    table = _ranked(table)
    name, title = f"{method}_by_{by}", f"{method.title()} importance by {by}"
    if not table["importance"].fillna(0).any():
        return Exhibit(name, title, f"No single {by} makes a difference here. {caption}", table)
    if len(table) > figures.MOST_SHOWN:
        caption += f" The top {figures.MOST_SHOWN} of {len(table):,} are drawn."
    draw = partial(figures.bars, table, by, axis, hue, groups)
    return Exhibit(name, title, caption, table, draw)


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("importance", ascending=False, kind="stable")


def _source(scope: Scope) -> str:
    where = "the test set" if scope.external else f"{scope.folds} folds"
    return (
        f"From {_fitted(scope.family)} on all views{_set(scope.family)}, trained on at most "
        f"{MOST_ROWS:,} rows, and {scope.rows:,} held-out rows of {scope.subjects:,} subjects in "
        f"{where}."
    )


def _fitted(family: Method) -> str:
    return f"{family.model} with {family.strategy}"


def _set(family: Method) -> str:
    return "" if family.features == DEFAULT_SET else f" (feature set {family.features})"
