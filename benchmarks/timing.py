"""Times contestants side by side."""

import resource
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def cpu_time() -> float:
    """Seconds of this process and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(
    contestants: Mapping[str, Callable[[], object]],
    rounds: int = 5,
    *,
    clock: Callable[[], float] = time.perf_counter,
    budget: float = float("inf"),
    warm_up: bool = True,
    before: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Each contestant's best time in seconds over alternating rounds, warm, on one thread.

    No round starts after `budget` seconds. `before` precedes every run, and is not timed.
    """
    for run in contestants.values() if warm_up else ():
        before()
        run()
    best, end = dict.fromkeys(contestants, float("inf")), clock() + budget
    with threadpool_limits(1):
        for _ in range(rounds):
            for name, run in contestants.items():
                before()
                start = clock()
                run()
                best[name] = min(best[name], clock() - start)
            if clock() > end:
                break
    return best
