"""Words for the simple measures, in their section and in the methods."""

from collections.abc import Iterable, Iterator

from fusion.errors import listed
from fusion.report.numbers import Summary, number


def describe_ties(summary: Summary) -> str:
    """Name the simple measures that score as well as the leading one, if any do."""
    simple = summary["simple"]
    leader = next(each for each in simple["measures"] if each["name"] == simple["leader"])
    tied = [e["name"] for e in simple["measures"] if e is not leader and ties(e, leader)]
    return f"There is a tie between {leader['name']} and {listed(tied, 3)}." if tied else ""


def describe_cautions(measures: Iterable[Summary]) -> list[str]:
    """Give each of these measures' cautions once, under the first measure that has it."""
    named: dict[str, str] = {}
    for each in measures:
        named.setdefault(each["caution"], each["name"])
    return [f"A caution on measures like {name}: {text}" for text, name in named.items() if text]


def ties(first: Summary, second: Summary) -> bool:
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
