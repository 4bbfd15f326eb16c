"""What a run was made with: its entries, software and inputs, as plain data."""

import platform
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from xarray import DataArray

import fusion
from fusion.cohort.manifest.rows import ManifestRow
from fusion.evaluation.plan import Plan
from fusion.features.cache.store import content_digest
from fusion.features.extraction.settings.recipe import ImageSource, Recipe
from fusion.features.extraction.steps.early_steps import steps_in_order
from fusion.interfaces import INTERFACES, Entry, Step, Task
from fusion.interfaces.optional import DescribesItself, HasIdleSettings
from fusion.interfaces.sklearn_model import Estimator
from fusion.prediction.new_samples.extraction_spec import COMBINING_OPTIONS, READING_OPTIONS
from fusion.registry import BUILT_IN, Listing
from fusion.results.input_hashes import hash_arrays, hash_files
from fusion.software.versions import DISTRIBUTION, providers, requires, versions
from fusion.study import Compare, Study
from fusion.study.settings import implied_by, listing_of, settings_of

SWITCHES = ("by", "cleanse", "tune", "harmonise", "balance", "explain")
LIBRARIES = ("numpy", "scipy", "scikit-learn")
"""Every comparison computes with these."""
PERMUTATION_TEST, BASELINE, PREDICTIVE_GAIN = "the p-value", "the baseline", "the predictive gain"
"""The scopes of strategies and models that were no candidates."""

_RULE = re.compile(r"(?:By default|Unset),?\s+(.+?)\.(?:\s|$)", re.DOTALL)
"""The sentence of a setting's docstring that says what happens if it is left unset."""


@dataclass(frozen=True)
class EntryRecord:
    """An entry, as a run used it."""

    kind: str
    name: str
    settings: dict[str, Any]
    given: list[str]
    """The settings that were not left at their defaults."""
    scope: str = ""
    """The modality or the feature sets that it is for."""
    source: str = ""
    """Its package and version."""
    segments: bool = False
    rules: dict[str, str] = field(default_factory=dict)
    """What took the place of each unset setting, where the entry says so."""
    reads_files: bool = False
    words: str = ""
    """What it did, in the entry's own sentences."""
    idle: list[str] = field(default_factory=list)
    """The settings that had no effect."""


@dataclass(frozen=True)
class Provenance:
    entries: list[EntryRecord]
    switches: dict[str, Any]
    """The `SWITCHES` of `[compare]`, `keep`, and whether patches were `averaged`."""
    ranges: dict[str, list[float]]
    masks: list[str] | None = None
    """The mask columns. None where the run did not record how images were read."""
    software: dict[str, str] = field(default_factory=dict)
    """The versions of Python, fusion, the plugins, and the libraries known to have been used."""
    installed: dict[str, str] = field(default_factory=dict)
    """The versions of the other libraries that fusion and the plugins depend on."""
    inputs: list[dict[str, str]] = field(default_factory=list)
    """The `sha256`, `kind` and `name` of each input."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The keys of `[cohort]` by which images were read."""
    done: dict[str, Any] = field(default_factory=dict)
    """The facts from `what_was_done`. Runs of release 0.2.0 lack them, and some settings too."""

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Provenance":
        return cls(**{**stored, "entries": [EntryRecord(**each) for each in stored["entries"]]})

    def of_kind(self, kind: str) -> list[EntryRecord]:
        """Return the entries of one kind, except those that only served the p-value or baseline."""
        aside = PERMUTATION_TEST, BASELINE
        return [each for each in self.entries if each.kind == kind and each.scope not in aside]

    def serving(self, purpose: str) -> list[EntryRecord]:
        """Return the models that were no candidates, but served this purpose."""
        models = (each for each in self.entries if each.kind == "model")
        return [replace(each, scope="") for each in models if each.scope == purpose]

    @property
    def digest(self) -> str:
        """The SHA-256 of the inputs' sorted hashes, one a line. Their names play no part."""
        lines = sorted(f"{each['sha256']}\n" for each in self.inputs)
        return sha256("".join(lines).encode()).hexdigest()


def provenance(
    plan: Plan,
    settings: Compare,
    averaged: bool,
    table: DataArray,
    study: Study | None,
    images: ImageSource | None,
    tables: Sequence[Path],
) -> Provenance:
    """Record what a comparison was made with.

    `tables` are the files that the study read. Without any, `table` itself is the input.
    """
    switches = switches_of(settings) | {"keep": plan.keep, "averaged": averaged}
    entries, task = list(_learning(plan)), plan.search_space.data.outcome.fit_task
    return recorded(entries, switches, table, study, images, tables, task)


