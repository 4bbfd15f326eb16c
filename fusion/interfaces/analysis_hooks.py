"""What a built-in analysis may offer besides `analyse`. Each protocol is optional."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from pandas import DataFrame

    from fusion.analysis.labelled_rows import LabelledRows
    from fusion.analysis.robustness import Repeatability
    from fusion.interfaces.analysis import Findings
    from fusion.interfaces.exhibit import Exhibit
    from fusion.results.record import RunData


@runtime_checkable
class ComparesGroups(Protocol):
    """The analysis behind `fusion.group_tests`."""

    def compare_groups(self, rows: LabelledRows, factor: str | None) -> DataFrame:
        """Test each feature against the label. A `factor` names `rows.site` as a second factor."""


@runtime_checkable
class ShowsCells(Protocol):
    """The analysis behind `fusion.plot_cells`."""

    def show_cells(
        self, rows: LabelledRows, subjects: Sequence[str], ordered: bool
    ) -> Exhibit | None:
        """Return the figure, if it applies. `subjects` has a name for each row of the table."""


@runtime_checkable
class ShowsRepeatability(Protocol):
    """The analysis behind `fusion.robustness`."""

    def show_repeatability(self, found: Repeatability) -> Findings:
        """Return the summary's values and the report's section, for a study without labels."""


@runtime_checkable
class WordsFindings(Protocol):
    """An analysis whose summary values also appear among the answers and in the methods."""

    def answers(self, summary: Mapping[str, Any]) -> Sequence[tuple[str, str]]:
        """Return questions with their answers, for the head of the report and the terminal."""

    def describe_methods(self, summary: Mapping[str, Any]) -> Sequence[str]:
        """Return the sentences that end the methods' paragraph on evaluation."""


@runtime_checkable
class FillsChecklists(Protocol):
    """An analysis that adds reporting checklists to the methods."""

    caution: str
    """What to keep in mind when reading them."""

    def fill_checklists(self, result: RunData) -> Sequence[tuple[str, str, DataFrame]]:
        """Return each guideline's name, a line about it, and the table of its items."""
