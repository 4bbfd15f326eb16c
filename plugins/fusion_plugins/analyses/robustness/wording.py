"""The sentences on robustness: the answers, the notes and the methods."""

from collections.abc import Mapping
from typing import Any

from fusion.wording import capitalise

GOOD, EXCELLENT = 0.75, 0.9
"""The marks of Koo and Li 2016 (doi:10.1016/j.jcm.2016.02.012)."""
FORMS = {
    "ICC(1,1)": "one-way random effects, absolute agreement, single measurement",
    "ICC(2,1)": "two-way random effects, absolute agreement, single measurement",
    "ICC(3,1)": "two-way mixed effects, consistency, single measurement",
}

About = Mapping[str, Any]


def title(source: About) -> str:
    return f"{source['source']}, {source['group']}" if source["group"] else str(source["source"])


def answers(about: About) -> list[tuple[str, str]]:
    sentences = []
    for each in about["sources"]:
        name = capitalise(title(each))
        if not each["features"]:
            sentences.append(f"{name}: no feature has an ICC.")
            continue
        sentences.append(
            f"{name}: the median {each['form']} is {each['median']:.2f} in {each['subjects']:,} "
            f"subjects, and {each['good']:,} of {each['features']:,} features reach {GOOD}."
        )
    found = [("Are the features robust?", " ".join(sentences))]
    if moved := [each for each in about["predictions"] or () if each["icc"]["value"] is not None]:
        worst = min(moved, key=lambda each: each["icc"]["value"])
        text = f"{'Most under' if len(moved) > 1 else 'Under'} {worst['repeat']}: "
        text += f"the score's ICC is {worst['icc']['value']:.2f}"
        if worst["changed_calls"] is not None:
            text += f", and {worst['changed_calls']:.0%} of the calls change"
        found.append(("Do predictions move?", f"{text}."))
    return found


def _criterion(used: About) -> str:
    judged = "the lower end of the ICC's 95% interval" if used["lower_bound"] else "the ICC"
    return f"{judged} was below {used['min_icc']:g}"


def notes(about: About) -> list[str]:
    if not (used := about["filter"]):
        return []
    found = [
        f"The ICC filter left {each['view']} no feature in {each['empty_folds']} of "
        f"{used['folds']} folds{'' if each['kept'] else ', nor in the saved predictor'}. "
        "There it counts as a missing view."
        for each in used["views"]
        if each["empty_folds"] or not each["kept"]
    ]
    if used["folds_with_too_few"]:
        found.append(
            f"In {used['folds_with_too_few']} of {used['folds']} folds, too few training subjects "
            "had a repeat to judge features by it, so it dropped none there."
        )
    return found


def describe_filter(used: About) -> str:
    return (
        f"In every training fold, a feature was dropped if {_criterion(used)} in any source of "
        "repeats, among that fold's training subjects alone. Features without an ICC stayed."
    )


def methods(about: About) -> list[str]:
    found = [
        f"Robustness was measured for each feature as {each['form']} ({FORMS[each['form']]}) "
        f"between the original and the {title(each)} ({', '.join(each['repeats'])}), in "
        f"{each['samples']:,} samples of {each['subjects']:,} subjects."
        for each in about["sources"]
    ]
    found += dict.fromkeys(text for each in about["sources"] for text in each["methods"])
    found.append(
        "The ICC's 95% interval came from the F distribution (McGraw and Wong 1996, "
        "doi:10.1037/1082-989X.1.1.30), with degrees of freedom by the number of subjects; patches "
        "were first averaged in each sample."
    )
    if about["filter"]:
        found.append(describe_filter(about["filter"]))
    if about["predictions"]:
        found.append(
            "Repeats never trained a model. Each was predicted by the models that had held its "
            "subject out, and compared with their prediction of the original."
        )
    return found
