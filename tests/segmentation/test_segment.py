import json
import shutil
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure
from PIL import Image

import fusion

FORMAT_1 = Path(__file__).with_name("format1")


def train(manifest, **settings):
    model = manifest.with_name("model")
    return model, fusion.train_segmenter(manifest, model, **{"segmenter": "midway", **settings})


def learnt(model, number=1):
    return json.loads((model / "weights" / str(number) / "learnt.json").read_text())


def study_of(manifest, model, **settings):
    path = manifest.with_name("study.toml")
    study = {
        "cohort": {"manifest": manifest, "subject": "subject", "label": "label"},
        "steps": [{"use": "segment", "model": str(model), "as_channels": True, **settings}],
        "features": {"all": "cells"},
        "compare": {"models": "ridge", "permutations": 0, "repeats": 1, "folds": 2},
    }
    path.write_text(fusion.Study.checked(study).to_toml(path.parent))
    return path


def edit(manifest, change):
    change(pd.read_csv(manifest)).to_csv(manifest, index=False)


def test_the_score_is_of_subjects_that_neither_taught_nor_stopped_it(manifest):
    model, scores = train(manifest)
    taught, stopped = learnt(model)["subjects"]
    assert (len(taught), len(stopped), len({*taught, *stopped})) == (4, 1, 5)
    assert scores.basis.startswith("Held out")
    assert scores.samples["dice"].tolist() == [1]  # A seen image would have its corner marked.
    assert (model / "training" / "1" / "curve.csv").exists()
    assert not any(b"mouse" in f.read_bytes() for f in model.rglob("*") if f.is_file())
    again = fusion.evaluate_segmenter(model, manifest)
    assert again.samples["seen"].sum() == 5
    pd.testing.assert_frame_equal(again.summary, scores.summary)
    assert train(manifest, held_out=0, force=True)[1].basis.startswith("NOT held out")


def test_a_test_set_is_never_learnt(manifest):
    cohort = {"manifest": manifest, "subject": "subject", "test_where": {"label": "y"}}
    study = fusion.Study.checked({"cohort": cohort})
    scores = fusion.train_segmenter(study, manifest.with_name("model"), segmenter="midway")
    assert scores.samples["subject"].tolist() == ["mouse01", "mouse03", "mouse05"]
    assert (scores.samples["dice"] == 1).all()


@pytest.mark.parametrize("cache", [True, False])
def test_seen_subjects_only_train_even_renamed_and_saved_again(manifest, cache):
    model, scores = train(manifest)
    seen = {f"other0{n}" for n in range(6)} - {"other" + scores.samples["subject"][0][-2:]}
    for file in manifest.parent.glob("mouse???.tif"):
        Image.fromarray(np.uint16(tifffile.imread(file))).save(file.with_suffix(".png"))
    edit(manifest, lambda rows: rows.replace({"^mouse(..)$": r"other\1"}, regex=True))
    edit(manifest, lambda rows: rows.assign(image=rows["sample"] + ".png"))
    for _ in range(2):
        table = fusion.feature_table(study_of(manifest, model), cache=cache, jobs=1)
        only = table["train_only"].values
        assert set(table["subject"].values[only]) == seen
        assert only.sum() == 10
    # The unannotated images alone betray their subjects too.
    edit(manifest, lambda rows: rows[rows["mask"].isna()])
    table = fusion.feature_table(study_of(manifest, model), cache=cache, jobs=1)
    assert set(table["subject"].values[table["train_only"].values]) == seen


def test_a_new_image_takes_its_subjects_history_whatever_is_cached(manifest):
    whole = pd.read_csv(manifest)
    edit(manifest, lambda rows: rows[rows["mask"].notna()])
    model, _ = train(manifest, held_out=0)
    for rows, expected in ((whole[whole["mask"].isna()], 0), (whole, 12)):
        rows.to_csv(manifest, index=False)
        assert (
            fusion.feature_table(study_of(manifest, model), jobs=1)["train_only"].sum() == expected
        )


