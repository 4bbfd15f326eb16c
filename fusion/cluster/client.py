"""Sends tasks to a scheduler."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, TypeVar
from uuid import uuid4

import dask
from distributed import Client, KilledWorker

import fusion
from fusion.cluster.environment import Software, local_plugins
from fusion.cluster.serialisation import pack
from fusion.errors import InputError, Stopped
from fusion.tasks import Results
from fusion.tasks.pools import in_order

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 5
LARGEST_BATCH = 16
FEWEST_AHEAD = 256
"""The fewest batches to keep in flight, so that workers which join later also find work."""
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


@dataclass(frozen=True)
class Cluster:
    address: str
    terms: bytes
    """A pickle of the software that a worker must have, and of the plugins that it is given."""

    @classmethod
    def at(cls, address: str) -> "Cluster":
        """Return the cluster at `address`, after checking that it can be used.

        A scheduler that does not answer, or a worker with other software, is refused at once.
        """
        if not (isinstance(address, str) and address.strip()):
            raise InputError(f"scheduler = {address!r}: give an address such as tcp://HOST:8786.")
        here = Software.here()
        cluster = cls(address, pickle.dumps((here.required, here.optional, local_plugins())))
        with cluster._connect() as client:
            answers = client.run(_gate(), cluster.terms)
        for answer in answers.values():
            _raise_if_refused(answer)
        if not answers:
            logging.getLogger("fusion").warning("Waiting for a worker to join %s.", address)
        return cluster

    def results(self, function: Callable[[T], R], tasks: Sequence[T], threads: bool) -> Results[R]:
        with self._connect() as client:
            cores = max(1, sum(client.nthreads().values()))
            submit = partial(client.submit, pure=False)
            # These are submitted as tasks, which the scheduler runs again if a worker dies.
            # Scattered data would be lost.
            terms, job = submit(bytes, self.terms), submit(bytes, _serialise((function, threads)))
            # Earlier batches get a higher priority, since results are taken in order.
            gate, turns = _gate(), count(0, -1)

            def send(batch: Sequence[T]) -> Any:
                name = f"fusion-{uuid4().hex}"
                return _Answer(
                    submit(gate, terms, job, _serialise(batch), key=name, priority=next(turns))
                )

            batch = min(LARGEST_BATCH, max(1, len(tasks) // (8 * cores)))
            yield from in_order(send, tasks, batch, max(FEWEST_AHEAD, 4 * cores))

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        with dask.config.set(_SETTINGS):
            try:
                client: Any = Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
            except Exception as error:  # Each protocol has errors of its own.
                raise Stopped(
                    f"No scheduler answers at {self.address}: {error}. Check that it runs, and "
                    "give its address as it prints it, such as tcp://HOST:8786."
                ) from None
            with client:
                try:
                    yield client
                except KilledWorker as error:
                    raise Stopped(
                        f"One task killed several workers, the last {error.last_worker.address}. "
                        "Give them more memory, and run the same command to go on."
                    ) from None
                except Exception as error:
                    if client.status == "running" and not isinstance(error, CancelledError):
                        raise
                    raise Stopped(
                        f"The scheduler at {self.address} was lost. Start it again, and run the "
                        "same command to go on."
                    ) from None


@dataclass(frozen=True)
class _Answer:
    future: Any

    def result(self) -> Any:
        return pickle.loads(_raise_if_refused(self.future.result()))

    def cancel(self) -> None:
        self.future.release()


def _raise_if_refused(answer: bytes | str) -> bytes:
    if isinstance(answer, str):
        raise Stopped(answer)
    return answer


def _serialise(value: Any) -> bytes:
    return pickle.dumps(pack(value))


def _gate() -> Callable[..., Any]:
    """Return the function that checks a worker's software and then runs a batch on it.

    It is a local function, which is pickled as code, so it runs even on a worker that has no fusion
    or another version.
    """
    version = fusion.__version__

    def gate(terms: bytes, job: bytes = b"", batch: bytes = b"", dask_worker: Any = None) -> Any:
        """Return the pickled results, or a message that says why this worker is refused."""
        from distributed import get_worker

        worker = dask_worker or get_worker()
        try:
            from fusion import __version__ as own
        except ImportError:
            own = "missing"
        unlike = f"fusion is {own} there and {version} here"
        if own == version:
            from fusion.cluster.worker import differences, work

            unlike = differences(terms, worker.local_directory)
        if unlike:
            return (
                f"The worker {worker.address} is refused: {unlike}. "
                "Start every worker anew, from the same environment as this command."
            )
        return job and work(pickle.loads(job), pickle.loads(batch), worker.address)

    return gate
