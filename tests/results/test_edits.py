"""Drawing a report again, or forcing a run, loses nothing that the user has written."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import fusion
from fusion.report.methods.document import Methods
from fusion.storage import read_arrays, write_arrays
from tests.features.cohorts import QUICK, arrays, image_cohort, noise, study_of, write

STORED = Path(__file__).parents[1] / "stored/release_0_2_0"
EDIT = b"\n# Checked by the second author.\n"


def edit(file):
    file.write_bytes(content := file.read_bytes() + EDIT)
    return content


def kept(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*.kept*")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    fusion.run(study_of(image_cohort(folder, 8, ct=noise), compare=QUICK), folder / "run", jobs=1)
    return folder / "run"


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def test_a_redraw_leaves_edited_files_and_refreshes_the_others(run, monkeypatch, caplog):
    monkeypatch.setattr(Methods, "markdown", lambda _: "Newer wording")
    figure = edit(run / "figures/roc.svg")
    fusion.redraw(run)
    assert (run / "methods.md").read_text() == "Newer wording"
    methods = edit(run / "methods.md")
    fusion.redraw(run)
    assert (run / "methods.md").read_bytes() == methods
    assert (run / "figures/roc.svg").read_bytes() == figure
    assert "edits to figures/roc.svg, methods.md" in caplog.text
    assert not kept(run)


def test_a_forced_run_keeps_each_round_of_edits_and_writes_its_own_files(run, caplog):
    result, fresh = fusion.load(run), (run / "methods.md").read_bytes()
    names = {"methods.md": "methods.kept.md", "study.toml": "study.kept.toml"}
    edited = {names[name]: edit(run / name) for name in names}
    result.save(run, force=True)
    assert (run / "methods.md").read_bytes() == fresh
    edit(run / "methods.md")
    edited["methods.kept-2.md"] = edit(run / "methods.md")
    result.save(run, force=True)
    assert {name: (run / name).read_bytes() for name in kept(run)} == edited
    assert "kept as methods.kept-2.md" in caplog.text


def test_a_forced_run_keeps_an_edited_summary_and_no_other(run):
    result, summary = fusion.load(run), run / "summary.json"
    result.save(run, force=True)
    assert not kept(run)
    summary.write_text(edited := summary.read_text().replace('"title": ""', '"title": "Mine"'))
    assert "Mine" in fusion.redraw(run).read_text()
    result.save(run, force=True)
    assert kept(run) == {"summary.kept.json"}
    assert (run / "summary.kept.json").read_text() == edited != summary.read_text()


def test_the_edited_study_file_that_is_run_stays_in_its_place(run):
    study = run / "study.toml"
    study.write_text(study.read_text().replace("folds = 3", "folds = 2"))
    content = edit(study)
    for _ in range(2):
        assert fusion.run(study, run, force=True, jobs=1).summary["splits"] == 2
        assert study.read_bytes() == content
    assert fusion.Study.read(run / "study.resolved.toml") == fusion.load(run).study
    assert not kept(run)


def test_an_information_run_keeps_edits(tmp_path):
    views = arrays()[0]
    fusion.information(views, out=tmp_path, resamples=0)
    content = edit(tmp_path / "methods.md")
    fusion.redraw(tmp_path)
    assert (tmp_path / "methods.md").read_bytes() == content
    fusion.information(views, out=tmp_path, resamples=0, force=True)
    assert (tmp_path / "methods.kept.md").read_bytes() == content


@pytest.mark.parametrize("name", ["volumes", "information"])
@pytest.mark.parametrize("times_survive", [True, False])
def test_edits_in_a_folder_of_release_0_2_0_survive(name, times_survive, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / name)
    content = edit(run / "methods.md")
    finished = time.time() + (-60 if times_survive else 60)
    os.utime(run / "result.npz", (finished, finished))
    for _ in range(2):
        fusion.redraw(run)
        assert (
            run / ("methods.md" if times_survive else "methods.kept.md")
        ).read_bytes() == content


def test_an_unedited_folder_without_digests_is_replaced_without_leftovers(run):
    header, stored = read_arrays(run / "result.npz")
    del header["digests"]
    header["study"] = (run / "study.toml").read_text()
    write_arrays(run / "result.npz", header, stored)
    fusion.load(run).save(run, force=True)
    assert not kept(run)


def test_init_keeps_a_manifest_that_was_filled_in(tmp_path):
    for number in range(4):
        tifffile.imwrite(tmp_path / f"{number}.tif", noise(number))
    content = edit(fusion.init(tmp_path).manifest)
    fusion.init(tmp_path, force=True)
    assert kept(tmp_path) == {"manifest.kept.csv"}
    assert (tmp_path / "manifest.kept.csv").read_bytes() == content


def test_a_demo_keeps_what_was_edited_or_added_in_its_cohort(tmp_path, monkeypatch):
    class Tiny(fusion.Demo):
        def write(self, folder, seed):
            manifest = image_cohort(folder, 8, ct=lambda row: noise(row + 10 * seed))
            return write(folder / "study.toml", study_of(manifest, compare=QUICK).to_toml(folder))

    monkeypatch.setattr("fusion.api.run.create", lambda *_: Tiny())
    fusion.demo(tmp_path, jobs=1)
    content, mine = edit(tmp_path / "cohort/study.toml"), write(tmp_path / "cohort/mine.txt", "x")
    fusion.demo(tmp_path, seed=1, force=True, jobs=1)
    assert kept(tmp_path) == {"cohort/study.kept.toml"}
    assert (tmp_path / "cohort/study.kept.toml").read_bytes() == content
    assert mine.read_text() == "x\n"


def test_masks_that_were_corrected_by_hand_are_not_replaced(tmp_path):
    manifest, out = image_cohort(tmp_path, 2, ct=noise), tmp_path / "masks"
    fusion.segment("threshold", manifest, out)
    file = out / fusion.segment("threshold", manifest, out, force=True)["ct_mask"][0]
    assert not kept(tmp_path)
    tifffile.imwrite(file, np.eye(8, dtype="u1"))
    with pytest.raises(fusion.InputError, match=f"edited or added .*{file.name}"):
        fusion.segment("threshold", manifest, out, force=True)
    (out / "checksums.txt").unlink()  # As release 0.2.0 wrote it.
    fusion.segment("threshold", manifest, out, force=True)
    assert tifffile.imread(tmp_path / "masks.kept" / file.relative_to(out)).trace() == 8


def test_a_contact_sheet_that_was_drawn_on_is_not_replaced_unasked(tmp_path):
    manifest, sheet = image_cohort(tmp_path, 8, ct=noise), tmp_path / "sheet.png"
    for _ in range(2):
        fusion.check(manifest, sheet, jobs=1)
    with Image.open(sheet) as picture:
        about = PngInfo()
        for name, text in picture.text.items():
            about.add_text(name, text)
        picture.rotate(180).save(sheet, pnginfo=about)
    with pytest.raises(fusion.InputError, match="exists"):
        fusion.check(manifest, sheet, jobs=1)
