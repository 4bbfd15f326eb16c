"""Scores a modality's baseline feature on the splits that scored the estimate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.evaluation.data.average_patches import average_patches
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.feature_selection import Learner
from fusion.evaluation.inference.intervals import ScoreWithSpread
from fusion.evaluation.search.candidates import predict
from fusion.evaluation.search.nested import ESTIMATE, NestedPredictions
from fusion.evaluation.splits import Split
from fusion.interfaces import Model, Task
from fusion.registry import create, defaults

BASELINE, RIVAL = range(2)


def baseline_model(task: Task) -> tuple[str, Model]:
    """Return the model that is fitted to a baseline feature, and its name."""
    models = ((name, create(Model, name)) for name in defaults("baseline"))
    return next((name, model) for name, model in models if task in model.tasks)


def score_baseline(evaluation: Evaluation, data: Dataset) -> ScoreWithSpread:
    """Return the scores of `data`'s one feature (`BASELINE`) and of any estimate (`RIVAL`)."""
    plan = evaluation.plan
    name, model = baseline_model(data.outcome.fit_task)
    search_space = replace(
        plan.search_space, data=average_patches(data, plan.seed, []), models={name: Learner(model)}
    )
    candidate = search_space.candidate(search_space.families[0], (0,))

    def pair_with(
        splits: Sequence[Split], rivals: Sequence[NestedPredictions]
    ) -> list[NestedPredictions]:
        found = []
        for number, split in enumerate(splits):
            own = predict(search_space, [candidate], split)
            rival = [rivals[number].predicted[[ESTIMATE]]] if rivals else []
            both = np.concatenate([own.predicted, *rival])
            found.append(NestedPredictions(own.units, own.prior, both, candidate, candidate.views))
        return found

    held = spread = pair_with(evaluation.nested_splits, evaluation.nested)
    if evaluation.interval_scores is not evaluation.scoreboard:
        spread = pair_with(evaluation.interval_scores.splits, evaluation.spread_nested)
    if plan.scheme == "external" and not evaluation.nested:  # The test set is then never scored.
        plan = replace(plan, scheme="kfold")
    paired = replace(evaluation, plan=plan, nested=held, spread_nested=spread)
    return paired.choices(search_space.metric)
