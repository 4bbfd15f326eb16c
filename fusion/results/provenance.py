"""What a run was made with: its entries, software and inputs, as plain data."""

import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from xarray import DataArray

import fusion
from fusion.cohort.manifest import Record
from fusion.evaluation.narrowing import Narrowed
from fusion.evaluation.plan import Plan
from fusion.features.cache import content_digest
from fusion.features.recipe import Recipe
from fusion.interfaces import Entry
from fusion.interfaces.estimator import Estimator
from fusion.registry import BUILT_IN, Listing, catalogue
from fusion.results.hashes import Images, hash_arrays, hash_files
from fusion.software import DISTRIBUTION, providers, requires, versions
from fusion.study import Compare, Study

SWITCHES = ("by", "cleanse", "tune", "harmonise", "balance", "explain")
LIBRARIES = ("numpy", "scipy", "scikit-learn")
"""Every comparison computes with these."""


@dataclass(frozen=True)
class Used:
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


@dataclass(frozen=True)
class Provenance:
    entries: list[Used]
    switches: dict[str, Any]
    """The `SWITCHES` of `[compare]`, `keep`, and whether patches were `averaged`."""
    ranges: dict[str, list[float]]
    masks: list[str] | None = None
    """The mask columns. None where the run did not record how images were read."""
    software: dict[str, str] = field(default_factory=dict)
    """The versions of Python, fusion, the plugins, and the libraries known to have been used."""
    installed: dict[str, str] = field(default_factory=dict)
    """Those of the other libraries that fusion and the plugins depend on."""
    inputs: list[dict[str, str]] = field(default_factory=list)
    """`sha256`, `kind` and `name`."""

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Provenance":
        return cls(**{**stored, "entries": [Used(**each) for each in stored["entries"]]})

    def of_kind(self, kind: str) -> list[Used]:
        return [each for each in self.entries if each.kind == kind]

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
    images: Images | None,
    tables: Sequence[Path],
) -> Provenance:
    """`tables` are the files that the study read. Without any, `table` itself is the input."""
    keep = {each.keep for each in plan.contest.models.values() if isinstance(each, Narrowed)}
    switches = switches_of(settings) | {"keep": sorted(filter(None, keep)), "averaged": averaged}
    return recorded(_learning(plan), switches, table, study, images, tables)


def recorded(
    analysis: Iterable[tuple[Entry, str]],
    switches: dict[str, Any],
    table: DataArray,
    study: Study | None,
    images: Images | None,
    tables: Sequence[Path],
) -> Provenance:
    """`analysis` has the entries that worked on `table`, each with its scope."""
    entries = [*(_imaging(*images) if images else ()), *analysis]
    used, listings = [], []
    for entry, scope in entries:
        listings.append(listing := _listing(entry))
        if (each := _used(entry, listing, scope)) not in used:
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
        ranges=ranges_of(study),
        masks=[*images[0].loader.masks] if images else None,
        software=software,
        installed={name: each for name, each in sorted(required.items()) if name not in software},
        inputs=hash_files(tables, images) if tables else hash_arrays(table),
    )


def switches_of(settings: Compare) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in (*SWITCHES, "keep")}


def ranges_of(study: Study | None) -> dict[str, list[float]]:
    return {name: list(ends) for name, ends in study.ranges.items()} if study else {}


def _imaging(recipe: Recipe, records: Sequence[Record]) -> Iterator[tuple[Entry, str]]:
    loader = recipe.loader
    paths = (f.path for each in records for f in (*each.images.values(), *each.masks.values()))
    readers = filter(None, map(loader.readers.reader_of, dict.fromkeys(paths)))
    found: list[tuple[Entry, str]] = [(each, "") for each in {id(r): r for r in readers}.values()]
    found += [(source.modality, source.name) for source in loader.sources]
    found += [(step, name) for name, steps in recipe.own_steps.items() for step in steps]
    found += [(step, "") for step in recipe.steps]
    several = len({name for each in recipe.wanted for name in each.sets}) > 1
    for each in recipe.wanted:
        scope = [each.source or "", f"feature set {' and '.join(each.sets)}" * several]
        scope += [f"all but {' and '.join(each.declined)}"] * bool(each.declined)
        found.append((each.extractor, ", ".join(filter(None, scope))))
    for entry, place in found:
        yield from ((each, place) for each in (entry, *entry.inner_entries()))


def _learning(plan: Plan) -> Iterator[tuple[Entry, str]]:
    contest = plan.contest
    entries: list[Entry | None] = [*contest.strategies.values()]
    for model in contest.models.values():
        entries += [model.selector, model.model] if isinstance(model, Narrowed) else [model]
    return ((each, "") for each in (*entries, *plan.metrics.values()) if each)


def _listing(entry: Entry) -> Listing | None:
    """Found among the modules that are loaded, so that no other plugin is imported."""
    for listing in catalogue().listings:
        module, _, name = listing.object.partition(":")
        if listing.kind == entry.kind and getattr(sys.modules.get(module), name, 0) is type(entry):
            return listing
    return None


def _used(entry: Entry, listing: Listing | None, scope: str) -> Used:
    if isinstance(entry, Estimator):
        name = " ".join(repr(entry.template).split())
        return Used(entry.kind, name, {}, [], source="passed from Python")
    pinned = entry.pinned()
    values = _without_folders({**dict(entry), **pinned})
    return Used(
        kind=entry.kind,
        name=listing.name if listing else type(entry).__name__,
        settings=to_jsonable_python(values, fallback=repr),
        given=[name for name in values if name in entry.model_fields_set or name in pinned],
        scope=scope,
        source=_source(listing),
        segments=getattr(entry, "segments", False),
    )


def _without_folders(value: Any) -> Any:
    """A paper has no use for the folders of one machine, and they may name their owner."""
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
