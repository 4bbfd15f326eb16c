"""The keys `simple` and `baseline` of the summary: do the features beat the simple measures?"""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
from xarray import DataArray

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.inference.simple_measures import (
    CHOSEN,
    FEATURES,
    FIRST_MEASURE,
    score_simple_measures,
    unit_means,
)
from fusion.features.table.schema import simple_of
from fusion.interfaces import Floats, Metric
from fusion.results.comparisons.gains import figures_of, judge_gain, paired_gain

VERDICTS = {"helps": "beaten", "no useful gain": "not beaten"}


def against_simple_measures(
    evaluation: Evaluation, whole: Dataset, table: DataArray
) -> dict[str, Any]:
    """Return the summary's `simple` and `baseline`, which are None without such measures.

    `whole` is the dataset that was prepared from `table`, before any averaging of patches.
    """
    data, metric = evaluation.plan.search_space.data, evaluation.plan.search_space.metric
    if whole.augmented.any() and not data.augmented.any():  # Averaging has left them out.
        whole = whole.take(~whole.augmented)
    columns = {name: each[whole.table_row] for name, each in simple_of(table).items()}
    named = {b["measure"]: b for b in table.attrs.get("baselines", ()) if b["measure"] in columns}
    names = [name for name, each in columns.items() if name in named or _varies(each)]
    if not names:
        return {"simple": None, "baseline": None}
    values = np.column_stack([columns[name] for name in names])
    scores, picks = score_simple_measures(evaluation, unit_means(whole, values))
    figures = figures_of(evaluation, metric, scores)

    def gain_over(place: int) -> dict[str, float] | None:
        return paired_gain(metric, scores, figures, FEATURES, place) if evaluation.nested else None

    picked = np.bincount(picks, minlength=len(names)) / len(picks)
    merits = merit(metric, scores.value[FIRST_MEASURE:][: len(names)]).round(12)
    # Of measures that score alike, the table lists the simplest first, and that one leads.
    leader = np.argmax(merits == merits[np.lexsort((-merits, -picked))[0]])
    measures = [
        {
            "name": names[at],
            **figures[FIRST_MEASURE + at],
            "picked": picked[at],
            "caution": named[names[at]]["caution"] if names[at] in named else "",
        }
        for at in np.argsort(-merits, kind="stable")
    ]
    gain = gain_over(CHOSEN)
    simple = {
        **figures[CHOSEN],
        "leader": names[leader],
        "gain": gain,
        "verdict": _verdict(metric, gain, figures[CHOSEN]["value"]),
        "measures": measures,
    }
    baseline = None
    if first := next(iter(named.values()), None):
        place = FIRST_MEASURE + names.index(first["measure"])
        about = {"name": first["name"], "caution": first["caution"]}
        baseline = about | {"score": figures[place], "gain": gain_over(place)}
    return {"simple": simple, "baseline": baseline}


def _varies(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    return bool(len(known) and np.ptp(known) > 1e-9 * np.abs(known).max())


def _verdict(metric: Metric, gain: Mapping[str, float] | None, score: float) -> str | None:
    if gain is None or not isfinite(gain["value"]):
        return None
    if score == metric.limits[metric.higher_is_better]:  # Nothing beats a perfect score.
        return "not beaten"
    verdict = judge_gain(metric, gain, score)
    return VERDICTS.get(verdict, verdict)
