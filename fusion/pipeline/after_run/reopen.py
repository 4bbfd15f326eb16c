"""Rebuilds the dataset and the plan of a finished run from what it stored, without its images."""

from dataclasses import replace
from functools import partial
from glob import escape

from fusion.analysis.confounding.acquisition_summary import MOST_LISTED
from fusion.analysis.confounding.control import Control, allow_for, find_confounding
from fusion.analysis.confounding.descriptors import descriptors_of
from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.plan import Plan
from fusion.pipeline.compare import Target, plan_table
from fusion.registry import catalogue
from fusion.results.record import RunData
from fusion.study import Compare

_KEYS = {"strategy": "strategies", "model": "models", "selector": "selectors", "metric": "metrics"}


def reopen(record: RunData, notes: list[str]) -> tuple[Plan, Control]:
    """Return the run's plan and its acquisition control. The plan always has permutations."""
    settings = run_settings(record, notes)
    settings = settings.model_copy(update={"permutations": settings.permutations or None})
    _, plan, control = replan(record, settings)
    return plan, control


def run_settings(record: RunData, notes: list[str]) -> Compare:
    """Return those of the run's settings that a plan is made from."""
    settings = record.study.compare if record.study else _recorded_settings(record, notes)
    # Analyses and costs play no part in a plan, and an analysis may no longer be installed.
    return settings.model_copy(update={"analyses": None, "skipped_analyses": None, "costs": {}})


def replan(record: RunData, settings: Compare) -> tuple[Dataset, Plan, Control]:
    """Plan the run's table with these settings. The dataset is that before any averaging."""
    outcome, table = stored_outcome(record.summary), record.features
    target = Target(outcome.positive, outcome.task, outcome.order)
    whole, _, plan = plan_table(table, settings, target, [], partial(_with_filter, record))
    ignored = settings.ignore_acquisition if record.study else _ignored(record, whole)
    control = find_confounding(table, whole, ignored, settings.seed)
    return whole, allow_for(plan, control, len(table), []), control


def _with_filter(record: RunData, whole: Dataset) -> Dataset:
    """Give the dataset the run's ICC filter, which only its predictor holds."""
    if not (record.summary["robustness"] or {}).get("filter") and not _asks_for_filter(record):
        return whole
    if isinstance(saved := record.kept, str):
        raise InputError(f"The run's ICC filter is kept in its predictor. {saved}")
    names, kept = whole.subject_names[~whole.is_external], saved.data.icc_filter
    return replace(whole, icc_filter=kept and kept.renamed(saved.data.subject_names, names))


def _asks_for_filter(record: RunData) -> bool:
    return bool(record.study and record.study.robustness and record.study.robustness.min_icc)


def _recorded_settings(record: RunData, notes: list[str]) -> Compare:
    """Return the settings of a run that has no study, from its summary and its provenance."""
    summary, made_with = record.summary, record.provenance
    settings = {key: made_with.switches[key] for key in ("by", "cleanse", "harmonise", "balance")}
    settings |= {key: dict(summary)[key] for key in ("scheme", "search", "level", "seed")}
    settings["reference"] = summary["reference"] and summary["reference"]["views"]
    listed = {(each.kind, each.name) for each in catalogue().listings}
    for kind, key in _KEYS.items():
        entries = made_with.of_kind(kind)
        known = [each for each in entries if (kind, each.name) in listed]
        settings[key] = [{"use": e.name, **{n: e.settings[n] for n in e.given}} for e in known]
        if len(known) < len(entries):
            instead = "the run's others" if known else "the defaults"
            notes.append(f"A {kind} was passed as an object, so the plan uses {instead}.")
    if settings["selectors"]:
        settings["keep"] = made_with.switches["keep"]
    if summary["scheme"] in ("kfold", "external"):
        settings["folds"] = summary["splits"] // summary["repeats"]
    return Compare.checked(settings)


def _ignored(record: RunData, whole: Dataset) -> list[str]:
    """Return patterns for the descriptors that the run was told to ignore, and so does not list."""
    found = record.summary["acquisition"]
    listed = {each["name"] for each in found["descriptors"]} if found else set()
    if not record.provenance.done or len(listed) >= MOST_LISTED:
        return []
    labelled = replace(whole, level=whole.label_level)
    names = (each.name for each in descriptors_of(record.features, labelled) if each.varies)
    return [escape(name) for name in names if name not in listed]
