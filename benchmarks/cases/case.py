"""One piece of work, done three ways. A case writes its files into the working folder."""

from collections.abc import Callable
from dataclasses import dataclass

OUT, CACHE = "out", "cache"
"""Folders that are removed before every run."""


@dataclass(frozen=True)
class Case:
    input: str
    python: Callable[[], object]
    cli: str
    """What follows `fusion` on the command line."""
    peer_name: str = ""
    peer: Callable[[], object] | None = None
    peer_share: float = 1
    """The share of the work that `peer` does."""
    prepare: Callable[[], object] = lambda: None
    grows: bool = True
    """Whether its input has a size to choose."""
