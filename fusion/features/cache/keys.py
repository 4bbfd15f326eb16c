"""Describes entries and data by everything about them that decides a result."""

import os
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache, partial
from hashlib import sha256
from json import dumps
from types import FunctionType
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fusion.interfaces import Entry
from fusion.registry import catalogue, own_packages
from fusion.software.source_digest import imports_of, modules_used, own_digest, reach, source_digest
from fusion.software.versions import (
    DISTRIBUTION,
    computing_libraries,
    providers,
    requires,
    versions,
)
from fusion.storage.guard import content_digest as content_digest

_BY_NAME = {"fusion.create", "fusion.extract", "fusion.*"}
"""The calls with which a plugin can run any built-in entry without importing it."""


def to_key(value: Any) -> Any:
    """Describe `value` as JSON data. What cannot be described gets a name that never recurs."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [to_key(each) for each in value]
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return [value.dtype.str, value.shape, sha256(value.tobytes()).hexdigest()]
    if isinstance(value, Mapping):
        return {"pairs": to_key(list(value.items()))}
    if isinstance(value, Set):
        return {"set": sorted(dumps(to_key(each)) for each in value)}
    if isinstance(value, Entry):
        files = [content_digest(file) for file in value.files()]
        settings = _settings(value.model_copy(update=value.pinned()))
        inner = list(value.inner_entries())
        return [_code(type(value)), value.version, files, to_key([settings, inner])]
    if isinstance(value, BaseModel):
        return [type(value).__qualname__, to_key(_settings(value))]
    if is_dataclass(value) and not isinstance(value, type):
        return [
            type(value).__qualname__,
            [to_key(getattr(value, f.name)) for f in fields(value)],
        ]
    if isinstance(value, partial):
        return to_key([value.func, value.args, value.keywords])
    if isinstance(value, FunctionType) and "<" not in value.__qualname__:
        return _code(value)
    return to_jsonable_python(value, bytes_mode="hex", fallback=lambda _: os.urandom(16).hex())


def _settings(model: BaseModel) -> dict[str, Any]:
    """Return a model's fields. Its JSON would spell infinity as null, and omit some fields."""
    given = {name: getattr(model, name) for name in type(model).model_fields}
    return given | (model.model_extra or {})


@cache
def module_key(*names: str) -> str:
    """Return a digest of the code in fusion's own packages that these dotted names can run."""
    return sha256(dumps(modules_used(names, tuple(own_packages()))).encode()).hexdigest()


@cache  # By the object, so that a module that is edited and reloaded is read again.
def _code(thing: Any) -> list[Any]:
    """Describe an entry's class or a function by its name, its source and its libraries.

    A built-in entry depends on the modules that it imports. A plugin depends on all of its own
    package too, since it may load that in ways that cannot be seen from its source.
    """
    owners = [base for base in getattr(thing, "__mro__", ()) if issubclass(base, Entry)] or [thing]
    modules = list(dict.fromkeys(each.__module__ for each in owners))
    own, libraries = own_packages(), dict(computing_libraries())
    sources: list[str] = []
    for package in dict.fromkeys(module.partition(".")[0] for module in modules):
        if package not in own:
            loose, installed = reach(package, own)
            sources += map(source_digest, loose)
            modules += sorted({name for each in loose for name in imports_of(each)})
            libraries |= installed
    # A function is a task such as a fold. It runs whatever objects and entries it is handed.
    if isinstance(thing, FunctionType) or _BY_NAME.intersection(modules):
        sources += map(own_digest, own)
    else:
        sources.append(module_key(*modules))
    for listing in catalogue().listings:
        if listing.object.partition(":")[2] == thing.__qualname__:
            needed = [name for module in listing.needs for name in providers(module)]
            extra = requires(DISTRIBUTION, listing.extra) if listing.extra else []
            libraries |= versions([listing.source, *needed, *extra])
    return [thing.__module__, thing.__qualname__, sources, libraries]
