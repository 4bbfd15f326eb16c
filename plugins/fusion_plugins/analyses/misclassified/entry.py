"""The entry of the thumbnails."""

from functools import partial

from fusion import Analysis, Findings, RunView, try_exhibits


class Misclassified(Analysis):
    """Shows the images of the subjects that the honest predictions most often get wrong."""

    def analyse(self, run: RunView) -> Findings:
        if not run.has_images:
            return Findings()
        # matplotlib is slow to import.
        from fusion_plugins.analyses.misclassified.thumbnails import NAME, TITLE, show_thumbnails

        return Findings(exhibits=try_exhibits(NAME, TITLE, partial(show_thumbnails, run)))
