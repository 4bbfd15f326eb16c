"""Writes into a study the steps and extractors that it gets without naming them."""

from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from fusion.errors import InputError
from fusion.features.table.schema import DEFAULT_SET
from fusion.interfaces import Extractor, Modality, Step
from fusion.interfaces.per_extractor import SetsExtractors
from fusion.registry import defaults
from fusion.study import EntrySpec, Study
from fusion.study.entry_spec import FROM_MODALITY, ModalitySpec
from fusion.study.settings import mark_unset


def with_extraction_defaults(study: Study) -> Study:
    """Return the study with its feature sets, its modalities' proposals and all their settings.

    What the study already states stays as it is. An entry that cannot be created is left for
    `make_recipe` to report.
    """
    sets = study.features or {DEFAULT_SET: [EntrySpec(use=name) for name in defaults("extractors")]}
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


def _with_proposals(use: ModalitySpec, has_default_set: bool) -> ModalitySpec:
    with suppress(InputError):
        modality = use.create(Modality)
        steps, extractors, skipped = use.steps, use.extractors, use.skipped_extractors
        if steps is None:
            steps = [_proposed(each).with_defaults(Step) for each in modality.proposed_steps()]
            if list(modality.proposed_steps()) != list(modality.steps):
                steps = [_inheriting(step, use) for step in steps]
        if extractors is None and has_default_set:
            extractors = [_proposed(each) for each in modality.extractors]
        if skipped is None and has_default_set:
            skipped = [] if modality.takes_default_extractors else defaults("extractors")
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
