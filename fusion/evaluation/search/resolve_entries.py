"""The strategies, models and metrics of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import TypeVar

from fusion.errors import InputError, refuse
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.feature_selection import Learner, list_learners
from fusion.interfaces import Entry, Metric, Model, Selector, Strategy
from fusion.registry import defaults
from fusion.study import Compare, EntrySpec
from fusion.study.entry_spec import labels_of

E = TypeVar("E", bound=Entry)

KEEP = (2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Entries:
    strategies: dict[str, Strategy]
    models: dict[str, Learner]
    """There is one for each tuned setting, selector and number of features."""
    metrics: dict[str, Metric]
    uses: dict[str, dict[str, EntrySpec]]
    """For each kind, its entries by label, with every setting. Models are at each tuned setting."""
    keep: list[int]
    """The numbers of features that the selectors leave."""


def check_entries(settings: Compare) -> list[str]:
    """List what is wrong with the named entries. This needs no data, so it can come first."""
    problems = []
    if settings.keep and not settings.selectors:
        problems.append("`keep` needs a selector to rank the features.")
    named: list[tuple[type[Entry], list[EntrySpec]]] = [
        (Strategy, settings.strategies),
        (Model, settings.models),
        (Metric, settings.metrics),
        (Selector, settings.selectors),
    ]
    for interface, uses in named:
        for use in uses:
            try:
                entry = use.create(interface)
            except InputError as error:
                problems.append(str(error))
                continue
            if isinstance(entry, Metric) and entry.input != "predictions":
                remedy = ", or use `fusion information`" if entry.input == "spectrum" else ""
                problems.append(
                    f"The metric '{use.label}' scores {entry.input}, not predictions. "
                    f"Choose another{remedy}."
                )
    return problems


def entries_for(data: Dataset, settings: Compare, notes: list[str]) -> Entries:
    uses: dict[str, dict[str, EntrySpec]] = {}

    def create(interface: type[E], given: Sequence[EntrySpec]) -> dict[str, E]:
        task = data.outcome.task if interface is Model else data.outcome.fit_task
        complete = [use.with_defaults(interface, task) for use in given]
        uses[interface.kind] = dict(zip(labels_of(complete), complete, strict=True))
        return {label: use.create(interface) for label, use in uses[interface.kind].items()}

    strategies = create(Strategy, settings.strategies or _specs(defaults("strategies")))
    models = create(Model, settings.models or _default_models(data, notes))
    selectors = create(Selector, settings.selectors)
    asked = [*settings.metrics, *_specs(data.outcome.default_metrics())]
    metrics = create(Metric, [_at_horizon(use, data) for use in asked])

    problems = check_entries(settings)
    named: list[tuple[str, Model | Metric | Selector]]
    named = [*models.items(), *metrics.items(), *selectors.items()]
    for name, entry in named:
        if getattr(entry, "input", "predictions") == "predictions":
            problems += data.outcome.check_entry(name, entry)
    problems += [
        f"The model '{name}' cannot be used: {cause}. Choose another."
        for name, model in models.items()
        if (cause := _why_too_large(data, model))
    ]
    refuse(problems)
    if settings.tune:
        grids = [_grid(use, models[name]) for name, use in uses[Model.kind].items()]
        models = create(Model, list(chain(*grids)))
    keep = _keep(data, settings.keep) if selectors else []
    learners = list_learners(models, selectors, keep, settings.cleanse)
    return Entries(strategies, learners, metrics, uses, keep)


def _at_horizon(use: EntrySpec, data: Dataset) -> EntrySpec:
    """Give a metric the study's horizon, if it has that setting and leaves it unset."""
    horizon = data.outcome.horizon
    if horizon is None or not hasattr(use.create(Metric), "horizon"):
        return use
    return use.filled_from({"horizon": horizon})


def _default_models(data: Dataset, notes: list[str]) -> list[EntrySpec]:
    """Return the outcome's default models, with others in place of any that the rows overtax."""

    def fits(use: EntrySpec) -> bool:
        if cause := _why_too_large(data, use.create(Model)):
            notes.append(f"The model {use.label} was left out: {cause}.")
        return not cause

    usual = _specs(data.outcome.default_models())
    if len(kept := list(filter(fits, usual))) == len(usual):
        return kept
    return [*filter(fits, _specs(defaults("large_models"))), *kept]


def _why_too_large(data: Dataset, model: Model) -> str:
    if model.most_rows and data.rows > model.most_rows:
        return f"it takes at most {model.most_rows:,} rows, and there are {data.rows:,}"
    return ""


def _grid(use: EntrySpec, model: Model) -> list[EntrySpec]:
    """Return the model at each point of its grid. A setting that the user gave stays as it is."""
    free = {
        name: values for name, values in model.grid.items() if name not in model.model_fields_set
    }
    if not (free and use.registered):
        return [use]
    points = (dict(zip(free, values, strict=True)) for values in product(*free.values()))
    return [use.with_settings(point) for point in points]


def _keep(data: Dataset, asked: Sequence[int]) -> list[int]:
    """Return the numbers of features to try. More than there are would repeat a candidate."""
    widest = max(features.edges[-1] for features in data.sets.values())
    return sorted({min(count, widest) for count in asked or KEEP})


def _specs(names: Sequence[str]) -> list[EntrySpec]:
    return [EntrySpec(use=name) for name in names]
