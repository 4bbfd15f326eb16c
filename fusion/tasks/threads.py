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
"""The environment variables that limit libraries which have not been loaded yet."""


def single_threaded() -> AbstractContextManager[Any]:
    """Limit the loaded libraries at once. Leaving the context lifts the limit."""
    limit: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limit


def limit_openmp() -> None:
    """Limit OpenMP in the calling thread. Unlike BLAS, it keeps a separate limit for each
    thread.
    """
    _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1)


@cache
def _thread_pools(modules: int) -> Any:
    """Return a controller of the loaded libraries' threads.

    Finding the libraries is slow, so the result is cached until the number of `modules` changes.
    """
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
