"""Predictors of release 0.2.0 state no defaults, and must keep that release's all the same."""

import json
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion import registry
from fusion_plugins import release_0_2_0
from tests.later_release import other_defaults

HERE = Path(__file__).parent
KEPT, RELEASE = HERE / "defaults_0_2_0", HERE / "release_0_2_0"
MODALITIES = ("ct", "shg", "confocal")


@pytest.mark.parametrize("release", [nullcontext, other_defaults])
def test_predictors_predict_what_they_did(release):
    expected = pd.read_csv(KEPT / "scores.csv")
    assert len(expected.columns) == len(list(KEPT.glob("*.npz")))
    with release():
        for name, scores in expected.items():
            manifest = KEPT / "new.csv"
            if name in MODALITIES:
                manifest = RELEASE / "pictures/cohort/manifest.csv"
            table = fusion.predict(KEPT / f"{name}.npz", manifest, jobs=1)
            np.testing.assert_allclose(table["score"], scores, atol=1e-8, err_msg=name)
            assert table.attrs["drift"] < 1e-8


def test_a_predictor_whose_harmonisation_adjusted_nothing_keeps_its_last_digits():
    folder = HERE / "harmonised_0_2_0"
    table = fusion.predict(folder, folder / "new.csv", jobs=1)
    np.testing.assert_allclose(table["score"], pd.read_csv(folder / "scores.csv")["score"])


def test_whole_runs_predict_what_they_did_after_the_defaults_change():
    with other_defaults():
        for name in ("pictures", "volumes"):
            table = fusion.predict(RELEASE / name, RELEASE / name / "cohort/manifest.csv", jobs=1)
            expected = pd.read_csv(RELEASE / f"{name}-best.csv")
            np.testing.assert_allclose(table["score"], expected["score"], atol=1e-8)


def test_every_recorded_entry_and_setting_still_exists():
    """One that is renamed or removed needs a step in `predictor_format_1.upgrade`."""
    record = json.loads(files(release_0_2_0).joinpath("defaults.json").read_text(encoding="utf-8"))
    for kind, entries in record.items():
        for name, defaults in entries.items():
            if (listing := registry.catalogue().find(kind, name)).available:
                assert defaults.keys() <= registry.load(listing).model_fields.keys(), name


def test_the_checklist_of_such_a_run_admits_that_the_bins_are_not_stated():
    methods = fusion.load(RELEASE / "volumes").methods
    assert "bins =" not in methods.markdown()
    item = methods.checklist.query("guideline == 'METRICS' and item == '13'").iloc[0]
    assert item["status"] == "partly supported"
