"""Brings the header of a predictor of format 1, as releases up to 0.2.0 wrote it, to format 2."""

from importlib import import_module
from typing import Any

from fusion.features.table.schema import DEFAULT_SET
from fusion.registry import defaults
from fusion.study import EntrySpec
from fusion.study.entry_spec import ModalitySpec


def upgrade(header: dict[str, Any]) -> dict[str, Any]:
    """Add what format 1 left unsaid, so that no later default can change a prediction."""
    record = import_module(defaults("release_0_2_0")[0])

    def fill(kind: str, written: Any, model: type[EntrySpec] = EntrySpec) -> Any:
        use = model.checked(written)
        settings = record.settings(kind, use.use, use.settings, header["task"])
        return use.filled_from(settings).model_dump(mode="json", exclude_none=True)

    def fill_all(kind: str, uses: list[Any]) -> list[Any]:
        return [fill(kind, use) for use in uses]

    entries = header["entries"]
    entries["metric"] = fill("metric", entries["metric"])
    entries["strategies"] = {name: fill("strategy", s) for name, s in entries["strategies"].items()}
    for about in entries["models"].values():
        about |= {kind: fill(kind, about[kind]) for kind in ("model", "selector") if kind in about}
        about["as_in_0_2_0"] = True

    study = header["reading"]["study"]
    study["cohort"]["conventions"] = 1  # There were no others.
    if header["reading"]["images"]:
        sets = study["features"] or {DEFAULT_SET: record.EXTRACTORS}
        study["features"] = {name: fill_all("extractor", uses) for name, uses in sets.items()}
        study["steps"] = fill_all("step", study["steps"])
        for name, modality in study["modalities"].items():
            if proposed := dict(record.proposals(modality["use"])):
                proposed["steps"] = fill_all("step", proposed["steps"])
                proposed["extractors"] = fill_all("extractor", proposed["extractors"])
            study["modalities"][name] = fill("modality", modality, ModalitySpec) | proposed
            study["modalities"][name]["extractor_settings"] = {}
    return {"ordered": False, "balance": False, **header, "format": 2}
