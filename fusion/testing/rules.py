"""Defines how a rule of a contract is stated, and the rules that hold for every kind of entry."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from xarray import DataArray

from fusion.errors import InputError
from fusion.tasks import in_worker

T = TypeVar("T")

UNTOUCHED = "leaves its input untouched"
EMPTY = "accepts empty masks"
ROUNDING = 1e-6
SINGLE_ROUNDING = 1e-5
"""For float32, whose sums change in the sixth digit with the number of threads."""


class BrokenRule(Exception):
    def __init__(self, statement: str, detail: str = "") -> None:
        super().__init__(statement, detail)

    def __str__(self) -> str:
        statement, detail = self.args
        return f"breaks the rule that it {statement}{f': {detail}' if detail else ''}."


def require(holds: object, statement: str, detail: str = "") -> None:
    """Raise `BrokenRule` unless `holds` is true. `statement` completes the sentence "It ..."."""
    if not holds:
        raise BrokenRule(statement, detail)


@contextmanager
def rule(statement: str) -> Iterator[None]:
    """Treat any error inside the block as a breach of the rule `statement`."""
    try:
        yield
    except BrokenRule:
        raise
    except Exception as error:
        raise BrokenRule(statement, f"it raised {error!r}") from error


def require_shape(values: Any, expected: tuple[int, ...], axes: str) -> None:
    shape = np.shape(values)
    require(shape == expected, f"returns the shape ({axes})", f"got {shape}, not {expected}")


def accepted(cases: Iterable[T], attempt: Callable[[T], object]) -> list[T]:
    """Return the cases that an entry does not refuse with an `InputError`. There must be one."""
    kept, refusals = [], []
    for case in cases:
        try:
            attempt(deepcopy(case))
            kept.append(case)
        except InputError as error:
            refusals.append(str(error).rstrip("."))
    require(kept, "accepts at least one of the examples", "; ".join(dict.fromkeys(refusals)))
    return kept


def repeatable(call: Callable[..., T], *inputs: Any) -> T:
    """Return `call(*inputs)`, after checking that it is repeatable.

    It must leave its inputs untouched, and give the same answer twice here and once in a worker.
    """
    given = deepcopy(inputs)
    answer = deepcopy(call(*given))
    require(same(given, inputs, 0), UNTOUCHED)
    require(same(call(*given), answer, 0), "is deterministic", "two calls gave different results")
    statement = "gives the same result in a worker process"
    with rule(statement):
        require(same(in_worker(partial(call, *inputs)), answer), statement)
    return answer


def same(one: Any, other: Any, tolerance: float = ROUNDING) -> bool:
    """Whether nested containers of arrays agree. NaN equals NaN."""
    one, other = _contents(one), _contents(other)
    if isinstance(one, list) and isinstance(other, list):
        pairs = zip(one, other, strict=False)
        return len(one) == len(other) and all(same(a, b, tolerance) for a, b in pairs)
    if not isinstance(one, np.ndarray | float):
        return bool(one == other)
    one, other = np.asarray(one), np.asarray(other)
    if one.dtype.kind != "f" or one.shape != other.shape:
        return np.array_equal(one, other)
    if tolerance and one.dtype == np.float32:
        tolerance = max(tolerance, SINGLE_ROUNDING)
    return np.allclose(one, other, rtol=tolerance, atol=tolerance / 100, equal_nan=True)


def _contents(value: Any) -> Any:
    if isinstance(value, DataArray):
        coords = {name: coord.values for name, coord in value.coords.items()}
        return [value.dims, value.values, coords, value.attrs]
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, Mapping):
        return list(value.items())
    return list(value) if isinstance(value, tuple) else value
