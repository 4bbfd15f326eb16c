"""What release 0.2.0 stored opens, and predicts as it did, in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion

KEPT = Path(__file__).with_name("release_0_2_0")
RUNS = ["pictures", "volumes"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_from_images_opens_whole(name, tmp_path):
    result = fusion.load(KEPT / name)
    written = json.loads((KEPT / name / "summary.json").read_text(encoding="utf-8"))
    assert {key: result.summary[key] for key in written} == written
    for table in ("scores", "predictions"):
        expected = pd.read_csv(KEPT / name / f"{table}.csv")
        pd.testing.assert_frame_equal(getattr(result, table), expected)
    features = pd.read_csv(KEPT / name / "features.csv")
    np.testing.assert_allclose(result.features, features[result.features["name"].values])
    assert result.study.cohort.manifest.is_file()
    result.save(tmp_path)
    assert "AUC" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("use", ["best", "blend"])
@pytest.mark.parametrize("name", RUNS)
def test_a_predictor_predicts_what_it_did(name, use, saved_again, tmp_path):
    run = KEPT / name
    if saved_again:
        fusion.load(run).save(run := tmp_path / "run")
    table = fusion.predict(run, KEPT / name / "cohort/manifest.csv", use=use, jobs=1)
    expected = pd.read_csv(KEPT / f"{name}-{use}.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(table[expected.columns], expected, atol=1e-8)
    assert table.attrs["drift"] < 1e-8


def test_an_information_run_is_drawn_again(tmp_path):
    folder = shutil.copytree(KEPT / "information", tmp_path / "information")
    fusion.redraw(folder)
    page = (folder / "report.html").read_text(encoding="utf-8")
    (gain,) = pd.read_csv(KEPT / "information.csv")["entropy_gain"].dropna()
    assert f"{gain:.2f}" in page


def test_a_segmenter_draws_the_masks_that_it_did_and_knows_its_subjects(tmp_path):
    pytest.importorskip("keras")
    manifest = KEPT / "volumes/cohort/manifest.csv"
    table = fusion.segment(KEPT / "segmenter", manifest, tmp_path / "masks")
    expected = pd.read_csv(KEPT / "segmented/masks.csv")
    assert table["train_only"].tolist() == expected["train_only"].tolist()
    for file in expected["mask"]:
        now, then = (
            tifffile.imread(each / file) for each in (tmp_path / "masks", KEPT / "segmented")
        )
        assert now.shape == then.shape
        assert np.count_nonzero(now != then) <= 1  # A score at the threshold may round either way.


@pytest.mark.parametrize("name", RUNS)
def test_the_first_conventions_give_the_features_that_they_did(name):
    result = fusion.load(KEPT / name)
    cohort = result.study.cohort.model_copy(update={"conventions": 1})
    table = fusion.feature_table(result.study.model_copy(update={"cohort": cohort}), jobs=1)
    assert table["name"].values.tolist() == result.features["name"].values.tolist()
    np.testing.assert_allclose(table, result.features, rtol=1e-9, atol=1e-12)


def test_a_segmenter_states_the_network_that_it_was_trained_as():
    pytest.importorskip("keras")
    network = fusion.SegmentationModel.read(KEPT / "segmenter").segmenter
    assert (network.width, network.patch, network.false_positives) == (4, 32, 0.3)
    assert (network.strided, network.local_contrast, network.sparse_share) == (False, 0, 0)