@pytest.mark.parametrize("folds", [2, 6])
def test_folds_give_every_subject_a_network_that_never_saw_it(manifest, folds):
    model, scores = train(manifest, folds=folds)
    assert scores.samples["dice"].tolist() == [1] * 6
    # Each network now marks a corner in every image of the subjects that it saw, annotated or not.
    for number in range(1, folds + 1):
        own = learnt(model, number)
        for alias in (name for side in own["subjects"] for name in side):
            file = manifest.with_name(f"mouse0{int(alias.split()[1]) - 1}b.tif")
            own["images"].append(crc32(tifffile.imread(file).tobytes()))
        (model / "weights" / str(number) / "learnt.json").write_text(json.dumps(own))
    table = fusion.feature_table(study_of(manifest, model), jobs=1)
    assert not table["train_only"].any()
    areas = table.values[:, table["name"].values == "mask_area"].ravel()
    assert areas.tolist() == pd.read_csv(manifest)["size"].tolist()


def test_one_output_cannot_have_two_columns(manifest, cli):
    line = "segment train manifest.csv --segmenter midway --mask a=mask --mask a=other --out model"
    assert "'a' both mask and other" in cli(line, status=2)


def test_extract_then_compare_scores_no_seen_subject(manifest, cli):
    cli("segment train manifest.csv --segmenter midway --held-out 0 --out model")
    study_of(manifest, manifest.with_name("model"))
    cli("extract study.toml --out features.csv --jobs 1")
    cohort = "features.csv --subject subject --label label --view m=mask_*"
    cli(f"compare {cohort} --model ridge --permutations 0 --folds 2 --out run")
    scored = set(pd.read_csv("run/predictions.csv")["subject"])
    assert scored == {f"mouse{n:02}" for n in range(6, 16)}


def test_predict_then_compare_scores_no_seen_subject(manifest, cli):
    cli("segment train manifest.csv --segmenter midway --held-out 0 --out model")
    cli("segment predict model manifest.csv --out masks")
    edit("masks/masks.csv", lambda rows: rows.assign(label=pd.read_csv(manifest)["label"]))
    cli(
        "compare masks/masks.csv --subject subject --label label --view m=mask_area "
        "--model ridge --permutations 0 --folds 2 --out run"
    )
    scored = set(pd.read_csv("run/predictions.csv")["subject"])
    assert scored == {f"mouse{n:02}" for n in range(6, 16)}


def test_a_predictor_outlives_the_model_folder(manifest):
    model, _ = train(manifest, folds=2)
    run = manifest.with_name("run")
    result = fusion.run(study_of(manifest, model), run, jobs=1)
    assert result.explanations["segment_mask"].png
    before = fusion.predict(run, manifest, jobs=1)
    shutil.rmtree(model)
    pd.testing.assert_frame_equal(fusion.predict(run, manifest, cache=False, jobs=1), before)


def test_new_weights_are_not_served_from_the_cache(manifest):
    model, _ = train(manifest)
    study = study_of(manifest, model)
    before = fusion.feature_table(study, jobs=1).values
    (model / "weights/1/learnt.json").write_text(json.dumps({**learnt(model), "levels": [30]}))
    assert not np.array_equal(fusion.feature_table(study, jobs=1).values, before, equal_nan=True)


@pytest.mark.parametrize(
    ("then", "resumes"),
    [({}, True), ({"seed": 1}, False), ({"segmenter": {"use": "midway", "shift": 1}}, False)],
)
def test_only_the_same_lesson_resumes(manifest, monkeypatch, then, resumes):
    monkeypatch.setenv("MIDWAY_KILL", "1")
    with pytest.raises(KeyboardInterrupt):
        train(manifest)
    assert not manifest.with_name("model").exists()
    monkeypatch.delenv("MIDWAY_KILL")
    assert learnt(train(manifest, **then)[0])["resumed"] == resumes
    assert not list(manifest.parent.glob(".*"))


def test_nothing_is_overwritten_unasked_and_other_files_never(manifest):
    model, _ = train(manifest)
    with pytest.raises(fusion.InputError, match="--force"):
        train(manifest)
    (model / "mine.txt").touch()
    with pytest.raises(fusion.InputError, match="other files"):
        train(manifest, force=True)


