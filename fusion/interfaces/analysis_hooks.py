"""What a built-in analysis may offer outside a run. Each protocol is optional."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from pandas import DataFrame

    from fusion.analysis.labelled_rows import LabelledRows


@runtime_checkable
class ComparesGroups(Protocol):
    """The analysis behind `fusion.group_tests`."""

    def compare_groups(self, rows: LabelledRows, factor: str | None) -> DataFrame:
        """Test each feature against the label. A `factor` names `rows.site` as a second factor."""
