"""Compiles kernels with Numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import is_jitted
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
ZERO = cast(int, np.int64(0))
"""A 0 to pass from one kernel to another. A literal 0 would compile the other a second time."""


def kernel(function: F) -> F:
    """Compile a function on first use, to run without the GIL, cached on disk where possible."""
    return _compile(function, fastmath=False)


def summing_kernel(function: F) -> F:
    """Compile a kernel whose sums may be taken in any order, so that they can be vectorised."""
    return _compile(function, fastmath={"reassoc", "contract"})


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view, so that writable and read-only inputs share one compiled
    signature.
    """
    view = array.view()
    view.setflags(write=False)
    return view


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    function.__qualname__ += _imported_kernels(function)
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package nor the user's cache folder is writable.
        return cast(F, njit(**options)(function))


def _imported_kernels(function: Callable[..., Any]) -> str:
    """Return a checksum of the kernels that a function's module imports by name, if there are any.

    Numba notices changes only in a kernel's own file, but it stores the code under the kernel's
    name. With this in the name, a change to a kernel elsewhere also compiles its callers anew.
    """
    checksum = 0
    for value in function.__globals__.values():
        if is_jitted(value) and value.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            checksum = zlib.crc32(source + value.py_func.__qualname__.encode(), checksum)
    return f"_{checksum:x}" if checksum else ""
