"""Records what the built-in entries did by default in release 0.2.0.

That release stored only the settings that the user gave, so its predictors get the rest from here
when they are read. This module and `defaults.json` are a record: they do not follow the entries.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

EXTRACTORS = ["radiomics"]
"""The default feature set."""
MODELS = ["knn", "ridge", "kernel_ridge"]
"""The default models, which also stood in for the p-value where a run had no linear smoother."""
ORDERED_MODELS = [*MODELS, "ordinal"]

_DEFAULTS = json.loads(files(__name__).joinpath("defaults.json").read_text(encoding="utf-8"))
_SKIN = {"use": "skin", "from_modality": list(_DEFAULTS["step"]["skin"])}
_PROPOSALS: dict[str, dict[str, list[Any]]] = {
    "confocal": {"steps": ["bone_mask"], "extractors": ["cells"]},
    "ct": {"extractors": [{"use": "mazda", "intensity_range": [0, 256]}]},
    "rsom": {
        "steps": ["skin_projection", _SKIN],
        "extractors": ["vessels"],
        "skipped_extractors": EXTRACTORS,
    },
    "shg": {"extractors": ["orientation"]},
}


def proposals(modality: str) -> dict[str, list[Any]]:
    """Return what a modality added, as a study file writes it. Empty if it was not built in."""
    if modality not in _DEFAULTS["modality"]:
        return {}
    return {"steps": [], "extractors": [], "skipped_extractors": [], **_PROPOSALS.get(modality, {})}


def settings(kind: str, name: str, given: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Return all the settings that an entry had, where the user had set those in `given`."""
    chosen = {key: value for key, value in given.items() if value is not None}
    defaults = dict(_DEFAULTS[kind].get(name, {}))
    match kind, name:
        case "extractor", "radiomics" if "bin_width" not in chosen:
            defaults["bins"] = 32
        case "extractor", _ if "composites" in defaults and not chosen.get("composites"):
            defaults["channels"] = "colour"
        case "step", "tiles" if "size" not in chosen:
            defaults["count"] = 3
        case "modality", "srs" if "spectra" not in chosen:
            defaults["matrix"] = {"2850": [0.93, 0.18], "2930": [0.85, 1.0]}
        case "step", "segment" if "segmenter" in chosen:
            defaults["segmenter"] = _nested_settings("segmenter", chosen["segmenter"], task)
        case "strategy", "stacking":
            usual = "ridge" if task == "regression" else "logistic"
            defaults["second"] = _nested_settings("model", chosen.get("second", usual), task)
    return defaults


def _nested_settings(kind: str, use: str | Mapping[str, Any], task: str) -> dict[str, Any]:
    name = use if isinstance(use, str) else use["use"]
    return {"use": name, **settings(kind, name, {}, task)}
