"""The key `reference` of the summary: do the other views add to those that are had anyway?"""

from itertools import compress
from math import isfinite
from typing import Any

from xarray import DataArray

from fusion.evaluation.added_value import LEVEL, added_to_reference
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.search.nested import BOTH, REFERENCE
from fusion.evaluation.search.reference import SIDES, side_of
from fusion.features.table.schema import is_extracted, view_of_features
from fusion.results.comparisons.fusion_verdict import verdict_of, without_split_noise
from fusion.results.comparisons.gains import figures_of, paired_gain, useful_gain
from fusion.tasks import Runner


def compare_with_reference(
    evaluation: Evaluation, table: DataArray, by: str, runner: Runner
) -> dict[str, Any] | None:
    """Return the summary's `reference`, if the study names one. `by` is what forms the views."""
    plan, space = evaluation.plan, evaluation.plan.search_space
    if not space.reference:
        return None
    given = [space.data.views[view] for view in space.reference]
    others = [name for name in space.data.views if name not in given]
    is_measured = is_extracted(table)
    found: dict[str, Any] = {
        "views": given,
        "other_views": others,
        "imaging": set(compress(view_of_features(table, by), is_measured)) == set(others),
        **dict.fromkeys(("scores", "gain", "verdict", "useful_gain", "p_value", "smallest_p")),
        "left_out": 0,
        "adds": [],
    }
    test = None
    if plan.is_tested:
        test = added_to_reference(plan.permuted.data, space.reference, runner)
    if test:
        claims = zip(others, test.each, test.corrected(), strict=True)
        found["adds"] = [{"view": view, "p_value": p, "corrected": c} for view, p, c in claims]
        found |= {"p_value": test.p_value, "smallest_p": test.smallest_p, "left_out": test.left_out}
    if evaluation.nested and not _has_failed_side(evaluation):
        found |= _side_by_side(evaluation, test is not None and test.p_value <= LEVEL)
    return found


def _side_by_side(evaluation: Evaluation, shown: bool) -> dict[str, Any]:
    """Return the three nested scores, and the gain of both. `shown` is the direct test's answer."""
    plan, metric = evaluation.plan, evaluation.plan.search_space.metric
    measured = {name: evaluation.choices(each) for name, each in plan.metrics.items()}
    ways = {name: figures_of(evaluation, plan.metrics[name], m) for name, m in measured.items()}
    first = next(iter(plan.metrics))
    spread = without_split_noise(evaluation, measured[first])
    gain = paired_gain(metric, spread, ways[first], BOTH, REFERENCE)
    if not isfinite(gain["value"]):
        return {}
    # A higher score is no proof, even on a test set: it may only follow a bend of the reference.
    if not shown and plan.scheme != "external":
        gain["low"] = min(gain["low"], 0.0)
    useful = useful_gain(metric, measured[first].value[REFERENCE])
    return {
        "scores": {name: dict(zip(SIDES, ways[name][REFERENCE:], strict=True)) for name in ways},
        "gain": gain,
        "verdict": verdict_of(gain, useful, shown),
        "useful_gain": useful,
    }


def _has_failed_side(evaluation: Evaluation) -> bool:
    """Return whether all of a side's candidates failed. Their priors must not pass for a score."""
    failed, reference = evaluation.scoreboard.failed, evaluation.plan.search_space.reference
    fitted = {side_of(each.views, reference) for each in evaluation.ranking if each not in failed}
    return any(side_of(each.views, reference) in set(SIDES) - fitted for each in failed)
