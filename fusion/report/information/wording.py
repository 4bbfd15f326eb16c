"""Puts the measures of information into plain words."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

from fusion.analysis.information.comparisons import Comparison
from fusion.analysis.information.measures import Content
from fusion.errors import listed
from fusion.report.wording import metric_name

CAUTION = (
    "These measures count independent variation, useful or not: noise raises them most of all. "
    "Only labels can show that what a view adds matters."
)
NEAR_COPY = 0.9
UNLIKE = 0.5
NEAR_NOISE = 0.98
POOR_FIT = 0.05


def number(value: float, signed: bool = False) -> str:
    if isnan(value):
        return "n/a"
    digits = ",.0f" if abs(value) >= 100 else ".3g"
    return format(value + 0.0, f"+{digits}" if signed else digits)


def interval(row: Mapping[Any, Any], column: str, signed: bool = False) -> str:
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


def answers(contents: Mapping[tuple[str, str], Content], metric: str) -> dict[str, list[str]]:
    """Return the findings of each comparison, as a few sentences for each extractor."""
    found: dict[str, list[str]] = {}
    for (name, extractor), content in contents.items():
        start = "" if extractor == "table" else f"By {extractor}: "
        found.setdefault(name, []).append(start + _answer(content, metric))
    return found


def _answer(content: Content, metric: str) -> str:
    rows = content.table.to_dict("records")
    singles, whole = [row for row in rows if not row["base"]], rows[-1]
    best = max(singles, key=lambda row: (not isnan(row[metric]), row[metric]))
    if len(singles) == 1:
        return f"{best['views']} is the only view, with {metric} {interval(best, metric)}."
    # Compare each view with the richest, where the table has that pair.
    pairs = [row for row in rows if row["base"] == best["views"]]
    score = number(best[metric])
    tied = [row["views"] for row in singles if row is not best and number(row[metric]) == score]
    rank = f"ties with {listed(tied)} as" if tied else "is"
    sentences = [f"{best['views']} {rank} the richest alone ({metric} {score})."]
    sentences += [_verdict(row, metric) for row in pairs]
    if len(singles) > 2:
        sentences.append(f"All {len(singles)} together reach {number(whole[metric])}.")
    for row in singles:
        if row["features"] > 2 and row[metric] >= NEAR_NOISE * row.get(f"{metric}_noise", -1) > 0:
            sentences.append(f"{row['views']} is as flat as pure noise, and may be only that.")
    return " ".join(sentences)


def _verdict(row: Mapping[Any, Any], metric: str) -> str:
    gain, low = row[f"{metric}_gain"], row[f"{metric}_gain_low"]
    if row["cka"] >= NEAR_COPY:
        verdict = "largely repeats it"
    elif gain > 0 and not low <= 0:
        verdict = "adds to it" if low > 0 else "seems to add to it"
    elif gain < 0 and row["cka"] < UNLIKE:
        verdict = "differs from it, but is too simple to raise the score"
    else:
        verdict = "adds nothing clear"
    figures = f"{gain:+z.2f}"
    if f"{metric}_noise" in row:
        figures += f" against {row[f'{metric}_noise'] - row[metric] + gain:+z.2f} for noise"
    figures += f", overlap {max(row['cka'], 0):.0%}"
    if not isnan(row.get("score_gain", float("nan"))):
        figures += f", {metric_name(row['score_metric'])} gain {row['score_gain']:+.2f}"
        if not abs(row["score_gain"]) > (row["score_high"] - row["score_low"]) / 2:
            figures += ", which is within the score's margin of error"
    return f"{row['added']} {verdict} ({figures})."
