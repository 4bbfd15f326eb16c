"""The extractor `onnx` in whole runs."""

import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from tests.networks.small_onnx import save_small_onnx

STUDY = """
[cohort]
manifest = "manifest.csv"
label = "label"
subject = "subject"

[[features.own]]
use = "onnx"
file = "network/own.onnx"
mean = [0.485, 0.456, 0.406]
output = "out"
sd = [0.229, 0.224, 0.225]

[compare]
models = ["ridge"]
folds = 3
repeats = 1
permutations = 0
"""
WITHOUT_TENSORFLOW = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "safetensors", "huggingface_hub"]))
import fusion
print(fusion.feature_table(sys.argv[1], jobs=1, cache=False).shape)
"""


def save_network(folder, seed=0):
    shutil.rmtree(folder / "network", ignore_errors=True)
    (folder / "network").mkdir()
    beside = {"save_as_external_data": True, "location": "own.onnx.data", "size_threshold": 0}
    save_small_onnx(folder / "network" / "own.onnx", seed=seed, **beside)


@pytest.fixture
def study(tmp_path):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    random, rows = np.random.default_rng(0), []
    for n in range(12):
        rows.append({"subject": f"s{n}", "label": "ab"[n % 2], "image": f"{n}.tif"})
        pixels = random.integers(150 + 50 * (n % 2), size=(24, 30), dtype="u2")
        tifffile.imwrite(tmp_path / f"{n}.tif", pixels)
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    save_network(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_a_run_states_the_rule_and_its_predictors_keep_the_network(study, tmp_path):
    fusion.run(study, jobs=1).save(run := tmp_path / "run")
    (written,) = tomllib.loads((run / "study.toml").read_text())["features"]["own"]
    rule = {"input_range": [0, 1], "size": [16, 24], "layout": "channels_first", "layer": "out"}
    assert written.items() >= (rule | {"colours": "rgb", "pooling": "mean"}).items()
    page = " ".join((run / "report.html").read_text().split())
    assert "RGB image of 16 x 24 pixels" in page
    assert "less a mean of 0.485, 0.456, 0.406" in page
    np.testing.assert_array_equal(
        *(fusion.feature_table(each, jobs=1, cache=False) for each in (study, run / "study.toml"))
    )

    new = tmp_path / "manifest.csv"
    before = fusion.predict(run, new, jobs=1, cache=False)["score"]
    fusion.export(run, exported := tmp_path / "predictor.json")
    shutil.rmtree(tmp_path / "network")
    for predictor in (run, exported):
        after = fusion.predict(predictor, new, jobs=1, cache=False)["score"]
        np.testing.assert_allclose(after, before, atol=1e-3)


def test_a_run_notes_the_range_that_it_assumed(study):
    study.write_text(STUDY.replace("mean =", "# mean =").replace("sd =", "# sd ="))
    notes = fusion.run(study, jobs=1).summary["notes"]
    assert any("0 for black and 1 for white" in note for note in notes)


def test_other_external_data_are_measured_anew(study, tmp_path):
    graph = (tmp_path / "network" / "own.onnx").read_bytes()
    first = fusion.feature_table(study, jobs=1)
    save_network(tmp_path, seed=1)
    assert (tmp_path / "network" / "own.onnx").read_bytes() == graph
    second = fusion.feature_table(study, jobs=1)
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(second, fusion.feature_table(study, jobs=1, cache=False))


def test_it_needs_no_tensorflow(study):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, study]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "(12, 5)", done.stderr
