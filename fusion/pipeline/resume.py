"""The place where unfinished work waits for the same command to be run again."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from locket import LockError, lock_file

from fusion.errors import InputError, Stopped, disk_is_full
from fusion.evaluation.checkpoints import Checkpoints
from fusion.features.cache.store import Cache
from fusion.results.folder import RESUME
from fusion.storage import TEMPORARY, guard
from fusion.tasks import Runner

Means = tuple[Runner, Cache | None]
_held: ContextVar[Path | None] = ContextVar("held", default=None)


class _Busy(InputError):
    """The folder is another run's."""


@contextmanager
def resuming(out: str | Path | None, runner: Runner, cache: bool) -> Iterator[Means]:
    """A runner that keeps folds in the run folder `out`, and the cache for its samples."""
    if out is None:
        yield runner, Cache.default() if cache else None
        return
    folder = Path(out).absolute()
    store = Cache(folder / RESUME, temporary=True)
    checkpoints = Checkpoints(store, fresh=not any(store.files()))
    with _until_done(store.folder, out):
        yield replace(runner, checkpoints=checkpoints), Cache.default() if cache else store
        for stage in (*folder.glob(".unfinished-*"), *folder.glob("information/.unfinished-*")):
            if re.fullmatch(r"\.unfinished-[0-9a-f]{32}", stage.name):
                shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def resuming_file(out: str | Path | None, cache: bool) -> Iterator[Cache | None]:
    """The cache for the samples of the file `out`."""
    if out is None:
        yield Cache.default() if cache else None
        return
    file = Path(out).absolute()
    store = Cache(file.with_name(f".{file.name}{RESUME}"), temporary=True)
    with _until_done(store.folder, out):
        yield Cache.default() if cache else store
        for stray in file.parent.glob(".*"):
            if re.fullmatch(TEMPORARY + re.escape(file.name), stray.name):
                stray.unlink(missing_ok=True)


@contextmanager
def _until_done(folder: Path, out: str | Path) -> Iterator[None]:
    """`folder` stays only if the block is interrupted. Refused input leaves no trace."""
    with guard.writing(Path(out)):
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with _alone(folder, out):
            yield
    except InputError as error:
        if made and not isinstance(error, Stopped | _Busy) and not disk_is_full(error):
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                for parent in made[1:]:
                    parent.rmdir()
        raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _alone(folder: Path, out: str | Path) -> Iterator[None]:
    """Tells a run that goes on from one that was stopped: a lock ends with its process."""
    with ExitStack() as stack:
        if _held.get() != folder:  # A demo holds it for the run inside it.
            try:
                with suppress(OSError):  # Some network file systems have no locks.
                    stack.enter_context(lock_file(str(folder / "lock"), timeout=0))
            except LockError:
                raise _Busy(
                    f"Another run is writing {out}. Wait for it to end, or choose another --out."
                ) from None
            stack.callback(_held.reset, _held.set(folder))
        yield
