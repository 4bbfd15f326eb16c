"""The study file of a run of release 0.2.0 keeps that release's defaults. A typed one does not."""

import json
import shutil
import tomllib
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusion
from fusion import registry
from fusion_plugins import release_0_2_0
from fusion_plugins.metrics.intervals import newcombe
from tests.features.cohorts import views
from tests.later_release import other_defaults

HERE = Path(__file__).parent
RUNS = [HERE / "release_0_2_0/pictures", HERE / "release_0_2_0/volumes", HERE / "modalities_0_2_0"]
TYPED = """format = 1
[cohort]
manifest = "cohort/manifest.csv"
label = "label"
subject = "subject"
subject_per_row = false
[compare]
repeats = 2
seed = 0
"""


def assert_repeats(result, run):
    stored = fusion.load(run)
    assert result.features["name"].values.tolist() == stored.features["name"].values.tolist()
    np.testing.assert_allclose(result.features, stored.features, rtol=1e-9, atol=1e-12)
    # An AUC below chance has since been given the upper limit of one at chance.
    expected = stored.scores.copy()
    below = (expected["metric"] == "auc") & (expected["value"] < 0.5)
    _, at_chance = newcombe(np.array(0.5), *stored.summary["classes"].values())
    expected.loc[below, "high"] = expected.loc[below, "high"].clip(lower=at_chance)
    pd.testing.assert_frame_equal(result.scores, expected, atol=1e-8)
    assert result.summary["estimate"] == pytest.approx(stored.summary["estimate"])
    assert result.summary["p_value"] == stored.summary["p_value"]


@pytest.mark.parametrize("release", [nullcontext, other_defaults])
@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_its_study_file_repeats_a_run(run, release):
    with release():
        assert_repeats(result := fusion.run(run / "study.toml", jobs=1), run)
    assert any("defaults of release 0.2.0" in note for note in result.summary["notes"])


def test_the_loaded_study_and_the_file_of_its_repeat_do_too(tmp_path):
    study = fusion.load(run := RUNS[-1]).study
    assert [(use.label, use.settings["bins"]) for use in study.features["default"]] == [
        ("radiomics", 32)
    ]
    assert_repeats(fusion.run(study, tmp_path / "again", jobs=1), run)
    assert_repeats(fusion.run(tmp_path / "again/study.toml", jobs=1), run)


def test_it_is_recognised_when_moved_and_edited_until_it_asks_for_the_present_defaults(tmp_path):
    shutil.copytree(RUNS[-1] / "cohort", tmp_path / "cohort")
    text = (RUNS[-1] / "study.toml").read_text(encoding="utf-8").replace("seed = 0", "seed = 4")
    (file := tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    assert fusion.Study.read(file).defaults == "0.2.0"
    file.write_text(f'defaults = "current"\n{text}', encoding="utf-8")
    assert "shg_mean_angle" not in fusion.feature_table(file, jobs=1)["name"].values


def test_a_typed_file_has_the_present_defaults_unless_it_asks_for_the_earlier_ones(tmp_path):
    shutil.copytree(RUNS[-1], tmp_path, dirs_exist_ok=True)
    (file := tmp_path / "study.toml").write_text(TYPED, encoding="utf-8")
    assert "shape" in views(fusion.feature_table(file, jobs=1))
    file.write_text(f'defaults = "0.2.0"\n{TYPED}', encoding="utf-8")
    assert "shape" not in views(fusion.feature_table(file, jobs=1))


def test_a_file_that_is_written_today_is_not_taken_for_an_earlier_one():
    study = fusion.Study.checked(tomllib.loads(TYPED))
    assert fusion.Study.checked(tomllib.loads(study.to_toml(Path()))).defaults == "current"


def test_the_record_has_a_value_for_every_setting_that_its_entries_have_gained():
    """Without one, the new default would reach the runs and predictors of 0.2.0."""
    record = json.loads(files(release_0_2_0).joinpath("defaults.json").read_text(encoding="utf-8"))
    unrecorded = {
        (name, setting)
        for kind, entries in record.items()
        for name, defaults in entries.items()
        if (listing := registry.catalogue().find(kind, name)).available
        for setting in registry.load(listing).model_fields.keys() - defaults.keys()
    }
    assert unrecorded == set()


def test_a_predictor_of_modalities_keeps_its_calls_and_thresholds():
    run = RUNS[-1]
    table = fusion.predict(run, run / "cohort/manifest.csv", use="blend", jobs=1)
    expected = pd.read_csv(run / "blend.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(table[expected.columns], expected, atol=1e-8)
