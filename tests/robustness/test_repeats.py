import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion.study import Study
from tests.robustness.readings import BOUNDED, laid_out, readings, run, study_of


@pytest.mark.parametrize("layout", ["rows", "file", "suffix", "prefix"])
def test_repeats_in_a_table_give_their_iccs_and_are_no_samples_or_features(layout, tmp_path):
    about, first, second = readings()
    study = laid_out(layout, tmp_path, about, first, second)
    found = fusion.robustness(study, jobs=1)
    np.testing.assert_allclose(found[BOUNDED], fusion.icc([first, second])[BOUNDED])
    assert set(found["form"]) == {"ICC(2,1)"}
    np.testing.assert_allclose(fusion.feature_table(study, jobs=1).values, first)


def test_without_the_filter_repeats_change_no_score(tmp_path):
    about, first, second = readings()
    plain = run(study_of(about.join(first), tmp_path, {"v": "f*"}))
    repeated = run(laid_out("rows", tmp_path, about, first, second))
    pd.testing.assert_frame_equal(repeated.scores, plain.scores)
    for key in ("estimate", "p_value", "samples"):
        assert repeated.summary[key] == plain.summary[key]
    assert plain.summary["robustness"] is None


@pytest.mark.parametrize(
    ("marks", "original", "expected"),
    [
        (("test", "retest"), None, 0),
        (("9", "10"), None, 0),
        (("", "x"), None, 0),
        (("A", "B"), "b", 1),
    ],
)
def test_which_rows_are_the_originals(marks, original, expected, tmp_path):
    about, *scans = readings(repeated=30)
    parts = [about.join(each).assign(scan=mark) for each, mark in zip(scans, marks, strict=True)]
    settings = {"retest": "scan", "original": original}
    study = study_of(pd.concat(parts[::-1]), tmp_path, {"v": "*"}, settings)
    np.testing.assert_allclose(fusion.feature_table(study, jobs=1).values, scans[expected])


def test_several_lesions_are_paired_by_name_or_refused(tmp_path):
    about, first, second = readings(repeated=30)
    about = about.assign(subject=np.arange(30) // 3, lesion=list("xyz") * 10).drop(columns="label")
    frame = pd.concat([about.join(first).assign(scan=1), about.join(second).assign(scan=2)[::-1]])
    with pytest.raises(fusion.InputError, match="not clear which of the samples"):
        fusion.robustness(study_of(frame, tmp_path, {"v": "f*"}, {"retest": "scan"}))
    study = study_of(frame, tmp_path, {"v": "f*"}, {"retest": "scan"}, {"sample": "lesion"})
    expected = fusion.icc([first, second], form="ICC(1,1)", subjects=about["subject"])
    np.testing.assert_allclose(fusion.robustness(study, jobs=1)[BOUNDED], expected[BOUNDED])


def test_readers_who_share_out_the_subjects_get_the_one_way_form(tmp_path):
    about, first, second = readings()
    others = about.join(second, how="inner").assign(reader=list("BC") * 10)
    frame = pd.concat([about.join(first).assign(reader="A"), others])
    found = fusion.robustness(study_of(frame, tmp_path, {"v": "f*"}, {"second_reader": "reader"}))
    assert set(found["form"]) == {"ICC(1,1)"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "say where the repeats are"),
        ({"second_reader": {"w": "b_*"}}, "no image column, mask column or view"),
        ({"second_reader": {"v": "c_*"}}, "matches no column"),
        ({"second_reader": {"v": "*_f1"}}, "No column of"),
        ({"retest": "label"}, "No subject has rows with two values"),
        ({"perturbations": "all"}, "need images"),
        ({"retest": {"v": "b_*"}, "subject_pattern": "Q"}, "matches no part"),
        ({"retest": {"v": "b_*"}, "min_icc": 0.8}, "at least 5 training subjects"),
    ],
)
def test_mistakes_are_refused_with_their_cause(settings, message, tmp_path):
    about, first, second = readings(repeated=4)
    frame = about.join([first.add_prefix("a_"), second.add_prefix("b_")])
    with pytest.raises(fusion.InputError, match=message):
        run(study_of(frame, tmp_path, {"v": "a_*"}, settings))


@pytest.mark.parametrize("outcome", ["binary", "classes", "quantity", "survival"])
def test_predictions_of_the_originals_are_those_of_the_estimate(outcome, tmp_path):
    about, first, second = readings(36, 36)
    cohort = {}
    if outcome == "survival":
        about = about.assign(days=np.exp(-first["f0"]), dead=(np.arange(36) % 4 > 0) * 1)
        cohort = {"label": None, "duration": "days", "event": "dead"}
    elif outcome != "binary":
        about["label"] = list("abc") * 12 if outcome == "classes" else first.sum(axis=1)
    frame = about.join([first.add_prefix("a_"), second.add_prefix("b_")])
    frame = frame.join((first + 1e-9).add_prefix("c_"))
    study = study_of(frame, tmp_path, {"v": "a_*"}, {"retest": {"v": ["b_*", "c_*"]}}, cohort)
    summary = run(study).summary
    noisy, same = summary["robustness"]["predictions"]
    assert noisy["original"] == same["original"] == pytest.approx(summary["estimate"]["value"])
    assert same["repeated"] == pytest.approx(same["original"], abs=0.01)
    assert noisy["icc"]["value"] < 0.95 < same["icc"]["value"]
    assert noisy["shift"] > 100 * same["shift"]
    if outcome != "quantity":
        assert 0.8 > noisy["changed_calls"] > same["changed_calls"] == 0


