"""An entry's settings as plain data, with its defaults spelled out."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from fusion.interfaces import Entry, Strategy, Task
from fusion.registry import Listing, catalogue

UNSET = "unset"
"""Stands for None in a run's study file, because TOML has no such value."""


def settings_of(entry: Entry, task: Task | None = None) -> dict[str, Any]:
    """Return every setting that a file can hold, with the value that takes effect."""
    implied = {k: v for k, v in implied_by(entry, task).items() if k not in entry.derived}
    for name, value in implied.items():
        if isinstance(value, Entry) and (listing := listing_of(value)):
            implied[name] = {"use": listing.name, **settings_of(value)}
    return _storable({**dict(entry), **implied, **entry.pinned()})


def implied_by(entry: Entry, task: Task | None) -> Mapping[str, Any]:
    """Return the values that the entry's unset settings stand for."""
    return entry.implied_for(task) if task and isinstance(entry, Strategy) else entry.implied()


def defaults_of(entry: type[Entry]) -> dict[str, Any]:
    """Return the defaults that the class declares, where a file can hold them."""
    values = {}
    for name, field in entry.model_fields.items():
        with suppress(ValueError):  # A factory that reads other settings has no value of its own.
            if not field.is_required():
                values[name] = field.get_default(call_default_factory=True)
    return _storable(values)


def listing_of(entry: Entry) -> Listing | None:
    """Find an entry's listing among the loaded modules, so that no other plugin is imported."""
    for listing in catalogue().listings:
        module, _, name = listing.object.partition(":")
        if listing.kind == entry.kind and getattr(sys.modules.get(module), name, 0) is type(entry):
            return listing
    return None


def swap(value: Any, old: str | None, new: str | None) -> Any:
    """Replace `old` by `new` at any depth of lists and tables. Tuples become lists."""
    if isinstance(value, Mapping):
        return {name: swap(each, old, new) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [swap(each, old, new) for each in value]
    return new if isinstance(value, str | None) and value == old else value


def _storable(values: Mapping[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, value in values.items():
        with suppress(ValueError):  # A function or an array cannot be written to a file.
            stored[name] = to_jsonable_python(value)
    return stored
