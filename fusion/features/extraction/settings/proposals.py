"""Writes into a study the steps and extractors that it gets without naming them."""

from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from fusion.errors import InputError
from fusion.features.extraction.settings.cells import finds_cells
from fusion.features.table.schema import DEFAULT_SET
from fusion.interfaces import Extractor, Modality, Step
from fusion.interfaces.imaging import steps_proposed_by
from fusion.interfaces.optional import SetsExtractors
from fusion.registry import defaults
from fusion.study import EntrySpec, Study, earlier_defaults
from fusion.study.entry_spec import FOR, FROM_MODALITY, MASKS, ModalitySpec
from fusion.study.settings import mark_unset


def with_extraction_defaults(study: Study) -> Study:
    """Return the study with its feature sets, its modalities' proposals and all their settings.

    What the study already states stays as it is. An entry that cannot be created is left for
    `make_recipe` to report.
    """
    sets = study.features or {DEFAULT_SET: _default_set(study)}
    sections = {
        "modalities": {
            name: _with_proposals(use.with_defaults(Modality), DEFAULT_SET in sets)
            for name, use in study.modalities.items()
        },
        "steps": [use.with_defaults(Step) for use in study.steps],
        "features": {
            name: [use.with_defaults(Extractor) for use in uses] for name, uses in sets.items()
        },
    }
    return study.model_copy(update=sections)


def _default_set(study: Study) -> list[EntrySpec]:
    if study.defaults == earlier_defaults.EARLIER:
        return earlier_defaults.default_extractors()
    if finds_cells(study):
        return [*map(_proposed, defaults("cell_extractors"))]
    names = [*defaults("mask_extractors")]
    names += defaults("lesion_extractors") if study.cohort.lesions else []
    of_masks = [_proposed({"use": name, FOR: MASKS}) for name in names]
    return [*map(_proposed, defaults("extractors")), *of_masks]


def _with_proposals(use: ModalitySpec, has_default_set: bool) -> ModalitySpec:
    with suppress(InputError):
        modality = use.create(Modality)
        steps, extractors, skipped = use.steps, use.extractors, use.skipped_extractors
        if steps is None:
            steps = [_proposed(each).with_defaults(Step) for each in steps_proposed_by(modality)]
            if list(steps_proposed_by(modality)) != list(modality.steps):
                steps = [_inheriting(step, use) for step in steps]
        if extractors is None and has_default_set:
            extractors = [_proposed(each) for each in modality.extractors]
        if skipped is None and has_default_set:
            usual = [*defaults("extractors"), *defaults("mask_extractors")]
            skipped = [] if modality.takes_default_extractors else usual
        settings = use.extractor_settings
        if settings is None:
            settings = _proposed_settings(modality)
        proposals = {
            "extractor_settings": settings,
            "steps": [each.with_defaults(Step) for each in steps],
            "extractors": extractors and [each.with_defaults(Extractor) for each in extractors],
            "skipped_extractors": skipped,
        }
        return use.model_copy(update=proposals)
    return use


def _proposed_settings(modality: Modality) -> dict[str, dict[str, Any]]:
    """Return a modality's settings for extractors, as a study file can hold them."""
    proposed = modality.extractor_settings() if isinstance(modality, SetsExtractors) else {}
    return mark_unset(to_jsonable_python(proposed))


def _proposed(proposal: object) -> EntrySpec:
    return EntrySpec.checked(proposal)  # type: ignore[arg-type]


def _inheriting(step: EntrySpec, modality: ModalitySpec) -> EntrySpec:
    """Refer to the settings that the modality passes on, so that each is edited in one place."""
    own = modality.settings
    passed = [name for name, value in step.named.items() if name in own and own[name] == value]
    if not (passed and step.registered):
        return step
    rest = {name: value for name, value in step.written.items() if name not in passed}
    return EntrySpec.checked({"use": step.use, **rest, FROM_MODALITY: passed})
