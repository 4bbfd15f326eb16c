"""Lets kernels work on 16 cells at once, as one vector of unsigned 16-bit lanes.

Numba vectorises only long loops. A tumour's rows are short, and most of its box is empty, so the
texture kernels take 16 cells at a time and skip the empty ones. Vectors have the operators
`+ - & | ^`, and LLVM turns them into whatever instructions the processor has. Nothing here checks
bounds, and none of it can be called from Python.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import kernel

LANES = 16
_VECTOR = ir.VectorType(ir.IntType(16), LANES)


class _LanesType(types.Type):
    """The type that Numba gives a vector."""


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define_operator(name: str) -> None:
    """Define the operator that Python and LLVM's builder both know by this name."""
    function = getattr(operator, name)
    type_callable(function)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(function, _LanesType, _LanesType)(
        lambda _context, builder, _signature, both: getattr(builder, name)(*both)
    )


for _name in ("add", "sub", "and_", "or_", "xor"):
    _define_operator(_name)


def _operation(definition: Callable[..., Any]) -> Any:
    """Make an operation for kernels, which call it without the definition's first argument."""
    return intrinsic(definition)


def _address(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """Return the address of the vector at an array's index, which are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, given[0])
    return builder.bitcast(builder.gep(array.data, [given[1]]), _VECTOR.as_pointer())


def _holds_cells(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.layout) == (types.uint16, "C")


@_operation
def load(_: Any, array: Any, start: Any) -> Any:
    """Return the 16 cells of a contiguous array from `start` on."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, signature, given), align=2)

    return (_LANES(array, types.intp), build) if _holds_cells(array) else None


@_operation
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write a vector to a contiguous array from `start` on."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _address(context, builder, signature, given), align=2)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), build) if _holds_cells(array) else None


@_operation
def repeat(_: Any, number: Any) -> Any:
    """Return a vector with this number in every lane."""

    def build(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.uint16), build


@_operation
def equal(_: Any, a: Any, b: Any) -> Any:
    """Return all bits set, which counts as -1, in the lanes where two vectors are equal, else 0."""

    def build(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.sext(builder.icmp_unsigned("==", *given), _VECTOR)

    return _LANES(_LANES, _LANES), build


@_operation
def smaller(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller of two vectors in each lane."""

    def build(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.select(builder.icmp_unsigned("<", *given), *given)

    return _LANES(_LANES, _LANES), build


@_operation
def count_along(_: Any, goes_on: Any, before: Any) -> Any:
    """Return each lane's place in its run, from 1. `goes_on` is as `equal` gives it.

    `before` has, in every lane, the length of the run that ends just before the first.
    """

    def build(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        is_open, counts = given[0], _VECTOR([1] * LANES)
        for reach in (1, 2, 4, 8):
            # A lane with none so far before it takes the first of the second vector.
            places = [lane - reach if lane >= reach else LANES for lane in range(LANES)]
            back = ir.VectorType(ir.IntType(32), LANES)(places)
            earlier = builder.shuffle_vector(counts, _VECTOR(None), back)
            counts = builder.add(counts, builder.and_(earlier, is_open))
            was_open = builder.shuffle_vector(is_open, _VECTOR([-1] * LANES), back)
            is_open = builder.and_(is_open, was_open)
        return builder.add(counts, builder.and_(given[1], is_open))

    return _LANES(_LANES, _LANES), build


@_operation
def is_zero(_: Any, lanes: Any) -> Any:
    """Tell whether all lanes are 0."""

    def build(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        whole = ir.IntType(16 * LANES)
        return builder.icmp_unsigned("==", builder.bitcast(given[0], whole), whole(0))

    return types.boolean(_LANES), build


@kernel
def filled_blocks(cells: NDArray[np.uint16], margin: int) -> NDArray[np.int64]:
    """Return where each block of 16 cells starts that holds a pixel. The first is at `margin`.

    Because this is a kernel, a module that imports it is compiled anew when this file changes.
    """
    if (len(cells) - 2 * margin) % LANES:
        raise ValueError("The cells between the margins must fill whole blocks.")
    starts, count = np.empty(len(cells) // LANES + 1, np.int64), np.uint64(0)
    for start in range(margin, len(cells) - margin, LANES):
        starts[count] = start
        count += np.uint64(not is_zero(load(cells, start)))
    return starts[: np.int64(count)]
