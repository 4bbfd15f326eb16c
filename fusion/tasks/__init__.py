"""Runs independent tasks on threads, processes or a cluster. All parallel work goes through it."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from fusion.errors import InputError
from fusion.tasks import pools
from fusion.tasks.failures import blaming_plugins
from fusion.tasks.threads import single_threaded

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""A callback that is given the stage's name, the number of tasks done and their total."""
Results = Generator[R, None, None]

WORTH_PROCESSES = 4.0
"""Starting worker processes pays when more than this many seconds of work are left."""
BATCH_SECONDS = 0.2
_worker_setup: list[Callable[[], object]] = []


class Remote(Protocol):
    """A cluster of other machines that can run tasks."""

    @property
    def address(self) -> str: ...

    def results(
        self, function: Callable[[T], R], tasks: Sequence[T], threads: bool
    ) -> Results[R]: ...


class Memory(Protocol):
    """A store of finished results, from which an interrupted run resumes."""

    def resumed(
        self, function: Any, tasks: Sequence[T], compute: Callable[[Sequence[T]], Results[R]]
    ) -> Results[R]: ...


@dataclass(frozen=True)
class Runner:
    """Runs tasks on `jobs` cores (all, if None) or on a cluster, each task on one thread.

    Where a task runs never changes its result, so short jobs stay in this process.
    """

    jobs: int | None = None
    progress: Progress | None = None
    cluster: Remote | None = None
    checkpoints: Memory | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs = {self.jobs}: give 1 or more, or leave it out for all cores.")

    @property
    def workers(self) -> int:
        if self.jobs:
            return self.jobs
        from joblib import cpu_count

        return int(cpu_count())

    def map(
        self,
        function: Callable[[T], R],
        tasks: Sequence[T],
        stage: str = "",
        threads: bool = False,
        resumable: bool = False,
    ) -> list[R]:
        """Apply `function` to each task, and return the results in order.

        Set `threads` if the function releases the GIL. Set `resumable` if the function and its
        tasks are plain data that alone decide the results.
        """

        def compute(left: Sequence[T]) -> Results[R]:
            # A single task without a stage runs here, since its result, such as a figure, may not
            # be fit to send between machines.
            if self.cluster and len(left) > (not stage):
                return self.cluster.results(function, left, threads)
            return self._results(function, left, threads)

        results: list[R] = []
        report = self.progress if self.progress and stage else lambda *_: None
        report(stage, 0, len(tasks))
        memory = self.checkpoints if resumable else None
        coming = memory.resumed(function, tasks, compute) if memory else compute(tasks)
        with blaming_plugins(), single_threaded(), closing(coming):
            for result in coming:
                results.append(result)
                report(stage, len(results), len(tasks))
        return results

    def _results(self, function: Callable[[T], R], tasks: Sequence[T], threads: bool) -> Results[R]:
        workers = self.workers if len(tasks) > 1 else 1
        if threads and workers > 1:
            yield from pools.on_threads(workers, function, tasks)
            return
        seconds: list[float] = []
        for done, task in enumerate(tasks, start=1):
            start = time.perf_counter()
            result = function(task)
            seconds.append(time.perf_counter() - start)
            yield result
            # The first task's time includes imports and compilation, so on its own it is trusted
            # only if it is long.
            each = min(seconds[-3:]) if done > 1 or seconds[0] > WORTH_PROCESSES else 0
            left = len(tasks) - done
            if workers > 1 and left > 1 and each * left > WORTH_PROCESSES:
                batch = max(1, int(BATCH_SECONDS / each))
                yield from pools.on_processes(workers, _worker_setup, function, tasks[done:], batch)
                return


def in_worker(function: Callable[[], R]) -> R:
    """Call `function` in a worker process, however short it is, and return its result."""
    result: R = pools.processes(1, _worker_setup).submit(function).result()
    return result


def prepare_workers(setup: Callable[[], object]) -> None:
    """From now on, call `setup` in each worker process before its first task."""
    _worker_setup.append(setup)
