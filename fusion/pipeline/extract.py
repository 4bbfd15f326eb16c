"""Extracts a study's feature table, for the calls that go on to analyse it."""

from dataclasses import replace
from typing import Literal

from xarray import DataArray

from fusion.analysis.information.comparisons import comparisons_of
from fusion.features.cache.store import Cache
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.pipeline.batches import note_batches_of_run
from fusion.pipeline.preflight import Preflight, run_preflight
from fusion.registry import defaults
from fusion.study import EntrySpec, Study, earlier_defaults
from fusion.tasks import Runner

FEW_IMAGES = 100
USUAL_TILES = 10
SMALLEST_TILE = 32


def measure_study(
    study: Study, runner: Runner, cache: Cache | None, purpose: Literal["run", "extract"]
) -> tuple[Study, DataArray, ImageSource | None]:
    """Extract the features, and return the resolved study, its table and its images."""
    return measure_checked(run_preflight(study, runner, cache, purpose), runner, purpose)


def measure_checked(
    found: Preflight, runner: Runner, purpose: Literal["run", "extract"]
) -> tuple[Study, DataArray, ImageSource | None]:
    """Extract the features of a study that has passed its checks, as `measure_study` does."""
    study = found.study
    if study.defaults == earlier_defaults.EARLIER:
        found.inputs.notes.append(earlier_defaults.NOTE)
    if study.information and found.samples:
        # What is misnamed or too large is refused before the extraction.
        comparisons_of(found.outline(), study.information)
    table = found.extract(runner)
    if purpose == "run":
        table.attrs["notes"] += note_batches_of_run(found.inputs, table, study)
    if not found.samples:
        return study, table, None
    study = with_extraction_defaults(study).located()
    recipe = found.inputs.recipe
    busy = [
        spec
        for number, spec in enumerate(recipe.wanted)
        if any(each.outline.blocks[number] for each in found.samples)
    ]
    records = [each.record for each in found.samples]
    layouts = [each.outline.facts.layout for each in found.samples]
    return study, table, ImageSource(replace(recipe, wanted=busy), records, layouts)


def with_tiles(study: Study, count: int | None, runner: Runner, cache: bool) -> Study:
    """Add a step that cuts each image into `count` tiles along each side.

    Without a count, a small cohort of uncut images gets up to 10, and any other gets none.
    """
    if count is None:
        found = run_preflight(
            study.located(), runner, Cache.default() if cache else None, "outline"
        )
        uncut = [each for each in found.samples if each.outline.rows == 1 and not each.record.patch]
        facts = [each.outline.facts for each in uncut]
        if 0 < len(facts) == len(found.samples) < FEW_IMAGES:
            sides = [min(band.shape[-2:]) for each in facts for band in each.bands.values()]
            count = min(USUAL_TILES, min(sides, default=0) // SMALLEST_TILE)
    if count is None or count < 2:
        return study
    tiles = EntrySpec.checked({"use": defaults("patches")[0], "count": count})
    return study.model_copy(update={"steps": [*study.steps, tiles]})
