"""Names the code that a package would run: its source, and what that imports."""

import ast
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from fusion.software.versions import providers, versions

_THIS_PROCESS = os.urandom(16).hex()


def places_of(package: str) -> list[Path]:
    """A top-level module's file, or a package's folders."""
    if module := sys.modules.get(package):
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif spec := find_spec(package):
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(each) for each in folders or [file] if each and Path(each).exists()]


@cache
def own_digest(package: str) -> str:
    """`source_digest` of a package that is not edited while it runs."""
    return source_digest(package)


def source_digest(package: str) -> str:
    if not (files := _files_of(package)):
        return _THIS_PROCESS  # Code with no file, as in a notebook, holds for one process.
    return sha256(b"".join(sha256(file.read_bytes()).digest() for file in files)).hexdigest()


def reach(package: str, known: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """The package with the loose modules that it imports, and the versions of installed ones."""
    loose, installed = [package], set[str]()
    for each in loose:
        for name in sorted(set(_imports_of(each)) - {*loose, *known, *sys.stdlib_module_names}):
            if places_of(name):
                installed.update(providers(name))
                loose += [name] * (not providers(name))
    return loose, versions(sorted(installed))


def _files_of(package: str) -> list[Path]:
    places = places_of(package)
    found = (f for place in places for f in (place.rglob("*.py") if place.is_dir() else [place]))
    return sorted(filter(Path.is_file, found))


def _imports_of(package: str) -> Iterator[str]:
    for file in _files_of(package):
        with suppress(SyntaxError, ValueError):  # What Python cannot read, it does not run.
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module.partition(".")[0]
