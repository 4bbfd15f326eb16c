"""Brings what an earlier release stored up to date, so that no other code needs to know its age."""

from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd

from fusion.features.table.schema import SIMPLE
from fusion.interfaces.summary import Summary
from fusion.results.provenance import EntryRecord, Provenance, ranges_of, switches_of
from fusion.study import Compare, EntrySpec, Study


def migrate(summary: dict[str, Any], study: Study | None, parts: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a `RunData`, with what release 0.1.0 did not store filled in.

    `parts` are the fields that were read from the run's archive.
    """
    unknown = "alone", "differences", "youden", "selection", "simple", "baseline", "covariates"
    added = dict.fromkeys(unknown)
    added |= dict.fromkeys(("horizon", "unit", "events", "hazard_ratios"))
    added |= dict.fromkeys(("tied", "useful_gain", "added_value", "fewer_views", "reference"))
    added |= {"acquisition": None, "calls": None, "ordered": False, "failed": [], "tables": []}
    added |= {"kept_all_views": False, "outcome_columns": [], "robustness": None, "fused_views": {}}
    whole = cast(Summary, summary | {key: added[key] for key in added if key not in summary})
    features = parts["features"]
    if "train_only" not in features.coords:
        features.coords["train_only"] = "row", np.zeros(len(features), bool)
    if baseline := features.attrs.get("baseline"):  # It was the only simple measure.
        features.coords[SIMPLE + baseline["name"]] = features["baseline"].variable
        features.attrs["baselines"] = [baseline | {"measure": baseline["name"]}]
    provenance = parts.get("provenance") or _infer_provenance(whole, study, parts["scores"])
    return parts | {"summary": whole, "study": study, "provenance": provenance}


def _infer_provenance(summary: Summary, study: Study | None, scores: pd.DataFrame) -> Provenance:
    """Return what the study and the scores say about the entries that a run used."""
    compare = study.compare if study else Compare()
    named = {
        column: [EntrySpec(use=name) for name in scores[column].unique()]
        for column in ("strategy", "model", "metric")
    }
    groups: list[tuple[str, str, list[EntrySpec]]] = []
    if study:
        groups += [("modality", name, [use]) for name, use in study.modalities.items()]
        groups += [("step", "", study.steps), ("extractor", "", [*chain(*study.features.values())])]
    groups += [
        ("strategy", "", compare.strategies or named["strategy"]),
        ("model", "", compare.models or named["model"]),
        ("selector", "", compare.selectors),
        ("metric", "", compare.metrics or named["metric"]),
    ]
    entries = [
        EntryRecord(kind, use.use, use.named, list(use.named), scope, "not recorded")
        for kind, scope, uses in groups
        for use in uses
    ]
    software = {"fusion": summary["version"]}
    return Provenance(entries, switches_of(compare), ranges_of(study), software=software)
