"""ROC curves of the nested predictions, pooled within each repeat, and their bands."""

import numpy as np
import pandas as pd

from fusion.evaluation.inference.scoring import centre_keeping_ties
from fusion.evaluation.outcomes import stored_outcome
from fusion.interfaces import Floats, Integers, Mask
from fusion.report.sections.predictions import nested, training_priors, wilson
from fusion.results.record import RunData

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
DRAWS, MOST_BANDS = 200, 6


def roc_curves(record: RunData) -> pd.DataFrame:
    """Return each class's sensitivity against the rest, at each of `FALSE_POSITIVE_RATES`.

    A curve is the mean of the repeats' curves, so it claims only what one cut gives for a whole
    cohort. `low` and `high` are a pointwise 95% band from resampling subjects, which also spans
    Wilson's interval. They are NaN for more than `MOST_BANDS` curves.
    """
    rows, outcome = nested(record), stored_outcome(record.summary)
    if rows.empty or "roc" not in outcome.figures:
        return pd.DataFrame()
    raw = rows[outcome.output_columns("score")].to_numpy(float)
    centred = raw - training_priors(record, rows)
    repeats = [np.asarray(at) for at in rows.groupby("repeat").indices.values()]
    for at in repeats:
        centred[at] = centre_keeping_ties(raw[at], centred[at]).round(12)
    subject, parts = pd.factorize(rows["subject"])[0], []
    draws = DRAWS if len(outcome.outputs) <= MOST_BANDS else 0
    counts = _resample(subject.max() + 1, draws, record.summary["seed"])
    for name, score in zip(outcome.outputs, centred.T, strict=True):
        member = (rows["label"] == name).to_numpy()
        if not (mixed := [at for at in repeats if 0 < member[at].sum() < len(at)]):
            continue
        curve, *drawn = (_mean_curve(member, score, count[subject], mixed) for count in counts)
        low = high = np.full_like(curve, np.nan)
        if drawn := [each for each in drawn if not np.isnan(each[0])]:
            least, most = wilson(curve, len(np.unique(subject[member])))
            low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
            low, high = np.minimum(low, _towards_corner(least, curve)), np.maximum(high, most)
        line = {"false_positive_rate": FALSE_POSITIVE_RATES, "sensitivity": curve}
        parts.append(pd.DataFrame({"class": name, **line, "low": low, "high": high}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _towards_corner(limit: Floats, curve: Floats) -> Floats:
    """Raise a lower limit to its chords to (1, 1), where every curve ends, but not past `curve`."""
    left = 1 - FALSE_POSITIVE_RATES
    slopes = np.minimum.accumulate((1 - limit) / np.maximum(left, 1e-12))
    return np.asarray(np.minimum(1 - slopes * left, curve))


def _resample(subjects: int, draws: int, seed: int) -> Integers:
    """Return how often each subject counts: once in the first line, and then in each draw."""
    drawn = np.random.default_rng(seed).multinomial(subjects, np.ones(subjects) / subjects, draws)
    return np.vstack([np.ones(subjects, np.int64), drawn])


def _mean_curve(member: Mask, score: Floats, count: Integers, repeats: list[Integers]) -> Floats:
    """Average the curves of those repeats in which both sides count. Without any, it is NaN."""
    curves = []
    for at in repeats:
        order = at[np.argsort(-score[at])]
        last_of_ties = np.append(np.diff(score[order]) != 0, True)
        hits, alarms = (
            np.append(0, (count[order] * side).cumsum()[last_of_ties])
            for side in (member[order], ~member[order])
        )
        if hits[-1] and alarms[-1]:
            curves.append(np.interp(FALSE_POSITIVE_RATES, alarms / alarms[-1], hits / hits[-1]))
    return np.mean(curves, axis=0) if curves else np.full(len(FALSE_POSITIVE_RATES), np.nan)
