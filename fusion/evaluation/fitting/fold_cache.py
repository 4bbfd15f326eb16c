"""Holds the work that all candidates of a fold share, within a limit on memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fusion.interfaces import Floats, Integers, Model, Rows
from fusion.interfaces.fold import Kept

if TYPE_CHECKING:
    from fusion.evaluation.fitting.fold import CachedFold

REMEMBERED_BYTES = 2**28
KEPT_PARTS = 8


@dataclass
class FoldCache:
    """The shared work of one fold."""

    singles: dict[Hashable, tuple[Model, Floats]] = field(default_factory=dict)
    """The held-out predictions from single views, each with the model that made them."""
    fits: dict[Hashable, Callable[[Rows], Floats]] = field(default_factory=dict)
    """The fitted models of a fold that keeps its fits."""
    remembered: dict[Hashable, Any] = field(default_factory=dict)
    remembered_bytes: int = 0
    parts: dict[bytes, CachedFold] = field(default_factory=dict)
    """The folds of only those training rows that have certain views, by their mask of rows."""
    inner: list[CachedFold] | None = None
    inner_rows: list[tuple[Integers, Integers]] | None = None
    cleansed: CachedFold | None = None

    def remember(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Return `make()`, which is computed once for each key while memory allows."""
        value: Kept | None = self.remembered.get(key)
        if value is None:
            value = make()
            if self.remembered_bytes + value.nbytes <= REMEMBERED_BYTES:
                self.remembered[key] = value
                self.remembered_bytes += value.nbytes
        return value

    def keep_part(self, key: bytes, part: CachedFold) -> None:
        """Keep the first few parts, so that models share the rankings that are made in them."""
        if len(self.parts) < KEPT_PARTS:
            part.cache.remembered_bytes = REMEMBERED_BYTES - REMEMBERED_BYTES // KEPT_PARTS
            self.parts[key] = part
