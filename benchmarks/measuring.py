"""From an entry's cases to its row of the table."""

import os
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.cases import CASES
from benchmarks.cases.case import CACHE, OUT
from benchmarks.timing import cpu_time, race

SCALES = (1, 10)
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)


@dataclass(frozen=True)
class Row:
    kind: str
    name: str
    input: str
    peer: str
    seconds: list[dict[str, float]]
    """At each scale, those of "python", and of "cli" and "peer" if they ran."""
    scaled: bool
    spent: float

    @property
    def ratios(self):
        return [each["peer"] / each["python"] for each in self.seconds if "peer" in each]


def measure(kind, name, cli=True):
    start, cases, seconds = cpu_time(), [], []
    for scale in SCALES:
        with (
            TemporaryDirectory() as folder,
            chdir(folder),
            patch.dict(os.environ, FUSION_CACHE=str(Path(folder, CACHE))),
        ):
            cases.append(case := CASES[kind][name](scale))
            seconds.append(_time(case, cli, warm_up=scale == 1))
        if not case.grows:
            break
    scaled = any(each.peer_share < 1 for each in cases)
    return Row(kind, name, cases[0].input, case.peer_name, seconds, scaled, cpu_time() - start)


def _time(case, cli, warm_up):
    def before():
        for folder in (OUT, CACHE):
            shutil.rmtree(folder, ignore_errors=True)
        case.prepare()

    timed = partial(race, clock=cpu_time, before=before)
    warm = {"python": case.python} | ({"peer": case.peer} if case.peer else {})
    seconds = timed(warm, 15, budget=0.5, warm_up=warm_up)
    if case.peer:
        seconds["peer"] /= case.peer_share
    if cli:
        seconds |= timed({"cli": partial(_command, case.cli)}, 1, warm_up=False)
    return seconds


def _command(line):
    command = [sys.executable, "-m", "fusion", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"fusion {line}: {done.stderr[-1000:]}")


def table(rows):
    """Within a kind, the lowest ratio to the peer comes first, and then the slowest without one."""

    def order(row):
        worst = min(row.ratios, default=float("inf"))
        return list(CASES).index(row.kind), worst, -row.seconds[-1]["python"]

    head = ["Kind", "Name", "Usual input", "Python, s", "Growth", "CLI, s", "Peer", "Times as fast"]
    lines = [head, ["---"] * len(head)]
    for row in sorted(rows, key=order):
        python, cli = (
            [each[who] for each in row.seconds if who in each] for who in ("python", "cli")
        )
        growth = _numbers([each / python[0] for each in python[1:]])
        ratios = _numbers(row.ratios) + " †" * row.scaled
        times = [_numbers(python), growth, _numbers(cli)]
        lines.append([row.kind, f"`{row.name}`", row.input, *times, row.peer, ratios])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + (
        "\n\nCPU time. A pair is the usual input / ten times its size, and growth is their ratio "
        "in Python.\n† The peer was timed on a part, and scaled up."
    )


def _numbers(values):
    return " / ".join(f"{float(f'{value:.2g}'):f}".rstrip("0").rstrip(".") for value in values)
