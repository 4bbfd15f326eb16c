"""Finds entries at run time. Listing them imports none of them."""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pluggy

from fusion.errors import InputError, nearest
from fusion.settings_errors import describe_errors
from fusion.tasks import prepare_workers
from fusion.tasks.failures import declare_plugin, describe_failure

if TYPE_CHECKING:
    from fusion.interfaces import Entry

E = TypeVar("E", bound="Entry")

KINDS = (
    "modality",
    "reader",
    "table_format",
    "step",
    "segmenter",
    "extractor",
    "strategy",
    "model",
    "selector",
    "metric",
    "analysis",
    "demo",
)
RUNS = ("named", "explain", "always")
BUILT_IN = "built-in"
INTERFACE_VERSIONS = range(1, 2)
"""The versions that this release serves. A change that breaks plugins adds one."""

hookimpl = pluggy.HookimplMarker("fusion")
_registry_files: list[Path] = []


class _Unserved(InputError):
    """A plugin was written for an interface version that this release does not serve."""


@dataclass(frozen=True)
class Listing:
    """Where an entry lives, and what can be said of it without importing it.

    A plugin's `fusion_entries` returns these. The fields are the keys of a registry file.
    """

    kind: str
    name: str
    object: str
    """The class, as "module:Class"."""
    summary: str = ""
    needs: tuple[str, ...] = ()
    """Top-level modules without which it cannot run."""
    extra: str = ""
    """The extra that installs them."""
    source: str = ""
    interface: int = 1
    """The interface version that it was written for."""
    examples: tuple[str | Path, ...] = field(default=(), compare=False)
    """Files on which a reader's contract is checked."""
    example_settings: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Settings with which its contract is checked."""
    runs: str = "named"
    """When an analysis runs: only if a study has it "named", also with "explain", or "always"."""

    def __post_init__(self) -> None:
        _check_interface(self.interface)
        check_kind(self.kind)
        needs = (self.needs,) if isinstance(self.needs, str) else tuple(self.needs)
        object.__setattr__(self, "needs", needs)
        if not all(isinstance(text, str) for text in (self.name, self.object, self.summary)):
            raise InputError(f"the name, object and summary of '{self.name}' must be text")
        if not all(isinstance(module, str) and module.isidentifier() for module in needs):
            raise InputError(f"'{self.name}' must list top-level modules in needs, not {needs}")
        if not isinstance(self.example_settings, Mapping):
            raise InputError(f"the example_settings of '{self.name}' must be a table")
        if self.runs not in RUNS:
            raise InputError(f"'{self.name}' has runs = {self.runs!r}, which is none of {RUNS}")

    @property
    def package(self) -> str:
        """The top-level module of its class."""
        return re.split("[.:]", self.object)[0]

    @property
    def missing(self) -> list[str]:
        """The modules in `needs` that are not installed."""
        return [name for name in self.needs if not (sys.modules.get(name) or find_spec(name))]

    @property
    def available(self) -> bool:
        return not self.missing


class _Hooks:
    @pluggy.HookspecMarker("fusion")
    def fusion_entries(self) -> Iterable[Listing]:
        """The entries that a plugin adds."""
        raise NotImplementedError


@dataclass(frozen=True)
class _FilePlugin:
    path: Path

    @hookimpl
    def fusion_entries(self) -> Iterable[Listing]:
        return read_registry(self.path)


@dataclass
class Catalogue:
    """Every entry that was found, and every plugin that could not be asked."""

    listings: list[Listing] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def add(self, source: str, plugin: object) -> None:
        # A manager for each plugin, so that one that fails takes no other with it.
        manager = pluggy.PluginManager("fusion")
        manager.add_hookspecs(_Hooks)
        manager.register(plugin, name=source)
        manager.check_pending()
        answers = manager.hook.fusion_entries()
        if not answers:
            raise InputError("it has no `fusion_entries` function marked with @fusion.hookimpl")
        self.listings += [replace(listing, source=source) for listing in answers[0]]

    @contextmanager
    def skipping(self, source: str) -> Iterator[None]:
        """Note why a plugin fails inside the block, and go on."""
        try:
            yield
        except _Unserved as error:
            self.broken.append(f"The plugin '{source}' was skipped. {error}")
        except (Exception, SystemExit) as error:
            self.broken.append(f"The plugin '{source}' is broken and was skipped: {error!r}.")

    def find(self, kind: str, name: str) -> Listing:
        of_kind = [listing for listing in self.listings if listing.kind == kind]
        found = [listing for listing in of_kind if listing.name == name]
        if not found:
            remedy = nearest(name.lower(), (listing.name for listing in of_kind))
            raise InputError(" ".join([f"There is no {kind} '{name}'.", remedy, *self.broken]))
        if len(found) > 1:
            places = " and ".join(f"{listing.source} ({listing.object})" for listing in found)
            raise InputError(f"The {kind} '{name}' is registered by {places}. Rename one of them.")
        return found[0]

    def named(self, name: str, kind: str = "") -> list[Listing]:
        """Return the entries called `name`: of any kind, unless one is given."""
        if kind:
            check_kind(kind)
            return [self.find(kind, name)]
        if not (found := [each for each in self.listings if each.name == name]):
            remedy = nearest(name, dict.fromkeys(each.name for each in self.listings))
            raise InputError(" ".join([f"There is no entry '{name}'.", remedy, *self.broken]))
        return [self.find(each.kind, name) for each in found]


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"'{kind}' is not a kind of entry. {nearest(kind, KINDS)}")


def read_registry(path: str | Path) -> list[Listing]:
    """Read the entries of a registry file, without importing any.

    Parameters
    ----------
    path : str or Path
        A `registry.toml`.

    Returns
    -------
    list of Listing
        What a plugin's `fusion_entries` should return.
    """
    try:
        tables = _read_toml(Path(path))
        # First, because another version may have kinds and keys that this one does not know.
        _check_interface(interface := tables.pop("interface", 1))
        return [
            _listing(Path(path).parent, kind, name, **{"interface": interface, **fields})
            for kind, entries in tables.items()
            if kind != "defaults"
            for name, fields in entries.items()
        ]
    except _Unserved:
        raise
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a usable registry: {error}. Each entry is a table such as "
            '[extractor.my_name] with object = "module:Class" and a summary.'
        ) from error


def add_registry(path: str | Path) -> None:
    """Use the entries of a registry file from now on, in worker processes too.

    Parameters
    ----------
    path : str or Path
        A `registry.toml`. The modules beside it become importable.
    """
    path = Path(path).resolve()
    with suppress(_Unserved):  # The catalogue reports it.
        read_registry(path)
    if path not in (*_registry_files, _built_in_file()):
        _registry_files.append(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        catalogue.cache_clear()
        prepare_workers(partial(_add_in_worker, path))


def remove_registry(path: Path) -> None:
    _registry_files.remove(path)
    catalogue.cache_clear()
    load.cache_clear()


def added_registries() -> list[Path]:
    return list(_registry_files)


def own_packages() -> list[str]:
    """Return the names of the core's package and of those that hold the built-in entries."""
    built_in = {each.package for each in catalogue().listings if each.source == BUILT_IN}
    return ["fusion", *sorted(built_in)]


