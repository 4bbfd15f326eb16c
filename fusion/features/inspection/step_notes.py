"""Asks the steps what their findings in a cohort's samples call for."""

from collections.abc import Sequence

from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.recipe import Recipe
from fusion.interfaces.optional import NotesFindings


def note_findings(recipe: Recipe, measurements: Sequence[Measurement]) -> list[str]:
    findings: dict[str, list[float]] = {}
    for each in measurements:
        for name, value in each.facts.findings.items():
            findings.setdefault(name, []).append(value)
    steps = (step for step in recipe.all_steps if isinstance(step, NotesFindings))
    return list(dict.fromkeys(note for step in steps for note in step.note_findings(findings)))
