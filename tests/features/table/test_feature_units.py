"""Features carry their physical units from the extractor to the run folder."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from tifffile import imwrite

import fusion

POWERS = {"µm": 1, "µm²": 2, "µm³": 3, "1/µm": -1, "1/µm²": -2, "ns": 1, "ns²": 2}


def cohort(folder, extractors, pixel=0.5, modality="", visits=1, subjects=8, cohort_keys=""):
    rng, rows = np.random.default_rng(0), []
    sized = {"resolution": (1 / pixel,) * 2, "metadata": {"unit": "um"}} if pixel else {}
    for number in range(subjects * visits):
        pixels = rng.integers(10, 300, (16, 16)).astype(np.int16)
        imwrite(folder / f"{number}.tif", pixels, imagej=True, **sized)
        subject, visit = number % subjects, ("pre", "post")[number // subjects]
        rows.append((f"s{subject}", "ab"[subject % 2], visit, f"{number}.tif"))
    columns = ["subject", "label", "visit", "scan"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)
    (path := folder / "study.toml").write_text(
        f'format = 1\n[cohort]\nmanifest = "manifest.csv"\nlabel = "label"\nsubject = "subject"\n'
        f"{cohort_keys}\n{modality}\n[features]\nown = {extractors}\n"
        '[compare]\nmodels = ["ridge"]\nrepeats = 1\nfolds = 2\npermutations = 0\n'
    )
    return path


def units_of(study):
    return fusion.feature_table(study, jobs=1).attrs.get("feature_units", {})


def ball(ndim):
    grid = np.indices((21,) * ndim) - 10
    return (grid[0] ** 2 + 4 * (grid[1:] ** 2).sum(axis=0)) < 70


@pytest.mark.parametrize(
    ("name", "ndim"), [*product(["shape", "burden", "vessels"], [2, 3]), ("cells", 2)]
)
def test_a_feature_scales_with_the_pixel_size_as_its_unit_says(name, ndim):
    extractor, shape = fusion.create(fusion.Extractor, name), ball(ndim)
    mask = np.ones_like(shape) if name == "vessels" else shape
    small, large = (
        np.array(extractor.extract([fusion.Region.of(shape, mask, (size,) * ndim, "µm")]))[0]
        for size in (1, 2)
    )
    units = extractor.feature_units(ndim, "µm", "")
    powers = np.array([POWERS.get(units.get(each), 0) for each in extractor.features(ndim)])
    assert powers.any()
    np.testing.assert_allclose(large, small * 2.0**powers)


@pytest.mark.parametrize("name", ["base_texture", "radiomics"])
def test_a_feature_scales_with_the_values_as_its_unit_says(name):
    extractor, image = (
        fusion.create(fusion.Extractor, name),
        np.random.default_rng(0).random((9, 9)),
    )
    low, high = extractor.extract([fusion.Region.of(image), fusion.Region.of(2 * image)])
    names = list(extractor.features(2))
    units = extractor.feature_units(2, "µm", "ns")
    assert units
    for feature, unit in units.items():
        at = names.index(feature)
        assert high[at] == pytest.approx(low[at] * 2 ** POWERS[unit])


def test_units_come_back_from_the_cache_and_the_run_folder(tmp_path):
    study = cohort(tmp_path, ["shape", "base_texture"])
    units = units_of(study)
    assert units["scan_shape2D_PixelSurface"] == "µm²"
    assert not {"scan_shape2D_Sphericity", "scan_mean"} & units.keys()
    assert units_of(study) == units
    fusion.run(study, out=tmp_path / "run", jobs=1)
    assert fusion.load(tmp_path / "run").features.attrs["feature_units"] == units
    listed = pd.read_csv(tmp_path / "run" / "feature_units.csv")
    assert dict(zip(listed["feature"], listed["unit"], strict=True)) == units


def test_lengths_are_in_pixels_where_the_files_state_no_size(tmp_path):
    assert units_of(cohort(tmp_path, ["shape"], pixel=0))["scan_shape2D_Perimeter"] == "pixel"


@pytest.mark.parametrize(("windowed", "unit"), [("[]", "HU"), ('["base_texture"]', None)])
def test_hounsfield_units_hold_unless_the_extractor_sees_the_window(tmp_path, windowed, unit):
    modality = f'[modalities.scan]\nuse = "ct"\nwindowed = {windowed}\nextractors = []'
    units = units_of(cohort(tmp_path, ["base_texture", "radiomics"], modality=modality))
    by_feature = {name.split("_", 1)[1]: each for name, each in units.items()}
    assert by_feature.get("mean") == unit
    assert by_feature["firstorder_Mean"] == "HU"


@pytest.mark.parametrize(("change", "unit"), [("difference", "µm"), ("relative", None)])
def test_only_a_difference_keeps_the_unit(tmp_path, change, unit):
    keys = f'visit = "visit"\nvisits = ["pre", "post"]\nchange = "{change}"'
    table = fusion.feature_table(cohort(tmp_path, ["shape"], visits=2, cohort_keys=keys), jobs=1)
    assert "scan_change_shape2D_Perimeter" in table["name"]
    assert table.attrs["feature_units"].get("scan_change_shape2D_Perimeter") == unit
