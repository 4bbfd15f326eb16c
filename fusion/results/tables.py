"""Lays out an evaluation's scores and predictions as tables."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.ensemble_spread import by_voter
from fusion.evaluation.inference.scoring import HeldOut
from fusion.evaluation.search.candidates import Candidate, SearchSpace, predict
from fusion.evaluation.search.nested import BLEND, ESTIMATE, REFERENCE
from fusion.evaluation.search.reference import SIDES
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats
from fusion.tasks import Runner

VIEWS_CALLED, CALLED_BY = 6, "called_by_"
"""So many leading views keep their calls, as coordinates of `held_out` with this prefix."""
STRATUM = "acquisition_group"
"""Hazard ratios, like the honest score, compare only subjects who agree in this column."""


def scores(evaluation: Evaluation, metrics: Sequence[str]) -> pd.DataFrame:
    """Return one row for each metric and candidate, best first."""
    data = evaluation.plan.search_space.data
    order = [evaluation.scoreboard.place[candidate] for candidate in evaluation.ranking]
    parts = []
    for name in metrics:
        metric = evaluation.plan.metrics[name]
        measured = evaluation.candidates(metric)
        low, high = measured.interval(metric, evaluation.data_for(metric), data.is_cross_validated)
        numbers = {"value": measured.value[order], "low": low[order], "high": high[order]}
        parts.append(pd.DataFrame({**_candidates(evaluation), "metric": name, **numbers}))
    return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]


def held_out(evaluation: Evaluation) -> DataArray:
    """Return every candidate's predictions, over (candidate, prediction, output), best first."""
    scoreboard, data = evaluation.scoreboard, evaluation.plan.search_space.data
    order = [scoreboard.place[candidate] for candidate in evaluation.ranking]
    coords: dict[str, Any] = {
        name: ("candidate", np.array(values)) for name, values in _candidates(evaluation).items()
    }
    about = _about(data, scoreboard.splits, scoreboard.held)
    coords |= {name: ("prediction", values) for name, values in about.items()}
    coords["target"] = ("output", np.array(data.outcome.outputs))
    priors = [np.tile(each.prior, (len(each.units), 1)) for each in scoreboard.held]
    coords["prior"] = (("prediction", "output"), np.concatenate(priors))
    values = np.concatenate([each.predicted[order] for each in scoreboard.held], axis=1)
    for view, candidate in _leaders(evaluation).items():
        called = _calls(data, scoreboard.with_rules([candidate]), 0)["prediction"]
        coords[CALLED_BY + view] = ("prediction", called)
    return DataArray(values, dims=("candidate", "prediction", "output"), coords=coords)


def _leaders(evaluation: Evaluation) -> dict[str, Candidate]:
    """Return the best candidate of each leading view, if there are several views and classes."""
    data, leaders = evaluation.plan.search_space.data, dict[str, Candidate]()
    for each in evaluation.ranking:
        if len(each.views) == 1 and len(leaders) < VIEWS_CALLED:
            leaders.setdefault(data.views[each.views[0]], each)
    return leaders if len(leaders) > 1 and data.outcome.classes else {}


