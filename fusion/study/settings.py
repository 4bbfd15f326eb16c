"""Converts an entry's settings to plain data, with its defaults spelled out."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fusion.interfaces import Entry, ImpliesByTask, Task
from fusion.registry import Listing, catalogue
from fusion.storage.paths import Keys, is_absolute_path, map_values

UNSET = "unset"
"""Stands for None in a run's study file, because TOML has no such value."""
_LIKE_UNSET = re.compile(f"'*{UNSET}")


def settings_of(entry: Entry, task: Task | None = None) -> dict[str, Any]:
    """Return every setting that a file can hold, with the value that takes effect."""
    implied = {k: v for k, v in implied_by(entry, task).items() if k not in entry.derived}
    for name, value in implied.items():
        if isinstance(value, Entry) and (listing := listing_of(value)):
            implied[name] = {"use": listing.name, **settings_of(value)}
    values, usual = dict(entry), _declared_defaults(type(entry))
    for name, field in type(entry).model_fields.items():
        if name in usual and name not in entry.model_fields_set:
            # Use the declared default: a validator may have changed it, and would change it again
            # if it were given.
            values[name] = usual[name]
            if _holds_path(usual[name]):  # The path leads into this installation of the plugin.
                del values[name]
        if field.validation_alias:  # It cannot be given under its own name.
            values.pop(name, None)
    return _keep_storable({**values, **implied, **entry.pinned()})


def implied_by(entry: Entry, task: Task | None) -> Mapping[str, Any]:
    """Return the values that the entry's unset settings stand for."""
    return entry.implied_for(task) if task and isinstance(entry, ImpliesByTask) else entry.implied()


def defaults_of(entry: type[Entry]) -> dict[str, Any]:
    """Return the defaults that the class declares, where a file can hold them."""
    return _keep_storable(_declared_defaults(entry))


def _declared_defaults(entry: type[Entry]) -> dict[str, Any]:
    values = {}
    for name, field in entry.model_fields.items():
        with suppress(ValueError):  # A factory that reads other settings has no value of its own.
            if not field.is_required():
                values[name] = field.get_default(call_default_factory=True)
    return values


def listing_of(entry: Entry) -> Listing | None:
    """Find an entry's listing among the loaded modules, so that no other plugin is imported."""
    for listing in catalogue().listings:
        module, _, name = listing.object.partition(":")
        if listing.kind == entry.kind and getattr(sys.modules.get(module), name, 0) is type(entry):
            return listing
    return None


def mark_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    """Write None as `UNSET`, at any depth. A text that reads the same gets an apostrophe."""

    def mark(_: Keys, value: Any) -> Any:
        return UNSET if value is None else f"'{value}" if _is_like_unset(value) else value

    return dict(map_values(values, mark))


def unmark_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `mark_unset`."""

    def unmark(_: Keys, value: Any) -> Any:
        if not _is_like_unset(value):
            return value
        return None if value == UNSET else value[1:]

    return dict(map_values(values, unmark))


def _is_like_unset(value: Any) -> bool:
    return isinstance(value, str) and bool(_LIKE_UNSET.fullmatch(value))


def _holds_path(value: Any) -> bool:
    found: list[bool] = []
    map_values(
        value, lambda _, each: found.append(isinstance(each, Path) or is_absolute_path(each))
    )
    return any(found)


def _keep_storable(values: Mapping[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, value in values.items():
        with suppress(ValueError):  # A function or an array cannot be written to a file.
            stored[name] = to_jsonable_python(value)
    return stored
