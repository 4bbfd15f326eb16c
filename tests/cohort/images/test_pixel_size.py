"""A cohort is measured at one pixel size, whatever the sizes of its files."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import tifffile
from scipy.ndimage import gaussian_filter
from skimage.transform import downscale_local_mean
from typer.testing import CliRunner

import fusion
from fusion import InputError
from fusion.cli.app import app
from fusion.cohort.images import windows
from fusion.cohort.images.resampling import area_average
from fusion.features.extraction import sample_job
from fusion_plugins.readers import lazy
from tests.cohort.studies import features, manifest, study, texture, tiff
from tests.readers.pyramids import write_ome_tiff

TEXTURE = ["x_firstorder_Variance", "x_glcm_Contrast", "x_glcm_Correlation", "x_glcm_Idm"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def specimen(seed=0, grain=12, side=600):
    """A simulated specimen, in pixels of 0.1 µm."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), grain)
    return 2000 + 300 * noise / noise.std()


def photograph(name, scene, binning):
    pixels = downscale_local_mean(scene, binning).round().astype("u2")
    return tiff(f"{name}.tif", pixels, binning / 10)


def scan(name, voxels, spacing):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing[::-1])
    sitk.WriteImage(image, f"{name}.nrrd")
    return f"{name}.nrrd"


def sized(*sizes):
    return [tiff(f"{n}.tif", texture(n, (24, 24)), size) for n, size in enumerate(sizes)]


def chosen(columns, **options):
    return fusion.run(study(columns, "base_texture", **options), jobs=1).study.cohort.resample


@pytest.mark.parametrize("binning", [4, 5, 6, 8])
def test_a_specimen_at_two_pixel_sizes_measures_alike(binning):
    files = {"x": [photograph(n, specimen(), n) for n in (10, binning)]}
    found = features(files)
    np.testing.assert_allclose(found[TEXTURE].iloc[1], found[TEXTURE].iloc[0], rtol=0.03)
    assert "1 of 2 files of x was resampled to 1 x 1 µm (y, x)." in found.attrs["notes"]
    apart = features(files, cohort={"resample": False})["x_glcm_Contrast"]
    assert apart[1] < 0.75 * apart[0]


