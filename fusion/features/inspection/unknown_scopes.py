"""Finds the names under `for` that match nothing, and the channels that they leave unmeasured."""

from collections.abc import Collection, Sequence

from fusion.errors import listed, nearest
from fusion.features.extraction.settings.extractor_specs import ExtractorSpec
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.apply_steps import SampleInfo
from fusion.spelling import normalise_name
from fusion.study import Study


def find_unknown_scopes(study: Study, recipe: Recipe, facts: Sequence[SampleInfo]) -> list[str]:
    """Return a problem for each name under `for` that fits no channel of any sample."""
    modalities = [name for key, each in study.modalities.items() for name in (key, each.use)]
    offered: dict[tuple[str, str], dict[str, None]] = {}
    for each in facts:
        final = [*each.origins, *each.origins.values()]
        for spec in recipe.wanted:
            for name in spec.scope.names:
                offered.setdefault((f"The extractor '{spec.name}'", name), {}).update(
                    dict.fromkeys(final)
                )
        for name, present in each.offered.items():
            offered.setdefault(("A step", name), {}).update(dict.fromkeys(present))
    return [
        f"{entry} is for '{name}', which is no modality, image column or channel that it is given. "
        + nearest(name, known)
        for (entry, name), present in offered.items()
        if not _is_among(name, known := dict.fromkeys([*present, *modalities]))
    ]


def note_unmeasured(wanted: Sequence[ExtractorSpec], facts: Sequence[SampleInfo]) -> list[str]:
    """Return a note on the channels that every extractor's `for` leaves out."""
    origins = {channel: origin for each in facts for channel, origin in each.origins.items()}
    left = [
        channel
        for channel, origin in origins.items()
        if not any(spec.measures(channel, origin) for spec in wanted if not spec.of_masks)
    ]
    if not (left and any(spec.scope.names for spec in wanted)):
        return []
    return [
        f"No extractor is for {listed(left)}. To measure every channel, also name an extractor "
        "without `for`."
    ]


def _is_among(name: str, known: Collection[str]) -> bool:
    return normalise_name(name) in map(normalise_name, known)
