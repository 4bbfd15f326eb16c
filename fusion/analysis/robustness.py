"""What a study's repeats have shown, as the analysis that reports it is given it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Repeatability:
    """docs/robustness.md describes the columns and the keys."""

    iccs: pd.DataFrame
    """A row for each source, group and feature."""
    sources: list[dict[str, Any]]
    """What each source and group consists of."""
    filter: dict[str, Any] | None = None
    """What the filter did, if it was on."""
    predictions: list[dict[str, Any]] | None = None
    """How far each repeat moved the held-out predictions."""
