"""Digests of source code, and the imports that tell which code a module or a package can run."""

import ast
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from fusion.software.versions import providers, versions

_THIS_PROCESS = os.urandom(16).hex()


def places_of(package: str) -> list[Path]:
    """Return a top-level module's file, or a package's folders."""
    if module := sys.modules.get(package):
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif spec := find_spec(package):
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(each) for each in folders or [file] if each and Path(each).exists()]


@cache
def own_digest(package: str) -> str:
    """Return the `source_digest` of one of fusion's own packages, which a process reads once."""
    return source_digest(package)


def source_digest(package: str) -> str:
    """Return a digest of all the Python files in a package."""
    if not (files := _files_of(package)):
        return _THIS_PROCESS  # Code without a file, as in a notebook, is trusted for one process.
    return sha256(b"".join(sha256(file.read_bytes()).digest() for file in files)).hexdigest()


def reach(package: str, known: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """Follow a plugin's imports, other than those of the `known` packages.

    Return the plugin's package with the modules that it uses and no distribution provides, and
    the versions of the distributions that provide the others.
    """
    loose, installed = [package], set[str]()
    for each in loose:
        imported = {name.partition(".")[0] for name in imports_of(each)}
        for name in sorted(imported - {*loose, *known, *sys.stdlib_module_names}):
            if places_of(name):
                installed.update(providers(name))
                if not providers(name):
                    loose.append(name)
    return loose, versions(sorted(installed))


def imports_of(package: str) -> Iterator[str]:
    """Yield the dotted names that a package's files import."""
    for file in _files_of(package):
        yield from _imports_in(file.read_bytes())


@cache  # Each entry of a plugin asks about its whole package.
def _imports_in(source: bytes) -> tuple[str, ...]:
    try:
        return tuple(_imported_names(ast.parse(source)))
    except (SyntaxError, ValueError):  # A file that Python cannot parse never runs.
        return ()


def modules_used(names: Iterable[str], own: tuple[str, ...]) -> dict[str, str]:
    """Return the digest of each module of the `own` packages that these dotted names can run.

    Imports inside functions are followed too. Those that only a type checker sees are not.
    """
    found: dict[str, str] = {}
    waiting = list(names)
    while waiting:
        for module in _modules_behind(waiting.pop(), own):
            if module not in found:
                found[module], imported = _read_module(module, own)
                waiting += imported
    return dict(sorted(found.items()))


def _files_of(package: str) -> list[Path]:
    places = places_of(package)
    found = (f for place in places for f in (place.rglob("*.py") if place.is_dir() else [place]))
    return sorted(filter(Path.is_file, found))


def _imported_names(tree: ast.AST) -> Iterator[str]:
    """Yield what a file imports. A name that is completed at run time ends in "*"."""
    bound, attributes = {}, []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    bound[alias.asname or top] = alias.name if alias.asname else top
            case ast.ImportFrom(module=str(module), names=aliases, level=0):
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Attribute(value=ast.Name(id=name), attr=attribute):
                attributes.append((name, attribute))
            case ast.Call(func=ast.Name(id=call) | ast.Attribute(attr=call), args=[given, *_]):
                if call == "import_module":
                    start = given.values[0] if isinstance(given, ast.JoinedStr) else given
                    yield f"{start.value!s}*" if isinstance(start, ast.Constant) else "*"
    yield from (f"{bound[name]}.{attribute}" for name, attribute in attributes if name in bound)


@cache
def _module_files(own: tuple[str, ...]) -> dict[str, Path]:
    files = {}
    for package in own:
        for place in places_of(package):
            for folder, _, names in os.walk(place):
                parts = (package, *Path(folder).relative_to(place).parts)
                for name in (name for name in names if name.endswith(".py")):
                    module = ".".join([*parts, name[:-3]]).removesuffix(".__init__")
                    files[module] = Path(folder, name)
    return files


@cache
def _modules_behind(name: str, own: tuple[str, ...]) -> list[str]:
    """Return the modules that importing a dotted name runs: its own, and the packages above it."""
    from fusion import _MODULES

    files, parts = _module_files(own), name.split(".")
    if name.endswith("*"):
        return [module for module in files if module.startswith(name[:-1])]
    if len(parts) == 2 and parts[0] == "fusion" and parts[1] in _MODULES:
        parts = ["fusion", *_MODULES[parts[1]].split(".")]
    prefixes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return [module for module in prefixes if module in files]


@cache
def _read_module(module: str, own: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return the digest of one of fusion's own modules, and the names that it imports."""
    source = _module_files(own)[module].read_text("utf-8")
    digest = sha256(source.encode()).hexdigest()
    if module == "fusion":  # It imports a public name only when another module asks for it.
        return digest, []
    source = re.sub(r"\nif TYPE_CHECKING:\n(?:(?: .*)?\n)*", "\n", source)
    if "import_module(" in source or re.search(r"\n *import fusion", source):
        return digest, list(_imported_names(ast.parse(source)))
    # Parsing every module would add a third of a second to each run.
    statements = re.findall(r"\n *from (fusion\S*) import (\([^)]*\)|.*)", "\n" + source)
    return digest, [f"{at}.{n}" for at, names in statements for n in re.findall(r"\w+", names)]
