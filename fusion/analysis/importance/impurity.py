"""How much of a tree model's fall in impurity each feature brings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusion.analysis.importance.feature_blocks import described
from fusion.analysis.importance.subsampled_folds import SubsampledFold, excerpt
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.feature_selection import Narrowed
from fusion.evaluation.search.candidates import Method
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Model
from fusion.registry import defaults
from fusion.study import EntrySpec
from fusion.tasks import Runner


@dataclass(frozen=True)
class Impurity:
    family: Method
    stands_in: bool
    """Whether the model is the default, since none of the run's has importances."""
    rows: int
    used: int
    """How many features cleansing and the selector left it. The others have no importance."""
    by_feature: pd.DataFrame
    by_channel: pd.DataFrame


def impurity(evaluation: Evaluation, runner: Runner) -> Impurity:
    """From one fit to all views of the training subjects."""
    search_space, seed = evaluation.plan.search_space, evaluation.plan.seed
    data, best = search_space.data, evaluation.ranking[0].family
    width = data.sets[best.features].edges[-1]

    def has_importances(model: Model) -> bool:
        estimator = model.estimator(data.task, data.rows, width, seed)
        return hasattr(type(estimator), "feature_importances_")

    ranked = dict.fromkeys(candidate.family.model for candidate in evaluation.ranking)
    own = next((name for name in ranked if has_importances(search_space.models[name])), None)
    name = own or defaults("impurity")[0]
    if not own:
        stand_in, winner = EntrySpec(use=name).create(Model), search_space.models[best.model]
        if isinstance(winner, Narrowed):  # It gets the features that the best model gets.
            stand_in = Narrowed(**{**dict(winner), "model": stand_in, "base": name})
        search_space = replace(search_space, models={name: stand_in})
    everyone = Split(~data.is_external, np.zeros(data.subjects, bool), seed)
    part = excerpt(search_space, best._replace(model=name), everyone, 0)
    shares, used = runner.map(_shares, [part])[0]
    table = described(data, best.features).assign(importance=shares)
    channels = table.groupby("channel", sort=False, as_index=False).agg(
        importance=("importance", "sum"), features=("feature", "size")
    )
    return Impurity(part.family, not own, len(part.fold.targets), used, table, channels)


def _shares(part: SubsampledFold) -> tuple[Floats, int]:
    """Return each feature's share of the fall in impurity, and how many the model was given."""
    fold, model = part.fold, part.search_space.models[part.family.model]
    train = np.hstack(fold.train)
    shares, columns = np.zeros(train.shape[1]), np.arange(train.shape[1])
    if isinstance(model, Narrowed):
        columns, model = fold.columns(model, part.search_space.views(part.family)), model.model
    if len(columns):
        fitted = sklearn_fit.fit(
            model, fold.task, train[:, columns], fold.targets, fold.seed, fold.subjects
        )
        with np.errstate(invalid="ignore"):  # Boosting divides by 0 where no tree has a split.
            shares[columns] = np.nan_to_num(np.asarray(fitted.feature_importances_, float))
    return shares / (shares.sum() or 1), len(columns)
