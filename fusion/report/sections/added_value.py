"""Words for the verdict on fusion, for what each view adds, and for sets of views that tie."""

from collections.abc import Iterator, Sequence

from fusion.evaluation.added_value import LEVEL
from fusion.report.numbers import Summary, interval, metric_name, number, places_for
from fusion.report.terms import GENERAL, Terms, plural
from fusion.spelling import capitalise

MOST_NAMED = 5

RESTS_ON_TEST = (
    "That range includes 0, so the gain may be slight or none. The answer rests on a more "
    "sensitive test, which"
)


def p_text(p_value: float) -> str:
    """Write a p-value so that rounding never moves it across the level."""
    if p_value < 0.001:
        return "< 0.001"
    rounded = f"{p_value:.2g}"
    return f"{p_value:.4g}" if p_value > LEVEL >= float(rounded) else rounded


def is_shown(claim: Summary) -> bool:
    return bool(claim["corrected"] <= LEVEL)


def what_adds(summary: Summary, terms: Terms = GENERAL) -> str:
    """Say which views are shown to add to which, after correction for the number of claims."""
    test = summary["added_value"]
    text = _claims(test, terms)
    if summary["scheme"] == "external":
        text += " This tests the training subjects only."
    if (summary["p_value"] or 0) > LEVEL and any(is_shown(r["others_add"]) for r in test["views"]):
        text += " The test needs no model, and there is no evidence that the models can use this."
    return text


def _claims(test: Summary, terms: Terms) -> str:
    rows = test["views"]
    if test["smallest_p"] > LEVEL:
        return f"Too few subjects to show it: p cannot fall below {test['smallest_p']:.2g}."
    improved = [row for row in rows if is_shown(row["others_add"])]
    others = [row["view"] for row in rows if row not in improved]
    if not improved:
        return f"There is no evidence that any {terms.view} adds to another."
    if len(rows) == 2:
        claims = [
            f"{row['view']} adds to {other['view']} ({p_equals(row['adds']['corrected'])})"
            for row, other in (rows, rows[::-1])
            if other in improved
        ]
        claims += [f"there is no evidence that {improved[0]['view']} adds to {v}" for v in others]
        return "; ".join(claims) + "."
    adding = [
        f"{r['view']} ({p_equals(r['adds']['corrected'])})" for r in rows if is_shown(r["adds"])
    ]
    first = f"There is no evidence that any one {terms.view} adds to all the rest."
    if adding:
        holds = "each hold" if len(adding) > 1 else "holds"
        first = f"{join_names(adding, noun=terms.view)} {holds} information that the rest lack."
    if not others:
        return f"{first} No {terms.view} holds all the information by itself."
    names = join_names([row["view"] for row in improved], "or", noun=terms.view)
    rest = join_names(others, "or", noun=terms.view)
    return (
        f"{first} Using only {names} loses information, but there is no evidence that using only "
        f"{rest} does."
    )


def explain_verdict(summary: Summary, terms: Terms) -> str:
    """Say how the direct test and the gain's interval lead to the verdict."""
    fusing = _leading_fusion(summary)
    enough = "Nothing further is needed" if fusing else f"One {terms.view} is enough"
    return fusing + _reasons_for_verdict(summary, enough, terms)


def lead_of_fused_view(summary: Summary) -> Summary | None:
    """If the best single view is made of several channels, return its gain over a plain one."""
    fused, pairs = summary["fused_views"], summary["differences"] or []
    if not pairs or (leader := pairs[0]["views"][0]) not in fused:
        return None
    return next((p for p in pairs if p["views"][0] == leader and p["views"][1] not in fused), None)


def _leading_fusion(summary: Summary) -> str:
    """Say so if the best single view is itself made of several channels, and what that gains."""
    fused, pairs = summary["fused_views"], summary["differences"] or []
    if not pairs or (leader := pairs[0]["views"][0]) not in fused:
        return ""
    lead = lead_of_fused_view(summary)
    gains = f", and gains {interval(lead, signed=True)} over {lead['views'][1]}" if lead else ""
    return f"The best of them, {leader}, itself fuses {join_names(fused[leader])}{gains}. "