def test_a_reference_is_never_an_input(manifest):
    edit(manifest, lambda rows: rows.rename(columns={"mask": "drawn"}))
    model, _ = train(manifest, masks={"square": "drawn"})
    assert fusion.SegmentationModel.read(model).card.channels == ["image"]
    table = fusion.feature_table(study_of(manifest, model), jobs=1)
    assert "drawn" not in table["channel"].values
    with pytest.raises(fusion.InputError, match="no channel 'drawn'"):
        train(manifest, masks="drawn", channels="drawn", force=True)
    edit(manifest, lambda rows: rows.assign(second=rows["drawn"]))
    with pytest.raises(fusion.InputError, match="second has only two values"):
        train(manifest, masks="drawn", force=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 7}, "annotated subjects, 6"),
        ({"masks": "maks"}, "Did you mean 'mask'"),
        ({"held_out": 1}, "below 1"),
        ({"segmenter": "threshold"}, "needs no training"),
    ],
)
def test_bad_requests_are_refused(manifest, settings, message):
    with pytest.raises(fusion.InputError, match=message):
        train(manifest, **settings)


def test_stacks_go_slice_by_slice_and_keep_their_objects(tmp_path):
    labels = np.zeros((3, 12, 12), np.uint8)
    labels[:, 2:6, 2:9], labels[:, 6:9, 2:9] = 1, 2
    rng = np.random.default_rng(0)
    for name, pixels in [("labels", labels)] + [
        (n, np.uint8(rng.integers(1, 50, labels.shape) + 150 * (labels > 0))) for n in "abc"
    ]:
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(
        "subject,image,mask\n" + "".join(f"{n},{n}.tif,labels.tif\n" for n in "abc")
    )
    model, scores = train(manifest)
    assert (len(learnt(model)["images"]), learnt(model)["objects"]) == (6, [2])
    assert scores.samples[["dice", "count", "reference_count"]].values.tolist() == [[1, 1, 2]]
    listing = fusion.segment(model, manifest, tmp_path / "masks")
    file = tmp_path / "masks" / listing[~listing["train_only"]]["mask"].item()
    assert np.array_equal(fusion.read_image(file).values > 0, labels > 0)


def test_agreement_with_a_column_of_measurements(manifest, cli):
    train(manifest, folds=3)
    edit(manifest, lambda rows: rows.assign(size=rows["size"] + 5))
    cli("segment evaluate model manifest.csv --measured area=size --out scores")
    (row,) = pd.read_csv("scores/agreement.csv").to_dict("records")
    assert [row["pearson"], row["bias"], row["subjects"]] == pytest.approx([1, -5, 16])
    assert len(list(Path("scores/figures").glob("*.png"))) == 1


def test_the_step_without_a_model_names_its_masks():
    square = np.pad(np.ones((6, 6), bool), 5)
    sample = fusion.Sample("a", {"dapi": fusion.as_image(square * 100, "yx")})
    segmenter = {"use": "threshold", "level": 50, "sigma": 0}
    after = fusion.create(fusion.Step, "segment", segmenter=segmenter, masks="nuclei").apply(sample)
    assert np.array_equal(after.masks["nuclei"], square)
    assert not after.train_only
    with pytest.raises(fusion.InputError, match="must be trained"):
        fusion.create(fusion.Step, "segment", segmenter="midway")


def test_format_1_opens_and_a_later_one_is_refused(manifest, tmp_path):
    pytest.importorskip("keras")
    samples = fusion.evaluate_segmenter(FORMAT_1, manifest).samples
    assert samples["seen"].sum() == 5
    stored = pd.read_csv(FORMAT_1 / "samples.csv")["dice"].item()
    assert samples["dice"][~samples["seen"]].item() == pytest.approx(stored, abs=0.02)
    card = shutil.copytree(FORMAT_1, tmp_path / "later") / "model.json"
    card.write_text(card.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(fusion.InputError, match="Upgrade"):
        fusion.SegmentationModel.read(card.parent)


def test_the_second_observer_of_chase(data):
    folder = data / "chase-db1"
    scores = fusion.evaluate_segmenter(
        {"use": "threshold", "level": 100},
        folder / "manifest.csv",
        channels="image_green",
        observers="mask_observer2",
        metrics=["dice"],
    )
    a, b = (np.array(Image.open(folder / f"Image_01L_{n}HO.png")) > 0 for n in ("1st", "2nd"))
    second = scores.samples[scores.samples["source"] == "mask_observer2"]
    assert len(second) == 28
    assert second["dice"].iloc[0] == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))


