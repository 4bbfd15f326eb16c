"""The interface of analyses, which add what a run shows beyond its scores."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from fusion.interfaces.attachment import Attachment
from fusion.interfaces.entry import Entry
from fusion.interfaces.exhibit import Exhibit

if TYPE_CHECKING:
    from pandas import DataFrame

    from fusion.pipeline.run_view import RunView
    from fusion.results.record import RunData


@dataclass(frozen=True)
class ReportSection:
    """A section of the report. Each method returns the section with one more block at its end.

    A section is plain data and never HTML, so a run folder can store it and draw it again
    without the plugin that made it.

    Parameters
    ----------
    name : str
        Its anchor in the page, as in ``report.html#name``.
    title : str
        Its heading.
    chapter : str
        "Views", "Honest score", "Checks", "Cohort", "Explanations", or the title of a new chapter.
        A section of the chapter "Specimens" stands beside the answers at the top of the page.
    exploring : bool
        Whether to mark it "For exploring", because its numbers are not fit to quote.
    blocks : tuple of dict
        What the methods have added.

    Examples
    --------
    >>> section = ReportSection("sizes", "Class sizes").text("There are **two** classes.")
    >>> [block["kind"] for block in section.bars({"healthy": 12, "ill": 9}).blocks]
    ['text', 'bars']
    """

    name: str
    title: str
    chapter: str = "Explanations"
    exploring: bool = False
    blocks: tuple[Mapping[str, Any], ...] = ()

    def text(self, text: str) -> ReportSection:
        """Add a paragraph, in which ``**bold**`` and words in backticks are set off."""
        return self._with("text", text=str(text))

    def note(self, text: str) -> ReportSection:
        """Add a paragraph in small print, with the same markup as `text`."""
        return self._with("note", text=str(text))

    def heading(self, text: str, name: str = "", exploring: bool = False) -> ReportSection:
        """Add a subheading. `name` and `exploring` mean what they do for the whole section."""
        return self._with("heading", text=str(text), name=str(name), exploring=bool(exploring))

    def table(self, table: DataFrame, numbers: int = 0) -> ReportSection:
        """Add a whole table, with its index if that has a name.

        Its last `numbers` columns are aligned right. A float shows three significant digits.
        """
        if any(table.index.names):
            table = table.reset_index()
        rows = [[format_cell(cell) for cell in row] for row in table.itertuples(index=False)]
        return self._with("table", headings=list(map(str, table)), rows=rows, numbers=int(numbers))

    def bars(
        self,
        values: Mapping[str, float | None],
        format: str = ".3g",
        limits: Sequence[float] = (0,),
        reading: str = "",
    ) -> ReportSection:
        """Add a bar for each name, on an axis that includes `limits`, with values in `format`.

        `reading` is one sentence on how to read the bars, which stands above them.
        """
        rows = [
            [str(name), None, "n/a"]
            if value is None or not abs(value) < float("inf")
            else [str(name), float(value), f"{value:{format}}"]
            for name, value in values.items()
        ]
        return self._with("bars", rows=rows, limits=list(map(float, limits)), reading=str(reading))

    def exhibit(self, exhibit: Exhibit) -> ReportSection:
        """Add an exhibit, which also joins `result.explanations` and gets its own files."""
        return self._with("exhibit", exhibit=exhibit)

    def listing(self, exhibit: Exhibit, numbers: int = 0) -> ReportSection:
        """Add an exhibit's whole table, with its caption below. It gets a file, as any exhibit.

        Rows with the same first cell form a group. The last `numbers` columns are aligned right.
        """
        return self._with("exhibit", exhibit=exhibit, whole=True, numbers=int(numbers))

    def _with(self, kind: str, **content: Any) -> ReportSection:
        return replace(self, blocks=(*self.blocks, {"kind": kind, **content}))


def format_cell(cell: object) -> str:
    """Return a table's cell as the report shows it."""
    if cell is None or (isinstance(cell, float) and cell != cell):
        return "n/a"
    return f"{cell:.3g}" if isinstance(cell, float) else str(cell)


@dataclass(frozen=True)
class Findings:
    """What an analysis found. Every part is optional.

    Parameters
    ----------
    summary : dict
        Values that JSON can hold, or NumPy numbers. They go into ``summary.json`` under
        ``["analyses"][NAME]``. Those of built-in analyses stand at its top level.
    exhibits : sequence of Exhibit
        Tables and figures. Each gets a section of its own in the chapter "Explanations".
    sections : sequence of ReportSection
        Sections that the analysis lays out itself.
    notes : sequence of str
        Sentences for "Keep in mind", at the head of the report and in the terminal.
    files : dict of str to Attachment
        Further files of the run folder, by a path such as ``"maps/first.tif"``: one folder and one
        name, of letters, digits, dots, dashes and underscores.
    """

    summary: Mapping[str, Any] = field(default_factory=dict)
    exhibits: Sequence[Exhibit] = ()
    sections: Sequence[ReportSection] = ()
    notes: Sequence[str] = ()
    files: Mapping[str, Attachment] = field(default_factory=dict)


class Analysis(Entry):
    """Looks at a finished comparison, and adds summary values, exhibits and report sections.

    It cannot change a score, and if it fails, the run says so and keeps everything else.

    Examples
    --------
    >>> import fusion
    >>> class Widths(fusion.Analysis):
    ...     def analyse(self, run):
    ...         return fusion.Findings(summary={"features": run.table.sizes["feature"]})
    """

    kind = "analysis"

    @abstractmethod
    def analyse(self, run: RunView) -> Findings:
        """Analyse one run.

        Parameters
        ----------
        run : RunView
            A read-only view of the run.

        Returns
        -------
        Findings
            Empty, if the analysis does not apply to this run.
        """


@runtime_checkable
class RecallsSections(Protocol):
    """A built-in analysis whose sections can be made from a run that stored none.

    Releases up to 0.2.0 stored only the summary values of analyses.
    """

    def recall_sections(self, result: RunData) -> Sequence[ReportSection]:
        """Return the sections, without exhibits, that follow from what `result` holds."""
