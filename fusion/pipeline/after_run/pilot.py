"""Takes a finished run to its learning curve, and the sizes that would settle its questions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fusion.analysis.confounding.acquisition_summary import describe_confounding
from fusion.analysis.confounding.control import Control
from fusion.analysis.planning import questions as ask
from fusion.analysis.planning.learning_curve import NO_CURVE, fewest_subjects, learning_curve
from fusion.analysis.planning.size_plan import PlanData
from fusion.analysis.planning.sizes import by_size, sizes_needed
from fusion.evaluation.added_value import LEVEL, AddedValue, added_value
from fusion.evaluation.evaluate import against_chance
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.candidates import Candidate, Method, SearchSpace
from fusion.pipeline.after_run.reopen import reopen
from fusion.report.sections import reference
from fusion.report.sections.acquisition import REMEDY, why_inseparable
from fusion.results.comparisons.fusion_verdict import verdict_of
from fusion.results.comparisons.gains import useful_gain
from fusion.results.record import RunData
from fusion.tasks import Runner

MOST_CURVES = 5
"""How many single views get a learning curve, besides all of them together."""
FEWEST_SUBJECTS = 16
FEWEST_OF_A_CLASS = 5


def plan_from(record: RunData, power: float, runner: Runner) -> PlanData:
    """Return the plan for a study like this run, with this chance of settling each question."""
    summary, notes = record.summary, list[str]()
    plan, control = reopen(record, notes)
    space, subjects = plan.search_space, summary["subjects"]
    questions, curve = list[ask.Question](), NO_CURVE
    if plan.is_tested:
        questions = _questions(summary, plan, runner, notes)
        curve = learning_curve(plan, _curves(record, space), runner)
    obstacle = _obstacle(control)
    estimate = None if obstacle else _figure(summary["estimate"])
    fewest = max(FEWEST_SUBJECTS, fewest_subjects(space.data, FEWEST_OF_A_CLASS))
    fewest *= subjects / int(space.data.is_cross_validated.sum())
    return PlanData(
        pilot=summary,
        power=power,
        questions=sizes_needed(questions, power, subjects, fewest),
        by_size=by_size(questions, subjects, estimate, space.metric.limits),
        learning_curve=curve.table,
        rise=curve.rise,
        obstacle=obstacle,
        notes=notes,
    )


def _questions(
    summary: Mapping[str, Any], plan: Plan, runner: Runner, notes: list[str]
) -> list[ask.Question]:
    """Return the run's questions. A test that the run did not make is made now."""
    data, questions = plan.permuted.data, []
    directions = ask.Directions.of(data)
    if stored := summary["permutation"]:
        questions.append(
            ask.better_than_chance(summary["p_value"], stored["smallest_p"], directions)
        )
    elif test := against_chance(plan, runner):
        questions.append(ask.better_than_chance(test.p_value, test.smallest_p, directions))
    if summary["added_value"]:
        found: AddedValue | None = _stored_tests(summary["added_value"])
    elif found := added_value(data, runner):
        notes.append(
            "The run is from a release that did not test what views add. The plan has made those "
            "tests, and judges fusion as a new run would, so its verdict may differ from the run's."
        )
    if found:
        questions += _on_fusion(summary, plan, found, directions)
        if (asked := summary["reference"]) and asked["p_value"] is not None:
            text, given = reference.statement(asked), plan.search_space.reference
            questions.insert(0, ask.adds_to_reference(text, asked["p_value"], directions, given))
        else:
            questions += ask.views_add(found, directions, data.views)
    elif len(data.views) > 1:
        notes.append("The pilot is too small to test what views add, so it gives no size for that.")
    return questions


def _stored_tests(stored: Mapping[str, Any]) -> AddedValue:
    others_add, view_adds = (
        np.array([each[claim]["p_value"] for each in stored["views"]])
        for claim in ("others_add", "adds")
    )
    return AddedValue(others_add, view_adds, stored["subjects"], stored["smallest_p"])


def _on_fusion(
    summary: Mapping[str, Any], plan: Plan, found: AddedValue, directions: ask.Directions
) -> list[ask.Question]:
    """Return the verdict that the run reached, or else both that a larger cohort could reach."""
    if not (gain := _figure(summary["fusion_gain"])):
        return [ask.fusion_helps(found, directions, False)]
    useful, verdict = summary["useful_gain"], summary["fusion_verdict"]
    metric, single = plan.search_space.metric, summary["best_by_size"][0]["value"]
    if useful is None:
        useful = useful_gain(metric, single)
        verdict = verdict_of(gain, useful, found.p_value <= LEVEL)
    has_room = abs(metric.limits[metric.higher_is_better] - single) >= useful
    both = [
        ask.fusion_helps(found, directions, verdict == ask.HELPS, has_room),
        ask.no_useful_gain(gain, useful, verdict == ask.NO_GAIN),
    ]
    return [each for each in both if each.settled] or both


def _figure(stored: Mapping[str, Any] | None) -> Mapping[str, float] | None:
    """Return a figure of the summary, if its value and both of its ends are defined."""
    is_whole = stored and all(stored[key] is not None for key in ("value", "low", "high"))
    return stored if is_whole else None


def _obstacle(control: Control) -> str:
    """Say why more subjects who are acquired like these would settle nothing, if that is so."""
    for where, found in (("", control.training), ("In the test set: ", control.test)):
        if found and found.status == "inseparable":
            return f"{where}{why_inseparable(describe_confounding(found))} {REMEDY}"
    return ""


def _curves(record: RunData, space: SearchSpace) -> list[Candidate]:
    """Return the best method on all views, and on each leading view.

    The best set of views is not among them, because picking it has inflated its score.
    """
    best = record.summary["best"]
    wanted = Method(best["features"], best["strategy"], best["model"])
    family = max(space.families, key=lambda each: sum(map(str.__eq__, each, wanted)))
    views, ranking = space.views(family), record.scores["views"].drop_duplicates().tolist()
    rank = {name: place for place, name in enumerate(ranking)}
    leading = sorted(views, key=lambda view: rank.get(space.data.views[view], len(rank)))
    subsets = [views, *((view,) for view in leading[:MOST_CURVES])]
    return [space.candidate(family, each) for each in dict.fromkeys(subsets)]
