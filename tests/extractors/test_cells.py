from dataclasses import replace

import numpy as np
import pytest
import tifffile
from skimage.measure import label, regionprops

import fusion


def measured(image, **settings):
    return fusion.extract([image], "cells", **settings).iloc[0]


def test_drawn_shapes_in_physical_units():
    mask = np.zeros((20, 30), bool)
    mask[2:6, 3:9] = True
    mask[10:12, 20:22] = mask[12:14, 22:24] = True  # They touch at a corner.
    mask[19, 29] = True
    row = measured(mask, spacing=(2, 3), min_area=6)
    assert row.drop("bone_coverage").to_dict() == pytest.approx(
        {
            "count": 2,
            "density": 2 / 3600,
            "area": 192,
            "area_fraction": 32 / 600,
            "mean_area": 96,
            "centroid_x": 3 * (5.5 + 21.5) / 2,
            "centroid_y": 2 * (3.5 + 11.5) / 2,
        }
    )
    assert measured(mask)["count"] == measured(255 * mask.astype(np.uint8))["count"] == 3


@pytest.mark.parametrize("seed", range(30))
def test_objects_equal_those_of_scikit_image(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 60, 2)) < rng.uniform(0.1, 0.7)
    cells = fusion.create(fusion.Extractor, "cells", min_area=2)
    table = cells.explain({"": fusion.Region.of(mask)})[0].table
    expected = [(*each.centroid, each.area) for each in regionprops(label(mask)) if each.area > 2]
    np.testing.assert_allclose(table[["y", "x", "area"]], np.reshape(expected, (-1, 3)))


def test_coverage_of_the_dilated_contour():
    bone, cells = np.zeros((2, 20, 40), bool)
    bone[10:] = True  # Its contour is row 10 alone, and dilated, rows 9 to 11.
    cells[5:12, :10] = cells[5:10, 20:26] = cells[0, 30] = True
    region = fusion.Region(cells, np.ones_like(bone), (1, 1), masks={"bone": bone})
    extractor = fusion.create(fusion.Extractor, "cells")
    assert extractor.extract([region])[0, -1] == pytest.approx(100 * (30 + 6) / 120)


def test_empty_images_count_zero():
    noise = np.random.default_rng(0).poisson(3, (200, 200))
    for image in (np.zeros((9, 9), bool), np.zeros((9, 9)), np.full((9, 9), 5), noise):
        assert measured(image)[["count", "area"]].tolist() == [0, 0]


def test_touching_nuclei_keep_their_labels(data):
    labels = tifffile.imread(data / "nuclei-stardist/mask2d.tif")
    assert measured(labels)["count"] == 125
    assert measured(labels > 0)["count"] == label(labels > 0).max()
    assert measured(labels)["area"] == np.count_nonzero(labels)


def test_touching_nuclei_in_a_stained_image_are_counted_apart(data):
    image = tifffile.imread(data / "nuclei-stardist/img2d.tif")
    assert measured(image)["count"] == pytest.approx(125, rel=0.05)
    assert measured(image, separate=False)["count"] == 84


def test_a_bright_scan_edge_is_not_the_only_cell():
    y, x = np.indices((128, 128))
    image = 20 + 60 * (np.hypot(y - 70, x - 60) < 12) + 400 * (x < 2)
    row = measured(np.random.default_rng(0).poisson(image))
    assert row[["count", "centroid_x", "centroid_y"]].tolist() == pytest.approx(
        [1, 60, 70], abs=0.5
    )


def test_a_channel_of_vessels_is_not_cut_into_round_cells():
    y, x = np.indices((100, 160))
    image = np.random.default_rng(0).poisson(10 + 90 * (np.abs(y - 50 - 20 * np.sin(x / 20)) < 5))
    region = replace(fusion.Region.of(image), channel="stack_cd31")
    count, _, area, *_ = fusion.create(fusion.Extractor, "cells").extract([region])[0]
    assert (count, area) == (1, pytest.approx(1600, rel=0.1))


@pytest.mark.parametrize("seed", range(5))
def test_objects_of_a_volume_equal_those_of_scikit_image(seed):
    mask, spacing = np.random.default_rng(seed).random((7, 9, 11)) < 0.1, (3, 1, 0.5)
    objects = regionprops(label(mask), spacing=spacing)
    expected = [
        len(objects),
        1.5 * mask.sum(),
        *np.mean([each.centroid for each in objects], axis=0),
    ]
    for image in (mask, label(mask)):
        row = measured(image, spacing=spacing, pixels="labels")
        names = ["count", "volume", "centroid_z", "centroid_y", "centroid_x"]
        assert row[names].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("separate", "count"), [(None, 3), (False, 2)])
def test_touching_balls_in_a_stained_volume(separate, count):
    z, y, x = np.indices((16, 48, 80))
    balls = [np.hypot(np.hypot(2 * (z - 8), y - 24), x - at) < 9 for at in (14, 31, 62)]
    image = np.random.default_rng(0).poisson(10 + 90 * np.any(balls, axis=0))
    assert measured(image, spacing=(2, 1, 1), separate=separate)["count"] == count
