"""The methods' sentences on how the features were measured or supplied."""

from collections.abc import Iterator, Sequence

from xarray import DataArray

from fusion.errors import MOST_LISTED, listed
from fusion.features.table.schema import coordinate, is_extracted, levels_of
from fusion.report.methods.images import describe_combining, describe_reading
from fusion.report.methods.settings import joined, named, own_words
from fusion.report.wording import counted
from fusion.results.provenance import Provenance
from fusion.results.record import RunData


def describe_features(record: RunData, made: Provenance) -> Iterator[str]:
    yield from describe_measuring(record.features, record.summary["views"], made)
    if (by := made.switches["by"]) != "channel":
        yield f"Features were grouped into views by {by}."
    given = len(set(coordinate(record.features, "name")))
    if (used := made.done.get("features", given)) < given:
        yield (
            f"Of those features, {used:,} entered the analysis. The others had no usable values, "
            "or were no measurements, such as a copy of the label."
        )


def describe_measuring(table: DataArray, views: Sequence[str], made: Provenance) -> Iterator[str]:
    extracted = is_extracted(table)
    yield from describe_reading(made.reading)
    if modalities := made.of_kind("modality"):
        yield f"Channels were formed by {named('modality', modalities)}."
        yield from own_words(modalities)
    if steps := made.of_kind("step"):
        yield f"Images passed, in order, through {named('step', steps)}."
        yield from own_words(steps)
    if segmenters := made.of_kind("segmenter"):
        yield f"Masks were made by {named('segmenter', segmenters)}."
    if made.masks:
        yield f"Masks were supplied with the images ({joined(made.masks)})."
    if extractors := made.of_kind("extractor"):
        yield f"Features were measured by {named('extractor', extractors)}."
        yield from own_words(extractors)
    elif extracted.any():
        names = joined(coordinate(table, "extractor")[extracted])
        yield f"Features came from {names}, with steps and settings that this run did not record."
    if made.ranges:
        ranges = joined(f"{name} {low:g} to {high:g}" for name, (low, high) in made.ranges.items())
        yield f"Extractors that need one intensity range for the whole cohort were given {ranges}."
    if not extracted.all():
        yield from _supplied(table, coordinate(table, "channel")[~extracted].tolist())
    yield from describe_combining(made.reading)
    if left_out := table.attrs.get("left_out"):
        yield (
            f"We left out {counted(len(left_out), 'supplied column')} that recoded the label, "
            "counted rows or repeated identifiers."
        )
    features = counted(len(set(coordinate(table, "name"))), "feature")
    yield f"There were {features} in all, and {counted(len(views), 'view')}: {listed(views)}."


def _supplied(table: DataArray, views: Sequence[str]) -> Iterator[str]:
    """Describe the views that were given as tables, and name what a clinical one holds."""
    levels, channels = levels_of(table), coordinate(table, "channel")
    held = {view: coordinate(table, "name")[channels == view].tolist() for view in set(views)}
    mixed = [view for view in dict.fromkeys(views) if not levels.keys().isdisjoint(held[view])]
    if plain := [view for view in views if view not in mixed]:
        yield f"The features of {joined(plain)} were supplied as numbers."
    for view in mixed:
        columns = [
            name.removeprefix(f"{view}_")
            + (f" ({listed(levels[name], 5)})" if name in levels else "")
            for name in held[view]
        ]
        words = listed(columns) if len(columns) > MOST_LISTED else joined(columns)
        yield f"The view {view} held {words}."
    if mixed:
        yield "Categories were coded with the levels of each training set."
