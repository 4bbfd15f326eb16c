"""Keeps finished folds on disk, so that an interrupted run goes on from them."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from fusion.evaluation.search.candidates import Candidate, Method, SplitPredictions
from fusion.evaluation.search.nested import InnerChoice, NestedPredictions
from fusion.features.cache.keys import to_key
from fusion.features.cache.store import Cache, digest
from fusion.tasks import Results

T = TypeVar("T")
R = TypeVar("R")

EVERY_SECONDS = 2.0
LEAST_SECONDS = 0.25
"""Less work than this, at the end of a stage, is as quickly done again."""
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Candidate, Method, NestedPredictions, SplitPredictions, InnerChoice)
}


@dataclass(frozen=True)
class Checkpoints:
    """Stores the results of consecutive tasks together, under the number of the first."""

    store: Cache
    fresh: bool
    """Whether the store is known to be empty. A short run then never has to compute a key."""

    def resumed(
        self, function: Any, tasks: Sequence[T], compute: Callable[[Sequence[T]], Results[R]]
    ) -> Results[R]:
        key = cache(partial(_key, function, tasks))
        saved = 0
        while not self.fresh and (kept := self.store.get(digest(key(), saved))):
            for each in kept[0]:
                yield _unpacked(each, kept[1])
                saved += 1

        waiting: list[R] = []
        since = time.monotonic()

        def save(after: float) -> None:
            nonlocal saved, since
            if waiting and time.monotonic() - since >= after:
                arrays: dict[str, Any] = {}
                content = [_packed(each, arrays) for each in waiting]
                if self.store.put(digest(key(), saved), content, arrays):
                    saved += len(content)
                    waiting.clear()
                since = time.monotonic()

        try:
            with closing(compute(tasks[saved:])) as coming:
                for result in coming:
                    waiting.append(result)
                    save(EVERY_SECONDS)
                    yield result
        finally:
            save(LEAST_SECONDS)


def _key(function: Any, tasks: Sequence[Any]) -> str:
    return digest(to_key(function), to_key(tasks))


def _packed(value: Any, arrays: dict[str, Any]) -> Any:
    """Turn a result into JSON data, as lists of a type's name and its parts, and `arrays`."""
    kind = type(value).__name__
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return [kind, name]
    if is_dataclass(value):
        parts = [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, tuple):
        parts = list(value)
    else:
        return value.item() if isinstance(value, np.generic) else value
    return [kind, *(_packed(part, arrays) for part in parts)]


def _unpacked(packed: Any, arrays: dict[str, Any]) -> Any:
    if not isinstance(packed, list):
        return packed
    kind, *parts = packed
    if kind == "ndarray":
        return arrays[parts[0]]
    parts = [_unpacked(part, arrays) for part in parts]
    if kind in _RECORDS:
        record = _RECORDS[kind]
        names = [each.name for each in fields(record)] if is_dataclass(record) else record._fields
        return _RECORDS[kind](**dict(zip(names, parts, strict=True)))
    return dict(parts) if kind == "dict" else tuple(parts)
