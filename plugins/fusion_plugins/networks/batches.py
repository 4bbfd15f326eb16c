"""Passes pictures through a network in batches, whichever library runs it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

GPU_BATCH = 16


@dataclass(frozen=True)
class Running:
    """A model that is ready to run. Any number of threads may share it."""

    call: Callable[[NDArray[np.float32]], Any]
    batch: int
    shape: tuple[int, ...]
    """The shape of one picture: (y, x, colours), or (z, y, x, colours) for a 3D network."""
    width: int
    """The number of features."""

    def features(self, pictures: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
        """Yield each picture's features.

        Every batch is filled up to one shape, so that a picture's rounding never depends on the
        others.
        """
        waiting = iter(pictures)
        while taken := list(islice(waiting, self.batch)):
            filling = [taken[0]] * (self.batch - len(taken))
            yield from np.asarray(self.call(np.stack(taken + filling)))[: len(taken)]
