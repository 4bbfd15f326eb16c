"""Answers "What was found?", and judges the evidence that the other answers depend on."""

from enum import Enum, auto

from fusion.evaluation.added_value import LEVEL
from fusion.report.numbers import Summary, counted, metric_meaning, metric_name, number
from fusion.report.opening.answer import Answer, Tone, sentences
from fusion.report.sections.acquisition import inseparable
from fusion.report.sections.added_value import p_equals
from fusion.report.sections.reference import side_names
from fusion.report.survival.wording import hazard_ratio
from fusion.report.terms import Terms
from fusion.report.wording import fixed_scale, honest_chance, is_bare, outcome_name

QUESTION = "What was found?"


class Evidence(Enum):
    """How far a run shows that the features predict the label."""

    CONFOUNDED = auto()
    TOO_FEW = auto()
    """No labelling of these subjects could have reached the level."""
    UNTESTED = auto()
    NONE = auto()
    MIXED = auto()
    """The p-value and the score on new subjects disagree."""
    UNCONFIRMED = auto()
    """The training subjects show it, and the external test set does not."""
    SHOWN = auto()


UNCLEAR = Evidence.TOO_FEW, Evidence.NONE, Evidence.MIXED
"""With these, what scored best may be luck."""


def evidence_of(summary: Summary) -> Evidence:
    if inseparable(summary):
        return Evidence.CONFOUNDED
    test, is_external = summary["permutation"], summary["scheme"] == "external"
    surely = beats_guessing(summary, summary["estimate"])
    if is_external and surely:  # The test subjects are evidence by themselves.
        return Evidence.SHOWN
    if not test:
        return Evidence.UNTESTED
    if test["smallest_p"] > LEVEL:
        return Evidence.TOO_FEW if test["complete"] else Evidence.UNTESTED
    if summary["p_value"] > LEVEL:
        return Evidence.MIXED if surely else Evidence.NONE
    if is_external and surely is False:
        return Evidence.UNCONFIRMED
    is_no_better = beats_guessing(summary, summary["estimate"], "value") is False
    return Evidence.MIXED if is_no_better else Evidence.SHOWN


def beats_guessing(summary: Summary, score: Summary | None, end: str = "") -> bool | None:
    """Return whether a score's whole interval, or its `end`, is better than guessing, if known."""
    is_higher, guess = summary["higher_is_better"], _guess(summary)
    value = score[end or ("low" if is_higher else "high")] if score else None
    if value is None or guess is None:
        return None
    return bool(value > guess if is_higher else value < guess)


def answer(summary: Summary, terms: Terms) -> Answer:
    evidence = evidence_of(summary)
    if evidence is Evidence.CONFOUNDED:
        where = "" if summary["acquisition"]["status"] == "inseparable" else " for the test set"
        detail = (
            f"The {_groups(summary)} were not measured alike, so biology cannot be told apart from "
            "the way of measuring. There is no score to quote."
        )
        return Answer(QUESTION, f"No answer is possible{where}", detail, "warning")
    tones: dict[Evidence, Tone] = {Evidence.SHOWN: "good", Evidence.TOO_FEW: "warning"}
    included = ""
    if summary["reference"] and evidence is Evidence.SHOWN:
        names = side_names(summary["reference"])
        included = (
            f"This score is for the best use of {names['reference']} and {names['others']}, not "
            f"for {names['others']} alone."
        )
    detail = sentences(
        _score(summary), _chance(summary), _doubt(summary, evidence), _risks(summary), included
    )
    return Answer(
        QUESTION, _verdict(summary, terms, evidence), detail, tones.get(evidence, "plain")
    )


def _groups(summary: Summary) -> str:
    return "groups" if summary["classes"] else "subjects with different outcomes"


