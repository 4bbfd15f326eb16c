"""Answers "Could it be the instrument?"."""

import re

from fusion.errors import listed
from fusion.report.numbers import Summary, interval, metric_name, number
from fusion.report.opening.answer import Answer, Tone, sentences
from fusion.report.opening.finding import Evidence, evidence_of
from fusion.report.sections.acquisition import BATCH, FOLLOWS_LABEL, causes, within
from fusion.report.sections.added_value import join_names
from fusion.report.terms import Terms
from fusion.results.record import RunData

_SUSPECT = re.compile(f"{re.escape(BATCH).replace(re.escape('{}'), '(.*)')} {FOLLOWS_LABEL}", re.S)


def suspected_batches(summary: Summary) -> list[str]:
    """Return the columns that follow the label and could be batches, but were not named as such."""
    return [found[1] for note in summary["notes"] if (found := _SUSPECT.match(note))]


def answer(record: RunData, terms: Terms) -> Answer:
    summary = record.summary
    question = "Could it be the instrument"
    question += f" or the {terms.site}?" if summary["sites"] else "?"
    ignored = (record.study and record.study.compare.ignore_acquisition) or []
    if summary["acquisition"] and "*" not in ignored:
        verdict, detail, tone = _judge(summary, terms)
        detail += f" As you asked, this check leaves out {listed(ignored, 3)}." if ignored else ""
    else:
        verdict, detail, tone = _unchecked(summary, terms, "*" in ignored)
    suspects = [f"'{name}'" for name in suspected_batches(summary)]
    if suspects and evidence_of(summary) is not Evidence.CONFOUNDED:
        warning = (
            f"{_differs(summary)} {join_names(suspects, noun='column')} in your table. If that "
            "marks a batch, the score may come from the batch alone, and does not allow for it."
        )
        detail = sentences(warning, detail if tone == "warning" else "")
        verdict, tone = "Yes, it could be a batch", "warning"
    return Answer(question, verdict, detail, tone)


def _differs(summary: Summary) -> str:
    return "The groups differ in" if summary["classes"] else "The outcome goes with"


def _judge(summary: Summary, terms: Terms) -> tuple[str, str, Tone]:
    found, metric = summary["acquisition"], metric_name(summary["metric"])
    test = found["test_set"] or {"status": "uniform", "causes": []}
    for each, where in ((found, ""), (test, " That is so in the test set.")):
        if each["status"] == "inseparable":
            detail = (
                f"{_differs(summary)} {causes(each, terms)}.{where} Too few subjects with "
                "different labels were measured alike to allow for that."
            )
            return "Yes, it could explain the whole result", detail, "warning"
    alone = "" if found["value"] is None else f"That alone gives {metric} {interval(found)}."
    allowed = ""
    if (where := within(summary, "scored_within", terms)) and found["unadjusted"] is not None:
        allowed = (
            f"The honest score compares subjects only{where}; across all subjects it would be "
            f"{number(found['unadjusted'])}."
        )
    if found["causes"] or test["causes"]:
        detail = sentences(
            found["causes"] and f"{_differs(summary)} {causes(found, terms)}. {alone}".strip(),
            test["causes"] and f"In the test set, the label goes with {causes(test, terms)}.",
            allowed,
        )
        verdict = "It plays a part, but the score allows for that" if allowed else "Yes, it could"
        return verdict, detail, "warning"
    if not found["descriptors"]:
        detail = "All subjects were acquired alike, as far as is recorded."
    else:
        names = [terms.descriptor(each["name"]) for each in found["descriptors"]]
        detail = (
            f"The subjects differ in {join_names(names, most=3, noun='setting')}, but there is no "
            "evidence that this is linked to the outcome."
        )
        if evidence_of(summary) is Evidence.TOO_FEW:
            return "There are too few subjects to tell", detail, "plain"
    is_checked = terms.has_images or summary["sites"]
    verdict = "No sign of it" if is_checked else "Only the missing values could be checked"
    detail = sentences(detail, allowed, _blind_spot(summary, terms))
    return verdict, detail, "good" if is_checked else "plain"


def _blind_spot(summary: Summary, terms: Terms) -> str:
    if not terms.has_images:
        return "Tables do not record the instrument's settings."
    if summary["sites"]:
        return ""
    return (
        "A change that the files do not record, such as in preparation or protocol, would not show."
    )


def _unchecked(summary: Summary, terms: Terms, is_off: bool) -> tuple[str, str, Tone]:
    """Word a run that knows nothing of the acquisition, or was told not to look."""
    again = "Run the study again" + (" without `ignore_acquisition`" if is_off else "")
    again += " to check the acquisition."
    if sites := summary["sites"]:
        detail = f"This run's score does not allow for the {terms.site}."
        if (score := sites["within_site"]) is not None:
            metric = metric_name(summary["metric"])
            detail += f" Among subjects of the same {terms.site}, {metric} is {number(score)}."
        return "Not ruled out", f"{detail} {again}", "warning"
    if terms.has_images:
        return "Not checked", again, "plain"
    detail = (
        "Tables do not say how they were measured. If there were several batches, scanners or "
        "sites, name that column as the site, and the run allows for it."
    )
    return "Not checked", detail, "plain"
