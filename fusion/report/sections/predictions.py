"""The held-out predictions of a run, reduced to what the page shows of them."""

import numpy as np
import pandas as pd

from fusion.evaluation.data.dataset import class_numbers
from fusion.evaluation.inference.scoring import centre_keeping_ties
from fusion.interfaces import Floats, Integers, Mask
from fusion.report.sections.candidates import Row
from fusion.results.record import RunData

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
POOLED = "leave-one-subject-out"
MOST_MATRICES = 6
Confusion = dict[str, list[float]]
"""For each true class that was scored, the share of its predictions that call each class."""


def roc_curves(record: RunData) -> dict[str, Floats]:
    """The sensitivity at each of `FALSE_POSITIVE_RATES`, for each class against the rest.

    Curves are combined over splits as the AUC is, so the area under them is the reported one.
    """
    summary, rows = record.summary, nested(record)
    if rows.empty or not summary["classes"]:
        return {}
    binary = summary["task"] == "binary"
    classes = [summary["positive"]] if binary else list(summary["classes"])
    scores = rows[["score"] if binary else [f"score_{name}" for name in classes]].to_numpy()
    if summary["scheme"] == POOLED:
        scores = centre_keeping_ties(scores, scores - record.held_out["prior"].values).round(12)
    splits, found = _splits(record, rows), {}
    for name, score in zip(classes, scores.T, strict=True):
        member = (rows["label"] == name).to_numpy()
        curves = [_roc(member[at], score[at]) for at in splits if 0 < member[at].sum() < len(at)]
        if curves:
            found[name] = np.mean(curves, axis=0)
    return found


def confusion(record: RunData) -> Confusion:
    """Of the nested estimate."""
    return _confusion(record, nested(record))


def view_confusions(record: RunData, singles: list[Row]) -> list[tuple[Row, Confusion]]:
    """Of the leading `singles`, each of which is a view's best candidate."""
    held, classes = record.held_out, np.array(list(record.summary["classes"]))
    if len(singles) < 2 or not len(classes):
        return []
    rows = pd.DataFrame({name: held[name].values for name in ("repeat", "fold", "label")})
    found = []
    for single in singles[:MOST_MATRICES]:
        if single["value"] is not None:
            place = np.argmax(held["views"].values == single["views"][0])
            calls = classes[class_numbers(held.values[place])]
            found.append((single, _confusion(record, rows.assign(prediction=calls))))
    return found


def _confusion(record: RunData, rows: pd.DataFrame) -> Confusion:
    classes = list(record.summary["classes"])
    if rows.empty or not classes:
        return {}
    label = rows["label"].to_numpy()
    calls = np.eye(len(classes))[pd.Index(classes).get_indexer(pd.Index(rows["prediction"]))]
    splits, found = _splits(record, rows), {}
    for name in classes:
        member = label == name
        if shares := [calls[at][member[at]].mean(axis=0) for at in splits if member[at].any()]:
            found[name] = np.mean(shares, axis=0).tolist()
    return found


def true_and_predicted(record: RunData) -> Floats:
    """(units, 2) for a continuous target, and otherwise empty.

    Each unit has its first prediction: a mean over repeats would look better than the score.
    """
    if record.summary["classes"]:
        return np.empty((0, 2))
    rows = nested(record)
    first = rows.drop_duplicates(unit_columns(rows))
    return first[["label", "prediction"]].to_numpy(float)


def nested(record: RunData) -> pd.DataFrame:
    """The predictions behind the honest score."""
    return record.predictions[record.predictions["method"] == "estimate"]


def unit_columns(rows: pd.DataFrame) -> list[str]:
    """Those that say what a prediction is of."""
    return [name for name in ("subject", "sample", "patch") if name in rows]


def _splits(record: RunData, rows: pd.DataFrame) -> list[Integers]:
    """The positions of the rows that are scored together, before scores are averaged."""
    if record.summary["scheme"] == POOLED:
        return [np.arange(len(rows))]
    return [np.asarray(at) for at in rows.groupby(["repeat", "fold"]).indices.values()]


def _roc(member: Mask, score: Floats) -> Floats:
    order = np.argsort(-score)
    last_of_ties = np.append(np.diff(score[order]) != 0, True)
    hits, alarms = (np.append(0, each[order].cumsum()[last_of_ties]) for each in (member, ~member))
    return np.asarray(np.interp(FALSE_POSITIVE_RATES, alarms / alarms[-1], hits / hits[-1]))