def test_a_moved_prediction_is_that_of_the_saved_predictor(tmp_path):
    about, first, second = readings(40, 40)
    frame = about.join([first.add_prefix("a_"), second.add_prefix("b_")])
    frame["part"] = ["train"] * 28 + ["test"] * 12
    cohort = {"test_where": {"part": "test"}}
    study = study_of(frame, tmp_path, {"v": "a_*"}, {"retest": {"v": "b_*"}}, cohort)
    (moved,) = run(study, tmp_path / "run").summary["robustness"]["predictions"]
    calls = []
    for each in (first, second):
        about.join(each.add_prefix("a_"))[28:].to_csv(tmp_path / "new.csv", index=False)
        calls.append(fusion.predict(tmp_path / "run", tmp_path / "new.csv", withhold=False, jobs=1))
    assert moved["shift"] == pytest.approx((calls[0]["score"] - calls[1]["score"]).abs().median())
    assert moved["subjects"] == 12


@pytest.fixture
def scans(tmp_path):
    """Two channels of ten subjects, of whom six have a second CT mask and a second CT."""
    generator, rows = np.random.default_rng(0), []
    y, x = np.indices((24, 24)) - 12
    for n in range(10):
        radius = 0.5 if n == 9 else 5 + n / 2
        files = {name: generator.normal(50 + 5 * n, 4 + n, y.shape) for name in ("ct", "pet")}
        files |= dict.fromkeys(("ct_mask", "pet_mask"), np.hypot(y, x) < radius)
        if n < 6:
            files["ct_mask_2"] = np.hypot(y - 1, x) < radius + 0.7
            files["again"] = generator.normal(50 + 5 * n, 4 + n, y.shape)
            files["again_mask"] = np.hypot(y, x + 2) < radius
        rows.append({"subject": f"P{n}", "label": n % 2})
        for name, pixels in files.items():
            tifffile.imwrite(tmp_path / f"{name}{n}.tif", pixels.astype(np.uint8))
            rows[-1][name] = f"{name}{n}.tif"
    return pd.DataFrame(rows)


def features_of(frame, folder, like, **more):
    study = study_of(frame, folder, features=like.features, ranges=like.ranges, **more)
    table = fusion.feature_table(study, jobs=1)
    return pd.DataFrame(table.values, table["subject"].values, table["name"].values)


ORIGINAL = ["subject", "label", "ct", "ct_mask", "pet", "pet_mask"]
MEASURES = {"features": {"some": ["base_texture", "glcm", {"use": "shape", "for": "masks"}]}}


def test_second_masks_and_scans_are_measured_as_a_cohort_of_their_own_would_be(scans, tmp_path):
    settings = {"second_reader": {"ct_mask": "ct_mask_2"}, "retest": {"ct": "again"}}
    result = run(study_of(scans, tmp_path, robustness=settings, **MEASURES), tmp_path / "run")
    assert result.summary["views"] == ["ct", "pet", "shape"]
    found = pd.read_csv(tmp_path / "run/explanations/icc.csv", index_col="feature")
    assert not found.index.str.contains("pet").any()
    first = features_of(scans[ORIGINAL], tmp_path, result.study)
    np.testing.assert_array_equal(first, result.features.values)
    for source, form, changes in (
        ("second reader", "ICC(2,1)", {"ct_mask": scans["ct_mask_2"]}),
        ("retest", "ICC(1,1)", {"ct": scans["again"], "ct_mask": scans["again_mask"]}),
    ):
        second = features_of(scans[ORIGINAL].assign(**changes)[:6], tmp_path, result.study)
        own = found[found["source"] == source]
        expected = fusion.icc([first, second], form=form).loc[own.index]
        assert len(own) > 5
        np.testing.assert_allclose(own[BOUNDED], expected[BOUNDED], atol=1e-9)


@pytest.mark.parametrize(
    ("mask", "again"),
    [("mask", "ct_2_mask"), ("mask", "mask_2"), ("ct_mask", "ct_mask_2"), ("mask", None)],
)
def test_a_repeat_scan_is_measured_in_its_own_mask(scans, tmp_path, mask, again):
    scans = scans[:6]
    frame = scans[["subject", "ct", "pet"]].assign(ct_2=scans["again"], **{mask: scans["ct_mask"]})
    frame = frame.assign(**{again: scans["again_mask"]}) if again else frame
    study = study_of(frame, tmp_path, robustness={"retest": {"ct": "ct_2"}}, **MEASURES)
    found = fusion.robustness(study, tmp_path / "icc", jobs=1).set_index("feature")
    assert not found.index.str.contains("pet").any()

    def mean(image, region):
        return tifffile.imread(tmp_path / image)[tifffile.imread(tmp_path / region) > 0].mean()

    pairs = ("ct", mask), ("ct_2", again or mask)
    means = [list(map(mean, frame[image], frame[region])) for image, region in pairs]
    expected = fusion.icc([np.c_[each] for each in means], form="ICC(1,1)")["icc"].item()
    assert found["icc"]["ct_mean"] == pytest.approx(expected, abs=1e-7)
    page = (tmp_path / "icc" / "report.html").read_text(encoding="utf-8")
    assert ("no masks of their own" in page) == (again is None)


