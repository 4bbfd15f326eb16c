"""Says whether the features beat the simple measures, for the headline and for the methods."""

from collections.abc import Iterator

from fusion.errors import listed
from fusion.report.numbers import Summary, interval, metric_name, number

ANSWERS = {
    "beaten": "Yes",
    "not beaten": "No",
    "this cohort cannot tell": "This cohort cannot tell",
}
_COMPARISONS = {
    "beaten": "beat",
    "not beaten": "are no better than",
    "this cohort cannot tell": "cannot be told from",
}


def compare_with_simple(summary: Summary) -> str:
    """Say how the features compare with the simple measures, and name the one that leads."""
    simple, metric = summary["simple"], metric_name(summary["metric"])
    leader = next(each for each in simple["measures"] if each["name"] == simple["leader"])
    score = f"{metric} {interval(simple)}"
    if interval(leader) == interval(simple):
        rival = f"{leader['name']} alone, which scores {score}"
    else:
        rival = f"the simple measures, led by {leader['name']}, which score {score}"
    if verdict := simple["verdict"]:
        gain = interval(simple["gain"], signed=True)
        text = f"The features {_COMPARISONS[verdict]} {rival}. The features' gain is {gain}."
    else:
        text = f"The features have no estimate to set against {rival}."
    if tied := [e["name"] for e in simple["measures"] if e is not leader and _ties(e, leader)]:
        text += f" There is a tie between {leader['name']} and {listed(tied, 3)}."
    warned = (each for each in simple["measures"] if each["caution"])
    return " ".join([text, *(f"A caution on {each['name']}: {each['caution']}" for each in warned)])


def _ties(first: Summary, second: Summary) -> bool:
    return number(first["value"]) == number(second["value"])


def describe_simple_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods that describe the simple measures."""
    names = sorted(each["name"] for each in summary["simple"]["measures"])
    which = "; ".join(names)
    if len(names) > 12:
        which = "region size, mean and peak intensity and the share of signal in each channel"
    yield (
        f"As a control, each simple measure that varied ({which}) was averaged for each "
        f"{summary['level']} and scored alone on the same splits, by least squares after robust "
        f"scaling{', with slopes fitted within sites' if summary['sites'] else ''}."
    )
    compared = ", and the estimate was compared with that choice" if summary["estimate"] else ""
    yield f"In each split, the training subjects chose one of these measures{compared}."
