"""Puts the measures of information into plain words."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any, NamedTuple

from fusion.analysis.information.comparisons import Comparison
from fusion.analysis.information.measures import Content
from fusion.errors import listed
from fusion.report.sections.added_value import join_names
from fusion.report.wording import metric_name

CAUTION = (
    "These measures count independent variation, useful or not: noise raises them most of all. "
    "Only labels can show that what a view adds matters."
)
NEAR_COPY = 0.9
UNLIKE = 0.5
NEAR_NOISE = 0.98
POOR_FIT = 0.05
_ADDS = "brings something new"
Row = Mapping[Any, Any]


def number(value: float, signed: bool = False) -> str:
    if isnan(value):
        return "n/a"
    digits = ",.0f" if abs(value) >= 100 else ".3g"
    return format(value + 0.0, f"+{digits}" if signed else digits)


def interval(row: Row, column: str, signed: bool = False) -> str:
    value, low, high = (row.get(column + end, float("nan")) for end in ("", "_low", "_high"))
    ends = "" if isnan(low) else f" ({number(low, signed)} to {number(high, signed)})"
    return number(value, signed) + ends


def unmeasured_notes(comparisons: Sequence[Comparison]) -> list[str]:
    return [
        f"{each.name}: {each.extractor} has no features of {listed(each.unmeasured)}, and goes "
        "without. A network sees a colour picture whole, unless its `channels` are separate."
        for each in comparisons
        if each.unmeasured
    ]


def fit_notes(contents: Mapping[tuple[str, str], Content], metrics: Sequence[str]) -> list[str]:
    notes = []
    for metric in metrics:
        errors = ((name, each.table.get(f"{metric}_rmse")) for (_, name), each in contents.items())
        if poor := {name: 0 for name, each in errors if each is not None and each.max() > POOR_FIT}:
            by = "" if "table" in poor else f" by {listed(poor)}"
            notes.append(
                f"The curve of {metric} misses some cumulative variances{by} by more than "
                f"{POOR_FIT:.0%} (root mean square). Prefer the other measures there."
            )
    return notes


class Finding(NamedTuple):
    """What one extractor's features say in one comparison."""

    extractor: str
    plain: str
    """The answer without its numbers."""
    text: str
    """The answer with its numbers."""
    pairs: list[Row]
    """The table's rows that add one view to the richest."""


def findings(contents: Mapping[tuple[str, str], Content], metric: str) -> dict[str, list[Finding]]:
    """Return the findings of each comparison, one for each extractor."""
    found: dict[str, list[Finding]] = {}
    for (name, extractor), content in contents.items():
        found.setdefault(name, []).append(_find(extractor, content, metric))
    return found


def answers(contents: Mapping[tuple[str, str], Content], metric: str) -> dict[str, list[str]]:
    """Return the findings of each comparison, as a few sentences for each extractor."""
    return {name: [f.text for f in each] for name, each in findings(contents, metric).items()}


def headline(found: Sequence[Finding], metric: str) -> str:
    """Say in a few words whether the other views of a comparison add to the richest."""
    adds = [_verdict(row, metric) == _ADDS for each in found for row in each.pairs]
    if not adds:
        return "No pair of views was compared"
    if all(adds):
        return "No single view shows everything"
    return f"{'Some views add' if any(adds) else 'No view clearly adds'} to the richest one"


def noise_gain(row: Row, metric: str) -> float:
    """Return the gain that pure noise would bring in place of the added view, if that is known."""
    return float(row.get(f"{metric}_noise", float("nan")) - row[metric] + row[f"{metric}_gain"])


def _find(extractor: str, content: Content, metric: str) -> Finding:
    rows = content.table.to_dict("records")
    singles, whole = [row for row in rows if not row["base"]], rows[-1]
    best = max(singles, key=lambda row: (not isnan(row[metric]), row[metric]))
    start = "" if extractor == "table" else f"By {extractor}: "
    if len(singles) == 1:
        only = f"{start}{best['views']} is the only view, with {metric} {interval(best, metric)}."
        return Finding(extractor, only, only, [])
    # Compare each view with the richest, where the table has that pair.
    pairs: list[Row] = [row for row in rows if row["base"] == best["views"]]
    score = number(best[metric])
    tied = [row["views"] for row in singles if row is not best and number(row[metric]) == score]
    rank = f"ties with {listed(tied)} as" if tied else "is"
    richest = f"{start}{best['views']} {rank} the richest alone"
    by_verdict: dict[str, list[str]] = {}
    for row in pairs:
        by_verdict.setdefault(_verdict(row, metric), []).append(row["added"])
    plain = [f"{richest}."]
    plain += [f"Adding {join_names(names, 'or')} {does}." for does, names in by_verdict.items()]
    text = [f"{richest} ({metric} {score})."]
    text += [f"Adding {r['added']} {_verdict(r, metric)} ({_figures(r, metric)})." for r in pairs]
    if len(singles) > 2:
        text.append(f"All {len(singles)} together reach {number(whole[metric])}.")
    flat = [
        f"{row['views']} is as flat as pure noise, and may be only that."
        for row in singles
        if row["features"] > 2 and row[metric] >= NEAR_NOISE * row.get(f"{metric}_noise", -1) > 0
    ]
    return Finding(extractor, " ".join(plain + flat), " ".join(text + flat), pairs)


def _verdict(row: Row, metric: str) -> str:
    gain, low = row[f"{metric}_gain"], row[f"{metric}_gain_low"]
    if row["cka"] >= NEAR_COPY:
        return "largely repeats it"
    if gain > 0 and not low <= 0:
        return _ADDS if low > 0 else "seems to bring something new"
    if gain < 0 and row["cka"] < UNLIKE:
        return "brings something different, but too simple to raise the score"
    return "brings nothing clear"


def _figures(row: Row, metric: str) -> str:
    figures = f"gain {row[f'{metric}_gain']:+z.2f}"
    if f"{metric}_noise" in row:
        figures += f", where pure noise would give {noise_gain(row, metric):+z.2f}"
    figures += f"; overlap {max(row['cka'], 0):.0%}"
    if not isnan(row.get("score_gain", float("nan"))):
        figures += f"; {metric_name(row['score_metric'])} gain {row['score_gain']:+.2f}"
        if not abs(row["score_gain"]) > (row["score_high"] - row["score_low"]) / 2:
            figures += ", which is within the score's margin of error"
    return figures
