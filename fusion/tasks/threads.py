"""Holds numerical libraries to one thread, because the tasks already fill the cores."""

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
        "TF_NUM_INTRAOP_THREADS",
        "TF_NUM_INTEROP_THREADS",
    ),
    "1",
)
"""For libraries that are yet to be loaded."""


def single_threaded() -> AbstractContextManager[Any]:
    """Limit the loaded libraries at once. Leaving the context lifts the limit."""
    limit: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limit


def limit_openmp() -> None:
    """Unlike BLAS, OpenMP keeps its limit for each thread."""
    _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1)


@cache
def _thread_pools(modules: int) -> Any:
    """Finding the loaded BLAS libraries is slow, so it is repeated only after new imports."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