def test_perturbations_act_before_the_steps_and_a_mask_may_vanish(scans, tmp_path):
    names, steps = ["grow", "shrink", "noise"], [{"use": "gaussian"}]
    settings = {"perturbations": names}
    study = study_of(scans[ORIGINAL], tmp_path, robustness=settings, steps=steps, **MEASURES)
    found = fusion.robustness(study, tmp_path / "run", jobs=1).set_index("feature")
    assert any("'shrink'" in note and "in 1 of the" in note for note in found.attrs["notes"])
    resolved = Study.read(tmp_path / "run/study.toml")
    copies = [
        features_of(scans[ORIGINAL], tmp_path, resolved, steps=[*first, *steps])
        for first in ([], *([name] for name in names))
    ]
    copies[-1] = copies[-1].filter(regex="^(?!.*_mask_)")  # Noise does not repeat a mask.
    expected = fusion.icc(copies, form="ICC(1,1)").loc[found.index]
    np.testing.assert_allclose(found[BOUNDED], expected[BOUNDED], atol=1e-9)

    page = (tmp_path / "run/report.html").read_bytes()
    (tmp_path / "run/report.html").unlink()
    assert fusion.redraw(tmp_path / "run").read_bytes() == page
    assert "grown by one pixel" in (tmp_path / "run/methods.md").read_text()
    with pytest.raises(fusion.InputError, match="measures robustness"):
        fusion.load(tmp_path / "run")


def test_masks_that_steps_draw_are_perturbed_before_the_patches_are_cut(scans, tmp_path):
    frame, tiles = scans[["subject", "label", "ct"]], {"use": "tiles", "size": 12}
    more = {"features": {"some": ["base_texture"]}, "robustness": {"perturbations": "grow"}}
    with pytest.raises(fusion.InputError, match="No feature differs"):
        fusion.robustness(study_of(frame, tmp_path, steps=[tiles], **more), jobs=1)
    summary = run(study_of(frame, tmp_path, steps=["threshold", tiles], **more)).summary
    (moved,) = summary["robustness"]["predictions"]
    assert moved["original"] == pytest.approx(summary["estimate"]["value"])
    assert moved["shift"] > 0


def test_the_originals_file_is_no_repeat_and_equal_values_are_pointed_out(scans, tmp_path):
    frame = scans[ORIGINAL].assign(ct_mask_2=scans["ct_mask_2"].fillna(scans["ct_mask"]))
    (tmp_path / "ct_mask_20.tif").write_bytes((tmp_path / "ct_mask0.tif").read_bytes())
    settings = {"second_reader": {"ct_mask": "ct_mask_2"}}
    found = fusion.robustness(study_of(frame, tmp_path, robustness=settings, **MEASURES), jobs=1)
    assert found["subjects"].max() == 6
    assert any("original's features in 1 of the samples" in note for note in found.attrs["notes"])


def test_a_second_reader_of_an_image_has_drawn_its_mask(scans, tmp_path):
    frame = scans[[*ORIGINAL, "ct_mask_2"]]
    by_mask, by_image = (
        fusion.robustness(study_of(frame, tmp_path, robustness=each, **MEASURES), jobs=1)
        for each in ({"second_reader": {name: "ct_mask_2"}} for name in ("ct_mask", "ct"))
    )
    pd.testing.assert_frame_equal(by_image, by_mask)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (None, "add --second-reader ct_mask=ct_mask_2"),
        ({"second_reader": "ct_mask_2"}, "as in --second-reader ct_mask=ct_mask_2"),
        ({"retest": {"ct": "ct_mask_2"}}, "taken for masks, and 'ct' holds images"),
    ],
)
def test_second_masks_are_never_measured_as_images(settings, message, scans, tmp_path):
    study = study_of(scans[[*ORIGINAL, "ct_mask_2"]], tmp_path, robustness=settings, **MEASURES)
    with pytest.raises(fusion.InputError, match=message):
        fusion.feature_table(study, jobs=1)


def test_one_column_repeats_another_whatever_their_names(tmp_path):
    about, first, second = readings()
    frame = about.assign(SUVmax=first["f3"], again=second["f3"])
    study = study_of(frame, tmp_path, {"suv": "SUVmax"}, {"retest": {"suv": "again"}})
    expected = fusion.icc([first["f3"], second["f3"]], form="ICC(1,1)")
    np.testing.assert_allclose(fusion.robustness(study, jobs=1)[BOUNDED], expected[BOUNDED])
