"""What describes the acquisition reaches the feature table, and is never a feature."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import fusion
from fusion.cohort.images import windows
from fusion.cohort.images.loading.loaded import Loaded
from fusion.features.extraction import open_sample
from fusion.features.inspection.descriptors import describe_acquisition
from fusion.features.inspection.stored_bands import describe_loaded, describe_slide
from fusion.features.table.schema import acquisition_of
from fusion_plugins.readers import lazy
from tests.features.cohorts import QUICK, image_cohort, noise, study_of, table_of, write
from tests.features.inspection.fields import camera, cells, varying


def test_the_acquisition_is_kept_in_the_run_folder_but_not_among_the_features(tmp_path):
    manifest = image_cohort(tmp_path, 12, x=noise)
    for row in range(6):
        scale = {"resolution": (2.0, 2.0), "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / f"x{row}.tif", noise(row).astype("u1"), imagej=True, **scale)
    study = study_of(manifest, {"spacing": [0.25], "unit": "um"}, compare=QUICK)
    fusion.run(study, tmp_path / "run", jobs=1)
    found = acquisition_of(fusion.load(tmp_path / "run").features)
    np.testing.assert_array_equal(found["pixel size of x"], np.repeat([0.5, 0.25], 6))
    assert found["stored type of x"].tolist() == ["uint8"] * 6 + ["uint16"] * 6
    headers = pd.read_csv(tmp_path / "run" / "features.csv").columns
    assert [each for each in headers if not each.startswith("x_")] == ["subject", "sample", "label"]


def test_missing_and_blank_files_are_acquisition_and_an_empty_tile_is_not(tmp_path):
    def half_empty(row):
        return {0: None, 1: 0 * noise(row)}.get(row, noise(row) * (np.eye(8, k=row) > 0))

    manifest = image_cohort(tmp_path, 6, x=half_empty, y=lambda row: noise(50 + row))
    table = table_of(manifest, steps=[{"use": "tiles", "size": 4}])
    found = pd.DataFrame(acquisition_of(table)).groupby(table["subject"].values).max()
    assert found["missing or blank file of x"].tolist() == ["yes"] * 2 + ["no"] * 4
    assert set(found["missing or blank file of y"]) == {"no"}


def test_compression_and_its_strength_are_read_from_the_file(tmp_path):
    names = ["0.png", "1.jpg", "2.jpg", "3.tif", "4.tif"]
    pixels = [noise(row, (16, 16)).astype("u1") for row in range(5)]
    for row, quality in enumerate((0, 100, 30)):
        Image.fromarray(pixels[row]).save(tmp_path / names[row], quality=quality)
    tifffile.imwrite(tmp_path / names[3], pixels[3], compression="jpeg")
    tifffile.imwrite(tmp_path / names[4], pixels[4], compression="zlib")
    lines = (f"P{row},{'ab'[row % 2]},{name}" for row, name in enumerate(names))
    found = acquisition_of(table_of(write(tmp_path / "m.csv", "subject,label,x", *lines)))
    assert found["compression of x"].tolist() == ["lossless", *["lossy"] * 3, "lossless"]
    _, best, poor, *_ = found["JPEG quantisation step of x"]
    assert best == 1
    assert poor > 50


def test_the_cache_gives_the_same_descriptors(tmp_path):
    rng = np.random.default_rng(0)
    manifest = image_cohort(tmp_path, x=lambda row: camera(rng, 300 * cells(rng), 100 + row % 2))
    first, second = table_of(manifest), table_of(manifest)
    assert np.round(acquisition_of(first)["background level of x"]).tolist() == [100, 101] * 2
    assert second.identical(first)


def test_the_scanner_and_the_unit_of_a_pet_series_are_described(tmp_path, data):
    line = f"P0,a,{data / 'pet-suv' / 'DRO_0_0' / 'PT'}"
    found = acquisition_of(table_of(write(tmp_path / "m.csv", "subject,label,pet", line)))
    assert found["unit of values of pet"].tolist() == ["SUV"]
    assert "background level of pet" not in found


@pytest.mark.parametrize(("cohort", "step"), [("pshg-breast", 3), ("tcell-nadh", 6)])
def test_real_brightness_and_coverage_are_not_acquisition(data, cohort, step):
    rows = pd.read_csv(data / cohort / "manifest.csv")[::step]
    column = rows.columns[4]
    images = (fusion.read_image(data / cohort / file) for file in rows[column])
    samples = [describe_loaded({column: image}, Loaded()) for image in images]
    assert not varying(describe_acquisition(samples, [column]).values)


def test_one_count_of_offset_shows_in_real_images(data):
    cores = sorted((data / "pshg-breast" / "cores").glob("*_shg_intensity.png"))[::4]
    images = [fusion.read_image(file).values.astype("u2") for file in cores]
    shifted = [fusion.as_image(each + np.uint16(n % 2), "yx") for n, each in enumerate(images)]
    samples = [describe_loaded({"x": image}, Loaded()) for image in shifted]
    found = describe_acquisition(samples, ["x"]).values
    assert found["background level of x"] == pytest.approx([0, 1] * 4, abs=0.05)


def test_an_image_read_by_windows_is_described_as_it_is_whole(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    manifest = image_cohort(tmp_path, 4, x=noise)
    for row in range(4):
        pixels = camera(rng, 300 * cells(rng, side=256), 100 + row % 2)
        pixels = np.pad(pixels, [(0, 0), (0, 64 * (row > 1))])
        tifffile.imwrite(tmp_path / f"x{row}.tif", pixels, tile=(64, 64))
    study = study_of(manifest, steps=[{"use": "tiles", "size": 64}])
    whole = acquisition_of(fusion.feature_table(study, jobs=1, cache=False))
    for name in ("LARGE_VALUES", "LARGE_PLANE", "CHUNK_PIXELS"):
        monkeypatch.setattr(lazy, name, 4096)
    monkeypatch.setattr(windows, "WINDOW_VALUES", 128**2)
    slides = []
    monkeypatch.setattr(
        open_sample, "describe_slide", lambda slide: slides.append(slide) or describe_slide(slide)
    )
    by_windows = acquisition_of(fusion.feature_table(study, jobs=1, cache=False))
    assert len(slides) == 4
    for found in (whole, by_windows):
        assert varying(found) == {"background level of x", "padding of x"}
        assert found["background level of x"][::16] == pytest.approx([100, 101] * 2, abs=0.2)
        assert found["padding of x"][::16].tolist() == ["not padded"] * 2 + ["padded"] * 2
