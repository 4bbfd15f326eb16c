"""No command replaces an input, and each finds out at once that it cannot write."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fusion
from fusion.storage import guard
from tests.features.cohorts import QUICK, arrays, noise, study_of, write

ROLES = "--subject subject --label label"
WRITERS = [
    "check study.toml --out {}/sheet.png",
    "extract study.toml --out {}/features.csv",
    "predict run manifest.csv --out {}/calls.csv",
    "run study.toml --out {}/run",
    f"compare manifest.csv {ROLES} --out {{}}",
    "information manifest.csv --grid 1 --out {}/run",
    "demo --out {}/run",
    "init slices --out {}/study",
    "segment predict threshold manifest.csv --out {}/masks",
    "segment evaluate threshold manifest.csv --out {}/scores",
    "segment train manifest.csv --out {}/model",
]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A study with images, masks, slice folders that it does not use, a table, and its run."""
    folder = tmp_path_factory.mktemp("study")
    rows, table = ["subject,label,ct,mask,stack"], ["subject,size"]
    for n in range(8):
        (folder / f"slices/{n}").mkdir(parents=True)
        for seed, name in enumerate([f"{n}.png", f"slices/{n}/1.png", f"slices/{n}/2.png"]):
            Image.fromarray(noise(3 * n + seed)).save(folder / name)
        Image.fromarray(np.tri(8, dtype="u1")).save(folder / f"m{n}.png")
        rows.append(f"P{n},{'ab'[n % 2]},{n}.png,m{n}.png,slices/{n}")
        table.append(f"P{n},{n * 7 % 5 + n / 9}")
    write(folder / "sizes.csv", *table)
    manifest, views = write(folder / "manifest.csv", *rows), {"size": "sizes.csv"}
    study = study_of(manifest, {"images": "ct"}, views=views, compare=QUICK)
    fusion.run(write(folder / "study.toml", study.to_toml(folder)), folder / "run", jobs=1)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("spelling", ["plain", "roundabout", "link", "hard link", "linked folder"])
@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("check study.toml", "3.png"),
        ("check study.toml", "m3.png"),
        ("check study.toml", "slices/3/2.png"),
        ("extract study.toml", "manifest.csv"),
        ("extract study.toml", "sizes.csv"),
        ("predict run manifest.csv", "sizes.csv"),
        ("predict run/predictor.npz manifest.csv", "run/figures/roc.csv"),
    ],
)
def test_an_input_is_refused_however_it_is_spelt(cli, folder, command, file, spelling):
    out = {"plain": file, "roundabout": f"slices/../{file}", "linked folder": f"here/{file}"}.get(
        spelling, f"other{Path(file).suffix}"
    )
    if spelling == "linked folder":
        Path("here").symlink_to(folder)
    elif "link" in spelling:
        (Path(out).symlink_to if spelling == "link" else Path(out).hardlink_to)(file)
    before = Path(file).read_bytes()
    assert "own input" in cli(f"{command} --out {out} --force", 2)
    assert Path(file).read_bytes() == before


def test_a_file_that_a_setting_names_is_an_input(cli, folder):
    write(folder / "spectra.csv", "mine")
    line = "extract manifest.csv --modality ct=srs:spectra=spectra.csv --out spectra.csv --force"
    assert "own input" in cli(line, 2)


def test_a_run_spares_an_input_among_the_earlier_runs_files(cli, folder):
    shutil.copy("sizes.csv", "run/figures/roc.csv")
    line = f"manifest.csv {ROLES} --image ct --view size=run/figures/roc.csv --out run --force"
    before = contents(folder)
    for command in ("compare", "information --grid 1"):
        assert "own input" in cli(f"{command} {line}", 2)
    assert contents(folder) == before


def test_one_file_of_a_run_is_never_replaced_by_itself(cli, folder):
    assert "belongs to the run" in cli("extract study.toml --out run/features.csv --force", 2)
    with pytest.raises(fusion.InputError, match="belongs to the run"):
        fusion.predict(fusion.load("run"), "manifest.csv", "run/predictions.csv", force=True)
    for _ in range(2):
        cli("predict run manifest.csv --out run/new.csv --force --jobs 1")


def test_masks_that_a_manifest_lists_are_not_replaced_by_segmenting_it(cli, folder):
    cli("segment predict threshold manifest.csv --image ct --out drawn")
    write(folder / "again.csv", "subject,scan", f"P0,{next(Path('drawn/masks').iterdir())}")
    assert "own input" in cli("segment predict threshold again.csv --out drawn --force", 2)


@pytest.mark.parametrize("line", WRITERS)
def test_a_read_only_file_system_is_found_before_any_work(cli, folder, monkeypatch, line):
    def refuse(dir):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(guard, "TemporaryFile", refuse)
    monkeypatch.setattr("fusion.tasks.Runner.map", lambda *_: pytest.fail("The work began."))
    before = contents(folder)
    (message,) = cli(line.format("disk"), 2).splitlines()
    assert "cannot be written: read-only file system" in message
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("extract study.toml --out old.csv --force", "old.csv"),
        ("run study.toml --out run --force", "run/scores.csv"),
        ("report run", "run/report.html"),
    ],
)
def test_a_read_only_file_is_not_replaced(cli, folder, monkeypatch, line, file):
    write(folder / "old.csv", "mine")
    # The mode of a file means nothing to root, as which the tests may run.
    monkeypatch.setattr(
        os, "access", lambda path, mode: (Path(path), mode) != (Path(file), os.W_OK)
    )
    before = contents(folder)
    assert f"{file} cannot be written: it is read-only" in cli(line, 2)
    assert contents(folder) == before


def test_check_works_in_a_folder_that_cannot_be_written(cli, folder, monkeypatch, caplog):
    def refuse(dir):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(guard, "TemporaryFile", refuse)
    assert "No problems found" in cli("check study.toml --jobs 1")
    assert "For a contact sheet, name a file" in caplog.text


def test_a_lack_of_memory_is_one_message(cli, folder, monkeypatch):
    monkeypatch.setattr("fusion.features.extraction.sample_job.measure", lambda *_: np.empty(2**58))
    (message,) = cli("extract study.toml --out new.csv --jobs 1", 1).splitlines()
    assert message.startswith("Error: There is not enough memory (Unable to allocate")


def test_notes_are_printed_once_by_the_command_and_by_python(cli, folder):
    printed = " ".join(cli(f"compare manifest.csv {ROLES} --image ct --out new --jobs 1").split())
    result = fusion.load("new")
    assert result.summary["notes"]
    for note in result.summary["notes"]:
        assert printed.count(note) == str(result).count(note) == 1


def test_a_result_without_notes_prints_only_its_answers():
    assert "Note" not in str(fusion.compare(*arrays(), **QUICK, jobs=1))
