"""Gives a study the step that finds cells, where its other settings ask for that."""

from fusion.errors import InputError
from fusion.registry import defaults
from fusion.study import EntrySpec, Study


def with_cell_step(study: Study) -> Study:
    """Replace the key `nuclei` by its step, and add that step for an extractor that needs cells."""
    name, nuclei, steps = defaults("cells")[0], study.cohort.nuclei, study.steps
    if nuclei is not None and finds_cells(study):
        raise InputError(
            f"`nuclei` under [cohort], or --nuclei, is short for the step {name}, which the study "
            f"lists too. Name the nuclei in that step alone, as in --step {name}:nuclei={nuclei}."
        )
    named = {use.use for uses in study.features.values() for use in uses}
    has_objects = any(use.use in defaults("object_steps") for use in steps)
    if nuclei is None and (has_objects or named.isdisjoint(defaults("cell_extractors"))):
        return study
    step = EntrySpec.checked({"use": name} if nuclei is None else {"use": name, "nuclei": nuclei})
    cohort = study.cohort.model_copy(update={"nuclei": None})
    return study.model_copy(update={"cohort": cohort, "steps": [*steps, step]})


def finds_cells(study: Study) -> bool:
    return any(use.use in defaults("cells") for use in study.steps)
