"""Runs tasks on a cluster's worker. Every task comes here, so workers that join late are
checked.
"""

import os
import sys
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from pickle import loads
from tempfile import mkdtemp
from threading import Lock

from cloudpickle import dumps

from fusion.cluster.environment import Software
from fusion.cluster.serialisation import Parcel, unpack
from fusion.errors import listed
from fusion.registry import add_registry, remove_registry
from fusion.tasks.pools import run_batch
from fusion.tasks.threads import ONE_THREAD, single_threaded

_preparing, _working = Lock(), Lock()
_uploaded: list[Path] = []


def differences(terms: bytes, scratch: str) -> str:
    """Install the sender's local plugins, and describe how this worker's software still differs."""
    with _preparing:
        return _prepare(terms, scratch)


def work(job: Parcel, batch: Parcel, worker: str) -> bytes:
    (function, threads), tasks = unpack(job, worker), unpack(batch, worker)
    with nullcontext() if threads else _working:
        # The limit stays, since lifting it would also lift it for other threads' tasks.
        single_threaded()
        return bytes(dumps(run_batch(function, tasks)))


@lru_cache(1)
def _prepare(terms: bytes, scratch: str) -> str:
    if "numba" not in sys.modules:  # Numba refuses a change once its threads have started.
        os.environ.update(ONE_THREAD)
    required, optional, plugins = loads(terms)
    _forget_uploads()
    for name, files in plugins:
        folder = Path(mkdtemp(prefix="fusion-plugin-", dir=scratch)).resolve()
        for place, content in files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_bytes(content)
        _uploaded.append(folder / name)
        add_registry(folder / name)
    return listed(Software(required, optional).lacking_in(Software.here()), 5)


def _forget_uploads() -> None:
    """Unload the plugins of earlier runs, since they may have been edited in the meantime."""
    while _uploaded:
        remove_registry(registry := _uploaded.pop())
        folder = registry.parent
        sys.path.remove(str(folder))
        own = {each.name.partition(".")[0] for each in folder.iterdir() if each != registry}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
