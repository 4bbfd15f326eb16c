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
