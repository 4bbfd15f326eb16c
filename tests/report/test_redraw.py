import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app

RELEASED = Path(__file__).parents[1] / "results/format1/run"


def files(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def strip(folder):
    (folder / "report.html").unlink()
    for name in ("figures", "explanations"):
        shutil.rmtree(folder / name, ignore_errors=True)


def test_a_run_is_redrawn_to_the_byte_without_its_images(tmp_path):
    study = fusion.Study.read(fusion.create(fusion.Demo, "null", subjects=12).write(tmp_path, 0))
    quick = study.compare.model_copy(update={"explain": False, "permutations": 0, "repeats": 1})
    result = fusion.run(
        study.model_copy(update={"compare": quick}), run := tmp_path / "run", jobs=1
    )
    wrong = result.predictions.query("method == 'estimate' and label != prediction")
    assert set(result.explanations["misclassified"].table["subject"]) <= set(wrong["subject"])
    before = files(run)
    assert run / "explanations/misclassified.svg" in before
    shutil.rmtree(tmp_path / "images")
    strip(run)
    assert CliRunner().invoke(app, ["report", str(run)]).output == f"Report: {run}/report.html\n"
    assert files(run) == before


def test_a_released_run_gains_the_figures_as_its_own(tmp_path):
    run = shutil.copytree(RELEASED, tmp_path / "run")
    (run / "figures").mkdir()
    (run / "figures/roc.png").write_text("mine")
    before = files(run)
    with pytest.raises(fusion.InputError, match=r"roc\.png"):
        fusion.redraw(run)
    assert files(run) == before
    (run / "figures/roc.png").unlink()
    assert "What was found?" in fusion.redraw(run).read_text(encoding="utf-8")
    assert (run / "figures/combinations.csv").is_file()
    assert fusion.load(run).scores.equals(fusion.load(RELEASED).scores)
    fusion.load(run).save(run, force=True)


def test_an_information_run_is_redrawn_to_the_byte(tmp_path):
    rng = np.random.default_rng(0)
    views = {name: rng.normal(size=(30, 5)) for name in ("007", "NA")}
    fusion.information(views, out=tmp_path, resamples=5, jobs=1)
    before = files(tmp_path)
    strip(tmp_path)
    fusion.redraw(tmp_path)
    assert files(tmp_path) == before
    assert fusion.plot_information(tmp_path).axes[0].get_ylabel() == "Cumulative variance"
    with pytest.raises(fusion.InputError, match="from 1 to 1"):
        fusion.plot_information(tmp_path, 2)


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(fusion.InputError, match="not a finished run"):
        fusion.redraw(tmp_path)
