"""The simple measures of each channel, as the feature table holds them."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK
from PIL import Image

import fusion
from fusion.features.table.schema import simple_of
from tests.features.cohorts import QUICK, image_cohort, noise, study_of, table_of, write

PLAIN = {"a": ["base_texture"]}


def simple(manifest, cohort=None, **sections):
    return simple_of(table_of(manifest, cohort, features=PLAIN, **sections))


def square(row):
    mask = np.zeros((8, 8), np.uint8)
    mask[1 : 4 + row, 2:6] = 1
    return mask


def with_a_hole(row):
    """Tissue with a round hole, which from the second row on holds whole tiles of 16 pixels."""
    y, x = np.ogrid[:96, :96]
    return (100 + noise(row, (96, 96))) * (np.hypot(y - 47.5, x - 47.5) > 10 + 14 * row)


def test_a_region_is_measured_in_its_physical_size_and_values(tmp_path):
    manifest = image_cohort(tmp_path, 3, x=noise, mask=square)
    found = simple(manifest, {"spacing": [0.5], "unit": "mm"})
    inside = [noise(row)[square(row) > 0] for row in range(3)]
    assert found["region size"] == pytest.approx([3, 4, 5])
    assert found["mean intensity"] == pytest.approx([each.mean() for each in inside])
    assert found["peak intensity"].tolist() == [each.max() for each in inside]


def test_channels_are_named_share_one_size_and_may_be_missing(tmp_path):
    found = simple(image_cohort(tmp_path, 3, x=noise, y=lambda row: noise(row + 5), mask=square))
    assert [name for name in found if "size" in name] == ["region size"]
    assert found["peak intensity of y"][0] == noise(5)[square(0) > 0].max()

    found = simple(image_cohort(tmp_path, 3, x=noise, y=lambda row: noise(5) if row == 1 else None))
    for name in ("region size", "mean intensity", "peak intensity", "share of signal"):
        assert np.isnan(found[f"{name} of y"]).tolist() == [True, False, True]
        assert np.isfinite(found[f"{name} of x"]).all()


def test_a_blank_image_has_no_measures(tmp_path):
    manifest = image_cohort(tmp_path, 3, x=noise, y=lambda row: noise(row + 5) * (row != 1))
    of_y = [values for name, values in simple(manifest).items() if name.endswith(" of y")]
    assert np.isnan(of_y).tolist() == [[False, True, False]] * 4


def test_tiles_have_their_own_mean_and_the_peak_of_their_sample(tmp_path):
    manifest = image_cohort(tmp_path, 2, x=lambda row: noise(row, (16, 16)))
    found = simple(manifest, steps=[{"use": "tiles", "size": 8}])
    tiles = np.stack([noise(row, (16, 16)) for row in range(2)]).reshape(2, 2, 8, 2, 8)
    assert found["mean intensity"] == pytest.approx(tiles.mean(axis=(2, 4)).ravel())
    assert found["peak intensity"].tolist() == tiles.max(axis=(1, 2, 3, 4)).repeat(4).tolist()
    assert found["region size"].tolist() == [256] * 8


@pytest.mark.parametrize("steps", [[], [{"use": "tiles", "size": 16}]])
def test_empty_tiles_lower_the_share_of_signal_and_padding_does_not(tmp_path, steps):
    def padded(row):
        return np.pad(with_a_hole(row), [(0, 0), (0, 32)])

    for draw in (with_a_hole, padded):
        table = table_of(image_cohort(tmp_path, 3, x=draw), features=PLAIN, steps=steps)
        rows = [int(name[1:]) for name in table["subject"].values]
        shares = [(with_a_hole(row) > 0).mean() for row in rows]
        assert (rows.count(2) < rows.count(0)) == bool(steps)
        assert simple_of(table)["share of signal"] == pytest.approx(shares)
        assert simple_of(table)["region size"].tolist() == [96 * 96] * len(rows)


def test_the_share_of_signal_is_the_confluence_of_cells_on_a_noisy_background(tmp_path):
    covers = [0.25, 0.5, 0.75]

    def cells(row):
        counts = np.where(np.arange(128) < 128 * covers[row], 300, 20)
        return np.random.default_rng(row).poisson(counts, (128, 128)).astype(np.uint16)

    found = simple(image_cohort(tmp_path, 3, x=cells))
    assert found["share of signal"] == pytest.approx(covers, abs=0.03)


def test_objects_have_their_own_size(tmp_path):
    def objects(row):
        mask = np.zeros((16, 16), np.uint8)
        mask[1:4, 1:5], mask[8:13, 8 : 12 + row] = 1, 1
        return mask

    manifest = image_cohort(tmp_path, 2, x=lambda row: noise(row, (16, 16)), mask=objects)
    found = simple(manifest, steps=["objects"])
    assert found["patch size"].tolist() == [12, 20, 12, 25]
    assert found["region size"].tolist() == [32, 32, 37, 37]
    assert found["mean intensity"][0] == pytest.approx(noise(0, (16, 16))[1:4, 1:5].mean())


def test_hounsfield_units_suvs_and_normalised_values_name_their_measures(tmp_path):
    def scan(row):
        return noise(row, (5, 16, 16)).astype(np.int16) - 100

    def uptake(row):
        return (noise(row + 5, (5, 16, 16)) / 20).astype(np.float32)

    def gained(row):
        return (noise(row + 9, (5, 16, 16)) + 300) * np.uint16(row + 1)

    for row in range(3):
        for name, draw in {"ct": scan, "pet": uptake, "mr": gained}.items():
            SimpleITK.WriteImage(
                SimpleITK.GetImageFromArray(draw(row)), tmp_path / f"{name}{row}.nii"
            )
    lines = [f"P{row},a,ct{row}.nii,pet{row}.nii,mr{row}.nii" for row in range(3)]
    manifest = write(tmp_path / "manifest.csv", "subject,label,ct,pet,mr", *lines)
    found = simple(manifest, modalities={"ct": "ct", "pet": "pet", "mr": "mri"})
    assert found["mean HU"] == pytest.approx([scan(row).mean() for row in range(3)])
    assert found["SUVmax"].tolist() == [uptake(row).max() for row in range(3)]
    assert found["SUVmean"] == pytest.approx([uptake(row).mean() for row in range(3)])
    (peaks,) = (each for name, each in found.items() if name.startswith("peak normalised"))
    assert peaks == pytest.approx([np.sqrt(3)] * 3, abs=0.1)  # That of any uniform distribution.


def test_a_real_study_is_told_that_empty_pixels_separate_its_classes(data, tmp_path):
    folder = data / "pshg-breast"
    rows = pd.read_csv(folder / "manifest.csv")[["subject", "label", "shg_intensity"]]
    rows["shg_intensity"] = [folder / file for file in rows["shg_intensity"]]
    rows.to_csv(tmp_path / "manifest.csv", index=False)
    study = study_of(tmp_path / "manifest.csv", features=PLAIN, compare=QUICK)
    result = fusion.run(study, jobs=1)
    lit = [(np.asarray(Image.open(file)) > 0).mean() for file in rows["shg_intensity"]]
    assert simple_of(result.features)["share of signal"] == pytest.approx(lit)
    assert "does as well.\nOne simple measure, share of signal, gives AUC 1.00" in str(result)
