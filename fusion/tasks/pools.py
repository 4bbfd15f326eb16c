"""Runs tasks on this machine's threads and processes."""

import math
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from fusion.errors import WorkerDied, listed
from fusion.tasks.failures import blaming_plugins, intercepting_exits, plugins_in_use
from fusion.tasks.threads import ONE_THREAD, limit_openmp

T = TypeVar("T")
R = TypeVar("R")
Setups = Sequence[Callable[[], object]]


def on_threads(workers: int, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    pool = ThreadPoolExecutor(workers, initializer=limit_openmp)
    try:
        yield from in_order(
            lambda one: pool.submit(run_batch, function, one), tasks, 1, 4 * workers
        )
    finally:
        pool.shutdown(cancel_futures=True)


def on_processes(
    workers: int, setups: Setups, function: Callable[[T], R], tasks: Sequence[T], batch: int
) -> Iterator[R]:
    pool = processes(workers, setups)
    try:
        yield from in_order(partial(pool.submit, _work, function), tasks, batch, 4 * workers)
    except (KeyboardInterrupt, GeneratorExit):
        pool.shutdown(kill_workers=True)
        raise
    except BrokenExecutor as error:
        plugins = listed(plugins_in_use())
        suspects = f" If it dies again, a plugin may be crashing: {plugins}." if plugins else ""
        raise WorkerDied(
            "A worker process died, most often for lack of memory. Run the same command with "
            f"fewer --jobs to go on.{suspects}"
        ) from error


def in_order(
    submit: Callable[[Sequence[T]], Future[list[R]]], tasks: Sequence[T], batch: int, ahead: int
) -> Iterator[R]:
    """Submit the tasks in batches, and yield their results in order.

    Only `ahead` batches are in flight, so that an error or Ctrl-C stops the run soon.
    """
    pending: deque[Future[list[R]]] = deque()
    try:
        for start in range(0, len(tasks), batch):
            pending.append(submit(tasks[start : start + batch]))
            if len(pending) >= ahead:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except Exception:  # After Ctrl-C the whole pool ends, which cancelling would disturb.
        for future in pending:
            future.cancel()
        raise


def run_batch(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    with blaming_plugins():  # An error's frames do not travel out of a worker process.
        return [function(task) for task in tasks]


def processes(workers: int, setups: Setups) -> Any:
    from joblib.externals.loky import get_reusable_executor

    # Workers copy the import path when they start. Naming it here restarts them when it changes.
    environment = {**ONE_THREAD, "FUSION_IMPORT_PATH": os.pathsep.join(sys.path)}
    return get_reusable_executor(
        workers, timeout=60, env=environment, initializer=_set_up, initargs=tuple(setups)
    )


def _work(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    with intercepting_exits():
        return run_batch(function, tasks)


def _set_up(*setups: Callable[[], object]) -> None:
    from joblib.externals.loky import process_executor

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The main process answers Ctrl-C.
    # loky takes 300 MB of growth for a leak and restarts the worker, but a neural network needs
    # more.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    for setup in setups:
        setup()
