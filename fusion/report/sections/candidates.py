"""Chooses the candidates that the page lists."""

from collections import defaultdict
from math import isfinite
from typing import Any

import pandas as pd

from fusion.errors import listed
from fusion.report.wording import Summary, method, number
from fusion.results.record import RunData

MOST_RANKED = 300
COMBINATIONS_SHOWN = 8
MOST_PATHS = 6
Row = dict[str, Any]
"""A scored candidate, in the form that the summary gives one."""


def best_of_each_set(record: RunData) -> pd.DataFrame:
    picking = record.scores["metric"].eq(record.summary["metric"])
    return record.scores[picking].drop_duplicates("views")


def leaders(record: RunData) -> tuple[list[Row], list[Row]]:
    """Return every single view, and the leading combinations, each with its best method."""
    best = best_of_each_set(record)
    single = best["views"].isin(record.summary["views"])
    return _rows(best[single]), _rows(best[~single].head(COMBINATIONS_SHOWN))


def ties_by_size(record: RunData) -> dict[int, str]:
    """Name, for each number of views, the other sets whose score reads the same as the best's."""
    found, rows = {}, _rows(best_of_each_set(record).dropna(subset="value"))
    for best in record.summary["best_by_size"]:
        size, shown = len(best["views"]), number(best["value"])
        alike = (r["views"] for r in rows if number(r["value"]) == shown)
        if tied := [" + ".join(v) for v in alike if len(v) == size and v != best["views"]]:
            found[size] = f"ties with {listed(tied, 3)}"
    return found


def ranking(record: RunData) -> dict[str, list[Row]]:
    """Return, for each metric, the same leading candidates in the same order."""
    return {
        str(metric): _rows(scores.head(MOST_RANKED))
        for metric, scores in record.scores.groupby("metric", sort=False)
    }


def paths(summary: Summary) -> dict[str, list[Row]]:
    """Return the leading stepwise searches. A step's `change` is the view it added or removed."""
    sign = -1 if summary["higher_is_better"] else 1

    def peak(path: list[Row]) -> float:
        values = [sign * step["value"] for step in path if step["value"] is not None]
        return float(min(values, default=float("inf")))

    found = {}
    for path in sorted((path for path in summary["paths"] if len(path) > 1), key=peak)[:MOST_PATHS]:
        before: list[list[str]] = [[], *(step["views"] for step in path[:-1])]
        # A single view has no strategy, so the widest step names the method.
        name = method(max(path, key=lambda step: len(step["views"])))
        found[name] = [
            step | {"change": _change(earlier, step["views"])}
            for earlier, step in zip(before, path, strict=True)
        ]
    return found


def failures(summary: Summary) -> list[tuple[str, list[Row]]]:
    """Return each reason with the candidates that failed for it, the commonest first."""
    found = defaultdict(list)
    for row in summary["failed"]:
        found[row["reason"]].append(row)
    return sorted(found.items(), key=lambda each: -len(each[1]))


def _change(before: list[str], after: list[str]) -> str:
    if not before:
        return f"Start with {after[0] if len(after) == 1 else f'all {len(after)} views'}"
    changed = ", ".join(sorted(set(before) ^ set(after)))
    return f"{'Add' if len(after) > len(before) else 'Remove'} {changed}"


def _rows(scores: pd.DataFrame) -> list[Row]:
    rows = [{str(name): cell for name, cell in row.items()} for row in scores.to_dict("records")]
    for row in rows:
        row["views"] = row["views"].split("+")
        row |= {end: None for end in ("value", "low", "high") if not isfinite(row[end])}
    return rows
