"""Answers "Which channels are needed?"."""

from fusion.evaluation.added_value import LEVEL
from fusion.report.numbers import Summary, better_or_worse, interval, metric_name, number
from fusion.report.opening.answer import Answer, sentences
from fusion.report.opening.finding import UNCLEAR, Evidence, evidence_of
from fusion.report.sections.added_value import (
    RESTS_ON_TEST,
    gain_text,
    is_shown,
    join_names,
    lead_of_fused_view,
    p_equals,
)
from fusion.report.terms import Terms
from fusion.report.wording import fixed_scale
from fusion.spelling import capitalise


def answer(summary: Summary, terms: Terms) -> Answer:
    return Answer(f"Which {terms.views} are needed?", *_judge(summary, terms.ranked))


def is_open(summary: Summary) -> bool:
    """Return whether more subjects would be needed to say if fusion helps."""
    verdicts = summary["fusion_verdict"], (summary["reference"] or {}).get("verdict")
    return "this cohort cannot tell" in verdicts


def _judge(summary: Summary, terms: Terms) -> tuple[str, str]:
    views, evidence = summary["views"], evidence_of(summary)
    best = " + ".join(summary["best"]["views"])
    if len(views) == 1:
        detail = f"There is no other {terms.view} to compare it with."
        return f"Only {views[0]} was analysed", sentences(
            detail, _made_of(summary, terms, views[0])
        )
    if evidence is Evidence.CONFOUNDED:
        return "This cannot be said", f"The top {terms.view} may just show the instrument best."
    if evidence in UNCLEAR:
        detail = f"Without a clear result, the ranking of the {terms.views} may be luck."
        return (
            f"There is no evidence for any one {terms.view}",
            f"{detail} Do not drop any on the strength of this run.",
        )
    if not summary["fusion_gain"]:
        detail = f"The top score is that of {best}, but the top of many scores is partly luck."
        return "Not tested", detail
    if summary["fusion_verdict"] == "helps":
        return _several(summary, terms)
    return _one(summary, terms)


def _gain(summary: Summary, terms: Terms) -> str:
    gain = better_or_worse(summary["fusion_gain"], "the best single one")
    return f"In {metric_name(summary['metric'])}, combined {terms.views} score {gain}."


def _several(summary: Summary, terms: Terms) -> tuple[str, str]:
    """Word a run in which fusion helps."""
    rows = summary["added_value"]["views"] if summary["added_value"] else []
    needed = [row["view"] for row in rows if is_shown(row["adds"])]
    needed = summary["views"] if len(summary["views"]) == 2 else needed
    rest = [view for view in summary["views"] if view not in needed]
    gain = _gain(summary, terms)
    if rows and _low(summary["fusion_gain"]) <= 0:
        gain += (
            f" {RESTS_ON_TEST} finds that no single one holds all the information "
            f"({p_equals(summary['added_value']['p_value'])})."
        )
    smallest = summary["smallest_sufficient"]["views"]
    fewest = ""
    if len(smallest) > 1 and set(smallest) != set(needed):
        fewest = f"One choice is {' + '.join(smallest)}, the smallest set that scores near the top."
    if len(needed) < 2:
        verdict, unclear = "More than one", "No particular one is shown to be essential."
        if needed:
            verdict = f"{needed[0]}, and at least one other"
            unclear = f"Only {needed[0]} is shown to be essential: others may replace each other."
        return verdict, sentences(gain, unclear if rows else "", fewest)
    each = "Each holds information that the others lack." if rest else ""
    if rest:
        each += f" That is not shown for {join_names(rest, 'or', noun=terms.view)}."
    names = join_names(needed, noun=terms.view)
    return f"{names} together", sentences(each, gain, fewest)


def _one(summary: Summary, terms: Terms) -> tuple[str, str]:
    """Word a run in which combining views is not shown to help."""
    gain, test = summary["fusion_gain"], summary["added_value"]
    is_ruled_out = summary["fusion_verdict"] == "no useful gain"
    if is_ruled_out:
        limit = f" of {gain_text(summary['useful_gain'])} or more" if summary["useful_gain"] else ""
        rest = f"a useful gain{limit} is ruled out"
    else:
        limit = "" if gain["high"] is None else f" of up to {gain_text(gain['high'])}"
        rest = f"there is no evidence of a gain, but a true gain{limit} remains possible"
    if (lead := lead_of_fused_view(summary)) and _low(lead) > 0:
        fused, plain = lead["views"]
        channels = join_names(summary["fused_views"][fused], noun="channel")
        detail = (
            f"The signal lies in how they go together: {fused} gains {interval(lead, signed=True)} "
            f"in {metric_name(summary['metric'])} over {plain} alone. From adding more to that, "
            f"{rest}."
        )
        return f"{channels} together, as {fused}", detail
    leaders = _leading_singles(summary)
    rows, unused = test["views"] if test else [], ""
    own = [row["view"] for row in rows if row["view"] in leaders and is_shown(row["adds"])]
    unique = f"{own[0]} holds information that the rest lack." if own else ""
    if test and test["p_value"] <= LEVEL:
        unused = f"The other {terms.views} do hold further information."
    detail = sentences(
        _made_of(summary, terms, leaders[0]),
        unique,
        _gain(summary, terms),
        f"{capitalise(rest)}.",
        unused,
    )
    if is_ruled_out:
        return f"{join_names(leaders, 'or', 3, terms.view)} alone is enough", detail
    scale, alone = fixed_scale(summary), (summary["alone"] or {}).get(leaders[0])
    if scale and alone and alone["value"] == scale[1]:
        detail = "Combining could not do better in these subjects, though it might in others."
        verdict = f"{leaders[0]} alone already scores perfectly"
        return verdict, sentences(_made_of(summary, terms, leaders[0]), detail)
    equals = list(dict.fromkeys([*leaders, *_scoring_like(summary, leaders[0])]))
    names = join_names(equals, most=3, noun=terms.view)
    best = "do about equally well" if len(equals) > 1 else f"is the best single {terms.view}"
    return f"{names} {best}; combining may or may not help", detail


def _leading_singles(summary: Summary) -> list[str]:
    """Return the best single view, and those that tie with it for the top score."""
    first = summary["best_by_size"][0]["views"][0]
    top = [
        each[0] for each in (summary["best"]["views"], *(summary["tied"] or ())) if len(each) == 1
    ]
    return top if first in top else [first]


def _scoring_like(summary: Summary, view: str) -> list[str]:
    """Return the views whose scores alone are printed the same as this view's."""
    shown = {name: number(each["value"]) for name, each in (summary["alone"] or {}).items() if each}
    return [name for name, score in shown.items() if score == shown.get(view)]


def _made_of(summary: Summary, terms: Terms, view: str) -> str:
    if channels := summary["fused_views"].get(view):
        return f"Measuring {view} takes {join_names(channels, noun='channel')} together."
    if view in terms.derived:
        return (
            f"{view} is not a channel: it is measured from masks or across channels. The run does "
            "not say which channels that takes, so keep them all."
        )
    return ""


def _low(gain: Summary) -> float:
    return float(gain["low"] or 0)
