"""Puts the acquisition control into words."""

from collections.abc import Iterator

from fusion.analysis.confounding.mixes import MIX
from fusion.errors import listed
from fusion.report.numbers import Summary
from fusion.report.terms import GENERAL, Terms

MOST_NAMED = 3
UNIFORM = "No difference in how the data were acquired was found."
BATCH = "The column '{}' could be a batch."
FOLLOWS_LABEL = "It is linked to the outcome, so a score could come from the batch alone."
"""A note that starts with these two sentences changes the report's first answers."""
REMEDY = (
    "Image subjects in the same ways, whatever their label. If the difference is itself biology, "
    "name it with --ignore-acquisition."
)


def inseparable(summary: Summary) -> bool:
    """Return whether the label cannot be told from the acquisition, in training or in the test."""
    found = summary["acquisition"] or {}
    return "inseparable" in (found.get("status"), (found.get("test_set") or {}).get("status"))


def why_inseparable(found: Summary, is_test: bool = False, terms: Terms = GENERAL) -> str:
    """Say, for a run or for `check`, that the label and the acquisition go together."""
    start = "In the test set, the" if is_test else "The"
    return (
        f"{start} label goes with {causes(found, terms)}. Too few subjects with different labels "
        "were acquired alike, so any score could come from the acquisition alone."
    )


def causes(found: Summary, terms: Terms = GENERAL) -> str:
    """Name what follows the label, with each class's values of the first."""
    first = found["causes"][0]
    by_class = next(each["by_class"] for each in found["descriptors"] if each["name"] == first)
    values = "; ".join(f"{name}: {value}" for name, value in by_class.items())
    first, *others = map(terms.descriptor, found["causes"])
    shown = f"the {first} ({values})" if 0 < len(by_class) <= 4 else f"the {first}"
    return f"{shown}, and also the {listed(others, MOST_NAMED)}" if others else shown


def within(summary: Summary, key: str, terms: Terms = GENERAL) -> str:
    """Say among whom subjects were compared ("scored_within") or exchanged ("shuffled_within")."""
    names = (summary["acquisition"] or {}).get(key, [])
    if names == ["site"] or (not names and key == "shuffled_within" and summary["sites"]):
        return f" {terms.within_sites}"
    names = [terms.descriptor(name).replace(MIX, "acquisition") for name in names]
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
