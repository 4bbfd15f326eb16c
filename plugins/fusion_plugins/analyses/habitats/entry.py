"""The analysis that shows the habitats."""

from functools import partial

from fusion import Analysis, Findings, RunView, try_exhibits
from fusion_plugins.extractors.habitats.extractor import Habitats


class HabitatMaps(Analysis):
    """Shows what each habitat is, and where it lies in a typical sample of each group."""

    def analyse(self, run: RunView) -> Findings:
        exhibits = []
        for spec in run.extractors:
            if isinstance(spec.extractor, Habitats):
                # matplotlib is slow to import.
                from fusion_plugins.analyses.habitats.exhibits import show_habitats

                exhibits += try_exhibits(spec.name, "Habitats", partial(show_habitats, run, spec))
        return Findings(exhibits=exhibits)