@cache
def catalogue() -> Catalogue:
    """Find the built-in entries, then those of entry points, then those of added registries."""
    found = Catalogue()
    found.add(BUILT_IN, _FilePlugin(_built_in_file()))
    for point in entry_points(group="fusion"):
        source = point.dist.name if point.dist else point.name
        # What a plugin prints must not spoil `--json`.
        with found.skipping(source), redirect_stdout(sys.stderr):
            found.add(source, point.load())
    for path in _registry_files:
        with found.skipping(str(path)):
            found.add(str(path), _FilePlugin(path))
    return found


def defaults(role: str) -> list[str]:
    """Return the names that `registry.toml` gives for a role, such as "models"."""
    return list(_built_in_defaults()[role])


@cache
def load(listing: Listing) -> type[Entry]:
    """Import an entry's class and check it against its interface."""
    from fusion.interfaces import INTERFACES

    about = f"The {listing.kind} '{listing.name}' from {listing.source}"
    if absent := listing.missing:
        if listing.extra:
            raise InputError(
                f"The {listing.kind} '{listing.name}' needs the extra '{listing.extra}', which is "
                f"not installed. In its package's checkout, run: pip install '.[{listing.extra}]'"
            )
        raise InputError(f"{about} needs {', '.join(absent)}. Run: pip install {' '.join(absent)}")
    _declare(listing.object, listing)
    try:
        entry = resolve_name(listing.object)
    except (Exception, SystemExit) as error:
        raise InputError(f"{about} is broken: importing it {describe_failure(error)}.") from error
    interface = INTERFACES[listing.kind]
    if not (isinstance(entry, type) and issubclass(entry, interface)):
        raise InputError(f"{about} is broken: it must subclass fusion.{interface.__name__}.")
    if missing := sorted(entry.__abstractmethods__):
        raise InputError(f"{about} is broken: it must implement {', '.join(missing)}.")
    _declare(f"{entry.__module__}:{entry.__qualname__}", listing)  # It may be defined elsewhere.
    return entry


