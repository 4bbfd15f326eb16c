"""Another hospital predicts from the exported file alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app
from tests.export.cohorts import by_hand, cohort, compare, flat, names, outcome
from tests.features.cohorts import QUICK, study_of
from tests.prediction.test_unlike_images import COARSE, FINE, Microscope

STORED = Path(__file__).parents[1] / "stored" / "release_0_2_0"


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def result():
    return compare("binary", models="ridge")


def test_a_sheet_is_predicted_when_the_run_and_the_training_data_are_gone(tmp_path):
    (home := tmp_path / "home").mkdir()
    views, hidden = cohort()
    labels = {"id": names(60), "state": outcome("binary", hidden)["labels"]}
    flat(views).assign(**labels).to_csv(home / "train.csv", index=False)
    options = "--label state --positive ill --subject id --repeats 1 --permutations 0 --jobs 1"
    options += " --view clinic=clinic_* --view scan=scan_* --model knn"
    command("compare", home / "train.csv", *options.split(), "--out", home / "run")
    file = tmp_path / "model.json"
    shown = command(
        "export", home / "run", "--out", file, "--model", "logistic", "--jobs", 1
    ).stdout
    shutil.rmtree(home)

    new = flat(cohort(seed=1)[0]).assign(id=names(60))
    new.loc[0, "clinic_age"] *= 365
    new.to_csv(tmp_path / "new.csv", index=False)
    command("predict", file, tmp_path / "new.csv", "--out", tmp_path / "calls.csv", "--jobs", 1)
    found, equation = pd.read_csv(tmp_path / "calls.csv"), shown.partition("\n\n")[0]
    assert found["reason"][0] == "Its features of clinic lie far outside the training range."
    assert found["prediction"].isna().tolist() == [True] + [False] * 59
    assert set(found["missing"][new["scan_size"].isna()]) <= {"scan", "clinic+scan"}
    hand = [by_hand(equation, row)["probability"] for _, row in new[1:].iterrows()]
    np.testing.assert_allclose(found["probability"][1:], hand, atol=1e-6)
    assert "Honest score" in shown
    assert str(home) not in file.read_text()


def test_images_are_measured_as_in_training_and_a_reference_image_stays_outside(tmp_path):
    (home := tmp_path / "home").mkdir()
    light = np.random.default_rng(0).uniform(200, 210, (40, 40)).astype(np.float32)
    tifffile.imwrite(reference := home / "Anon7.tif", light)
    result = Microscope(home).train(steps=[{"use": "flat_field", "reference": str(reference)}])
    fusion.export(home / "run", file := tmp_path / "model.json", jobs=1)
    scope = Microscope(tmp_path)
    scope.rng = np.random.default_rng(1)
    images = [scope.save(scope.field(grain)) for grain in (FINE, COARSE)]
    images += [scope.save(scope.field().astype(np.uint16) * 200)]
    pd.DataFrame({"x": images}).to_csv(new := tmp_path / "new.csv", index=False)
    expected, copied = fusion.predict(result, new, jobs=1), reference.read_bytes()
    shutil.rmtree(home)

    found = fusion.predict(file, new, jobs=1)
    assert found["prediction"].tolist()[:2] == ["fine", "coarse"]
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-6)
    assert "bit depth" in found["reason"][2]
    assert [word for word in ("Anon", "home", tmp_path.name) if word in file.read_text()] == []
    assert (tmp_path / "model-files/0/file.tif").read_bytes() == copied
    shutil.rmtree(tmp_path / "model-files")
    with pytest.raises(fusion.InputError, match="Copy the folder model-files"):
        fusion.predict(file, new, jobs=1)


def test_a_swap_of_channels_shows_without_any_file_s_own_traits_or_pixel_size(tmp_path):
    scope = Microscope(tmp_path)

    def both(grain, order=1):
        size = 1 if scope.count else 0.9371
        return scope.save(np.array([scope.field(grain), scope.field(0.6, mean=180)])[::order], size)

    result = scope.train({"resample": False}, x=both)
    fusion.export(result, file := tmp_path / "model.json", jobs=1)
    stored, own = json.loads(file.read_bytes())["reading"], result.saved().reading
    assert own.acquisition["pixel size of x"] == [0.9371, 1]
    assert stored["acquisition"]["pixel size of x"] == [0.93, 1]
    assert np.shape(own.signatures["x"]) == (20, 2, 7)
    assert sum(np.size(each) for each in stored["signatures"]["x"].values()) == 5 * 7
    pd.DataFrame({"x": [both(FINE), both(FINE, -1)]}).to_csv(new := tmp_path / "new.csv")
    kept, swapped = fusion.predict(file, new, jobs=1)["reason"]
    assert not kept
    assert "seem to be in the order 2, 1" in swapped


def test_a_change_between_visits_is_taken_anew_and_an_unused_view_is_not_named(tmp_path):
    def visits(seed):
        rng, label = np.random.default_rng(seed), np.arange(30) % 2
        before, about = rng.normal(0, 9, 30), {"subject": names(30), "label": label}
        sizes = {"pre": before, "post": before + 3 * label + rng.normal(0, 0.3, 30)}
        rows = (pd.DataFrame({**about, "visit": v, "size": each}) for v, each in sizes.items())
        frame = pd.concat(rows).assign(private_assay=rng.normal(size=60))
        frame.to_csv(manifest := tmp_path / f"{seed}.csv", index=False)
        return manifest

    views, settings = {"ct": "size", "lab": "private_*"}, {"visit": "visit"}
    result = fusion.run(study_of(visits(0), settings, views=views, compare=QUICK), jobs=1)
    fusion.export(result, file := tmp_path / "model.json", jobs=1)
    assert "[ct_change_size]" in file.read_text()
    assert "private" not in file.read_text()
    found = fusion.predict(file, visits(1), jobs=1).sort_values("subject")
    assert found["prediction"].tolist() == ["0", "1"] * 15


@pytest.mark.parametrize("name", ["pictures", "volumes"])
def test_a_run_of_release_0_2_0_is_exported(name, tmp_path):
    run = shutil.copytree(STORED, tmp_path / "stored") / name
    exported = fusion.export(run, jobs=1)
    table = fusion.load(run).features
    found = exported.predictor().predict_table(table)
    assert len(found) == len(set(zip(table["subject"].values, table["sample"].values, strict=True)))
    assert found["prediction"].notna().mean() > 0.8


def test_a_run_with_an_estimator_from_python_is_exported():
    exported = fusion.export(compare("binary", models=LogisticRegression()), jobs=1)
    assert exported.summary["estimate"]["value"] > 0.8


def test_the_other_hospital_can_score_it_and_train_it_again(result):
    views, hidden = cohort(seed=3)
    labels, model = outcome("binary", hidden)["labels"], fusion.export(result, jobs=1).predictor()
    with pytest.warns(UserWarning, match="lack a view"):
        assert model.score(views, labels) > 0.7
    opposite = np.where(labels == "ill", "well", "ill")
    with pytest.warns(UserWarning, match="lack a view"):
        assert clone(model).fit(views, opposite).score(views, opposite) > 0.7


def test_a_file_may_be_saved_again_but_not_changed(result, tmp_path):
    exported = fusion.export(result, file := tmp_path / "model.json", jobs=1)
    text = file.read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(text, encoding, newline="\r\n")
        assert fusion.load_export(file).equation == exported.equation
    fusion.load_export(file).save(copy := tmp_path / "copy.json")
    assert copy.read_text() == text
    for changed, message in (
        (text[: len(text) // 2], "is damaged"),
        (text.replace('"weight": 1.0', '"weight": 2.0'), "has been edited"),
        (text.replace('"format": 1', '"format": 2'), "Upgrade fusion"),
        ("subject,age", "is no file that `fusion export` wrote"),
    ):
        file.write_text(changed)
        with pytest.raises(fusion.InputError, match=message):
            fusion.load_export(file)


def test_mistakes_are_refused_before_anything_is_written(result, tmp_path):
    (file := tmp_path / "model.json").write_text("mine")
    for given, message in (
        ({"out": file}, "exists"),
        ({"out": tmp_path}, "is a folder"),
        ({"models": "knn"}, "'knn' cannot be exported"),
        ({"models": "cox"}, "not for binary labels"),
        ({"models": "logistc"}, "logistic"),
    ):
        with pytest.raises(fusion.InputError, match=message):
            fusion.export(result, **given, jobs=1)
    assert file.read_text() == "mine"
    with pytest.raises(fusion.InputError, match="not a finished run"):
        fusion.export(tmp_path)
