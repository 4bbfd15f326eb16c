"""What `fusion plugins new` writes installs, passes its checks and its test, and shapes a run."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import median_filter

import fusion
from fusion.registry import KINDS
from fusion.scaffold import TEMPLATES, write_package

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
STUDY = """
[cohort]
manifest = "manifest.csv"
label = "group"
subject = "subject"

[modalities]
signal = { use = "my_modality" }

[[steps]]
use = "my_step"

[[steps]]
use = "segment"
segmenter = "my_segmenter"
channels = "noise"

[features]
own = [{ use = "my_extractor", factor = 1.1 }]

[compare]
strategies = ["my_strategy"]
models = ["my_model"]
selectors = ["my_selector"]
keep = [1]
metrics = ["my_metric"]
folds = 2
repeats = 1
permutations = 0
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    for kind in KINDS:
        write_package(kind, f"my_{kind}", folder)
    return folder


@pytest.fixture(scope="module")
def site(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = "-m pip install --quiet --no-deps --no-index --no-build-isolation --target"
    subprocess.run([sys.executable, *pip.split(), folder, *packages.iterdir()], check=True)
    return folder


def test_each_passes_its_own_test_and_the_contract_checks(python, packages, site):
    done = python("-m", "pytest", "-p", "no:cacheprovider", "-W", "error", packages, site=site)
    assert f"{2 * len(KINDS)} passed" in done.stdout


def test_check_finds_entries_by_package_and_by_name(cli, site):
    done = cli("plugins check fusion_my_reader my_extractor:factor=2", site=site)
    assert done.stdout.splitlines() == [
        "passed     reader my_reader: on example.pgm",
        "passed     extractor my_extractor",
    ]


def test_all_kinds_shape_a_run(cli, site, tmp_path):
    cli("demo my_demo --out demo", site=site)
    assert json.loads((tmp_path / "demo" / "summary.json").read_text())["subjects"] == 20
    folder, expected = tmp_path / "demo" / "cohort", []
    for number in range(20):
        pixels = tifffile.imread(folder / f"signal{number}.tif")
        (folder / f"signal{number}.pgm").write_bytes(b"P5 48 48 255\n" + pixels.tobytes())
        density = median_filter(-np.log10(np.maximum(pixels / 255, 1e-4)), 3)
        expected.append(np.mean(density > 1.1 * np.median(density)))
    manifest = folder / "manifest.csv"
    manifest.write_text(re.sub(r"(signal\d+)\.tif", r"\1.pgm", manifest.read_text()))
    (folder / "study.toml").write_text(STUDY)
    cli("run demo/cohort/study.toml --out run", site=site)

    features = pd.read_csv(tmp_path / "run" / "features.csv").set_index("subject")
    shares = features.filter(regex="^signal_density.*bright_share$").squeeze()
    np.testing.assert_allclose(shares[[f"s{number}" for number in range(20)]], expected)
    scores = pd.read_csv(tmp_path / "run" / "scores.csv")
    fused = scores[scores.views.str.contains("+", regex=False)]
    assert set(fused.strategy) == {"my_strategy"}
    assert fused.model.str.contains("my_model").all()
    assert "my_selector" in fused.to_csv()
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["metric"] == "my_metric"
    assert "noise_mask" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_an_installed_name_is_taken_for_every_kind(cli, site, tmp_path):
    assert "Choose another name" in cli("plugins new step my_model", site=site, status=2).stderr
    assert not (tmp_path / "my_model").exists()


def test_the_packages_are_tidy_and_fetch_nothing(python, packages):
    for command in ("check --select E,F,W,B", "format --check"):
        python("-m", "ruff", *command.split(), "--no-cache", "--line-length", 100, packages)
    for file in packages.glob("*/pyproject.toml"):
        assert tomllib.loads(file.read_text())["project"]["dependencies"] == []
    assert len(next(packages.glob("my_extractor/*/entry.py")).read_text().splitlines()) < 20


def test_new_never_overwrites(cli, tmp_path):
    assert "pip install --editable ./dark-2" in cli("plugins new metric dark-2").stdout
    (entry := tmp_path / "dark-2" / "fusion_dark_2" / "entry.py").write_text("mine")
    assert "exists already" in cli("plugins new metric dark-2", status=2).stderr
    assert entry.read_text() == "mine"


@pytest.mark.parametrize(
    ("kind", "name", "remedy"),
    [
        ("extracter", "mine", "Did you mean 'extractor'"),
        ("extractor", "glcm", r"exists already \(built-in\). Choose another"),
        ("model", "plugins", "fusion_plugins, which exists already"),
        *(
            ("step", name, "such as my_step")
            for name in ("", "2d", "My", "a b", "../up", "a.b", "a_", "é", "a\n", "model", "a" * 41)
        ),
    ],
)
def test_unusable_names_are_refused(tmp_path, kind, name, remedy):
    with pytest.raises(fusion.InputError, match=remedy):
        write_package(kind, name, tmp_path)
    assert not any(tmp_path.iterdir())


def test_the_templates_ship_in_the_wheel(python, tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    templates = {f.relative_to(ROOT).as_posix() for f in TEMPLATES.rglob("*") if f.is_file()}
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert templates
        assert templates <= set(wheel.namelist())
