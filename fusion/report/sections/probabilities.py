"""The honest predictions as probabilities, for calibration and decision curves.

Scores are not probabilities, and a calibration that is judged on the predictions that it was
fitted to looks right by construction. So each subject's come from a fit to other subjects.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusion.evaluation.inference.calibration import Scored, calibrate, calibration_slope
from fusion.evaluation.outcomes import stored_outcome
from fusion.interfaces import Floats, Integers
from fusion.report.sections import decision_curves
from fusion.report.sections.predictions import nested, training_priors, unit_columns, wilson
from fusion.results.record import RunData
from fusion.results.tables import weigh_once

GROUPS = 5
"""Subjects are dealt into this many groups, and each class needs as many subjects."""
SUBJECTS_PER_BIN = 20
CALIBRATED, RAW = "calibrated on other subjects", "raw score"
_Z = 1.96


class Probabilities(NamedTuple):
    """Arrays over (prediction, class). Of two classes, only the positive one is kept."""

    classes: list[str]
    calibrated: Floats
    raw: Floats
    truth: Floats
    weight: Floats
    """However often a unit was predicted, its predictions weigh 1 together."""
    subject: Integers


def cross_fitted(record: RunData) -> Probabilities | None:
    """Return the calibrated probabilities, or None without classes or with too few subjects."""
    outcome, rows = stored_outcome(record.summary), nested(record)
    if not outcome.has_probabilities:
        return None
    sizes = rows.groupby("label")["subject"].nunique()
    if sizes.reindex(list(outcome.classes), fill_value=0).min() < GROUPS:
        return None
    classes, raw = list(outcome.outputs), rows[outcome.output_columns("score")].to_numpy(float)
    if not np.isfinite(raw).all():
        return None
    truth = (rows["label"].to_numpy()[:, None] == np.array(classes)).astype(float)
    weight = weigh_once(rows, unit_columns(rows))
    subject = pd.factorize(rows["subject"])[0]
    # Dealt in the order of their labels, the groups have like shares of each class.
    order = pd.DataFrame(truth, columns=classes).groupby(subject).mean().sort_values(classes)
    group = (np.argsort(order.index) % GROUPS)[subject]
    centred, calibrated = raw - training_priors(record, rows), np.empty_like(raw)
    for inside in (group == number for number in range(GROUPS)):
        fitted = calibrate(Scored(centred[~inside], truth[~inside], weight[~inside]))
        calibrated[inside] = fitted.probabilities(centred[inside])[:, -len(classes) :]
    return Probabilities(classes, calibrated, raw.clip(0, 1), truth, weight, subject)


def reliability(found: Probabilities) -> pd.DataFrame:
    """Return the predicted and the observed share of each class, in bins of similar size.

    The interval is Wilson's, for a count that never exceeds the number of subjects in the bin.
    Each curve's calibration slope, with Wald's interval, stands in all of its lines.
    """
    count = int(np.clip((found.subject.max() + 1) // SUBJECTS_PER_BIN, 3, 10))
    kinds = {CALIBRATED: found.calibrated} | ({RAW: found.raw} if len(found.classes) == 1 else {})
    weight = found.weight * min((found.subject.max() + 1) / found.weight.sum(), 1)
    lines = []
    for kind, values in kinds.items():
        for name, value, truth in zip(found.classes, values.T, found.truth.T, strict=True):
            slope, error = calibration_slope(value, truth, weight)
            slopes = slope, slope - _Z * error, slope + _Z * error
            bins = np.quantile(value, np.arange(1, count) / count).searchsorted(value)
            for at in (bins == number for number in np.unique(bins)):
                mean, share = np.average([value[at], truth[at]], axis=1, weights=found.weight[at])
                n = min(found.weight[at].sum(), len(np.unique(found.subject[at])))
                lines.append((name, kind, n, mean, share, *wilson(share, n), *slopes))
    columns = ["class", "kind", "count", "predicted", "observed", "low", "high"]
    columns += ["slope", "slope_low", "slope_high"]
    return pd.DataFrame(lines, columns=columns)


def net_benefit(found: Probabilities) -> pd.DataFrame:
    """Return the net benefit of acting by the model, and of acting on everyone."""
    risk_among = decision_curves.share_among(found.truth[:, 0], found.weight)
    return decision_curves.net_benefit({"model": found.calibrated[:, 0]}, found.weight, risk_among)
