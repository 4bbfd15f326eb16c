"""Gives a study the defaults of release 0.2.0, whose runs stated only what the user had set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Final, TypeVar

from fusion.registry import defaults
from fusion.study.entry_spec import NAMED_BY, EntrySpec, ModalitySpec

if TYPE_CHECKING:
    from fusion.study.study import Study

S = TypeVar("S", bound=EntrySpec)

EARLIER: Final = "0.2.0"
NOTE = (
    f"This study has the defaults of release {EARLIER}, as the study file of a run of that release "
    "does. So it measures and scores as that release did, and does not allow for differences in "
    'acquisition. For the present defaults, put defaults = "current" at the top of the file.'
)

_ALWAYS_WRITTEN = {
    *("strategies", "models", "metrics", "selectors", "keep", "cleanse", "tune", "by", "folds"),
    *("nested", "refit_permutations", "harmonise", "explain", "costs", "seed"),
}
"""The keys of `[compare]` that every run up to 0.2.0 wrote, even where they were empty."""


def is_from_earlier_run(values: Mapping[str, Any]) -> bool:
    """Tell whether a run of 0.2.0 or before wrote this study, even if it was moved or edited since.

    Such a run spelt out every key of `[compare]`, which a person has no reason to do. Later runs
    do too, but they also state `defaults`.
    """
    cohort, compare = values.get("cohort"), values.get("compare")
    if "defaults" in values or not (isinstance(cohort, Mapping) and isinstance(compare, Mapping)):
        return False
    return "format" in values and "subject_per_row" in cohort and compare.keys() >= _ALWAYS_WRITTEN


def earlier_sections(study: Study) -> dict[str, Any]:
    """Return the study's sections, with the values of 0.2.0 for all that it leaves unset.

    The default feature set is left to `default_extractors`, since only a study of images has one.
    """
    task = study.cohort.task or ""
    kinds = {"models": "model", "selectors": "selector", "metrics": "metric"}
    kinds |= {"strategies": "strategy"} if task else {}  # The defaults of some follow the task.
    compare: dict[str, Any] = {
        key: fill_all(kind, getattr(study.compare, key), task) for key, kind in kinds.items()
    }
    record, has_stages = _record(), len(study.cohort.order or ()) > 2
    usual = fill_all("model", record.ORDERED_MODELS if has_stages else record.MODELS)
    compare["models"] = models = compare["models"] or usual
    if study.compare.permutation_models is None:
        own = [use for use in models if use.use in record.MODELS and not compare["selectors"]]
        compare["permutation_models"] = own or fill_all("model", record.MODELS)
    if study.compare.ignore_acquisition is None:
        compare["ignore_acquisition"] = ["*"]
    return {
        "cohort": study.cohort.model_copy(update={"conventions": study.cohort.conventions or 1}),
        "modalities": {name: fill_modality(use) for name, use in study.modalities.items()},
        "steps": fill_all("step", study.steps),
        "features": {name: fill_all("extractor", uses) for name, uses in study.features.items()},
        "compare": study.compare.model_copy(update=compare),
    }


def default_extractors() -> list[EntrySpec]:
    """Return the default feature set of 0.2.0."""
    return fill_all("extractor", _record().EXTRACTORS)


def fill(kind: str, use: S, task: str = "") -> S:
    """Return an entry with the settings that it had in 0.2.0, unless it already states them all."""
    if NAMED_BY in use.written or not use.registered:
        return use
    return use.filled_from(_record().settings(kind, use.use, use.settings, task))


def fill_all(kind: str, uses: Sequence[Any], task: str = "") -> list[EntrySpec]:
    return [fill(kind, EntrySpec.checked(use), task) for use in uses]


def fill_modality(use: ModalitySpec) -> ModalitySpec:
    """Return a modality with the settings that it had in 0.2.0, and with what it proposed then."""
    if proposed := dict(_record().proposals(use.use)):
        proposed["steps"] = fill_all("step", proposed["steps"])
        proposed["extractors"] = fill_all("extractor", proposed["extractors"])
    proposed["extractor_settings"] = {}
    unset = {key: value for key, value in proposed.items() if getattr(use, key) is None}
    return fill("modality", use).model_copy(update=unset)


def _record() -> Any:
    """Return the record of defaults. It only fills in settings, which cache keys hold."""
    return resolve_name(defaults("release_0_2_0")[0])
