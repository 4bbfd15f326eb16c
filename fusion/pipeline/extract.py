"""A study to its feature table, for the calls that go on to analyse it."""

from typing import TYPE_CHECKING, Literal

from xarray import DataArray

from fusion.analysis.information.comparisons import comparisons_of
from fusion.features.cache.store import Cache
from fusion.features.extraction.proposals import with_extraction_defaults
from fusion.pipeline.preflight import run_preflight
from fusion.registry import defaults
from fusion.study import EntrySpec, Study
from fusion.tasks import Runner

if TYPE_CHECKING:
    from fusion.results.input_hashes import Images

FEW_IMAGES = 100
USUAL_TILES = 10
SMALLEST_TILE = 32


def measure_study(
    study: Study, runner: Runner, cache: Cache | None, purpose: Literal["run", "extract"]
) -> tuple[Study, DataArray, "Images | None"]:
    """The resolved study, its table, and what is needed to open its images again."""
    found = run_preflight(study, runner, cache, purpose)
    study = found.study
    if not found.samples:
        return study, found.extract(runner), None
    if study.information:  # What is misnamed or too large is refused before the extraction.
        comparisons_of(found.outline(), study.information)
    table = found.extract(runner)
    study = with_extraction_defaults(study).located()
    return study, table, (found.inputs.recipe, [each.record for each in found.samples])


def with_tiles(study: Study, count: int | None, runner: Runner, cache: bool) -> Study:
    """With `count` tiles along each side of an image. A few uncut images get up to 10 unasked."""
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
