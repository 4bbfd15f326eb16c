"""What `rim`, `lesions` and `visits` under `[cohort]` ask of a study's other settings."""

from collections.abc import Mapping, Sequence

from fusion.cohort.manifest.visits import pair_visits
from fusion.errors import InputError
from fusion.interfaces import Step
from fusion.registry import defaults
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Study


def with_rim_step(study: Study) -> Study:
    """Replace the key `rim` by its step, which comes last, or before one that lays out tiles."""
    if study.cohort.rim is None:
        return study
    steps = list(study.steps)
    at = next((at for at, use in enumerate(steps) if _lays_out(use)), len(steps))
    steps.insert(at, EntrySpec.checked({"use": defaults("rim")[0], "mm": study.cohort.rim}))
    cohort = study.cohort.model_copy(update={"rim": None})
    return study.model_copy(update={"cohort": cohort, "steps": steps})


def _lays_out(use: EntrySpec) -> bool:
    try:
        return use.create(Step).lays_out
    except InputError:  # It is reported with the study's other problems.
        return False


def with_lesion_step(study: Study) -> Study:
    """End the steps with the one that finds lesions, if they are pooled and it is not listed."""
    name = defaults("lesions")[0]
    if not study.cohort.lesions or any(use.use == name for use in study.steps):
        return study
    return study.model_copy(update={"steps": [*study.steps, EntrySpec(use=name)]})


def find_unlike_visits(study: Study, images: Sequence[str]) -> list[str]:
    """Return a problem for each setting that would measure the two visits' columns differently."""
    cohort = study.cohort
    settings: dict[str, Mapping[str, object]] = {
        "modality": {name: (use.use, use.settings) for name, use in study.modalities.items()},
        "pixel size under `resample`": cohort.resample if isinstance(cohort.resample, dict) else {},
        "range under [ranges]": study.ranges,
    }
    problems = []
    for what, given in settings.items():
        own = {normalise_name(name): each for name, each in given.items()}
        problems += [
            f"{a} and {b} are two visits, and a change needs them measured alike. Give both the "
            f"same {what}."
            for a, b in pair_visits([*given, *images], cohort.visits_in_names).items()
            if a < b and own.get(normalise_name(a)) != own.get(normalise_name(b))
        ]
    return problems
