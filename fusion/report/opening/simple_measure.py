"""Answers "Does it beat a simple measure?"."""

from fusion.features.table.simple_columns import SIGNAL
from fusion.report.numbers import Summary, better_or_worse, interval, metric_name
from fusion.report.opening.answer import Answer, sentences
from fusion.report.opening.finding import UNCLEAR, Evidence, beats_guessing, evidence_of
from fusion.report.sections.simple_measures import describe_cautions, ties
from fusion.report.terms import Terms

QUESTION = "Does it beat a simple measure?"
_SIGNAL_MEANS = f"The {SIGNAL} is the fraction of the pixels that are not dark background."
_VERDICTS = {
    "beaten": "Yes",
    "not beaten": "No, a simple measure does as well",
    "this cohort cannot tell": "Unclear: a simple measure may do as well",
    None: "Not tested",
}


def answer(summary: Summary, terms: Terms) -> Answer:
    if evidence_of(summary) is Evidence.CONFOUNDED:
        detail = "A simple measure could reflect the instrument just as well."
        return Answer(QUESTION, "This cannot be said", detail)
    if not (simple := _simple_of(summary)):
        detail = "Simple measures, such as size and mean intensity, are taken from images. "
        detail += "This run recorded none." if terms.has_images else "This run had only tables."
        return Answer(QUESTION, _VERDICTS[None], detail)
    verdict, gain, metric = simple["verdict"], simple["gain"], metric_name(summary["metric"])
    leader = next(each for each in simple["measures"] if each["name"] == simple["leader"])
    scored = f"gives {metric} {interval(simple)}"
    rival = f"One simple measure, {leader['name']}, {scored}."
    if interval(leader) != interval(simple):
        is_top = all(each["picked"] <= leader["picked"] for each in simple["measures"])
        rival = (
            f"The best simple measure, picked afresh in each split, {scored}. The most frequent "
            f"pick is {leader['name']}{'' if is_top else ', or one that scores the same'}."
        )
    has_tables = terms.has_images and not terms.only_images
    compared = "There is no honest score to compare that with."
    if verdict:
        tables = ", which includes your tables," if has_tables else ""
        compared = f"The full analysis{tables} scores {better_or_worse(gain)}."
    near = (e for e in simple["measures"] if e is leader or ties(e, leader))
    meaning = _SIGNAL_MEANS if leader["name"].startswith(SIGNAL) else ""
    detail = sentences(rival, compared, meaning, *describe_cautions(near))
    if verdict and evidence_of(summary) in UNCLEAR and not useful_measure(summary):
        return Answer(QUESTION, "There is no evidence that either beats chance", detail)
    if verdict == "beaten" and has_tables:
        detail += " That lead may come from the tables."
        return Answer(QUESTION, "Not known for the images alone", detail)
    return Answer(QUESTION, _VERDICTS[verdict], detail, "good" if verdict == "beaten" else "plain")


def useful_measure(summary: Summary) -> str:
    """Name the leading simple measure if it beats guessing, and the features may not beat it."""
    simple = _simple_of(summary)
    if simple and simple["verdict"] != "beaten" and beats_guessing(summary, simple):
        return str(simple["leader"])
    return ""


def _simple_of(summary: Summary) -> Summary | None:
    """Return the summary's `simple`, or what a run of release 0.2.0 has in its place."""
    if summary["simple"] or not (baseline := summary["baseline"]):
        return summary["simple"] or None
    verdict = None
    if gain := baseline["gain"]:
        verdict = "beaten" if (gain["low"] or 0) > 1e-12 else "this cohort cannot tell"
    only = {**baseline, **baseline["score"]}
    return only | {"leader": baseline["name"], "verdict": verdict, "measures": [only]}
