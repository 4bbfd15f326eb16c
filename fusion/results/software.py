"""The versions of installed packages."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata


def versions(names: Iterable[str]) -> dict[str, str]:
    return {name: found.version for name in names if (found := _package(name))}


def requires(name: str) -> list[str]:
    """Without those of extras."""
    lines = found.requires if (found := _package(name)) else []
    return [re.split(r"[^\w.-]", line)[0] for line in lines if "extra" not in line]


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
    """Looking through every package is slow, and most are named after their module."""
    return [module] if _package(module) else metadata.packages_distributions().get(module, [])