def _verdict(summary: Summary, terms: Terms, evidence: Evidence) -> str:
    source, aim = terms.source, _aim(summary)
    return {
        Evidence.SHOWN: f"{source} {aim} better than chance",
        Evidence.NONE: f"There is no evidence that {source.lower()} {aim}",
        Evidence.MIXED: f"It is unclear whether {source.lower()} {aim}",
        Evidence.UNCONFIRMED: "The test set does not confirm what the training subjects show",
        Evidence.TOO_FEW: f"There are too few subjects to show that {source.lower()} {aim}",
        Evidence.UNTESTED: f"It was not tested whether {source.lower()} {aim} better than chance",
    }[evidence]


def _aim(summary: Summary) -> str:
    """Say what the models try to do, as a verb with its object."""
    classes = list(summary["classes"])
    if summary["events"] is not None:
        return "predict the risk of the event"
    if len(classes) <= 2 and all(map(is_bare, classes)):
        return f"predict {outcome_name(summary) or 'the outcome'}"
    if len(classes) == 2:
        is_first = summary["positive"] == classes[0]
        return "tell {} from {}".format(*(classes if is_first else classes[::-1]))
    if summary["ordered"]:
        return f"put the {len(classes)} stages in order"
    return f"tell the {len(classes):,} classes apart"


def _guess(summary: Summary) -> float | None:
    return scale[0] if (scale := fixed_scale(summary)) else honest_chance(summary)


def _score(summary: Summary) -> str:
    estimate = summary["estimate"]
    if not estimate or estimate["value"] is None:
        return "This run has no score for new subjects, so none of its scores is fit to quote."
    value, low, high = (number(estimate[key]) for key in ("value", "low", "high"))
    score = f"{metric_name(summary['metric'])} {value}"
    if None not in (estimate["low"], estimate["high"]):
        score += f" (95% interval {low} to {high})"
    who = "subjects that the model had not seen"
    if summary["scheme"] == "external":
        who = f"the {counted(summary['test_subjects'], 'test subject')}"
    if scale := fixed_scale(summary):
        reading = f"Guessing gives {scale[0]:g}, and {scale[1]:g} is perfect."
    else:
        guess = (
            "" if (chance := _guess(summary)) is None else f", and guessing gives {number(chance)}"
        )
        reading = f"{'Higher' if summary['higher_is_better'] else 'Lower'} is better{guess}."
    return sentences(
        f"The honest score, on {who}, is {score}.", metric_meaning(summary["metric"]), reading
    )


def _chance(summary: Summary) -> str:
    if not (test := summary["permutation"]):
        return ""
    if test["smallest_p"] > LEVEL:
        cause = "these subjects" if test["complete"] else "so few shuffles of the labels"
        return f"With {cause}, p cannot fall below {test['smallest_p']:.2g}."
    where = " in the training subjects" if summary["scheme"] == "external" else ""
    often = "rarely does" if summary["p_value"] <= LEVEL else "could do"
    return f"Chance alone {often} as well{where} ({p_equals(summary['p_value'])})."


def _doubt(summary: Summary, evidence: Evidence) -> str:
    """Say what the verdict leaves open."""
    if evidence is Evidence.NONE:
        return "That does not rule out an effect that is too weak for this cohort to show."
    if evidence is Evidence.MIXED:
        if summary["p_value"] > LEVEL:
            return "So the score may be luck, although its interval excludes guessing."
        return "Yet the model does no better than guessing on new subjects."
    is_open = evidence in (Evidence.SHOWN, Evidence.UNCONFIRMED)
    if is_open and beats_guessing(summary, summary["estimate"]) is False:
        return "But the score's interval includes guessing."
    if is_open and len(summary["classes"]) > 2:
        return "Some classes may still be confused with each other."
    return ""


def _risks(summary: Summary) -> str:
    ratio = summary["hazard_ratios"] and summary["hazard_ratios"]["groups"]
    if not ratio or ratio["value"] is None:
        return ""
    return f"The hazard ratio of high against low predicted risk is {hazard_ratio(ratio)}."
