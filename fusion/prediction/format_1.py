"""Brings the header of a predictor of format 1, as releases up to 0.2.0 wrote it, to format 2."""

from typing import Any

from fusion.features.table.schema import DEFAULT_SET
from fusion.study import EntrySpec, earlier_defaults
from fusion.study.entry_spec import ModalitySpec


def upgrade(header: dict[str, Any]) -> dict[str, Any]:
    """Add what format 1 left unsaid, so that no later default can change a prediction."""

    def fill(kind: str, written: Any) -> Any:
        return _written(earlier_defaults.fill(kind, EntrySpec.checked(written), header["task"]))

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
        sets = study["features"] or {DEFAULT_SET: earlier_defaults.default_extractors()}
        study["features"] = {name: fill_all("extractor", uses) for name, uses in sets.items()}
        study["steps"] = fill_all("step", study["steps"])
        study["modalities"] = {
            name: _written(earlier_defaults.fill_modality(ModalitySpec.checked(modality)))
            for name, modality in study["modalities"].items()
        }
    return {"ordered": False, "balance": False, **header, "format": 2}


def _written(use: EntrySpec) -> Any:
    return use.model_dump(mode="json", exclude_none=True)
