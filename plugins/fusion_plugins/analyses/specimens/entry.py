"""The entry of the specimens."""

from functools import partial

from fusion import Analysis, Findings, ReportSection, RunView, try_exhibits


class Specimens(Analysis):
    """Shows a typical sample of each group beside the report's first answers."""

    def analyse(self, run: RunView) -> Findings:
        if not run.has_images:
            return Findings()
        # matplotlib is slow to import.
        from fusion_plugins.analyses.specimens.figure import NAME, TITLE, show_specimens

        section = ReportSection(NAME, TITLE, "Specimens")
        exhibits = try_exhibits(NAME, TITLE, partial(show_specimens, run))
        return Findings(sections=[section.exhibit(each) for each in exhibits])
