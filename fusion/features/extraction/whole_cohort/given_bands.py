"""Opens a sample only as far as the bands that one of its modalities would be given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.early_steps import EarlySteps
from fusion.interfaces import Modality

if TYPE_CHECKING:
    from xarray import DataArray


class _ReachedModalityError(Exception):
    """Ends the loading of a sample, and carries the bands."""


class _Stop(Modality):
    """Stands in for a modality, to get its bands."""

    stacks: bool
    decays: bool

    def takes_stacks(self) -> bool:
        return self.stacks

    def takes_decays(self) -> bool:
        return self.decays

    def channels(self, bands: Mapping[str, DataArray]) -> NoReturn:
        raise _ReachedModalityError(bands)


def bands_given_to(
    source: ModalityBands, recipe: Recipe, record: ManifestRow
) -> Mapping[str, DataArray]:
    """Return a modality's bands after their corrections. A sample that lacks them has none."""
    loader = recipe.loader
    stop = replace(source, modality=_Stop(stacks=source.takes_stack, decays=source.takes_decays))
    others = [each for each in loader.sources if each.name != source.name]
    plain = [replace(each, modality=loader.fallback.modality) for each in others]
    loader = replace(loader, sources=[stop, *plain])
    images = loader.in_memory(record, loader.open(record))
    try:
        loader.without(loader.masks).assemble(
            record.without(loader.masks), images, correct=EarlySteps(recipe).correction
        )
    except _ReachedModalityError as reached:
        return dict(reached.args[0])
    return {}
