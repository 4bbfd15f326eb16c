"""By default, masks are measured once each, in a view of their own."""

import numpy as np
import pytest
import tifffile

import fusion
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, views

SIZE = (24, 24)


def square(row):
    mask = np.zeros(SIZE, np.uint8)
    mask[2 : 8 + row, 2 : 8 + row] = 1
    return mask


def scan(offset):
    return lambda row: noise(row + offset, SIZE)


def areas(table):
    """Return each mask's area, by the name that its features start with."""
    names = [name for name in table["name"].values if name.endswith("_shape2D_PixelSurface")]
    return {name.split("_shape2D")[0]: feature(table, name).tolist() for name in names}


def test_a_shared_mask_is_measured_once_even_where_a_channel_is_missing(tmp_path):
    ct = lambda row: scan(0)(row) if row else None  # noqa: E731
    table = table_of(image_cohort(tmp_path, ct=ct, pet=scan(20), mask=square))
    assert sorted(views(table)) == ["ct", "pet", "shape"]
    assert "shape" in views(table, "modality")
    assert areas(table) == {"mask": [36, 49, 64, 81]}
    assert np.count_nonzero(table["channel"].values == "shape") == 9


def test_several_masks_share_one_view_and_an_unmasked_image_adds_nothing(tmp_path):
    masks = {"ct_mask": square, "pet_mask": lambda row: square(row + 4)}
    table = table_of(image_cohort(tmp_path, 2, ct=scan(0), pet=scan(20), mri=scan(40), **masks))
    assert views(table) == ["ct", "pet", "mri", "shape"]
    assert areas(table) == {"ct_mask": [36, 49], "pet_mask": [100, 121]}


def test_a_volume_gets_the_features_of_three_dimensions(tmp_path):
    box = np.pad(np.ones((2, 3, 4), np.uint8), 2)
    manifest = image_cohort(tmp_path, 2, ct=lambda row: noise(row, box.shape), mask=lambda _: box)
    table = table_of(manifest, {"axes": "zyx"})
    assert feature(table, "mask_shape_VoxelVolume").tolist() == [24, 24]


@pytest.mark.parametrize("steps", [[], ["threshold"]])
def test_there_is_no_shape_without_a_mask_or_a_segmenter(tmp_path, steps):
    assert views(table_of(image_cohort(tmp_path, ct=scan(0)), steps=steps)) == ["ct"]


def test_tiles_have_no_shape(tmp_path):
    manifest = image_cohort(tmp_path, ct=scan(0), mask=square)
    assert views(table_of(manifest, steps=[{"use": "tiles", "size": 4}])) == ["ct"]


def test_each_object_has_its_own_shape(tmp_path):
    two = square(0)
    two[15:18, 15:19] = 1
    manifest = image_cohort(tmp_path, 2, ct=scan(0), mask=lambda _: two)
    assert areas(table_of(manifest, steps=["objects"])) == {"mask": [36, 12, 36, 12]}


def test_the_region_that_a_segmenter_draws_is_measured_once(tmp_path):
    def stack(row):
        return np.stack([scan(0)(row) + 2000 * square(row).astype(np.uint16), scan(20)(row)])

    manifest = image_cohort(tmp_path, 2, x=stack)
    segmenter = {"use": "threshold", "sigma": 0}
    step = {"use": "segment", "segmenter": segmenter, "channels": "x_1", "as_regions": True}
    assert areas(table_of(manifest, {"axes": "cyx"}, steps=[step])) == {"x_1_region": [36, 49]}


def test_named_extractors_get_only_what_they_ask_for(tmp_path):
    manifest = image_cohort(tmp_path, 2, ct=scan(0), mask=square)
    table = table_of(manifest, features={"a": ["shape"]})
    assert (views(table), areas(table)) == (["ct"], {"ct": [36, 49]})
    table = table_of(manifest, features={"a": ["glcm", {"use": "shape", "for": "masks"}]})
    assert (views(table), areas(table)) == (["ct", "shape"], {"mask": [36, 49]})


def test_size_is_credited_to_shape_and_predicts_new_samples(tmp_path):
    manifest = image_cohort(
        tmp_path, 12, ct=scan(0), mask=lambda row: square(row // 4 + 8 * (row % 2))
    )
    result = fusion.run(study_of(manifest, compare=QUICK), tmp_path / "run", jobs=1)
    assert result.summary["alone"]["shape"]["value"] == 1
    assert ("shape", "masks") in [(each.name, each.scope) for each in result.provenance.entries]
    tifffile.imwrite(tmp_path / "new.tif", scan(99)(0))
    (tmp_path / "new.csv").write_text("subject,ct,mask\nN1,new.tif,mask1.tif\n")
    assert fusion.predict(tmp_path / "run", tmp_path / "new.csv", jobs=1)["score"][0] > 0.5


def test_costs_need_no_figure_for_shape(tmp_path):
    manifest = image_cohort(tmp_path, 8, ct=scan(0), mask=square)
    result = fusion.run(study_of(manifest, compare=QUICK | {"costs": {"ct": 5}}), jobs=1)
    cheapest = result.summary["best_by_budget"][0]
    assert (cheapest["views"], cheapest["cost"]) == (["shape"], 0)


def test_information_still_compares_the_channels_of_a_masked_file(tmp_path):
    stack = lambda row: np.stack([scan(0)(row), scan(20)(row)])  # noqa: E731
    manifest = image_cohort(tmp_path, 8, x=stack, mask=square)
    study = study_of(manifest, {"axes": "cyx", "label": None}, information={"resamples": 0})
    found = fusion.information(study, jobs=1)
    assert found.index.get_level_values(-1).tolist() == ["x_1", "x_2", "x_1+x_2"]
