"""Corrections act on the stored bands wherever they are listed, and can learn from the cohort."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

import fusion
from fusion import InputError
from fusion.features.extraction.whole_cohort import fit_steps
from fusion.segmentation.cases import read_cases
from fusion.tasks import Runner
from tests.cohort.studies import features, manifest, study, texture, tiff

pytestmark = pytest.mark.renders

SHAPE = (48, 64)
Y, X = np.indices(SHAPE)
LIGHT = np.exp(-((X - 24) ** 2 + (Y - 24) ** 2) / 2500)
LIGHT /= LIGHT.mean()
MEAN = "x_firstorder_Mean"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(pixels):
    return np.rint(pixels).astype("u2")


def shaded(count, light=LIGHT, name="", offset=0):
    scenes = (texture(n, light.shape) * (20.0 + 5 * (n % 2)) for n in range(count))
    return [tiff(f"{name}{n}.tif", counts(s * light + offset)) for n, s in enumerate(scenes)]


class Ratio(fusion.Modality):
    def channels(self, bands):
        return {"x": bands["top"] / bands["bottom"]}


@pytest.mark.parametrize(
    "steps",
    [
        [{"use": "dark_offset", "level": {"top": 100, "b": 80}}],
        [
            {"use": "dark_offset", "level": 100, "for": "a"},
            {"use": "dark_offset", "level": 80, "for": "bottom"},
        ],
    ],
)
def test_an_offset_is_subtracted_before_a_ratio_is_taken(steps):
    scene = texture(0).astype("u2")
    columns = {"a": [tiff("a.tif", 3 * scene + 100)], "b": [tiff("b.tif", scene + 80)]}
    ratio = fusion.study.entry_spec.ModalitySpec.checked(Ratio())
    ratio = ratio.model_copy(update={"bands": {"top": "a", "bottom": "b"}})
    found = features(columns, modalities={"m": ratio}, steps=["gaussian", *steps])
    assert found[MEAN][0] == pytest.approx(3)


def test_a_modality_corrects_only_its_own_bands():
    columns = {name: [tiff(f"{name}.tif", texture(0))] for name in ("x", "y")}
    own = {"x": {"use": "generic", "steps": [{"use": "dark_offset", "level": 10}]}}
    found = features(columns, modalities=own)
    assert found["y_firstorder_Mean"][0] - found[MEAN][0] == pytest.approx(10)


def test_a_step_for_no_band_is_refused():
    with pytest.raises(InputError, match="is for 'z'"):
        features({"x": shaded(1)}, steps=[{"use": "dark_offset", "level": 1, "for": "z"}])


def test_references_have_the_stored_grid_whatever_the_order_of_the_steps():
    scenes = np.stack([texture(n, SHAPE) * 20.0 for n in range(2)])
    lights, dark = np.stack([LIGHT, LIGHT[:, ::-1]]), np.stack([100 + X % 5, 200 + Y % 3])
    steps = [
        {"use": "crop", "margin": 4},
        {"use": "flat_field", "reference": tiff("flat.tif", counts(9000 * lights + dark))},
        {"use": "dark_offset", "frame": tiff("dark.tif", counts(dark))},
    ]
    raw = {"x": [tiff("raw.tif", counts(scenes * lights + dark), 0.5)]}
    clean = {"x": [tiff("clean.tif", counts(scenes[:, 4:-4, 4:-4]), 0.5)]}
    found = features(raw, cohort={"resample": 1}, steps=steps).filter(regex="_(Mean|Variance)$")
    expected = features(clean, cohort={"resample": 1})[found.columns]
    np.testing.assert_allclose(found, expected, rtol=2e-3)


def test_a_crop_counts_the_pixels_of_the_file():
    voxels = texture(0, (6, 12, 14))
    image = sitk.GetImageFromArray(voxels)
    image.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, -1))
    sitk.WriteImage(image, "x.nrrd")
    found = features({"x": ["x.nrrd"]}, steps=[{"use": "crop", "x": [2, 5], "z": [0, 2]}])
    assert found[MEAN][0] == pytest.approx(voxels[:2, :, 2:5].mean())


def test_stains_are_separated_from_corrected_colours():
    colours = np.stack([texture(n, SHAPE) for n in range(3)], axis=-1)
    tifffile.imwrite("x.tif", colours)
    options = {"columns": {"x": ["x.tif"]}, "modalities": {"x": {"use": "he", "stains": "only"}}}
    found = features(**options, steps=[{"use": "dark_offset", "level": 0}])
    np.testing.assert_allclose(
        found.filter(like="_Mean"), features(**options).filter(like="_Mean"), rtol=1e-4
    )


def test_a_reference_is_in_the_cache_key_and_travels_with_the_predictor():
    Path("references").mkdir()
    flat = {"use": "flat_field", "reference": tiff("references/flat.tif", counts(900 + 0 * X))}
    columns = {"x": shaded(8)}
    even = features(columns, steps=[flat])["x_firstorder_Variance"]
    tiff("references/flat.tif", counts(9000 * LIGHT))
    true = [(texture(n, SHAPE) * (20.0 + 5 * (n % 2))).var() for n in range(8)]
    np.testing.assert_allclose(features(columns, steps=[flat])["x_firstorder_Variance"], true, 1e-3)
    assert (even > 1.2 * np.array(true)).all()
    result = fusion.run(study(columns, "base_texture", steps=[flat]), "run", jobs=1)
    assert result.explanations["flat_field"].png
    before = fusion.predict("run", "manifest.csv", jobs=1)["score"]
    shutil.rmtree("references")
    after = fusion.predict("run", "manifest.csv", jobs=1, cache=False)["score"]
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("is_own", [False, True])
def test_the_illumination_is_estimated_stored_and_reused(is_own):
    steps = ["flat_field", {"use": "dark_offset", "level": 500}]
    sections = (
        {"modalities": {"x": {"use": "generic", "steps": steps}}} if is_own else {"steps": steps}
    )
    result = fusion.run(study({"x": shaded(12, offset=500)}, "glcm", **sections), "run", jobs=1)
    stored = fusion.Study.read("run/study.toml")
    use = (stored.modalities["x"].steps if is_own else stored.steps)[0]
    lit = fusion.Sample("even", {"x": fusion.as_image(LIGHT, "yx")})
    assert use.create(fusion.Step).apply(lit).images["x"].values.std() < 0.02 < LIGHT.std() / 8
    np.testing.assert_array_equal(
        fusion.feature_table(stored, cache=False, jobs=1), result.features
    )

    together = fusion.predict("run", "manifest.csv", jobs=1)["score"]
    alone = fusion.predict("run", manifest({"x": ["3.tif"]}, "new.csv"), jobs=1)["score"]
    assert alone[0] == pytest.approx(together[3])


def test_neither_labels_nor_a_test_set_change_the_estimate():
    own, others = shaded(6), shaded(4, LIGHT[::-1, ::-1] ** 2, "test")
    expected = features({"x": own}, steps=["flat_field"])
    columns = {"x": own + others, "part": [0] * 6 + [1] * 4, "label": list("aaabbbabab")}
    found = features(columns, cohort={"test_where": {"part": 1}}, steps=["flat_field"])
    np.testing.assert_array_equal(found[:6], expected)


def test_summaries_come_from_the_cache(monkeypatch):
    columns = {"x": shaded(4)}
    expected = features(columns, steps=["flat_field"])
    monkeypatch.setattr(fit_steps, "open_sample", None)
    np.testing.assert_array_equal(features(columns, steps=["flat_field"]), expected)


def test_too_few_images_for_an_estimate_are_refused():
    with pytest.raises(InputError, match=r"at least 4 images of one size.*x at 48 x 64 has 3"):
        features({"x": shaded(3)}, steps=["flat_field"])
    with pytest.raises(InputError, match="at least 4 images"):
        fusion.check(
            study({"x": shaded(8)[:5] + shaded(3, LIGHT[:30], "cut")}, steps=["flat_field"])
        )


def test_a_centre_in_millimetres_is_measured_from_the_corner_of_the_file():
    pixels = texture(0, SHAPE)
    columns = {"x": [tiff("x.tif", pixels, 100)], "cx": [4.0], "cy": [2.0]}
    square = {"use": "squares", "x": "cx", "y": "cy", "unit": "mm", "size": 5}
    found = features(columns, steps=[{"use": "crop", "margin": 9}, square])
    assert found[MEAN][0] == pytest.approx(pixels[18:23, 38:43].mean())


@pytest.mark.parametrize("reference", [None, "flat.tif", "wide.tif"])
def test_a_padded_file_is_corrected_as_the_clean_one_is(reference):
    margins = [(0, 10), (20, 0)]
    tiff("flat.tif", counts(9000 * LIGHT))
    tiff("wide.tif", np.pad(counts(9000 * LIGHT), margins, constant_values=9000))
    files = shaded(5)
    step = {"use": "flat_field"} | ({"reference": "flat.tif"} if reference else {})
    expected = features({"x": files}, steps=[step])[MEAN][0]
    padded = tiff("padded.tif", np.pad(tifffile.imread(files[0]), margins))
    if reference == "wide.tif":
        files, step = [], step | {"reference": reference}
    found = features({"x": [padded, *files[1:]]}, steps=[step])[MEAN][0]
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_segmenter_learns_from_corrected_images_on_the_grid_of_their_files():
    files = [tiff(f"{n}.tif", texture(n, SHAPE), 1 + n) for n in range(2)]
    steps = [{"use": "crop", "margin": 4}, "normalise", "hot_pixels"]
    cases = read_cases(study({"x": files}, steps=steps), [], Runner(1))
    image = cases.sample(cases.rows[0]).images["x"]
    assert image.shape == SHAPE and float(image.mean()) == pytest.approx(0, abs=1e-3)
