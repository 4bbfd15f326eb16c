"""After Ctrl-C, a kill or a full disk, the same command goes on."""

import errno
import json
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import fusion
from fusion.evaluation import checkpoints
from fusion.features.extraction import sample_job
from fusion.results import folder as run_folder
from fusion.tasks import Runner
from tests.features.cohorts import noise, write

RUN = "run study.toml --jobs 1 --out"


def contents(folder, hidden=True):
    """Every file, hidden ones too. An archive counts by its arrays: it also holds times."""

    def read(file):
        if file.suffix != ".npz":
            return file.read_bytes()
        with np.load(file, allow_pickle=False) as archive:
            return {name: array.tobytes() for name, array in archive.items()}

    files = {str(file.relative_to(folder)): file for file in folder.rglob("*")}
    return {n: f.is_file() and read(f) for n, f in files.items() if hidden or n[0] != "."}


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", 0)


@pytest.fixture
def computed(monkeypatch):
    """How many tasks of each function were really carried out."""
    counts, results = Counter(), Runner._results

    def counted(self, function, tasks, threads):
        for result in results(self, function, tasks, threads):
            counts[getattr(function, "func", function).__name__] += 1
            yield result

    monkeypatch.setattr(Runner, "_results", counted)
    return counts


def interrupted(study, out, stage, done, **options):
    def progress(*now):
        if now[:2] == (stage, done):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fusion.run(study, out, jobs=1, progress=progress, **options)


def failing(monkeypatch, module, name, error, call=1):
    """Makes one call of a function raise."""
    function, calls = getattr(module, name), []

    def once(*arguments, **keywords):
        calls.append(None)
        if len(calls) == call:
            raise error
        return function(*arguments, **keywords)

    monkeypatch.setattr(module, name, once)


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.slow
def test_twenty_kills_leave_nothing_false_and_reruns_give_the_same(study, tmp_path):
    command = [sys.executable, Path(__file__).with_name("killing.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).count(-signal.SIGALRM) >= 19  # The last may just finish.

    whole = contents(tmp_path / "whole")
    for number in range(20):
        left = contents(tmp_path / f"killed{number}", hidden=False)
        assert all(whole[name] == each for name, each in left.items())
        if "summary.json" in left:
            assert left == whole
        else:
            with pytest.raises(fusion.InputError, match="not a finished run"):
                fusion.load(tmp_path / f"killed{number}")
            assert contents(tmp_path / f"run{number}") == whole


@pytest.mark.parametrize("search", ["exhaustive", "forward"])
@pytest.mark.slow
def test_finished_samples_and_folds_are_skipped(
    study, tmp_path, eager, computed, extractions, feature_cache, search
):
    study.write_text(study.read_text() + f'search = "{search}"\n')
    fusion.run(study, tmp_path / "whole", cache=False, jobs=1)
    once = computed.copy()
    computed.clear()
    extractions.clear()
    for stage, done in ("Extracting features", 5), ("Nested choice", 4), ("Permutations", 1):
        interrupted(study, tmp_path / "run", stage, done, cache=False)
    fusion.run(study, tmp_path / "run", cache=False, jobs=1)
    assert len(extractions) == 24
    folds = {"predict", "choose", "_choose_and_predict", "_correlations"} & set(once)
    assert len(folds) == 3
    assert {name: computed[name] for name in folds} == {name: once[name] for name in folds}
    assert contents(tmp_path / "run") == contents(tmp_path / "whole")
    assert not any(feature_cache.iterdir())


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.toml", '"knn"', '{ use = "knn", neighbours = 1 }'),
        ("study.toml", "folds = 3", "folds = 3\nseed = 1"),
        ("manifest.csv", "P0,a", "P0,b"),
        ("manifest.csv", "ct3.tif,pet3.tif", "pet3.tif,ct3.tif"),
    ],
)
def test_another_study_takes_no_checkpoint(study, tmp_path, eager, file, old, new):
    interrupted(study, tmp_path / "run", "Permutations", 1)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    resumed, fresh = fusion.run(study, tmp_path / "run", jobs=1), fusion.run(study, jobs=1)
    assert resumed.summary == fresh.summary
    assert resumed.scores.equals(fresh.scores)


