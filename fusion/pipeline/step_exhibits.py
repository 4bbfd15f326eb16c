"""What a study's steps found in each sample, and what they show of a few."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from xarray import DataArray

from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.open_sample import excerpt
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.whole_cohort.given_bands import bands_given_to
from fusion.interfaces import Exhibit, Sample, Step
from fusion.interfaces.imaging.band_options import ExplainsBands
from fusion.report.drawing.render_exhibits import try_exhibits


def step_exhibits(
    table: DataArray, recipe: Recipe, records: Sequence[ManifestRow]
) -> list[Exhibit]:
    """Return the steps' findings and pictures. Every run shows them, as a bad step spoils it."""
    findings = pd.DataFrame(table.attrs.get("findings", ()))
    exhibits = modality_exhibits(recipe, records)
    if len(findings):
        caption = "What the steps measured while they prepared each sample."
        exhibits.append(Exhibit("findings", "Findings of the steps", caption, findings))
    if any(map(_explains, recipe.preparation)):
        make = partial(_of_steps, recipe, _examples(findings, records))
        exhibits += try_exhibits("steps", "The steps", make)
    return exhibits


def modality_exhibits(recipe: Recipe, records: Sequence[ManifestRow]) -> list[Exhibit]:
    """Return how the modalities made their channels, if they can show that."""
    exhibits = []
    for source in recipe.loader.sources:
        if isinstance(source.modality, ExplainsBands):
            shown = partial(_of_modality, source, recipe, records)
            exhibits += try_exhibits(source.name, f"The modality {source.name}", shown)
    return exhibits


def _of_modality(
    source: ModalityBands, recipe: Recipe, records: Sequence[ManifestRow]
) -> list[Exhibit]:
    assert isinstance(source.modality, ExplainsBands)
    fullest = max(len(record.images) for record in records)
    chosen = _examples(pd.DataFrame(), [each for each in records if len(each.images) == fullest])
    bands = {each.sample: bands_given_to(source, recipe, each) for each in chosen}
    examples = {name: each for name, each in bands.items() if each}
    return list(source.modality.explain_bands(examples, source.name))


def _explains(entry: object) -> bool:
    return isinstance(entry, Step) and type(entry).explain is not Step.explain


def _examples(findings: pd.DataFrame, records: Sequence[ManifestRow]) -> list[ManifestRow]:
    """Return the samples with the lowest, the median and the highest first finding."""
    order = list(range(len(records)))
    if len(findings):
        order = findings.iloc[:, 2].dropna().sort_values(kind="stable").index.tolist() or order
    return [records[at] for at in dict.fromkeys(order[n] for n in (0, len(order) // 2, -1))]


def _of_steps(recipe: Recipe, records: Sequence[ManifestRow]) -> list[Exhibit]:
    seen: dict[int, tuple[Step, dict[str, tuple[Sample, Sample]]]] = {}

    def watch(step: Step, before: Sample, after: Sample) -> None:
        if _explains(step):
            seen.setdefault(id(step), (step, {}))[1][before.name] = before, after

    for record in records:
        excerpt(recipe, record, watch=watch)
    return [exhibit for step, examples in seen.values() for exhibit in step.explain(examples)]
