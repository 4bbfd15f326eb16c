"""Decides whether fusion helps, whether fewer views are enough, and which sets of views tie."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from fusion.evaluation.added_value import LEVEL, AddedValue
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import ScoreWithSpread
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.search.candidates import Candidate
from fusion.evaluation.search.nested import FUSED, SINGLE
from fusion.results.comparisons.gains import figures_of, paired_gain, useful_gain

LARGE_SPLIT, LEAST_LASTING = 10, 0.6
"""All of the gain's spread lasts in a split of so many units, and at least this share in any."""
TIE = 0.5
"""Scores tie if they differ by less than this share of a useful gain."""


def describe_added_value(found: AddedValue | None, views: Sequence[str]) -> dict[str, Any] | None:
    """Return the direct tests as the summary holds them."""
    if found is None:
        return None
    others_add, view_adds = found.corrected()
    return {
        "p_value": found.p_value,
        "subjects": found.subjects,
        "smallest_p": found.smallest_p,
        "views": [
            {
                "view": name,
                "adds": {"p_value": found.view_adds[at], "corrected": view_adds[at]},
                "others_add": {"p_value": found.others_add[at], "corrected": others_add[at]},
            }
            for at, name in enumerate(views)
        ],
    }


def judge_fusion(
    evaluation: Evaluation,
    measured: ScoreWithSpread,
    ways: Sequence[dict[str, float]],
    added: AddedValue | None,
) -> dict[str, Any]:
    """Return the summary's keys on fusion, from the nested scores and the direct test."""
    metric = evaluation.plan.search_space.metric
    gain = paired_gain(metric, without_split_noise(evaluation, measured), ways, FUSED, SINGLE)
    shown = added is not None and added.p_value <= LEVEL
    # The direct test never sees an external test set, whose own interval is as good a test.
    shown |= evaluation.plan.scheme == "external" and gain["low"] > 1e-12
    if not shown:
        gain["low"] = min(gain["low"], 0.0)
    useful = useful_gain(metric, measured.value[SINGLE])
    verdict = verdict_of(gain, useful, shown)
    return {"fusion_gain": gain, "fusion_verdict": verdict, "useful_gain": useful}


def verdict_of(gain: Mapping[str, float], useful: float, shown: bool) -> str:
    """Return the verdict on a gain. `shown` says whether a test found that the views add."""
    if gain["high"] < useful:
        return "no useful gain"
    return "helps" if shown and gain["value"] > 1e-12 else "this cohort cannot tell"


def without_split_noise(evaluation: Evaluation, measured: ScoreWithSpread) -> ScoreWithSpread:
    """Narrow Nadeau and Bengio's correction by the noise that repeating the splits averages out.

    In a split of a few subjects, the gain varies mostly with the candidates that were picked and
    the subjects that met. Their correction counts all of that as lasting. benchmarks/adds.py
    measures the coverage that is left.
    """
    scoreboard = evaluation.scoreboard
    if measured.test_to_train is None or scoreboard.pooled or not scoreboard.splits[-1].repeat:
        return measured
    units = float(np.mean([len(each.units) for each in evaluation.nested]))
    lasting = min(max(units / LARGE_SPLIT, LEAST_LASTING), 1)
    return replace(measured, test_to_train=measured.test_to_train * lasting)


def tied_sets(evaluation: Evaluation) -> list[list[str]]:
    """Return the other sets of views that score as well as the best, by rank."""
    scoreboard, space = evaluation.scoreboard, evaluation.plan.search_space
    values = scoreboard.values_of(evaluation.ranking)
    behind = merit(space.metric, values[0] - values)
    close = behind <= TIE * useful_gain(space.metric, values[0])
    sets = dict.fromkeys(c.views for c, tie in zip(evaluation.ranking, close, strict=True) if tie)
    return [[space.data.views[view] for view in views] for views in sets][1:]


def fewer_views(
    evaluation: Evaluation, smallest: Candidate, nested: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Return how much the best may gain over the `smallest` set near it, and if that is useful."""
    best, metric = evaluation.ranking[0], evaluation.plan.search_space.metric
    if len(smallest.views) == len(best.views):
        return None
    if len(smallest.views) == 1 and nested["fusion_gain"]:
        enough = nested["fusion_verdict"] == "no useful gain"
        return {"possible_gain": nested["fusion_gain"]["high"], "enough": enough}
    scores, place = evaluation.candidates(metric), evaluation.scoreboard.place
    ways = figures_of(evaluation, metric, scores)
    high = paired_gain(metric, scores, ways, place[best], place[smallest])["high"]
    useful = useful_gain(metric, scores.value[place[smallest]])
    return {"possible_gain": high, "enough": isfinite(high) and high < useful}