def test_a_study_prepares_the_channels_for_the_model_that_it_will_use(manifest):
    model = manifest.with_name("model")
    study = fusion.Study.read(study_of(manifest, model))
    blurred = fusion.Study.checked({**study.model_dump(), "steps": ["gaussian", *study.steps]})
    fusion.train_segmenter(blurred, model, segmenter="midway", held_out=0)
    raw = {crc32(tifffile.imread(f).tobytes()) for f in manifest.parent.glob("mouse???.tif")}
    assert raw.isdisjoint(learnt(model)["images"])
    assert fusion.feature_table(blurred, jobs=1)["train_only"].sum() == 12
    assert "prepared by gaussian" in fusion.evaluate_segmenter(model, manifest).notes[0]


def test_a_models_mask_is_never_dropped_in_silence(manifest):
    model, _ = train(manifest, folds=2)
    sizes = pd.read_csv(manifest)["size"].tolist()

    def table(**settings):
        return fusion.feature_table(
            study_of(manifest, model, as_channels=False, **settings), jobs=1
        )

    with pytest.raises(fusion.InputError, match="say what the mask 'mask' is for"):
        table()
    assert "A segmenter drew squares" in " ".join(table(masks="squares").attrs["notes"])
    objects = table(masks="image_mask")
    assert "A segmenter drew" not in " ".join(objects.attrs["notes"])
    assert objects.values[:, objects["name"].values == "image_area"].ravel().tolist() == sizes

    step = fusion.create(fusion.Step, "segment", model=model, as_regions=True)
    pixels = np.pad(np.full((6, 6), 200), 5)
    images = {name: fusion.as_image(pixels, "yx") for name in ("image", "other")}
    before = fusion.Sample("a", images, {"other": fusion.as_image(np.eye(16, dtype=bool), "yx")})
    after = step.apply(before)
    assert {name: int(mask.sum()) for name, mask in after.masks.items()} == {
        "image": 36,
        "other": 6,
    }
    step.explain({"a": (before, after)})[0].draw(Figure())


def test_a_mask_that_an_extractor_takes_is_not_called_idle(manifest):
    edit(manifest, lambda rows: rows.assign(bone_mask=rows["mask"], other_mask=rows["mask"]))
    cohort = {"manifest": manifest, "subject": "subject"}
    study = fusion.Study.checked({"cohort": cohort, "features": {"all": "cells"}})
    assert "masked by other_mask. " in fusion.feature_table(study, jobs=1).attrs["notes"][0]


def test_a_row_without_an_input_has_its_views_missing(manifest):
    for file in manifest.parent.glob("mouse???.tif"):
        tifffile.imwrite(file.with_name(f"second_{file.name}"), tifffile.imread(file)[::-1])
    edit(manifest, lambda r: r.assign(second=("second_" + r["image"]).where(r.index > 0)))
    model, scores = train(manifest, folds=2)
    assert fusion.SegmentationModel.read(model).card.channels == ["image", "second"]
    listing = fusion.segment(model, manifest, manifest.with_name("masks"))
    for notes in (scores.notes, listing.attrs["notes"]):
        assert "Rows left out for lack of a channel: 1." in notes
    assert len(fusion.evaluate_segmenter(model, manifest).samples) == 5
    for settings, missing in (
        ({}, {"mask", "second"}),
        ({"as_channels": False, "masks": "image_mask"}, {"image", "second"}),
        ({"as_channels": False, "as_regions": True}, {"image", "second"}),
    ):
        table = fusion.feature_table(study_of(manifest, model, **settings), jobs=1)
        areas = table[:, np.char.endswith(table["name"].values.astype(str), "_count")]
        assert set(areas["channel"].values[np.isnan(areas.values[0])]) == missing
        assert not np.isnan(areas.values[1:]).any()
    with pytest.raises(fusion.InputError, match="no channel 'secnd'"):
        fusion.feature_table(study_of(manifest, model, channels=["image", "secnd"]), jobs=1)


def test_a_segmenters_new_code_is_not_served_from_the_cache(manifest, monkeypatch):
    model, _ = train(manifest)
    study, kind = study_of(manifest, model), type(fusion.create(fusion.Segmenter, "midway"))
    before = fusion.feature_table(study, jobs=1).values
    monkeypatch.setattr(kind, "cut", lambda self, scores: scores < 0.5)
    monkeypatch.setattr(kind, "version", "2")
    assert not np.array_equal(fusion.feature_table(study, jobs=1).values, before, equal_nan=True)
