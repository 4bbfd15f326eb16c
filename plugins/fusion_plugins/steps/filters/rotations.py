"""Makes a separable filter invariant to rotation, by pooling it over all right-angle turns."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations, product
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from fusion_plugins.steps.filters.convolution import Pixels

Pooling: TypeAlias = Literal["mean", "max"]
Kernel = TypeVar("Kernel", bound=Hashable)


@cache
def rotations(kernels: tuple[str, ...]) -> list[tuple[tuple[str, bool], ...]]:
    """Return the 4 turns of a 2D filter, or the 24 of a 3D one.

    Each gives, for x, y and z, the kernel that comes to lie there and whether it is reversed.
    """
    turns = []
    for order in permutations(range(len(kernels))):
        swaps = sum(first > second for first, second in combinations(order, 2))
        for flips in product((False, True), repeat=len(kernels)):
            if (swaps + sum(flips)) % 2 == 0:  # The others are reflections.
                turns.append(tuple(zip((kernels[at] for at in order), flips, strict=True)))
    return turns


def separable_responses(
    pixels: Pixels,
    filters: Iterable[Sequence[Kernel]],
    along: Callable[[Pixels, int, Kernel], Pixels],
    done: tuple[Kernel, ...] = (),
) -> Iterator[tuple[tuple[Kernel, ...], Pixels]]:
    """Yield each distinct filter with its response. Filters that start alike share that work.

    A filter is a kernel for x, y and perhaps z, and `along` applies one of them along an axis.
    """
    rests: dict[Kernel, list[Sequence[Kernel]]] = {}
    for first, *rest in filters:
        rests.setdefault(first, []).append(rest)
    for first, remaining in rests.items():
        filtered = along(pixels, -1 - len(done), first)
        if remaining[0]:
            yield from separable_responses(filtered, remaining, along, (*done, first))
        else:
            yield (*done, first), filtered


def pool(responses: Iterable[Pixels], pooling: Pooling) -> Pixels:
    """Return the mean or the maximum of responses, pixel by pixel. The first is overwritten."""
    combine, others = np.add if pooling == "mean" else np.maximum, iter(responses)
    pooled, count = next(others), 1
    for response in others:
        combine(pooled, response, out=pooled)
        count += 1
    if pooling == "mean" and count > 1:
        pooled /= count
    return pooled