def _calls(data: Dataset, held: Sequence[HeldOut], place: int) -> dict[str, Any]:
    """Return the columns that show one candidate's predictions in all splits."""
    parts = [
        data.outcome.calls(h.predicted[place], h.prior, None if h.rules is None else h.rules[place])
        for h in held
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def predictions(evaluation: Evaluation, runner: Runner) -> pd.DataFrame:
    """Return the held-out predictions behind `estimate`, `blend`, `best` and any `SIDES`."""
    scoreboard, data = evaluation.scoreboard, evaluation.plan.search_space.data
    methods: dict[str, tuple[Sequence[Split], Sequence[HeldOut], int]] = {}
    if evaluation.nested:
        methods["estimate"] = evaluation.nested_splits, evaluation.nested, ESTIMATE
        methods["blend"] = evaluation.nested_splits, evaluation.nested, BLEND
        for place, side in enumerate(SIDES if scoreboard.search_space.reference else (), REFERENCE):
            methods[side] = evaluation.nested_splits, evaluation.nested, place
    # The leaders' rules are needed later, and share the inner folds if they are fitted now.
    called = scoreboard.with_rules([evaluation.ranking[0], *_leaders(evaluation).values()])
    methods["best"] = scoreboard.splits, called, 0
    picks = {
        "estimate": [each.best for each in evaluation.nested],
        "best": evaluation.ranking[:1] * len(scoreboard.splits),
    }
    parts = []
    for method, (splits, held, place) in methods.items():
        columns = {"method": method, **_about(data, splits, held), **_calls(data, held, place)}
        if method in SIDES and data.outcome.has_probabilities:
            shares = np.concatenate([each.probabilities(place) for each in evaluation.nested])
            columns |= data.outcome.by_output("probability", shares)
        if data.unit_group is not None and data.outcome.is_time_to_event:
            columns[STRATUM] = data.unit_group[np.concatenate([each.units for each in held])]
        picked = picks.get(method, [])
        if any(by_voter(scoreboard.search_space, each) for each in set(picked)):
            tasks = list(zip(picked, splits, (len(each.units) for each in held), strict=True))
            spreads = runner.map(
                partial(_spread, scoreboard.search_space), tasks, "Spread over trees"
            )
            columns |= data.outcome.by_output("spread", np.concatenate(spreads))
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]


def _spread(search_space: SearchSpace, task: tuple[Candidate, Split, int]) -> Floats:
    """Return the standard deviation of each held-out unit's score over an ensemble's members."""
    candidate, split, units = task
    if (voting := by_voter(search_space, candidate)) and not (
        found := predict(*voting, split)
    ).failed:
        return np.asarray(found.predicted.std(axis=0))
    return np.full((units, len(search_space.data.outcome.outputs)), np.nan)


def _candidates(evaluation: Evaluation) -> dict[str, list[Any]]:
    names, ranking = evaluation.plan.search_space.data.views, evaluation.ranking
    columns: dict[str, list[Any]] = {
        "views": ["+".join(names[view] for view in each.views) for each in ranking],
        "strategy": [each.family.strategy for each in ranking],
        "model": [each.family.model for each in ranking],
        "features": [each.family.features for each in ranking],
    }
    models = [evaluation.plan.search_space.selection(name) for name in columns["model"]]
    if selecting := [each for each in models if each and each.selector]:
        columns["base_model"] = [each.base for each in selecting]
        columns["selector"] = [each.selector_name for each in selecting]
        columns["keep"] = [each.keep for each in selecting]
    return columns


def _about(data: Dataset, splits: Sequence[Split], held: Sequence[HeldOut]) -> dict[str, Any]:
    """Return the columns that give each prediction's split, unit and true label."""
    counts = [len(each.units) for each in held]
    repeats = np.array([split.repeat for split in splits])
    rows = data.first_row[np.concatenate([each.units for each in held])]
    about = {
        "repeat": np.repeat(repeats, counts),
        "fold": np.repeat(np.arange(len(splits)) - repeats.searchsorted(repeats), counts),
        "subject": data.subject_names[data.subject[rows]],
    }
    if data.level != "subject":
        about["sample"] = data.sample_name[rows]
    if data.level == "patch":
        about["patch"] = data.patch_name[rows]
    if len(data.site_names):
        about["site"] = data.site_names[data.site[rows]]
    return about | data.outcome.label_columns(data.targets[rows])


def weigh_once(rows: pd.DataFrame, unit: Sequence[str]) -> Floats:
    """Return weights that sum to 1 over the predictions that agree in the columns `unit`."""
    return np.asarray(1 / rows.groupby(list(unit))[unit[0]].transform("size"), float)
