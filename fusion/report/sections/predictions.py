"""The held-out predictions of a run, reduced to what the page shows of them."""

import numpy as np
import pandas as pd

from fusion.evaluation.outcomes import stored_outcome
from fusion.interfaces import Floats
from fusion.report.sections.candidates import Row
from fusion.results.record import RunData
from fusion.results.tables import CALLED_BY, VIEWS_CALLED

Confusion = dict[str, list[float]]
"""For each true class that was scored, how many were called each class in an average repeat."""
_Z = 1.96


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
    for single in singles[:VIEWS_CALLED]:
        if single["value"] is not None:
            view = single["views"][0]
            if record.summary["calls"]:
                calls = held[CALLED_BY + view].values
            else:  # Release 0.2.0 called at 0.5, or by the highest score.
                calls = outcome.label_column(held.values[np.argmax(held["views"].values == view)])
            found.append((single, _confusion(record, rows.assign(prediction=calls))))
    return found


def _confusion(record: RunData, rows: pd.DataFrame) -> Confusion:
    outcome = stored_outcome(record.summary)
    if rows.empty or "confusion" not in outcome.figures:
        return {}
    classes = pd.Index(outcome.classes)
    counts = np.zeros((len(classes), len(classes)))
    true, called = (classes.get_indexer(pd.Index(rows[name])) for name in ("label", "prediction"))
    np.add.at(counts, (true, called), 1)
    counts /= rows["repeat"].nunique()
    return {name: line.tolist() for name, line in zip(classes, counts, strict=True) if line.any()}


def format_count(count: float) -> str:
    """Write a count, with one decimal if it is a mean over repeats that is not whole."""
    return f"{count:,.1f}".removesuffix(".0")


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


def training_priors(record: RunData, rows: pd.DataFrame) -> Floats:
    """Return each prediction's training prior. An external test has only one, so 0 will do."""
    if record.summary["scheme"] == "external":
        return np.zeros((len(rows), 1))
    held, split = record.held_out, ["repeat", "fold"]
    priors = pd.DataFrame(held["prior"].values).groupby([held[name].values for name in split])
    return priors.first().reindex(pd.MultiIndex.from_frame(rows[split])).to_numpy()


def wilson(share: Floats, trials: float) -> tuple[Floats, Floats]:
    """Return Wilson's 95% limits for a share of so many trials."""
    half = _Z * np.sqrt(trials * np.maximum(share * (1 - share), 0) + _Z**2 / 4)
    centre, whole = trials * share + _Z**2 / 2, trials + _Z**2
    return np.maximum((centre - half) / whole, 0), np.minimum((centre + half) / whole, 1)
