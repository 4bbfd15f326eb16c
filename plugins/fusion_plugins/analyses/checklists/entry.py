"""The entry of the reporting checklists."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from fusion import Analysis, Findings, RunView
from fusion_plugins.analyses.checklists.items import CLEAR, CONDITIONS, METRICS, SOURCES
from fusion_plugins.analyses.checklists.status import AUTHOR, STATUSES, Support, support

if TYPE_CHECKING:
    from fusion import Result


class Checklists(Analysis):
    """Says which items of the reporting guidelines METRICS and CLEAR the run supports."""

    caution: ClassVar[str] = (
        "Supported means that the run gives what the item asks for; the paper must still report "
        "it. This is no quality score, and the guidelines were written for clinical radiomics."
    )

    def analyse(self, run: RunView) -> Findings:
        """Store nothing, since the checklists follow from the finished run whenever it is shown."""
        return Findings()

    def fill_checklists(self, result: Result) -> list[tuple[str, str, pd.DataFrame]]:
        found = support(result)
        tables = {
            "METRICS": _rows(CONDITIONS, found, "Condition ") + _rows(METRICS, found),
            "CLEAR": _rows(CLEAR, found),
        }
        columns = ["item", "topic", "status", "note"]
        return [
            (name, _tally(name, rows), pd.DataFrame(rows, columns=columns))
            for name, rows in tables.items()
        ]


def _rows(
    items: Mapping[int, tuple[str, str]], found: Mapping[str, Support], prefix: str = ""
) -> list[tuple[str, ...]]:
    return [
        (f"{prefix}{number}", topic, *(found[name] if name else (AUTHOR, "")))
        for number, (topic, name) in items.items()
    ]


def _tally(guideline: str, rows: list[tuple[str, ...]]) -> str:
    """Count the guideline's items by status, without its conditions, and cite it."""
    statuses = [status for item, _, status, _ in rows if item.isdigit()]
    counts = [f"{statuses.count(each)} {each}" for each in STATUSES if each in statuses]
    return f"Of {len(statuses)} items: {', '.join(counts)} ({SOURCES[guideline]})."