def recorded(
    analysis: Iterable[tuple[Entry, str]],
    switches: dict[str, Any],
    table: DataArray,
    study: Study | None,
    images: ImageSource | None,
    tables: Sequence[Path],
    task: Task | None = None,
) -> Provenance:
    """Record what any run was made with. `analysis` pairs each entry it used with its scope."""
    entries = [*(_imaging(images.recipe, images.records) if images else ()), *analysis]
    used, listings = [], []
    for entry, scope in entries:
        listings.append(listing := listing_of(entry))
        # A step that is named twice acts twice.
        if (each := _used(entry, listing, scope, task)) not in used or isinstance(entry, Step):
            used.append(each)
    known = [each for each in listings if each]
    plugins = [each.source for each in known if each.source != BUILT_IN]
    needed = [name for each in known for module in each.needs for name in providers(module)]
    software = {"fusion": fusion.__version__, **versions(plugins)}
    software |= {"Python": platform.python_version(), **versions([*LIBRARIES, *needed])}
    required = versions(name for each in (DISTRIBUTION, *plugins) for name in requires(each))
    return Provenance(
        entries=used,
        switches=switches,
        ranges=ranges_of(study) if any(getattr(e, "needs_range", 0) for e, _ in entries) else {},
        masks=[*images.recipe.loader.masks] if images else None,
        software=software,
        installed={name: each for name, each in sorted(required.items()) if name not in software},
        inputs=hash_files(tables, images) if tables else hash_arrays(table),
        reading=_reading(study, bool(images)) if study else {},
    )


def switches_of(settings: Compare) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in (*SWITCHES, "keep")}


def ranges_of(study: Study | None) -> dict[str, list[float]]:
    return {name: list(ends) for name, ends in study.ranges.items()} if study else {}


def _reading(study: Study, has_images: bool) -> dict[str, Any]:
    keys = set(READING_OPTIONS if has_images else COMBINING_OPTIONS) - {"decimal"}
    return study.cohort.model_dump(mode="json", include=keys, exclude_none=True)


def _imaging(recipe: Recipe, records: Sequence[ManifestRow]) -> Iterator[tuple[Entry, str]]:
    loader = recipe.loader
    paths = (f.path for each in records for f in (*each.images.values(), *each.masks.values()))
    readers = filter(None, map(loader.readers.reader_of, dict.fromkeys(paths)))
    found: list[tuple[Entry, str]] = [(each, "") for each in {id(r): r for r in readers}.values()]
    found += [(source.modality, source.name) for source in loader.sources]
    for step, scope, name, _ in steps_in_order(recipe):
        found.append((step, " and ".join(scope.names) or name))
    several = len({name for each in recipe.wanted for name in each.sets}) > 1
    for each in recipe.wanted:
        sets = f"feature set {' and '.join(each.sets)}" if several else ""
        found.append((each.extractor, ", ".join(filter(None, (each.describe_reach(), sets)))))
    for entry, place in found:
        yield from ((each, place) for each in (entry, *entry.inner_entries()))


def _learning(plan: Plan) -> Iterator[tuple[Entry, str]]:
    search_space = plan.search_space
    entries: list[Entry | None] = [*search_space.strategies.values()]
    for label in search_space.models:
        selection = search_space.selection(label)
        entries += [selection.selector if selection else None, search_space.model(label)]
    yield from ((each, "") for each in (*entries, *plan.metrics.values()) if each)
    for kind, uses in plan.stand_ins.items():
        yield from ((use.create(INTERFACES[kind]), PERMUTATION_TEST) for use in uses)


def _used(entry: Entry, listing: Listing | None, scope: str, task: Task | None) -> EntryRecord:
    if isinstance(entry, Estimator):
        name = " ".join(repr(entry.template).split())
        has_parameters = hasattr(entry.template, "get_params")
        parameters = entry.template.get_params(deep=False) if has_parameters else {}
        return EntryRecord(entry.kind, name, _plain(parameters), [], source="passed from Python")
    chosen = {**implied_by(entry, task), **entry.pinned()}
    values = {**dict(entry), **chosen}
    for name, value in chosen.items():
        if isinstance(value, Entry) and listing_of(value):
            table = settings_of(entry, task)[name]
            values[name] = table["use"] if value in entry.inner_entries() else table  # Said once.
    settings, fields = _plain(values), type(entry).model_fields
    idle = list(entry.idle_settings()) if isinstance(entry, HasIdleSettings) else []
    unset = [name for name in fields if settings[name] in (None, [], {}) and name not in idle]
    rules = {name: _RULE.search(fields[name].description or "") for name in unset}
    return EntryRecord(
        kind=entry.kind,
        name=listing.name if listing else type(entry).__name__,
        settings=settings,
        given=[name for name in values if name in entry.model_fields_set or name in chosen],
        scope=scope,
        source=_source(listing),
        segments=getattr(entry, "segments", False),
        rules={name: " ".join(rule[1].split()) for name, rule in rules.items() if rule},
        reads_files=bool(entry.files()),
        words=(
            entry.describe_for_methods(scope or "every channel")
            if isinstance(entry, DescribesItself)
            else ""
        ),
        idle=idle,
    )


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(to_jsonable_python(_without_folders(values), fallback=repr))


def _without_folders(value: Any) -> Any:
    """Cut each path to its file name. A paper needs no folders, and they may name their owner."""
    if isinstance(value, dict):
        return {name: _without_folders(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_folders(each) for each in value]
    if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
        return Path(value).name or str(value)
    return value


def _source(listing: Listing | None) -> str:
    if listing is None:
        return "passed from Python"
    if listing.source == BUILT_IN:
        return f"fusion {fusion.__version__}"
    if version := versions([listing.source]).get(listing.source):
        return f"{listing.source} {version}"
    module = sys.modules[listing.object.partition(":")[0]]
    file = Path(module.__file__ or "")
    return f"local code {module.__name__}" + (
        f", SHA-256 {content_digest(file)}" if file.is_file() else ""
    )
