"""Puts the acquisition control into words."""

from collections.abc import Iterator

from fusion.analysis.confounding.mixes import MIX
from fusion.errors import listed
from fusion.report.numbers import Summary, interval, metric_name, number

MOST_NAMED = 3
UNIFORM = "No difference in how the data were acquired was found."
REMEDY = (
    "Image subjects in the same ways, whatever their label. If the difference is itself biology, "
    "name it with --ignore-acquisition."
)


def answer(summary: Summary) -> str:
    """Say whether the acquisition follows the label, and what it scores alone."""
    found, metric = summary["acquisition"], metric_name(summary["metric"])
    test = found["test_set"]
    if found["causes"]:
        text = (
            f"The label follows {causes(found)}. The acquisition alone scores {metric} "
            f"{interval(found)}. The other figures are those of what the features add to it."
        )
    elif found["descriptors"]:
        names = listed((each["name"] for each in found["descriptors"]), 2)
        text = (
            f"It varies ({names}), but is not shown to follow the label. Alone it scores "
            f"{metric} {interval(found)}."
        )
    else:
        text = UNIFORM
    if test and test["causes"]:
        text += f" In the test set, the label follows {causes(test)}."
    if found["unadjusted"] is not None:
        across = (
            "across sites" if found["scored_within"] == ["site"] else "however they were measured"
        )
        text += f" Comparing subjects {across} would give {number(found['unadjusted'])}."
    return text


def inseparable(summary: Summary) -> str:
    """Return why the label cannot be told apart from the acquisition, or "" if it can."""
    found = summary["acquisition"] or {}
    if found.get("status") == "inseparable":
        return f"{why_inseparable(found)} So there is no p-value and no honest score. {REMEDY}"
    if (test := found.get("test_set")) and test["status"] == "inseparable":
        return f"{why_inseparable(test, is_test=True)} So the test set was not scored. {REMEDY}"
    return ""


def inseparable_headline(summary: Summary) -> tuple[str, str]:
    """Return the question that `inseparable` answers, and what that means for the pick."""
    if summary["acquisition"]["status"] != "inseparable":  # The test set had no part in the pick.
        return "Can the test set's label be told apart from its acquisition?", ""
    return (
        "Can the label be told apart from the acquisition?",
        " This pick may be the view that best shows the acquisition.",
    )


def why_inseparable(found: Summary, is_test: bool = False) -> str:
    """Say, for a run or for `check`, that the label and the acquisition go together."""
    start = "In the test set, the" if is_test else "The"
    return (
        f"{start} label goes with {causes(found)}. Too few subjects with different labels were "
        "acquired alike, so any score could come from the acquisition alone."
    )


def causes(found: Summary) -> str:
    """Name what follows the label, with each class's values of the first."""
    first, *others = found["causes"]
    by_class = next(each["by_class"] for each in found["descriptors"] if each["name"] == first)
    values = "; ".join(f"{name}: {value}" for name, value in by_class.items())
    shown = f"the {first} ({values})" if 0 < len(by_class) <= 4 else f"the {first}"
    return f"{shown}, and also the {listed(others, MOST_NAMED)}" if others else shown


def within(summary: Summary, key: str) -> str:
    """Say among whom subjects were compared ("scored_within") or exchanged ("shuffled_within")."""
    names = (summary["acquisition"] or {}).get(key, [])
    if names == ["site"] or (not names and key == "shuffled_within" and summary["sites"]):
        return " within sites"
    names = [name.replace(MIX, "acquisition") for name in names]
    return f" within groups of like {listed(names, MOST_NAMED)}" if names else ""


def describe_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods."""
    if not (found := summary["acquisition"]):
        return
    test = found["test_set"]
    yield from _describe_training(summary, "the training subjects" if test else "subjects")
    if test and test["causes"]:
        yield f"In the test set, the label followed the {listed(test['causes'], 12)}."
    if inseparable(summary):
        yield "Too few subjects with different labels were acquired alike to allow for that."
    if where := within(summary, "scored_within"):
        yield f"Candidates were picked and scored{where}."


def _describe_training(summary: Summary, who: str) -> Iterator[str]:
    found = summary["acquisition"]
    if found["status"] == "uniform":
        yield f"None of the known properties of the acquisition varied between {who}."
        return
    names = listed((each["name"] for each in found["descriptors"]), 12)
    yield (
        f"These properties of the acquisition varied, and were tested against the label by "
        f"permutation, corrected for their number: {names}."
    )
    if found["causes"]:
        yield f"The label followed the {listed(found['causes'], 12)}."
    if found["status"] == "adjusted":
        yield (
            "In each training fold, each acquisition group's shift of every feature was estimated "
            "by least squares, with the label's effect in the model and shrunk by empirical Bayes. "
            "The shifts were then exchanged among the training subjects, evenly over the labels. "
            "Held-out subjects and the permutation test did not use these shifts."
        )
