"""The answers that open the report."""

from typing import NamedTuple

from fusion.report.sections import reference
from fusion.report.sections.acquisition import inseparable_headline, within
from fusion.report.sections.added_value import best_sets, explain_verdict
from fusion.report.sections.simple_measures import ANSWERS
from fusion.report.wording import (
    CANNOT_TELL,
    Summary,
    answers,
    fixed_scale,
    honest_chance,
    interval,
    method,
    metric_name,
    number,
)
from fusion.spelling import capitalise

FUSION = {
    "helps": "Yes",
    "no useful gain": "No useful gain",
    "this cohort cannot tell": "This cohort cannot tell",
}
_COVERED = (CANNOT_TELL, "Best", "Honest score", "Fusion", "Better than chance", "Simple measures")
_COVERED_BY_REFERENCE = (reference.ADDED, reference.SIDE_BY_SIDE)


class Headline(NamedTuple):
    question: str
    answer: str
    detail: str


def main(summary: Summary) -> list[Headline]:
    """Answer which views are best, how well, whether fusion helps, and whether it is chance."""
    best, metric, said = summary["best"], metric_name(summary["metric"]), dict(answers(summary))
    how = f"Method: {method(best)}."
    if summary["kept_all_views"]:
        how = f"The top score is too weak to choose by, so the predictor takes all views. {how}"
    elif summary["tied"]:
        how = f"Their scores hardly differ, and the predictor takes the first. {how}"
    if (summary["p_value"] or 0) > 0.05 and not summary["kept_all_views"]:
        how += " No signal was shown, so this pick may be luck."
    which = "Which views scored best?" if len(summary["views"]) > 1 else "Which view was scored?"
    found = []
    if CANNOT_TELL in said:
        question, doubt = inseparable_headline(summary)
        how += doubt
        found.append(Headline(question, "No", said[CANNOT_TELL]))
    if reference.ADDED in said:
        detail = " ".join(text.removesuffix(".") + "." for _, text in reference.answers(summary))
        asked = summary["reference"]
        found.append(Headline(reference.question(asked), reference.short_answer(asked), detail))
    found.append(Headline(which, best_sets(summary), how))
    if summary["estimate"]:
        who = "test" if summary["scheme"] == "external" else "held-out"
        detail = (
            f"The honest score and its 95% interval, on {who} subjects who had no part in "
            f"choosing or fitting what scored them. {_reading(summary)}"
        )
        if where := within(summary, "scored_within"):
            detail += f" Subjects were compared{where}."
        score = f"{capitalise(metric)} {interval(summary['estimate'])}"
        found.append(Headline("How well will it do on new subjects?", score, detail))
    if gain := summary["fusion_gain"]:
        sense = "" if summary["higher_is_better"] else ", counting a fall as a gain,"
        detail = f"Fusion's gain in {metric}{sense} is {interval(gain, signed=True)}."
        if summary["useful_gain"] is not None:
            detail += f" {explain_verdict(summary)}"
        elif summary["fusion_verdict"] == "this cohort cannot tell":  # A run of release 0.2.0.
            detail += " That allows both no gain and a useful one."
        verdict = FUSION[summary["fusion_verdict"]]
        found.append(Headline("Does fusion beat the best single view?", verdict, detail))
    if summary["permutation"]:
        verdict, _, test = said["Better than chance"].partition(": ")
        shuffled = "labels" if summary["events"] is None else "times and events"
        detail = f"{test}: how often shuffled {shuffled} scored as well."
        found.append(Headline("Is it better than chance?", verdict, detail))
    if simple := summary["simple"]:
        verdict, detail = ANSWERS.get(simple["verdict"], "Not tested"), said["Simple measures"]
        found.append(Headline("Do the features beat the simple measures?", verdict, detail))
    return found


def others(summary: Summary) -> list[tuple[str, str]]:
    """Return the run's answers that have no headline."""
    return [each for each in answers(summary) if each[0] not in _COVERED + _COVERED_BY_REFERENCE]


def _reading(summary: Summary) -> str:
    if scale := fixed_scale(summary):
        return f"Guessing gives {scale[0]:g}, and {scale[1]:g} is perfect."
    chance = honest_chance(summary)
    guess = "" if chance is None else f", and guessing gives {number(chance)}"
    return f"{'Higher' if summary['higher_is_better'] else 'Lower'} is better{guess}."
