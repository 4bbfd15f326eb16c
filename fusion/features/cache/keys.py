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
from fusion.software.source_digest import own_digest, reach, source_digest
from fusion.software.versions import (
    DISTRIBUTION,
    computing_libraries,
    providers,
    requires,
    versions,
)
from fusion.storage.guard import content_digest as content_digest


def to_key(value: Any) -> Any:
    """`value` as JSON data. What cannot be described gets a name that will never recur."""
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
    """Not its JSON, which spells infinity as null and omits the fields of subclasses."""
    given = {name: getattr(model, name) for name in type(model).model_fields}
    return given | (model.model_extra or {})


@cache  # By the object, so that a module that is edited and reloaded is read again.
def _code(thing: Any) -> list[Any]:
    """The name of an entry's class or a function, its source, and the libraries that it uses."""
    owners = [base for base in getattr(thing, "__mro__", ()) if issubclass(base, Entry)] or [thing]
    own, libraries = own_packages(), dict(computing_libraries())
    sources = []
    for package in dict.fromkeys(each.__module__.partition(".")[0] for each in owners):
        if package in own:
            sources.append(own_digest(package))
        else:
            loose, installed = reach(package, own)
            sources += map(source_digest, loose)
            libraries |= installed
    for listing in catalogue().listings:
        if listing.object.partition(":")[2] == thing.__qualname__:
            needed = [name for module in listing.needs for name in providers(module)]
            extra = requires(DISTRIBUTION, listing.extra) if listing.extra else []
            libraries |= versions([listing.source, *needed, *extra])
    return [thing.__module__, thing.__qualname__, sources, libraries]