def create(interface: type[E], name: str, /, **settings: Any) -> E:
    """Create a registered entry.

    Parameters
    ----------
    interface : type
        Its kind, such as `fusion.Model`.
    name : str
        Its name in `fusion plugins list`.
    **settings
        Its settings, which `fusion plugins show` describes.

    Returns
    -------
    Entry
        An instance of `interface`.

    Examples
    --------
    >>> import fusion
    >>> fusion.create(fusion.Model, "knn", neighbours=3).neighbours
    3
    """
    from pydantic import ValidationError

    entry = load(listing := catalogue().find(interface.kind, name))
    try:
        return cast(E, entry(**settings))
    except ValidationError as error:
        causes = " ".join(describe_errors(error, {(): list(entry.model_fields)}))
        raise InputError(f"The {interface.kind} '{name}': {causes}") from None
    except (InputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The {interface.kind} '{name}' from {listing.source} is broken: creating it "
            f"{describe_failure(error)}."
        ) from error


@cache
def _declare(place: str, listing: Listing) -> None:
    """Let errors in a plugin's code be traced to it, here and in worker processes."""
    if listing.source != BUILT_IN:
        description = f"the {listing.kind} '{listing.name}' from {listing.source}"
        declare_plugin(place, description)
        prepare_workers(partial(declare_plugin, place, description))


def _check_interface(version: object) -> None:
    oldest, newest = INTERFACE_VERSIONS[0], INTERFACE_VERSIONS[-1]
    if type(version) is not int:
        raise InputError(f"interface must be a whole number, such as {newest}, not {version!r}")
    if version not in INTERFACE_VERSIONS:
        remedy = (
            "Upgrade fusion, or install an older release of the plugin."
            if version > newest
            else f"Upgrade the plugin, or port it and declare interface = {newest}."
        )
        served = str(newest) if oldest == newest else f"{oldest} to {newest}"
        raise _Unserved(
            f"It was written for interface version {version}, and this release of fusion serves "
            f"version {served}. {remedy}"
        )


def _listing(
    folder: Path, kind: str, name: str, /, examples: str | Iterable[str] = (), **fields: Any
) -> Listing:
    files = [examples] if isinstance(examples, str) else examples
    return Listing(kind, name, examples=tuple(folder / file for file in files), **fields)


def _add_in_worker(path: Path) -> None:
    with suppress(InputError):  # A file removed since must not stop tasks that do without it.
        add_registry(path)


@cache
def _built_in_defaults() -> Mapping[str, list[str]]:
    return cast(Mapping[str, list[str]], _read_toml(_built_in_file())["defaults"])


def _built_in_file() -> Path:
    # An editable install holds a copy that goes stale, so the checkout's own file comes first.
    root = Path(__file__).resolve().parents[1]
    installed = root / "fusion_plugins" / "registry.toml"
    return installed if installed.exists() else root / "registry.toml"


def _read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))
