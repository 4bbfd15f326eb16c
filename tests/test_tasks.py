"""The task runner."""

import os
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from fusion import InputError, tasks
from fusion.tasks import Runner, in_worker


def draw(seed):
    return np.random.default_rng(seed).random()


def place(_):
    return os.getpid(), threading.get_ident()


def refuse_seven(number):
    if number == 7:
        raise InputError("Seven is refused.")
    return number


def library_threads(_):
    return {pool["num_threads"] for pool in threadpool_info()}


@pytest.fixture(params=["serial", "threads", "processes"])
def way(request, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0)
    return request.param


def run(way, function, items, progress=None):
    runner = Runner(1 if way == "serial" else 2, progress)
    return runner.map(function, items, "Stage", threads=way == "threads")


@pytest.mark.parametrize("count", [0, 1, 40])
def test_results_are_the_same_and_in_order(way, count, monkeypatch):
    monkeypatch.setattr(tasks, "BATCH_SECONDS", 0)
    assert run(way, draw, range(count)) == [draw(seed) for seed in range(count)]


def test_tasks_run_where_they_should(way):
    process, thread = run(way, place, range(10))[-1]
    assert (process != os.getpid()) == (way == "processes")
    assert way == "processes" or (thread != threading.get_ident()) == (way == "threads")


def test_order_holds_when_a_later_task_ends_first():
    second_ended = threading.Event()

    def task(number):
        if number == 0:
            assert second_ended.wait(60)
        second_ended.set()
        return number

    assert run("threads", task, [0, 1]) == [0, 1]


def test_an_error_reaches_the_caller_and_the_runner_still_works(way):
    with pytest.raises(InputError, match="Seven is refused"):
        run(way, refuse_seven, range(20))
    assert run(way, refuse_seven, range(7)) == list(range(7))


def test_an_error_stops_later_tasks():
    started = []
    with pytest.raises(InputError):
        run("threads", lambda number: started.append(refuse_seven(number)), range(1000))
    assert len(started) < 20


def test_progress_counts_every_task(way):
    calls = []
    run(way, draw, range(5), lambda *call: calls.append(call))
    assert calls == [("Stage", done, 5) for done in range(6)]


def test_libraries_use_one_thread_in_a_task(way):
    assert set().union(*run(way, library_threads, range(4))) == {1}


def test_short_work_stays_in_this_process(monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", float("inf"))
    assert set(Runner(2).map(place, range(10))) == {place(None)}


def test_in_worker_uses_another_process():
    assert in_worker(os.getpid) != os.getpid()


def test_jobs_must_be_positive():
    with pytest.raises(InputError, match="give 1 or more"):
        Runner(0)


def test_a_worker_whose_memory_grows_is_kept():
    def grow():
        from joblib.externals.loky import process_executor

        process_executor._MEMORY_LEAK_CHECK_DELAY = 0
        os.ballast = b"x" * 400_000_000

    first = in_worker(os.getpid)
    in_worker(grow)
    assert in_worker(os.getpid) == first
    in_worker(lambda: delattr(os, "ballast"))


def test_a_worker_that_dies_is_reported_plainly(monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0)
    main = os.getpid()
    with pytest.raises(InputError, match="fewer --jobs"):
        Runner(2).map(lambda _: os.getpid() == main or os._exit(1), range(6))
    assert Runner(2).map(abs, range(6)) == list(range(6))
