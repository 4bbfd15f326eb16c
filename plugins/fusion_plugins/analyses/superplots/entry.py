"""The analysis that shows cells within subjects.

The rest is imported where it is used, since scipy.stats and matplotlib are slow to import.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fusion import Analysis, Exhibit, Findings, LabelledRows, RunView, try_exhibits

NAME, TITLE = "superplots", "Cells and patches within subjects"
FEWEST_ROWS = 5
"""A run gets the figure if its subjects have this many rows on average."""


class SuperPlots(Analysis):
    """Draws every cell or patch within its subject, and tests only the subjects' means.

    After Lord et al. (2020), doi:10.1083/jcb.202001064.
    """

    features: tuple[str, ...] = ()
    """The features to draw. By default, those that follow the label most clearly."""

    def analyse(self, run: RunView) -> Findings:
        cohort = run.cohort
        if not self.features and cohort.rows < FEWEST_ROWS * len(np.unique(cohort.subject)):
            return Findings()

        def make() -> list[Exhibit]:
            subjects = run.table["subject"].values.tolist()
            found = self.show_cells(run.labelled_rows(), subjects, cohort.outcome.ordered)
            return [found] if found else []

        return Findings(exhibits=try_exhibits(NAME, TITLE, make))

    def show_cells(
        self, rows: LabelledRows, subjects: Sequence[str], ordered: bool
    ) -> Exhibit | None:
        from fusion_plugins.analyses.superplots.figure import draw
        from fusion_plugins.analyses.superplots.panels import choose_panels
        from fusion_plugins.analyses.superplots.wording import caption, table

        panels = choose_panels(rows, subjects, ordered, self.features)
        if panels is None:
            return None
        return Exhibit(
            NAME,
            TITLE,
            caption(panels),
            table(panels),
            partial(draw, panels),
            reading="Judge a difference by the large markers, which are subjects, and not "
            "by the many small dots.",
        )