def test_a_real_image_at_two_pixel_sizes_measures_alike(data):
    bone = fusion.read_image(sorted((data / "bone-microct").rglob("*.tif"))[50]).values
    bone = bone[: len(bone) // 6 * 6, : bone.shape[1] // 6 * 6] * 16.0
    files = {"x": [photograph(n, bone, n) for n in (3, 2)]}
    found, apart = (features(files, cohort={"resample": each})[TEXTURE] for each in (True, False))
    np.testing.assert_allclose(found.iloc[1], found.iloc[0], rtol=0.03)
    assert apart["x_glcm_Contrast"][1] < 0.7 * apart["x_glcm_Contrast"][0]


def test_volumes_and_their_masks_measure_alike():
    fine = 500 * gaussian_filter(np.random.default_rng(0).normal(size=(36, 72, 72)), 3)
    z, y, x = np.indices(fine.shape)
    ball = (z - 18) ** 2 + (y - 36) ** 2 + (x - 36) ** 2 < 15**2
    columns = {"x": [], "mask": []}
    for n, blocks in enumerate([(3, 2, 2), (2, 1, 1)]):
        inside = downscale_local_mean(ball, blocks) >= 0.5
        columns["x"].append(scan(n, downscale_local_mean(fine, blocks), blocks))
        columns["mask"].append(scan(f"mask{n}", inside.astype("u1"), blocks))
    found = features(columns, ["radiomics", "shape"])
    np.testing.assert_allclose(found[TEXTURE].iloc[1], found[TEXTURE].iloc[0], rtol=0.06)
    np.testing.assert_allclose(found.filter(like="VoxelVolume"), ball.sum(), rtol=0.06)


def test_only_the_surroundings_of_a_mask_are_averaged(monkeypatch):
    mask = np.zeros((200, 200), "u1")
    mask[90:110, 90:110] = 1
    columns = {"x": [tiff("x.tif", texture(0, mask.shape), 1)], "mask": [tiff("m.tif", mask, 1)]}
    averaged, sizes = area_average._averaged, []
    spy = lambda pixels, axes: sizes.append(pixels.size) or averaged(pixels, axes)  # noqa: E731
    monkeypatch.setattr(area_average, "_averaged", spy)
    found = features(columns, cohort={"resample": 1.3})
    assert max(sizes) < mask.size / 10
    filtered = features(columns, [{"use": "radiomics", "log_sigma": 2}], {"resample": 1.3})
    assert max(sizes) == mask.size
    np.testing.assert_array_equal(filtered.values[:, : found.shape[1]], found.values)


def test_sizes_that_differ_by_rounding_are_left_alone():
    found = features({"x": sized(0.98, 0.9766)}, "base_texture")
    expected = fusion.extract([texture(n, (24, 24)) for n in range(2)], "base_texture")
    np.testing.assert_array_equal(found, expected)


def test_the_size_is_stored_and_new_samples_are_resampled_to_it():
    files = [photograph(n, specimen(n, 8 + 8 * (n % 2), 240), 10) for n in range(8)]
    fusion.run(study({"x": files}, "glcm"), "run", jobs=1)
    assert fusion.Study.read("run/study.toml").cohort.resample == {"x": [1, 1]}
    finer = [photograph(f"new{n}", specimen(n, 8 + 8 * (n % 2), 240), 5) for n in range(8)]
    new = fusion.predict("run", manifest({"x": finer}, "new.csv"), jobs=1)
    own = fusion.predict("run", "manifest.csv", jobs=1)
    np.testing.assert_allclose(new["score"], own["score"], atol=0.02)


def test_a_test_set_has_no_say_in_the_size():
    columns = {"x": sized(*[1] * 8, *[2] * 6), "part": ["train"] * 8 + ["test"] * 6}
    assert chosen(columns, cohort={"test_where": {"part": "test"}}) == {"x": [1, 1]}


def test_sizes_are_compared_in_one_unit():
    in_mm = [scan(f"mm{n}", texture(n, (24, 24)), (0.002, 0.002)) for n in range(5, 8)]
    assert chosen({"x": [*sized(*[1] * 5), *in_mm]}) == {"x": [2, 2]}


def test_a_column_without_a_size_follows_the_one_that_it_matches():
    plain = [tiff(f"plain{n}.tif", texture(n, (24, 24))) for n in range(2)]
    found = features({"x": sized(1, 1.5), "y": plain}, "base_texture")
    np.testing.assert_array_equal(found.filter(regex="^x_"), found.filter(regex="^y_"))


def test_a_centre_in_pixels_still_refers_to_the_file():
    pixels = texture(0, (60, 60))
    columns = {"x": [tiff("x.tif", pixels, 0.5)], "cx": [40.5], "cy": [16.5]}
    square = {"use": "squares", "x": "cx", "y": "cy", "size": 5}
    found = features(columns, cohort={"resample": 1}, steps=[square])
    assert found["x_firstorder_Mean"][0] == pytest.approx(pixels[12:22, 36:46].mean(), abs=0.3)


def test_extractors_that_resample_are_left_to_it():
    files, own = sized(1, 1.5), {"use": "radiomics", "resample": 2}
    expected = fusion.extract([fusion.read_image(each) for each in files], "radiomics", resample=2)
    np.testing.assert_allclose(features({"x": files}, [own]), expected)


def test_no_sample_is_measured_twice_and_the_cache_knows_the_size(monkeypatch):
    measure, calls = sample_job.measure, Counter()
    monkeypatch.setattr(sample_job, "measure", lambda *a: calls.update("m") or measure(*a))
    options = {"columns": {"x": sized(1, 1, 2, 2)}, "steps": ["gaussian"]}
    first = features(**options)
    np.testing.assert_array_equal(features(**options), first)
    assert calls["m"] == 4
    finer = features(**options, cohort={"resample": 1})
    assert (finer["x_glcm_Contrast"] != first["x_glcm_Contrast"]).all()
    np.testing.assert_array_equal(features(**options), first)


@pytest.mark.parametrize("size", [0.4, 0.8, 1.5])
def test_windows_are_resampled_as_the_whole_is(monkeypatch, size):
    y, x = np.indices((100, 130))
    tifffile.imwrite("mask.tif", (np.hypot(y - 55, x - 60) < 45).astype("u1"))
    columns = {"x": [write_ome_tiff("x.ome.tif", texture(0, y.shape), "YX")], "mask": ["mask.tif"]}
    steps = ["gaussian", {"use": "tiles", "size": 8}]
    wanted = study(columns, "base_texture", {"resample": size}, steps=steps)
    whole = fusion.feature_table(wanted, cache=False, jobs=1)
    for name in ("LARGE_VALUES", "LARGE_PLANE", "CHUNK_PIXELS"):
        monkeypatch.setattr(lazy, name, 1000)
    monkeypatch.setattr(windows, "WINDOW_VALUES", 2000)
    read = []
    monkeypatch.setattr(windows, "check_size", lambda shape: read.append(np.prod(shape)))
    found = fusion.feature_table(wanted, cache=False, jobs=1)
    assert 0 < max(read) < y.size / 2
    np.testing.assert_array_equal(found, whole)


def test_one_file_with_an_absurd_size_is_left_out_by_name():
    found = features({"x": sized(*[0.5] * 5, 350)})
    (left_out,) = found.attrs["excluded"]
    assert left_out["subject"] == "s5" and "700 times as large" in left_out["reason"]


@pytest.mark.parametrize(
    ("sizes", "resample", "message"),
    [
        ((0.5, 0.5, 350, 350), None, "differ 700-fold"),
        ((None, None), 2, "needs the pixel size of any column"),
        ((None, None), {"x": 2}, "needs the pixel size of x"),
        ((1, 1), {"ct": 2}, "`resample` names 'ct', which is no image column"),
        ((1, 1), -1, "give a pixel size as one number"),
        ((1, 1), [1, 1, 1, 1], "give a pixel size as one number"),
        ((1, 1), "fine", "give a pixel size as one number"),
    ],
)
def test_sizes_that_cannot_be_used_are_refused(sizes, resample, message):
    roles = {"manifest": manifest({"x": sized(*sizes)}), "subject": "subject", "resample": resample}
    with pytest.raises(InputError, match=message):
        fusion.feature_table(fusion.Study.checked({"cohort": roles}), jobs=1)


@pytest.mark.parametrize(
    ("option", "setting"), [("off", False), ("3", 3), ("x=3x2", {"x": [3, 2]}), ("x=off", False)]
)
def test_the_command_line_sets_the_size(option, setting):
    expected = features({"x": sized(1, 2)}, cohort={"resample": setting})
    command = [
        "extract",
        "manifest.csv",
        "--extractor",
        "radiomics",
        "--jobs",
        "1",
        "--out",
        "f.csv",
        "--resample",
    ]
    assert CliRunner().invoke(app, [*command, option]).exit_code == 0
    np.testing.assert_allclose(pd.read_csv(Path("f.csv"))[expected.columns], expected, rtol=1e-6)


@pytest.mark.parametrize("size", [0.7, 1.1, 1.5])
@pytest.mark.parametrize("value", [0, 9000])
def test_grey_levels_withstand_a_stray_pixel_after_resampling(size, value):
    clean = texture(0, (64, 64)).astype("u2") + 2000
    faulty = clean.copy()
    faulty[25, 31] = value
    files = [tiff("clean.tif", clean, 1), tiff("faulty.tif", faulty, 1)]
    contrast = features({"x": files}, cohort={"resample": size})["x_glcm_Contrast"]
    assert contrast[1] == pytest.approx(contrast[0], rel=0.02)


def test_objects_keep_their_numbers_and_their_areas():
    labels = np.zeros((60, 60), "u1")
    labels[6:30, 6:30], labels[30:54, 12:48] = 4, 9
    columns = {"x": [tiff("x.tif", texture(0, labels.shape), 0.5)], "mask": [tiff("m.tif", labels)]}
    found = features(columns, "shape", {"resample": 1.5, "mask_label": "all"}, steps=["objects"])
    assert found.filter(like="PixelSurface").values.ravel().tolist() == [12 * 12, 12 * 18]


def test_a_projected_stack_is_resampled_within_its_plane():
    stack = np.stack([specimen(n, side=240) for n in range(3)])
    files = []
    for binning, step in ((10, 2), (5, 1)):
        planes = downscale_local_mean(stack, (1, binning, binning)).astype("u2")
        about = {"axes": "ZYX", "unit": "um", "spacing": step}
        files.append(f"{binning}.tif")
        tifffile.imwrite(
            files[-1], planes, imagej=True, metadata=about, resolution=(10 / binning,) * 2
        )
    plain = {"x": {"use": "confocal", "steps": [], "extractors": []}}
    found = features({"x": files}, modalities=plain)["x_firstorder_Energy"]
    assert found[1] == pytest.approx(found[0], rel=0.05)
