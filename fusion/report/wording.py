"""Puts a run's summary into plain words, for the terminal, the report and `repr`."""

import re
from collections.abc import Iterable, Mapping
from math import isinf

from fusion.errors import InputError, listed
from fusion.evaluation.added_value import LEVEL
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.outcomes.classes import describe_counts
from fusion.interfaces import Metric
from fusion.registry import create
from fusion.report.numbers import Summary as Summary
from fusion.report.numbers import counted as counted
from fusion.report.numbers import interval as interval
from fusion.report.numbers import metric_name as metric_name
from fusion.report.numbers import number as number
from fusion.report.numbers import places_for as places_for
from fusion.report.sections import acquisition, added_value
from fusion.report.survival import wording as survival
from fusion.report.terms import GENERAL, Terms
from fusion.spelling import capitalise

counts = describe_counts
_ROUTINE = re.compile(
    r".* was joined by .*: [\d,]+ subjects? matched\."
    r"|In the view .*, these are categories: .*"
    r"|[\d,]+ rows were averaged into one for each \w+ before fitting\."
)


def outcome_name(summary: Summary) -> str:
    """Name the label's column, or those of the duration and the event."""
    return ", with the event in ".join(summary["outcome_columns"])


def is_bare(name: str) -> bool:
    """Return whether a class's name, such as "yes" or "1", says nothing without its column's."""
    return not name[:1].isalpha() or name.casefold() in ("yes", "no", "y", "n", "true", "false")


def about(summary: Summary, terms: Terms) -> list[tuple[str, str]]:
    """Say what was studied."""
    plain = [view for view in summary["views"] if view not in terms.derived]
    derived = [view for view in summary["views"] if view in terms.derived]
    fused = [view for view in derived if view in summary["fused_views"]]
    kinds = {
        "": plain,
        " (of the measured regions)": [view for view in derived if view not in fused],
        " (from several channels)": fused,
    }
    views = "; ".join(listed(each, 8) + kind for kind, each in kinds.items() if each)
    found = [
        ("Outcome", outcome_name(summary)),
        ("Cohort", _cohort(summary, terms)),
        (capitalise(terms.views), views),
    ]
    return [each for each in found if each[1]]


def details(summary: Summary, terms: Terms = GENERAL) -> list[tuple[str, str]]:
    """Return a run's findings in the words of the methods, each under its topic."""
    best, metric, terms = summary["best"], metric_name(summary["metric"]), terms.ranked
    found = [("Best", _best(summary, terms))]
    if summary["estimate"]:
        scored = "test" if summary["scheme"] == "external" else "held-out"
        scored += f" subjects{acquisition.within(summary, 'scored_within', terms)}"
        found += [
            ("Honest score", f"{metric} {interval(summary['estimate'])} on {scored}"),
            ("Blend", f"{metric} {interval(summary['blend'])}, averaging the best candidates"),
        ]
    if summary["hazard_ratios"]:
        found.append(("Risk groups", survival.answer(summary)))
    if len(summary["views"]) == 2 and summary["differences"]:
        found.append((f"{capitalise(terms.view)} against {terms.view}", _compare_two(summary)))
    if summary["fusion_gain"]:
        found.append(("Fusion", _fusion(summary, terms)))
    if summary["added_value"] and not summary["reference"]:
        found.append(("What adds", added_value.what_adds(summary, terms)))
    if summary["permutation"]:
        found.append(("Better than chance", _chance(summary, terms)))
    # Without a signal, any set is as good as the best, which is no reason to drop the others.
    may_be_luck = (summary["p_value"] or 0) > LEVEL
    if summary["smallest_sufficient"]["views"] != best["views"] and not may_be_luck:
        found.append((f"Fewest {terms.views}", added_value.fewest_views(summary, terms)))
    return found


