"""The results of a study's repeats, which the analysis of robustness is given to report."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Repeatability:
    """How well features and predictions agree with their repeats. See docs/how-to/robustness.md."""

    iccs: pd.DataFrame
    """A row for each source, group and feature."""
    sources: list[dict[str, Any]]
    """What each source and group consists of."""
    filter: dict[str, Any] | None = None
    """What the filter did, if it was on."""
    predictions: list[dict[str, Any]] | None = None
    """How far each repeat moved the held-out predictions."""
