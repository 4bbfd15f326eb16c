"""The versions of installed packages."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata

DISTRIBUTION = "modality-fusion"
_NOT_NUMERICAL = {
    "cloudpickle",
    "dask",
    "distributed",
    "jinja2",
    "joblib",
    "matplotlib",
    "platformdirs",
}
_NOT_NUMERICAL |= {"locket", "pluggy", "rich", "threadpoolctl", "tomli-w", "typer"}
"""The requirements whose version cannot change a feature or a score."""


@cache
def computing_libraries() -> dict[str, str]:
    """Return the versions of those of fusion's requirements that could change a number."""
    return versions(name for name in requires(DISTRIBUTION) if name not in _NOT_NUMERICAL)


def versions(names: Iterable[str]) -> dict[str, str]:
    return {name: found.version for name in names if (found := _package(name))}


def requires(name: str, extra: str = "") -> list[str]:
    """Return the requirements that `extra` adds, or else those of the base install."""
    lines = found.requires if (found := _package(name)) else []
    return [re.split(r"[^\w.-]", line)[0] for line in lines if _extra_of(line) == extra]


def _extra_of(requirement: str) -> str:
    found = re.search(r"""extra *== *["'](.+?)["']""", requirement)
    return found[1] if found else ""


@dataclass(frozen=True)
class _Package:
    version: str
    requires: list[str]


@cache
def _package(name: str) -> _Package | None:
    with suppress(metadata.PackageNotFoundError, ValueError):  # The latter is for an empty name.
        found = metadata.distribution(name)
        return _Package(found.version, found.requires or [])
    return None


@cache
def providers(module: str) -> list[str]:
    """Return the distributions that provide a module. Its own name is tried first, for speed."""
    return [module] if _package(module) else _distributions().get(module, [])


_distributions = cache(metadata.packages_distributions)