def procedure(summary: Summary) -> str:
    """Say which candidates were tried, and on which splits."""
    splits, repeats = summary["splits"], summary["repeats"]
    folds = f"{splits // repeats}-fold cross-validation by subject"
    folds += f", repeated {repeats} times" if repeats > 1 else ""
    scheme = {
        "kfold": folds,
        "holdout": f"{splits} hold-outs of a quarter of the subjects",
        "leave-one-subject-out": "leaving out one subject at a time",
        "leave-one-site-out": f"leaving out each of {splits} sites",
        "external": f"{folds}, without the {summary['test_subjects']} test subjects",
    }[summary["scheme"]]
    search = {
        "exhaustive": "every subset of the views",
        "together": "each view alone, and all together",
        "forward": "greedy forward search",
        "backward": "greedy backward search",
    }[summary["search"]]
    search = search if len(summary["views"]) > 1 else "of the one view"
    return (
        f"{counted(summary['candidates'], 'candidate')} ({search}), scored per {summary['level']} "
        f"by {scheme}. Intervals are approximate 95% intervals."
    )


def is_routine(note: str) -> bool:
    """Return whether a note only records how the data were read, and warns of nothing."""
    return bool(_ROUTINE.fullmatch(note))


def cautions(summary: Summary, terms: Terms = GENERAL) -> list[str]:
    """List what a reader should know before trusting the answers."""
    found = [note for note in summary["notes"] if not is_routine(note)]
    found += [
        f"Whether {each['view']} is missing is linked to the outcome (missing in "
        f"{counts(each['subjects'])} subjects), so a model can score from the gap alone."
        for each in summary["missing"]
        if each["follows_label"] and not (summary["acquisition"] or {}).get("causes")
    ]
    if (test := summary["permutation"]) and not test["covers_best"] and summary["p_value"] > LEVEL:
        found.append(
            "For speed, the p-value was not computed with the model that scored best, so it may "
            "miss a signal that only that model finds. The setting refit_permutations tests it too."
        )
    sites = summary["sites"]
    is_pooled = sites and summary["estimate"] and not acquisition.within(summary, "scored_within")
    if is_pooled and (score := sites["within_site"]) is not None:
        found.append(
            f"{metric_name(summary['metric'])} within one {terms.site} is {number(score)}."
        )
    elif is_pooled:
        found.append(
            f"No {terms.site} holds two different labels: the score may come from the "
            f"{terms.site} alone."
        )
    if excluded := summary["excluded"]:
        first = excluded[0]
        what = f"{first['view']} of {first['sample']}" if first["view"] else first["sample"]
        more = len(excluded) - 1
        others = f" The report lists {more:,} more under Exclusions." if more else ""
        found.append(f"{what} was left out: {first['reason']}.{others}")
    return found


def method(candidate: Summary) -> str:
    """Name the model, the strategy and the feature set of a candidate."""
    # After "on the top 8 by anova", "and late" would read as a second selector.
    fused, source = (", fused by", ", from") if " by " in candidate["model"] else (" and", " on")
    strategy = f"{fused} {candidate['strategy']}" if len(candidate["views"]) > 1 else ""
    features = "" if (name := candidate["features"]) == "default" else f"{source} {name} features"
    return f"{candidate['model']}{strategy}{features}"


def chance_of(summary: Summary) -> float | None:
    """Return what guessing scores, where the run worked it out."""
    return summary["contributions"]["chance"] if summary["contributions"] else None


def fixed_scale(summary: Summary) -> tuple[float, float] | None:
    """Return the scores of guessing and of perfection, if the installed metric states both."""
    try:
        metric = create(Metric, summary["metric"])
    except InputError:
        return None
    perfect = metric.limits[metric.higher_is_better]
    return None if metric.chance is None or isinf(perfect) else (metric.chance, perfect)


def honest_chance(summary: Summary) -> float | None:
    """Return what guessing scores on the subjects behind the estimate, if that is known.

    Guessing is scored without an external test set, whose labels may be spread differently.
    """
    elsewhere = summary["scheme"] == "external" and fixed_scale(summary) is None
    return None if elsewhere else chance_of(summary)


def _best(summary: Summary, terms: Terms) -> str:
    taken = (
        ". They score almost alike, and the saved model takes the first" if summary["tied"] else ""
    )
    taken = ". The saved model takes them all" if summary["kept_all_views"] else taken
    return f"{added_value.best_sets(summary, terms)}{taken}, with {method(summary['best'])}"


