"""The held-out predictions of a run, reduced to what the page shows of them."""

import numpy as np
import pandas as pd

from fusion.evaluation.inference.scoring import centre_keeping_ties
from fusion.evaluation.outcomes import stored_outcome
from fusion.interfaces import Floats, Integers, Mask
from fusion.report.sections.candidates import Row
from fusion.results.record import RunData

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
POOLED = "leave-one-subject-out"
MOST_MATRICES = 6
Confusion = dict[str, list[float]]
"""For each true class that was scored, the share of its predictions that call each class."""


def roc_curves(record: RunData) -> dict[str, Floats]:
    """Return the sensitivity at each of `FALSE_POSITIVE_RATES`, for each class against the rest.

    Curves are combined over splits as the AUC is, so the area under them is the reported one.
    """
    summary, rows, outcome = record.summary, nested(record), stored_outcome(record.summary)
    if rows.empty or "roc" not in outcome.figures:
        return {}
    scores = rows[outcome.output_columns("score")].to_numpy()
    if summary["scheme"] == POOLED:
        scores = centre_keeping_ties(scores, scores - record.held_out["prior"].values).round(12)
    splits, found = _splits(record, rows), {}
    for name, score in zip(outcome.outputs, scores.T, strict=True):
        member = (rows["label"] == name).to_numpy()
        curves = [_roc(member[at], score[at]) for at in splits if 0 < member[at].sum() < len(at)]
        if curves:
            found[name] = np.mean(curves, axis=0)
    return found


def confusion(record: RunData) -> Confusion:
    """Return the confusion matrix of the nested estimate."""
    return _confusion(record, nested(record))


def view_confusions(record: RunData, singles: list[Row]) -> list[tuple[Row, Confusion]]:
    """Return the confusion matrices of the leading `singles`, the best candidate of each view."""
    held, outcome = record.held_out, stored_outcome(record.summary)
    if len(singles) < 2 or "confusion" not in outcome.figures:
        return []
    rows = pd.DataFrame({name: held[name].values for name in ("repeat", "fold", "label")})
    found = []
    for single in singles[:MOST_MATRICES]:
        if single["value"] is not None:
            place = np.argmax(held["views"].values == single["views"][0])
            calls = outcome.label_column(held.values[place])
            found.append((single, _confusion(record, rows.assign(prediction=calls))))
    return found


def _confusion(record: RunData, rows: pd.DataFrame) -> Confusion:
    outcome = stored_outcome(record.summary)
    if rows.empty or "confusion" not in outcome.figures:
        return {}
    classes, label = list(outcome.classes), rows["label"].to_numpy()
    calls = np.eye(len(classes))[pd.Index(classes).get_indexer(pd.Index(rows["prediction"]))]
    splits, found = _splits(record, rows), {}
    for name in classes:
        member = label == name
        if shares := [calls[at][member[at]].mean(axis=0) for at in splits if member[at].any()]:
            found[name] = np.mean(shares, axis=0).tolist()
    return found


def true_and_predicted(record: RunData) -> Floats:
    """Return each unit's true and predicted value, or no rows if they are not on one scale.

    Each unit has its first prediction: a mean over repeats would look better than the score.
    """
    if "predicted" not in stored_outcome(record.summary).figures:
        return np.empty((0, 2))
    rows = nested(record)
    first = rows.drop_duplicates(unit_columns(rows))
    return first[["label", "prediction"]].to_numpy(float)


def nested(record: RunData) -> pd.DataFrame:
    """Return the predictions behind the honest score."""
    return record.predictions[record.predictions["method"] == "estimate"]


def unit_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns that name the subject, sample or patch of a prediction."""
    return [name for name in ("subject", "sample", "patch") if name in rows]


def _splits(record: RunData, rows: pd.DataFrame) -> list[Integers]:
    """Return the positions of the rows that are scored together, before scores are averaged."""
    if record.summary["scheme"] == POOLED:
        return [np.arange(len(rows))]
    return [np.asarray(at) for at in rows.groupby(["repeat", "fold"]).indices.values()]


def _roc(member: Mask, score: Floats) -> Floats:
    order = np.argsort(-score)
    last_of_ties = np.append(np.diff(score[order]) != 0, True)
    hits, alarms = (np.append(0, each[order].cumsum()[last_of_ties]) for each in (member, ~member))
    return np.asarray(np.interp(FALSE_POSITIVE_RATES, alarms / alarms[-1], hits / hits[-1]))
