"""The table of candidates, reduced to each selector's best scores."""

from dataclasses import dataclass

import pandas as pd

from fusion.results.record import RunData

MOST_MODELS = 12


@dataclass(frozen=True)
class Cell:
    value: float
    keep: int
    shade: float
    """It runs from 0 for the table's worst score to 1 for its best."""


def by_count(record: RunData) -> dict[str, pd.DataFrame]:
    """Return each selector's best `value` at each `keep`, if there are several, best first."""
    scores = _scored(record)
    if scores.empty or scores["keep"].nunique() < 2:
        return {}
    best = scores.drop_duplicates(["selector", "keep"])
    return {
        str(name): rows.sort_values("keep") for name, rows in best.groupby("selector", sort=False)
    }


def by_model(record: RunData) -> dict[str, dict[str, Cell | None]]:
    """Return the best candidate of each model and selector, or None where all of them failed.

    Where there are many models, those that differ only in their settings share a line.
    """
    scores = _scored(record)
    if scores.empty:
        return {}
    if scores["base_model"].nunique() > MOST_MODELS:
        scores = scores.assign(base_model=scores["base_model"].str.partition("(")[0])
    best = scores.drop_duplicates(["base_model", "selector"])
    if len(best) < 2:
        return {}
    ends = best["value"].min(), best["value"].max()
    bottom, top = ends if record.summary["higher_is_better"] else ends[::-1]
    table: dict[str, dict[str, Cell | None]] = {
        model: dict.fromkeys(best["selector"]) for model in best["base_model"]
    }
    for model, selector, value, keep in best[["base_model", "selector", "value", "keep"]].values:
        table[model][selector] = Cell(value, keep, (value - bottom) / (top - bottom or 1))
    return table


def _scored(record: RunData) -> pd.DataFrame:
    scores = record.scores.head(record.summary["candidates"] if "selector" in record.scores else 0)
    return scores.dropna(subset="value")
