"""Networks in whole runs."""

import shutil
import tomllib
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import fusion
from fusion_plugins.networks.weights import find

STUDY = """
[cohort]
manifest = "manifest.csv"
label = "label"
subject = "subject"

[[features.deep]]
use = "mobilenetv2"
size = 32
folder = "weights"
channels = "colour"
composites = { both = ["faint", "bright"] }

[compare]
models = ["ridge"]
folds = 3
repeats = 1
permutations = 0
"""


def test_a_predictor_keeps_its_weights_and_ranges(tmp_path):
    random, rows = np.random.default_rng(0), []
    for n in range(12):
        row = {"subject": f"s{n}", "label": "ab"[n % 2]}
        for name, top in (("faint", 200), ("bright", 4000 + 100 * n)):
            row[name] = f"{name}{n}.tif"
            tifffile.imwrite(tmp_path / row[name], random.integers(top, size=(24, 30), dtype="u2"))
        row["stain"] = f"stain{n}.png"
        colours = random.integers(256, size=(24, 30, 3), dtype="u1")
        Image.fromarray(colours).save(tmp_path / row["stain"])
        rows.append(row)
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    pd.DataFrame(rows[:1]).to_csv(tmp_path / "one.csv", index=False)
    weights = find("timm/mobilenetv2_100.ra_in1k").file.parent
    shutil.copytree(weights, tmp_path / "weights")
    (tmp_path / "study.toml").write_text(STUDY)

    result = fusion.run(tmp_path / "study.toml")
    result.save(run := tmp_path / "run")
    assert set(result.summary["views"]) == {"faint", "bright", "stain", "both"}
    written = tomllib.loads((run / "study.toml").read_text())
    assert written["features"]["deep"][0]["revision"] == find(tmp_path / "weights").revision
    assert written["features"]["deep"][0]["precision"] in ("float32", "bfloat16")
    assert (written["ranges"]["faint"], written["ranges"]["bright"]) == ([0, 200], [0, 5500])

    shutil.rmtree(tmp_path / "weights")
    whole, alone = (fusion.predict(run, tmp_path / name) for name in ("manifest.csv", "one.csv"))
    assert alone["score"].iloc[0] == pytest.approx(whole["score"].iloc[0])


@pytest.mark.parametrize("name", ["mobilenetv2", "resnet50"])
def test_bfloat16_holds_on_dark_microscopy(data, name):
    files = sorted(data.glob("pshg-breast/cores/core01_*.png"))
    images = [np.array(Image.open(file))[400:528, 400:528] for file in files]
    one, other = (
        fusion.extract(images, name, precision=each).to_numpy() for each in ("float32", "bfloat16")
    )
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    assert ((one * other).sum(axis=1) / lengths).min() >= 0.995


@pytest.mark.slow
def test_pictures_do_not_pile_up():
    network = fusion.create(fusion.Extractor, "mobilenetv2")
    region = fusion.Region(np.eye(8), np.ones((8, 8), bool), (1, 1), ranges=((0, 1),))
    network.extract([region])
    peaks = []
    for count in (32, 96):
        tracemalloc.start()
        rows = network.extract([region] * count)
        peaks.append(tracemalloc.get_traced_memory()[1] - rows.nbytes)
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
