"""A real scheduler and worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import fusion
from fusion import registry, tasks
from fusion.cluster import client as cluster_client
from fusion.cluster import runner_for
from tests.features.cohorts import noise, study_of, write

pytestmark = pytest.mark.slow

# A scheduler always serves HTTP too, by default on every interface.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PLUGIN = """
import os
from pathlib import Path

import fusion
from cluster_helper import SHIFT

class Peak(fusion.Extractor):
    def features(self, ndim):
        return ["peak", "process"]

    def extract(self, regions):
        return [[region.values.max() + SHIFT, os.getpid()] for region in regions]

class Fatal(fusion.Strategy):
    fuse: str

    def predict(self, fold, subsets, model):
        try:
            Path(self.fuse).unlink()
        except FileNotFoundError:
            return fold.predict(model, subsets)
        os.kill(os.getpid(), 9)
"""
REGISTRY = """
[extractor.peak]
object = "cluster_entries:Peak"
[strategy.fatal]
object = "cluster_entries:Fatal"
"""


class Processes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        assert self.address.startswith("tcp://127.0.0.1:")

    def start(self, role, *options, site=None):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        path = os.pathsep.join(map(str, filter(None, (site, os.environ.get("PYTHONPATH")))))
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": path},
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_workers(self, count, site=None):
        options = self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
        self.workers += [self.start("worker", *options, site=site) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(len(self.alive), timeout=120)

    @property
    def alive(self):
        return {each.pid for each in self.workers if each.poll() is None}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        yield processes


@pytest.fixture
def cluster(shared):
    shared.add_workers(2 - len(shared.alive))
    return shared


@pytest.fixture
def empty(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        yield processes


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    monkeypatch.setattr(registry, "_registry_files", [])
    monkeypatch.setattr(tasks, "_worker_setup", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    registry.catalogue.cache_clear()
    yield
    forget_plugin()


def forget_plugin():
    registry.catalogue.cache_clear()
    registry.load.cache_clear()
    for name in ("cluster_entries", "cluster_helper"):
        sys.modules.pop(name, None)


@pytest.fixture
def plugin(tmp_path):
    write(tmp_path / "own/cluster_entries.py", PLUGIN)
    write(tmp_path / "own/cluster_helper.py", "SHIFT = 0")
    return write(tmp_path / "own/registry.toml", REGISTRY)


def assert_same(one, other):
    assert one.summary == other.summary
    assert one.features.identical(other.features)
    assert one.held_out.identical(other.held_out)
    assert one.scores.equals(other.scores)


def test_every_computing_command_gives_the_serial_result(cli, cluster, study, tmp_path):
    study.write_text(study.read_text().replace("explain = false", ""))
    for name, where in ("here", "--jobs 1"), ("there", f"--scheduler {cluster.address}"):
        for line in (
            f"run study.toml --out {name}/run",
            f"extract study.toml --out {name}/features.csv",
            f"predict {name}/run manifest.csv --out {name}/predictions.csv",
            f"information study.toml --resamples 0 --out {name}/information",
        ):
            cli(f"{line} --no-cache {where}")
    assert "No problems" in cli(f"check study.toml --scheduler {cluster.address}")
    here, there = tmp_path / "here", tmp_path / "there"
    assert_same(fusion.load(here / "run"), fusion.load(there / "run"))
    tables = [file.relative_to(here) for file in here.rglob("*.csv")]
    assert Path("run/explanations") in [file.parent for file in tables]
    for file in tables:
        assert (here / file).read_bytes() == (there / file).read_bytes(), file
    assert not list(there.rglob(".*"))


def test_local_plugins_are_uploaded_and_again_when_edited(cli, cluster, study, plugin):
    line = f"extract manifest.csv --image pet --extractor peak --registry {plugin} --out out.csv"
    for shift in (0, 0.5):
        write(plugin.with_name("cluster_helper.py"), f"SHIFT = {shift}")
        forget_plugin()
        cli(f"{line} --force --scheduler {cluster.address}")
        table = pd.read_csv("out.csv")
        assert list(table["pet_peak"]) == [noise(n + 99).max() + shift for n in range(12)]
        assert set(table["pet_process"]) <= cluster.alive


def test_the_result_stands_when_a_worker_is_killed_midway(cluster, study, plugin, tmp_path):
    fusion.add_registry(plugin)
    strategy = {"use": "fatal", "fuse": str(tmp_path / "fuse")}
    compare = {"strategies": [strategy], "models": ["ridge"], "folds": 3, "repeats": 2}
    compare |= {"permutations": 9, "explain": False}
    both = study_of(tmp_path / "manifest.csv", features={"a": ["base_texture"]}, compare=compare)

    def arm(*now):
        if now[:2] == ("Nested choice", 0):
            (tmp_path / "fuse").touch()

    result = fusion.run(both, cache=False, scheduler=cluster.address, progress=arm)
    assert len(cluster.alive) == 1
    assert_same(result, fusion.run(both, cache=False, jobs=1))


def test_a_task_has_one_thread_and_its_error_reaches_the_caller(cluster):
    def threads(number):
        import numba
        from threadpoolctl import threadpool_info

        if number < 0:
            raise fusion.InputError("It is negative.")
        return {numba.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    runner = runner_for(None, None, cluster.address)
    with pytest.raises(fusion.InputError, match="It is negative"):
        runner.map(threads, [1, -1, 2])
    assert runner.map(threads, range(4)) == [{1}] * 4
    images = [noise(seed, (300, 300)) for seed in range(8)]
    there = fusion.extract(images, "base_texture", scheduler=cluster.address)
    np.testing.assert_array_equal(there, fusion.extract(images, "base_texture", jobs=1))


def test_a_file_that_a_worker_cannot_see_is_named(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers are elsewhere, so a relative path is ours alone.
    files = [write(Path("scan.tif"), "pixels")] * 2
    with pytest.raises(fusion.InputError, match=r"127\.0\.0\.1:\d+ cannot see scan\.tif"):
        runner_for(None, None, cluster.address).map(Path.read_text, files)


def test_a_plugin_of_another_version_is_refused_by_name(empty, tmp_path, monkeypatch, caplog):
    for site, version in ("ours", "2.0"), ("theirs", "1.0"):
        about = tmp_path / site / f"lab_tools-{version}.dist-info"
        write(about / "METADATA", "Name: lab-tools", f"Version: {version}")
        write(about / "entry_points.txt", "[fusion]", "lab = cluster_entries")
        write(
            tmp_path / site / "cluster_entries.py",
            "import fusion",
            "@fusion.hookimpl",
            "def fusion_entries(): return [fusion.Listing('extractor', 'x', 'cluster_entries:X')]",
        )
    monkeypatch.syspath_prepend(tmp_path / "ours")
    early = runner_for(None, None, empty.address)
    assert "Waiting for a worker" in caplog.text
    empty.add_workers(1, site=tmp_path / "theirs")
    refusal = r"worker tcp://127\.0\.0\.1:\d+ is refused: lab-tools is 1\.0 there and 2\.0 here"
    with pytest.raises(fusion.InputError, match=refusal):
        early.map(abs, [1, 2])
    with pytest.raises(fusion.InputError, match=refusal):
        runner_for(None, None, empty.address)


def test_another_fusion_is_refused_when_it_joins_later(empty, tmp_path):
    runner = runner_for(None, None, empty.address)
    write(tmp_path / "fusion/__init__.py", "__version__ = '0.0.1'")
    empty.add_workers(1, site=tmp_path)
    with pytest.raises(fusion.InputError, match=r"refused: fusion is 0\.0\.1 there"):
        runner.map(abs, [1, 2])


def test_a_scheduler_that_is_lost_midway_is_named(empty):
    empty.add_workers(1)
    runner = runner_for(None, lambda _, done, __: done and empty.scheduler.kill(), empty.address)
    with pytest.raises(fusion.InputError, match="was lost"):
        runner.map(time.sleep, [0, 60], "Sleeping")


def test_a_scheduler_that_does_not_answer_is_named(cli, study, monkeypatch):
    monkeypatch.setattr(cluster_client, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:  # Our own port, on which nothing listens.
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        said = cli(f"run study.toml --out run --scheduler {address}", 2)
    assert said.startswith(f"Error: No scheduler answers at {address}")
    assert not Path("run").exists()
    assert "give an address" in cli("run study.toml --out run --scheduler ''", 2)
