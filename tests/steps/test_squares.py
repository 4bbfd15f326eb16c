"""Squares about centres from the manifest or from a mask."""

import numpy as np
import pytest

import fusion
from fusion_plugins.steps.patches.squares import Squares

AFFINE = [[0, 0, -0.5, 20], [0, 0.5, 0, -10], [2.5, 0, 0, 100], [0, 0, 0, 1]]
SCAN = fusion.as_image(np.ones((6, 80, 90)), "zyx", unit="mm", affine=AFFINE)
FLAT = fusion.as_image(np.ones((80, 90)), "yx", spacing={"y": 2, "x": 0.5}, unit="mm")


def corners(image, cells, masks=None, **settings):
    sample = fusion.Sample("p7", {"ct": image}, masks or {}, cells=cells)
    cut = Squares(**{name: name for name in cells}, **settings).apply(sample)
    boxes = [patch.box for patch in cut.patches["ct"]]
    assert all(image.values[box].shape[-2:] == (50, 50) for box in boxes)
    assert cut.masks["ct"].sum() == 2500 * len(boxes)
    return [tuple(span.start for span in box) for box in boxes]


def test_centres_in_pixels_and_millimetres():
    assert corners(SCAN, {"x": 30, "y": 40}) == [(z, 15, 5) for z in range(6)]
    assert corners(SCAN, {"x": 30, "y": 40}, slices=2) == [(2, 15, 5), (3, 15, 5)]
    assert corners(SCAN, {"x": 24.5, "y": 55, "z": 1}, slices=3) == [(z, 30, 0) for z in range(3)]
    assert corners(SCAN, {"x": 5, "y": 10, "z": 110.4}, unit="mm") == [(4, 15, 5)]
    assert corners(FLAT, {"x": 15, "y": 80}, unit="mm") == [(15, 5)]


def test_centres_of_a_mask():
    marked = np.zeros(SCAN.shape, bool)
    marked[1, 39:42, 29:32] = marked[3, 43:46, 29:32] = True
    mask = SCAN.copy(data=marked)
    assert corners(SCAN, {}, {"ct": mask}) == [(1, 15, 5), (3, 19, 5)]
    assert corners(SCAN, {}, {"dot": mask}, mask="dot", slices=1) == [(2, 17, 5)]
    assert corners(SCAN, {}, {"ct": SCAN < 0}) == []


@pytest.mark.parametrize(
    ("cells", "settings", "cause"),
    [
        ({"x": 24, "y": 40}, {}, "leaves the image ct"),
        ({"x": 66, "y": 40}, {}, "leaves the image ct"),
        ({"x": 30, "y": 40, "z": 5}, {"slices": 3}, "slice 6 leaves"),
        ({"x": 30, "y": np.nan}, {}, "'y' is empty"),
        ({"x": 5, "y": 10}, {"unit": "mm"}, "column z"),
        ({}, {}, "no centre"),
    ],
)
def test_refusals_name_the_sample(cells, settings, cause):
    with pytest.raises(fusion.InputError, match=f"p7.*{cause}"):
        corners(SCAN, cells, **settings)


def test_a_moved_centre_is_measured_again(tmp_path):
    np.save(tmp_path / "a.npy", np.indices((20, 20))[1])
    manifest = tmp_path / "manifest.csv"

    def mean(cell, column="cx"):
        manifest.write_text(f"subject;image;cx;cy\na;a.npy;{cell};9\n")
        steps = [{"use": "squares", "size": 4, "x": column, "y": "cy"}]
        cohort = {"manifest": manifest, "subject": "subject"}
        study = fusion.Study(cohort=cohort, steps=steps, features={"f": ["base_texture"]})
        table = fusion.feature_table(study, jobs=1)
        return table.values[0, table["name"].values == "image_mean"].item()

    assert [mean("5,5"), mean("11,5")] == [5.5, 11.5]
    with pytest.raises(fusion.InputError, match="'left' in the column 'cx' is not a number"):
        mean("left")
    with pytest.raises(fusion.InputError, match="column 'cxx'"):
        mean("5", "cxx")