def _reasons_for_verdict(summary: Summary, enough: str, terms: Terms) -> str:
    gain, test, verdict = (summary[key] for key in ("fusion_gain", "added_value", "fusion_verdict"))
    shown = test is not None and test["p_value"] <= LEVEL
    adds = f"no single {terms.view} holds all the information"
    adds += f" ({p_equals(test['p_value'])})" if shown else ""
    most = gain_text(gain["high"])
    if verdict == "helps":
        which = RESTS_ON_TEST if _low(gain) <= 0 else "A direct test"
        text = f"{which} finds that {adds}." if shown else "The test subjects show the gain."
        if len(first := summary["best"]["views"]) == 1:
            text += f" Yet the top candidate, which the predictor takes, is {first[0]} alone."
        return text
    if verdict == "no useful gain":
        useful = f"a gain of {gain_text(summary['useful_gain'])} or more is ruled out"
        return f"{capitalise(adds)}, but {useful}." if shown else f"{enough}: {useful}."
    possible = f"of up to {most} remains possible" if gain["high"] is not None else "is possible"
    if shown:
        return f"{capitalise(adds)}, but fusion has not raised the score. A gain {possible}."
    tested = f" ({p_equals(test['p_value'])})" if test else ""
    return f"There is no evidence of a gain{tested}, but a true gain {possible}."


def best_sets(summary: Summary, terms: Terms) -> str:
    """Name the best set of views, or the sets that tie."""
    if summary["kept_all_views"]:
        return f"No set of {terms.views} stands out"
    sets = [" + ".join(views) for views in [summary["best"]["views"], *(summary["tied"] or ())]]
    return sets[0] if len(sets) == 1 else f"A tie between {join_names(sets, most=3, noun='set')}"


def fewest_views(summary: Summary, terms: Terms) -> str:
    """Say whether the smallest set that scores near the best is shown to be enough."""
    fused = summary["fused_views"]
    views = " + ".join(
        f"{view} (made of {join_names(fused[view])})" if view in fused else view
        for view in summary["smallest_sufficient"]["views"]
    )
    near = f"{views}, within one standard error of the best"
    if not (fewer := summary["fewer_views"]):
        return near
    if fewer["enough"]:
        return f"{views} is enough: a useful gain from more {terms.views} is ruled out"
    most, metric = fewer["possible_gain"], metric_name(summary["metric"])
    more = (
        "" if most is None else f": more {terms.views} may gain up to {gain_text(most)} in {metric}"
    )
    return f"{near}, but it may not be enough{more}"


def describe_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods on the direct test and on the verdict."""
    if summary["added_value"]:
        training = " in the training subjects" if summary["scheme"] == "external" else ""
        yield (
            f"Whether each view added to the others, and they to it, was tested{training} by a "
            "kernel score test on normal scores. The given views' effect was fitted by restricted "
            "maximum likelihood, with clear single effects and any sites, acquisition groups and "
            "missing views unpenalised. The null distribution was that of flipping the signs of "
            "whole subjects' scores, and the claims were corrected by Hochberg's method."
        )
    if summary["fusion_gain"] and summary["useful_gain"] is not None:
        external = summary["scheme"] == "external"
        if summary["repeats"] > 1 and summary["scheme"] in ("kfold", "holdout"):
            yield (
                "Where splits held out fewer than ten units, the gain's interval was narrowed for "
                "the noise that repeats average out."
            )
        yield (
            f"Fusion was taken to help if the others added to every single view (p ≤ {LEVEL:g})"
            f"{' or the test set showed a gain' * external}, the estimated gain was positive, and "
            f"its interval reached {gain_text(summary['useful_gain'])}. If no test showed a gain, "
            "that interval was extended to 0."
        )


def _low(gain: Summary) -> float:
    return float(gain["low"] or 0)


def gain_text(value: float | None) -> str:
    return number(value, places=places_for([value], digits=1))


def p_equals(p_value: float) -> str:
    return f"p {'' if p_value < 0.001 else '= '}{p_text(p_value)}"


def join_names(
    names: Sequence[str], last: str = "and", most: int = MOST_NAMED, noun: str = "view"
) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} other {plural(noun)}"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]
