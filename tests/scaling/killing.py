"""Runs a study in forked processes, kills each at a seeded moment, and runs it again.

A program of its own, so that it forks a process with no other threads that has imported it all.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np

import fusion
from fusion.evaluation import checkpoints
from fusion.features.cache.store import Cache

FILE_EVENTS = ("os.rename", "os.mkdir", "os.remove", "os.rmdir")


def forked(out, cache, moment=None, delay=0.0):
    """Run, and die `delay` seconds after the file operation number `moment`. Gives the status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    events = []

    def count(event, arguments):
        if event in FILE_EVENTS or (event == "open" and "w" in (arguments[1] or "")):
            events.append(str(arguments[0]))
            if len(events) == moment:
                signal.setitimer(signal.ITIMER_REAL, delay)  # Unhandled, as fatal as SIGKILL.

    sys.addaudithook(count)
    fusion.run("study.toml", out, cache=cache, jobs=1)
    if out == "whole":
        Path("events.json").write_text(json.dumps(events))
    return os._exit(0)


def main():
    checkpoints.EVERY_SECONDS = checkpoints.LEAST_SECONDS = 0
    fusion.run("study.toml", "warm", cache=False, jobs=1)
    assert forked("whole", cache=False) == 0
    events, rng = json.loads(Path("events.json").read_text()), np.random.default_rng(0)
    statuses = []
    for number in range(20):  # One moment in each twentieth of the run.
        moment = 1 + int((number + rng.random()) * len(events) / 20)
        os.environ["FUSION_CACHE"] = f"cache{number}"
        out, cache = f"run{number}", number % 2 == 0
        statuses.append(forked(out, cache, moment, rng.uniform(1e-6, 3e-4)))
        for store in Cache.default(), Cache(Path(out) / ".fusion-resume"):
            assert all(store.get(f.stem) for f in store.files() if not f.name.startswith("."))
        if Path(out).exists():
            shutil.copytree(out, f"killed{number}")
        if not Path(out, "summary.json").exists():
            assert forked(out, cache) == 0
    print(json.dumps(statuses))


if __name__ == "__main__":
    main()
