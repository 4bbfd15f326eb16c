"""The histology demo, and `fusion information` on its manifest."""

import pandas as pd
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app


def test_the_three_comparisons(tmp_path):
    study = fusion.create(fusion.Demo, "histology", subjects=2, network=False).write(tmp_path, 0)
    table = fusion.run(study, tmp_path / "run", cache=False, jobs=1)
    assert table["comparison"].nunique() == 3
    assert table.attrs["rows"] == 200
    assert (
        table.loc["he+multimodal", "features"] == table.loc[["he", "multimodal"], "features"].sum()
    )
    bands = table.loc["cars_2850+cars_2930"]
    assert bands["entropy_duplicate"] < bands["entropy"] < bands["entropy_noise"]
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "by radiomics alone" in page
    assert "registration quality" in page


def test_a_few_images_are_cut_unasked(tmp_path):
    fusion.create(fusion.Demo, "histology", subjects=1, network=False).write(tmp_path, 0)
    words = ["information", str(tmp_path / "manifest.csv"), "--out", str(tmp_path / "out")]
    words += ["--image", "shg", "--image", "he", "--extractor", "base_texture"]
    done = CliRunner().invoke(app, [*words, "--no-cache", "--jobs", "1"], catch_exceptions=False)
    assert "10 x 10 patches" in done.output
    assert fusion.Study.read(tmp_path / "out/study.toml").steps[0].settings["count"] == 10
    table = pd.read_csv(tmp_path / "out/information.csv")
    assert set(table["views"][:2]) == {"shg", "he"}
    assert len(table) == 3


def test_python_reads_a_manifest_as_the_command_does(tmp_path):
    fusion.create(fusion.Demo, "histology", subjects=1, network=False).write(tmp_path, 0)
    pd.read_csv(tmp_path / "manifest.csv")[["shg"]].to_csv(tmp_path / "m.csv", index=False)
    table = fusion.information(tmp_path / "m.csv", jobs=1)
    assert table.index.tolist() == ["shg"]
    assert table.attrs["rows"] == 100