def test_an_estimator_from_python_is_never_mistaken_for_another(study, tmp_path, eager):
    def with_model(strength):
        read = fusion.Study.read(study)
        settings = {"models": [LogisticRegression(C=strength)], "folds": 3, "repeats": 1}
        compare = type(read.compare).checked({**settings, "permutations": 0, "explain": False})
        return read.model_copy(update={"compare": compare})

    interrupted(with_model(1), tmp_path / "run", "Nested choice", 1)
    resumed = fusion.run(with_model(1e-3), tmp_path / "run", jobs=1)
    assert resumed.predictions.equals(fusion.run(with_model(1e-3), jobs=1).predictions)


def test_quick_stages_work_out_no_key(study, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", np.inf)
    monkeypatch.setattr(checkpoints, "EVERY_SECONDS", np.inf)
    monkeypatch.setattr(checkpoints, "to_key", lambda _: pytest.fail("It hashed the data."))
    assert fusion.run(study, tmp_path / "run", jobs=1).summary["subjects"] == 12


def test_a_full_disk_ends_plainly_and_the_same_command_goes_on(
    cli, study, tmp_path, monkeypatch, eager, computed
):
    failing(monkeypatch, run_folder, "write_csv", OSError(errno.ENOSPC, "No space left"), call=2)
    assert cli(f"{RUN} run", 1).startswith("Error: The disk is full. Free some space")
    assert [each.name for each in (tmp_path / "run").iterdir()] == [run_folder.RESUME]
    computed.clear()
    cli(f"{RUN} run")
    assert not {"predict", "choose", "_correlations"} & set(computed)
    assert "holds a finished run" in cli(f"{RUN} run", 2)


@pytest.mark.parametrize(
    "line",
    [
        "extract study.toml --out out/table.csv",
        "information study.toml --resamples 0 --out out",
    ],
)
def test_ctrl_c_ends_plainly_and_the_same_command_goes_on(
    cli, study, tmp_path, monkeypatch, extractions, line
):
    failing(monkeypatch, sample_job, "measure", KeyboardInterrupt, call=11)
    line += " --no-cache --jobs 1"
    assert cli(line, 130) == "Interrupted. Run the same command to go on.\n"
    cli(line)
    assert len(extractions) == 24
    assert not list((tmp_path / "out").rglob(".*"))


def test_a_demo_goes_on_without_force(study, tmp_path, monkeypatch):
    class Small(fusion.Demo):
        def write(self, folder, seed):
            for file in filter(Path.is_file, tmp_path.iterdir()):
                (folder / file.name).write_bytes(file.read_bytes())
            return folder / study.name

    monkeypatch.setattr("fusion.api.run.create", lambda *_: Small())
    failing(monkeypatch, Small, "write", KeyboardInterrupt)
    failing(monkeypatch, sample_job, "measure", KeyboardInterrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            fusion.demo(tmp_path / "demo", jobs=1)
    assert fusion.demo(tmp_path / "demo", jobs=1).summary["subjects"] == 12
    assert not list((tmp_path / "demo").rglob(".*"))


def test_going_on_spares_other_files_and_finished_runs(cli, study, tmp_path):
    interrupted(study, tmp_path / "run", "Nested choice", 1)
    mine = write(tmp_path / "run/scores.csv", "mine")
    assert "would overwrite" in cli(f"{RUN} run", 2)
    mine.unlink()
    cli(f"{RUN} run")
    interrupted(study, tmp_path / "run", "Nested choice", 1, force=True)
    assert "holds a finished run" in cli(f"{RUN} run", 2)
    assert fusion.load(tmp_path / "run").summary["subjects"] == 12


def test_refused_input_leaves_no_folder(cli, study, tmp_path):
    (tmp_path / "ct3.tif").write_bytes(noise(0).tobytes())
    assert "ct3.tif" in cli(f"{RUN} new/run --no-cache", 2)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("force", [False, True])
def test_a_second_run_into_the_same_folder_is_refused(study, tmp_path, force):
    refusals = []

    def progress(*now):
        if now[:2] == ("Nested choice", 1):
            with ThreadPoolExecutor(1) as other:
                second = other.submit(fusion.run, study, tmp_path / "run", force=force, jobs=1)
            refusals.append(str(second.exception()))

    fusion.run(study, tmp_path / "run", jobs=1, progress=progress)
    assert refusals[0].startswith("Another run is writing")
    assert fusion.load(tmp_path / "run").summary["subjects"] == 12
    assert not list((tmp_path / "run").rglob(".*"))
