"""How much of a tree model's fall in impurity each feature brings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusion.analysis.excerpts import Excerpt, excerpt
from fusion.analysis.players import described
from fusion.evaluation import estimators
from fusion.evaluation.contest import Family
from fusion.evaluation.engine import Evaluation
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Model
from fusion.registry import defaults
from fusion.study import Use
from fusion.tasks import Runner


@dataclass(frozen=True)
class Impurity:
    family: Family
    stands_in: bool
    """Whether the model is the default, since none of the run's has importances."""
    rows: int
    by_feature: pd.DataFrame
    by_channel: pd.DataFrame


def impurity(evaluation: Evaluation, runner: Runner) -> Impurity:
    """From one fit to all views of the training subjects."""
    contest, seed = evaluation.plan.contest, evaluation.plan.seed
    data, best = contest.data, evaluation.ranking[0].family
    width = data.sets[best.features].edges[-1]

    def has_importances(model: Model) -> bool:
        estimator = model.estimator(data.task, data.rows, width, seed)
        return hasattr(type(estimator), "feature_importances_")

    ranked = dict.fromkeys(candidate.family.model for candidate in evaluation.ranking)
    own = next((name for name in ranked if has_importances(contest.models[name])), None)
    name = own or defaults("impurity")[0]
    if not own:
        contest = replace(contest, models={name: Use(use=name).create(Model)})
    everyone = Split(~data.is_external, np.zeros(data.subjects, bool), seed)
    part = excerpt(contest, best._replace(model=name), everyone, 0)
    table = described(data, best.features).assign(importance=runner.map(_shares, [part])[0])
    channels = table.groupby("channel", sort=False, as_index=False).agg(
        importance=("importance", "sum"), features=("feature", "size")
    )
    return Impurity(part.family, not own, len(part.fold.targets), table, channels)


def _shares(part: Excerpt) -> Floats:
    fold, model = part.fold, part.contest.models[part.family.model]
    fitted = estimators.fit(
        model, fold.task, np.hstack(fold.train), fold.targets, fold.seed, fold.subjects
    )
    with np.errstate(invalid="ignore"):  # Boosting divides by 0 where no tree has a split.
        importances = np.nan_to_num(np.asarray(fitted.feature_importances_, float))
    return np.asarray(importances / (importances.sum() or 1))
