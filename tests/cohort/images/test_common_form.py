"""A cohort has one unit of length, and each column one set of colours."""

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import fusion
from fusion.cohort.images.loading.load_sample import Loader
from tests.cohort.studies import features, manifest, study, texture, tiff


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_millimetres(seed):
    image = sitk.GetImageFromArray(texture(seed))
    image.SetSpacing((0.5, 0.5))
    sitk.WriteImage(image, name := f"{seed}.nrrd")
    return name


def in_micrometres(seed):
    return tiff(f"{seed}.tif", texture(seed), 500)


def areas(frame):
    return frame.filter(like="PixelSurface").to_numpy()


@pytest.mark.parametrize("steps", [[], ["gaussian"]], ids=["cheap", "costly"])
@pytest.mark.parametrize(("millimetres", "area"), [(1, 256 * 500**2), (2, 64), (3, 64)])
def test_lengths_are_in_the_unit_of_most_files(millimetres, area, steps):
    files = [(in_millimetres if n < millimetres else in_micrometres)(n) for n in range(4)]
    for order in (files, files[::-1]):  # The second time, the cache has them.
        found = features({"x": order}, "shape", steps=steps)
        np.testing.assert_allclose(areas(found), area)
        assert any("converted" in note for note in found.attrs["notes"])


def test_the_unit_holds_across_columns_and_can_be_chosen():
    columns = {"x": [in_millimetres(0)], "y": [in_micrometres(1)]}
    for unit, area in [(None, 64), ("um", 64e6), ("pixel", 256), ("mm", 64), (None, 64)]:
        np.testing.assert_allclose(areas(features(columns, "shape", {"length_unit": unit})), area)


def test_a_predictor_converts_new_samples_to_its_unit():
    result = fusion.run(study({"x": [in_millimetres(n) for n in range(8)]}), jobs=1)
    assert result.study.cohort.length_unit == "mm"
    new = manifest({"x": [in_micrometres(n) for n in range(8)]}, "new.csv")
    same, converted = (fusion.predict(result, each, jobs=1) for each in ("manifest.csv", new))
    np.testing.assert_allclose(converted["score"], same["score"], rtol=1e-5)  # Sizes have 32 bits.


def test_files_with_and_without_a_pixel_size_need_a_decision():
    columns = {"x": [in_micrometres(0), in_micrometres(1), tiff("bare.tif", texture(2))]}
    with pytest.raises(fusion.InputError, match=r"these do not: bare\.tif.*length_unit"):
        features(columns, "shape")
    given = features(columns, "shape", {"spacing": 0.5, "unit": "mm"})
    np.testing.assert_allclose(areas(given), 64e6)
    np.testing.assert_allclose(areas(features(columns, "shape", {"length_unit": "pixel"})), 256)


def picture(seed, mode="colour"):
    planes = [texture(seed + 100 * n * (mode == "colour")) for n in range(3)]
    Image.fromarray(planes[0] if mode == "L" else np.dstack(planes)).save(name := f"{seed}.png")
    return name


@pytest.mark.parametrize("modalities", [{}, {"x": "he"}], ids=["generic", "he"])
@pytest.mark.parametrize("mode", ["grey", "L"])
def test_a_grey_file_has_the_colours_of_its_column(mode, modalities):
    files = [picture(0, mode), picture(1), picture(2)]
    found = features({"x": files}, "base_texture", modalities=modalities).filter(like="_mean")
    assert found.shape == (3, 3)
    np.testing.assert_allclose(found.iloc[0], texture(0).mean())


def test_bands_can_be_taken_from_a_grey_file():
    modalities = {"generic": {"bands": {"green": "x_green"}}}
    found = features({"x": [picture(0, "grey"), picture(1)]}, "base_texture", modalities=modalities)
    assert found["green_mean"][0] == pytest.approx(texture(0).mean())


def test_a_column_of_grey_files_has_one_channel():
    found = features({"x": [picture(0, "grey"), picture(1, "L")]}, "base_texture")
    assert list(found.filter(like="_mean")) == ["x_mean"]


def test_a_predictor_of_colours_reads_a_lone_grey_file():
    files = [picture(0, "grey"), *map(picture, range(1, 8))]
    result = fusion.run(study({"x": files}, "base_texture"), jobs=1)
    together = fusion.predict(result, "manifest.csv", jobs=1)
    alone = fusion.predict(result, manifest({"x": files[:1]}, "new.csv"), jobs=1)
    assert alone["score"].item() == pytest.approx(together["score"][0])


def test_a_misspelt_column_is_named():
    with pytest.raises(fusion.InputError, match="`colour_images` names 'z'"):
        features({"x": [picture(0)]}, cohort={"colour_images": "z"})


def test_a_predictor_does_not_call_a_file_that_lacks_the_pixel_size_of_its_column():
    result = fusion.run(study({"x": [in_micrometres(n) for n in range(8)]}), jobs=1)
    new = manifest({"x": [tiff("bare.tif", texture(9))]}, "new.csv")
    table = fusion.predict(result, new, jobs=1)
    assert table["prediction"].isna().all()
    assert "states no pixel size" in table["reason"][0]


def test_a_column_without_pixel_sizes_stays_in_pixels_for_new_samples():
    scans = [in_millimetres(10 + n) for n in range(8)]
    columns = {"x": [tiff(f"bare{n}.tif", texture(n)) for n in range(8)], "y": scans}
    result = fusion.run(study(columns), jobs=1)
    assert list(result.study.cohort.pixel_images) == ["x"]
    new = manifest({"x": [in_micrometres(n) for n in range(8)], "y": scans}, "new.csv")
    same, sized = (fusion.predict(result, f, use="blend", jobs=1) for f in ("manifest.csv", new))
    np.testing.assert_allclose(sized["score"], same["score"])


def test_one_column_can_be_measured_in_pixels():
    columns = {"x": [in_micrometres(0), tiff("bare.tif", texture(1))]}
    columns["y"] = [in_millimetres(2), in_millimetres(3)]
    found = features(columns, "shape", {"pixel_images": "x"})
    np.testing.assert_allclose(areas(found), [[256, 64]] * 2)


def test_a_centre_in_millimetres_holds_in_any_unit():
    columns = {"x": [in_micrometres(0)], "across": [2.25], "down": [4.25]}
    step = {"use": "squares", "size": 4, "x": "across", "y": "down", "unit": "mm"}
    found = features(columns, steps=[step])
    assert found["x_firstorder_Mean"].item() == pytest.approx(texture(0)[7:11, 3:7].mean())


@pytest.mark.parametrize("steps", [[], ["gaussian"]], ids=["cheap", "costly"])
def test_a_second_run_opens_no_converted_file(steps, monkeypatch):
    columns = {"x": [in_millimetres(0), in_millimetres(1), in_micrometres(2)]}
    first = features(columns, ["shape", "glcm"], steps=steps)
    monkeypatch.setattr(Loader, "open", lambda *_: pytest.fail("A file was opened."))
    np.testing.assert_array_equal(features(columns, ["shape", "glcm"], steps=steps), first)
