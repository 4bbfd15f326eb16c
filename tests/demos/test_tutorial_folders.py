"""The folders that the tutorials start from. tests/manual/test_tutorials.py runs them in full."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK

import fusion
from fusion import registry
from fusion.api import run
from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture(autouse=True)
def few_subjects(monkeypatch):
    monkeypatch.setattr(run, "create", partial(registry.create, subjects=8))


def test_files_only_leaves_what_a_lab_has(cli):  # noqa: F811
    assert "fusion init 'my lab'" in cli("demo mice --files-only --out 'my lab'")
    assert {each.name for each in Path("my lab").iterdir()} == {"images", "genotypes.xlsx"}
    genotypes = pd.read_excel("my lab/genotypes.xlsx", index_col="Mouse")["Genotype"]
    names = [file.name.split("_") for file in Path("my lab/images").glob("*_FOV1_p65.tif")]
    days = pd.Series({mouse: day for day, mouse, *_ in names})
    assert pd.crosstab(days, genotypes).to_numpy().tolist() == [[2, 2], [2, 2]]


def test_files_only_spares_a_users_study(tmp_path):
    (mine := tmp_path / "study.toml").write_text("mine")
    with pytest.raises(fusion.InputError, match="not empty"):
        fusion.demo_files(tmp_path, "hospital")
    assert list(tmp_path.iterdir()) == [mine]
    fusion.demo_files(tmp_path, "hospital", force=True)
    assert mine.read_text() == "mine" and (tmp_path / "clinical.xlsx").exists()


def test_the_hospitals_masks_lie_on_the_spongy_bone(tmp_path):
    fusion.demo_files(tmp_path, "hospital")
    patient = tmp_path / "patients" / "PAT001"
    scan = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(patient / "CT"))
    mask = SimpleITK.ReadImage(patient / "vertebra.nii.gz")
    assert (mask.GetOrigin(), mask.GetSpacing()) == (scan.GetOrigin(), scan.GetSpacing())
    units = SimpleITK.GetArrayFromImage(scan).mean(axis=0)
    inside = SimpleITK.GetArrayFromImage(mask).any(axis=0)
    assert np.max(units[inside]) < 450 < np.max(units)  # The shell has 600 HU.
