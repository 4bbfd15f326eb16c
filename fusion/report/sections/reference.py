"""Words for whether the other views add to the reference."""

from collections.abc import Iterator

from fusion.evaluation.added_value import LEVEL
from fusion.evaluation.search.reference import SIDES
from fusion.report.numbers import Summary, counted, interval, metric_name
from fusion.report.sections.acquisition import inseparable
from fusion.report.sections.added_value import gain_text, is_shown, join_names, p_equals
from fusion.report.survival.wording import horizon_of
from fusion.spelling import capitalise

_DESPITE_ZERO = ". That range includes 0, but the test behind the p-value is more sensitive"


def side_names(found: Summary) -> dict[str, str]:
    """Name each of the three sides. The other views are "imaging" only if the run measured them."""
    others = "imaging" if found["imaging"] else join_names(found["other_views"])
    return dict(zip(SIDES, (join_names(found["views"]), others, "both"), strict=True))


def question(found: Summary) -> str:
    names = side_names(found)
    return f"{_verb(found, 'Does', 'Do')} {names['others']} add to {names['reference']}?"


def statement(found: Summary, verbs: tuple[str, str] = ("adds", "add")) -> str:
    """Say that the other views add to the reference. `verbs` are the singular and the plural."""
    names = side_names(found)
    others = "Imaging" if names["others"] == "imaging" else names["others"]
    return f"{others} {_verb(found, *verbs)} to {names['reference']}"


def event(summary: Summary) -> str | None:
    """Name the event whose probability the decision curves act on, if the outcome has one."""
    if summary["horizon"] is not None:
        return f"the event by {horizon_of(summary)}"
    return None if summary["positive"] is None else f"the class '{summary['positive']}'"


def is_asked(summary: Summary) -> bool:
    """Return whether the run names a reference, and can tell its label from the acquisition."""
    return bool(summary["reference"]) and not inseparable(summary)


def short_answer(found: Summary) -> str:
    """Answer the `question` in a few words."""
    if found["verdict"] == "no useful gain":
        return "No useful gain"
    if not _is_shown(found):
        return "No evidence of a gain"
    return (
        "It adds information, but the score has not risen usefully"
        if found["verdict"] not in ("helps", None)
        else "Yes"
    )


def with_scores(summary: Summary) -> str:
    """Give the `answer`, and then the three sides' scores."""
    found = summary["reference"]
    if not found["scores"]:
        return answer(summary)
    names, scores = side_names(found), found["scores"][summary["metric"]]
    first, second, both = (f"{interval(scores[side])} for {names[side]}" for side in SIDES)
    metric = capitalise(metric_name(summary["metric"]))
    return f"{answer(summary)} {metric} is {first} alone, {second} alone, and {both}."


def answer(summary: Summary) -> str:
    """Say whether the other views add to the reference, and by how much."""
    found = summary["reference"]
    text = f"{_claim(found)}{_size(summary)}.{_each_view(found)}"
    if _is_shown(found) and (summary["p_value"] or 0) > LEVEL:
        text += " The test needs no model, and there is no evidence that the models beat chance."
    if not _is_shown(found) and found["gain"] and (found["gain"]["low"] or 0) >= 0:
        text += _higher_score(summary)
    if count := found["left_out"]:
        reference = side_names(found)["reference"]
        text += f" The test leaves out {counted(count, 'subject')} with gaps in {reference}."
    return text


def describe_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods on the comparison with the reference."""
    if not is_asked(summary):
        return
    found = summary["reference"]
    reference, others = join_names(found["views"], most=99), join_names(found["other_views"])
    yield f"The reference was {reference}, and the added value of {others} was assessed against it."
    if found["scores"]:
        where = "test subjects" if summary["scheme"] == "external" else "splits"
        yield (
            "A candidate was chosen among the training subjects for the reference alone, for the "
            f"other views and for both, and the three were compared on the same {where}."
        )
    if found["p_value"] is not None:
        each = ", and for each view with Hochberg's correction" if len(found["adds"]) > 1 else ""
        yield f"Added information was tested by the same kernel score test{each}."
        yield (
            "Where the reference was given, stepwise regression also fitted steps, hinges and "
            "products of its features."
        )
        if summary["horizon"] is not None:
            yield "Those tests used the martingale residuals of a Cox model of the given views."
        if count := found["left_out"]:
            yield (
                f"They left out {counted(count, 'subject')} without a reference view, or without a "
                "reference feature that was related to both the outcome and the other views."
            )
    if found["scores"] and event(summary):
        yield (
            "Decision curves (Vickers and Elkin 2006) used held-out probabilities that were "
            "calibrated by cross-validation among the training subjects."
        )
        if summary["horizon"] is not None:
            yield (
                f"The risk of {event(summary)} among those above a threshold was estimated by the "
                "Kaplan-Meier method (Vickers et al. 2008)."
            )


def _is_shown(found: Summary) -> bool:
    return found["p_value"] is not None and found["p_value"] <= LEVEL


def _verb(found: Summary, singular: str, plural: str) -> str:
    return singular if found["imaging"] or len(found["other_views"]) == 1 else plural


def _claim(found: Summary) -> str:
    p_value, names = found["p_value"], side_names(found)
    adds = _verb(found, "adds", "add")
    claim = f"There is no evidence that {names['others']} {adds} to {names['reference']}"
    if p_value is None:
        return f"{claim} (too few comparable subjects for a test)"
    if found["smallest_p"] > LEVEL:
        return f"{claim} (too few subjects for a test)"
    if _is_shown(found):
        is_used = found["verdict"] in ("helps", None)
        verbs = ("adds", "add") if is_used else ("adds information", "add information")
        claim = statement(found, verbs)
    return f"{claim} ({p_equals(p_value)})"


def _size(summary: Summary) -> str:
    found, metric = summary["reference"], metric_name(summary["metric"])
    if not (gain := found["gain"]):
        return "; there is no honest score of the gain"
    sense = "" if summary["higher_is_better"] else ", counting a fall as a gain,"
    size = f"the gain in {metric}{sense} is {interval(gain, signed=True)}"
    if found["verdict"] == "helps":
        return f": {size}" + (_DESPITE_ZERO if (gain["low"] or 0) <= 0 else "")
    if found["verdict"] == "no useful gain":
        limit = f"a gain of {gain_text(found['useful_gain'])} or more is ruled out for these models"
        return f"{', but' if _is_shown(found) else ';'} {limit}. {capitalise(size)}"
    most = "" if gain["high"] is None else f" of up to {gain_text(gain['high'])}"
    unused = ", but the score has not risen" if _is_shown(found) else ""
    return f"{unused}; a gain{most} remains possible. {capitalise(size)}"


def _each_view(found: Summary) -> str:
    if len(found["adds"]) < 2 or not _is_shown(found):
        return ""
    adding = [f"{c['view']} ({p_equals(c['corrected'])})" for c in found["adds"] if is_shown(c)]
    if not adding:
        return " It is unclear which view the gain comes from."
    rest = [c["view"] for c in found["adds"] if not is_shown(c)]
    unproven = f", but none for {join_names(rest, 'or')}" if rest else ""
    return f" There is evidence of new information in {join_names(adding)}{unproven}."


def _higher_score(summary: Summary) -> str:
    found = summary["reference"]
    if found["verdict"] == "no useful gain" or found["gain"]["value"] <= 0:
        return ""
    who = "The test subjects show a gain, but a" if summary["scheme"] == "external" else "A"
    reference = side_names(found)["reference"]
    how = f"repeating {reference} in an easier form"
    if found["left_out"]:
        how += ", or from filling its gaps"
    return f" {who} better score can also come from {how}."
