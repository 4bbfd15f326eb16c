"""Makes the saved predictor from what a run has already computed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.feature_selection import Narrowed
from fusion.evaluation.inference.calibration import (
    Calibration,
    Scored,
    calibrate,
    picked_by_others,
    trust,
)
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.nested import BLEND, ESTIMATE, Picks
from fusion.evaluation.search.scoreboard import Board
from fusion.evaluation.splits import Split
from fusion.prediction.file import Member, Method, Saved, nameless
from fusion.prediction.read_new_samples import Reading
from fusion.prediction.refit import Rows, scores

SPLITS_BY_SAMPLE = 5


def keep(evaluation: Evaluation, whole: Dataset, reading: Reading) -> Saved:
    """`whole` is the dataset before any averaging."""
    plan, board = evaluation.plan, evaluation.spread_board
    contest, blend = plan.contest, Picks.of(evaluation.board).quarter
    methods = {}
    for name, candidates, place in (("best", blend[:1], ESTIMATE), ("blend", blend, BLEND)):
        honest = None
        if contest.data.classes and evaluation.spread_nested:  # Never an external set's.
            honest = Scored.of(contest.data, evaluation.spread_nested, [place])
        elif contest.data.classes:
            honest = picked_by_others(board, len(candidates))
        methods[name] = method_of(board, candidates, whole, honest)
    families = dict.fromkeys(each.family for each in blend)
    entries = {
        "metric": _written(plan, "metric", next(iter(plan.metrics))),
        "strategies": {
            each.strategy: _written(plan, "strategy", each.strategy) for each in families
        },
        "models": {each.model: _model(plan, each.model) for each in families},
    }
    return saved_of(board, whole, methods, entries, plan.seed, reading)


def saved_of(
    board: Board,
    whole: Dataset,
    methods: dict[str, Method],
    entries: dict[str, Any],
    seed: int,
    reading: Reading,
) -> Saved:
    data, first = board.contest.data, board.splits[0]
    used = {member.features for method in methods.values() for member in method.members}
    sets = {name: each for name, each in data.sets.items() if name in used}
    training = replace(data, sets=sets).take(~data.external)
    names = "task classes views sets level site_names targets subject sample site augmented"
    check = Split(first.train[~data.is_external], first.test[~data.is_external], first.seed)
    return Saved(
        data=nameless(
            ordered=data.ordered, **{name: getattr(training, name) for name in names.split()}
        ),
        seed=seed,
        harmonise=board.contest.harmonise,
        balance=board.contest.balance,
        averaged=was_averaged(data, whole),
        entries=entries,
        methods=methods,
        check=check,
        reading=reading,
    )


def method_of(
    board: Board, candidates: Sequence[Candidate], whole: Dataset, honest: Scored | None
) -> Method:
    """`honest` are scores for which the candidates were picked without the scored subject."""
    data = board.contest.data
    places = [board.place[each] for each in candidates]
    calibration: dict[str, Calibration] = {}
    if data.classes:
        own = Scored.of(data, board.held, places)
        trusted = trust(own, honest) if honest else 1
        calibration = dict.fromkeys(("subject", "sample"), calibrate(own, trusted))
        scored = ~whole.augmented & whole.is_dealt[whole.subject]
        several = len(set(whole.sample[scored])) > len(set(whole.subject[scored]))
        if data.level == "subject" and several and (steepest := calibration["subject"].slope):
            # One sample's score is noisier than the mean of a subject's.
            by_sample = _by_sample(board, candidates, whole)
            calibration["sample"] = calibrate(by_sample, trusted, steepest)
    members = [Member([data.views[v] for v in each.views], *each.family) for each in candidates]
    return Method(members, calibration, board.held[0].predicted[places].mean(axis=0))


def _by_sample(board: Board, candidates: Sequence[Candidate], whole: Dataset) -> Scored:
    firsts, centred = [], []
    averaged = was_averaged(board.contest.data, whole)
    for split in board.splits[:SPLITS_BY_SAMPLE]:
        at = np.flatnonzero(split.test[whole.subject] & ~whole.augmented)
        part = whole.take(at)
        values = {name: each.values for name, each in part.sets.items()}
        rows = Rows(values, part.sample, part.subject, part.site)
        found = scores(board.contest, candidates, split, rows, averaged)
        firsts.append(at[rows.first])
        centred.append(found.samples - found.prior)
    return Scored.of_rows(whole, np.concatenate(firsts), np.concatenate(centred))


def was_averaged(data: Dataset, whole: Dataset) -> bool:
    return data.rows < int((~whole.augmented).sum())


def _written(plan: Plan, kind: str, label: str) -> Any:
    """Return the entry as a study file names it, with every setting."""
    return plan.uses[kind][label].model_dump(mode="json")


def _model(plan: Plan, label: str) -> dict[str, Any]:
    if not isinstance(model := plan.contest.models[label], Narrowed):
        return {"model": _written(plan, "model", label)}
    about = {"model": _written(plan, "model", model.base), "cleanse": model.cleanse}
    if model.selector:
        selector = _written(plan, "selector", model.selector_name)
        about |= {"selector": selector, "keep": model.keep, "most": model.most}
    return about