def _cohort(summary: Summary, terms: Terms) -> str:
    text = counted(summary["subjects"], "subject")
    if summary["samples"] > summary["subjects"]:
        text += f", {counted(summary['samples'], 'sample')}"
    if summary["rows"] > summary["samples"]:
        text += f", {summary['rows']:,} {terms.rows}"
        text += " (parts of images)" if terms.only_images and terms.rows == GENERAL.rows else ""
    # Where samples are scored, a subject may have several classes, so counts would mislead.
    sizes = summary["classes"] if summary["level"] == "subject" else None
    if summary["events"] is not None:
        sizes = {"events": summary["events"]}
    return f"{text}; {stored_outcome(summary).describe(sizes)}"


def _fusion(summary: Summary, terms: Terms) -> str:
    verdict = summary["fusion_verdict"].capitalize()
    if (lead := added_value.lead_of_fused_view(summary)) and (lead["low"] or 0) > 0:
        beyond = summary["fusion_verdict"].replace("helps", "it helps too")
        verdict = f"Helps within {lead['views'][0]}. Beyond that, {beyond}"
    gain = interval(summary["fusion_gain"], signed=True)
    text = f"{verdict}: {gain} over the best single {terms.view}{_direction_note(summary)}"
    if summary["useful_gain"] is None:  # Release 0.2.0 judged by the interval alone.
        return text
    return f"{text}. {added_value.explain_verdict(summary, terms)}"


def _compare_two(summary: Summary) -> str:
    (difference,) = summary["differences"]
    first, second = difference["views"]
    verdict = f"{first} is better" if (difference["low"] or 0) > 1e-12 else "No clear difference"
    if summary["tied"] is not None and not round(difference["value"] or 0, 9):
        verdict = "A tie"
    gain = interval(difference, signed=True)
    return f"{verdict}: {gain} for {first} over {second}{_direction_note(summary)}"


def _direction_note(summary: Summary) -> str:
    metric = metric_name(summary["metric"])
    return "" if summary["higher_is_better"] else f" (a gain is a fall in {metric})"


def _chance(summary: Summary, terms: Terms) -> str:
    p_value, test = summary["p_value"], summary["permutation"]
    verdict = "Yes" if p_value <= LEVEL else "No evidence"
    tried = f"{test['labellings'] - 1} permutations"
    if test["complete"]:
        tried = f"all {test['labellings']} labellings; at best {test['smallest_p']:.2g}"
    where = " of the training subjects" if summary["scheme"] == "external" else ""
    where += acquisition.within(summary, "shuffled_within", terms)
    text = f"{verdict}: {added_value.p_equals(p_value)} ({tried}{where})"
    if test["covers_best"]:
        return text
    covered = listed(test["models"])
    covered += f" with {listed(test['strategies'])}" if len(summary["views"]) > 1 else ""
    covered += ", without a selector" if summary["selection"] and not test["refitted"] else ""
    return (
        f"{text}. It covers {covered}, and the best candidate is not among them. So it tests "
        "whether the features carry a signal. Refit the permutations to test that candidate too."
    )


def gap_notes(excluded: Iterable[Mapping[str, str]]) -> list[str]:
    """Say which samples lack which views, and why. Views with equal gaps share a note."""
    samples: dict[tuple[str, str], list[str]] = {}
    for each in excluded:
        samples.setdefault((each["view"], each["reason"]), []).append(each["sample"])
    gaps: dict[tuple[tuple[str, ...], str, bool], list[str]] = {}
    for (view, reason), names in samples.items():
        gaps.setdefault((tuple(names), reason, bool(view)), []).append(view)
    notes = []
    for (who, reason, partly), views in gaps.items():
        lack = f"{listed(views)} {'are' if len(views) > 1 else 'is'} missing for"
        notes.append(f"{lack if partly else 'Left out'} {listed(who, 5)}: {reason}.")
    return notes
