"""`fusion.extract` measures the region that the caller means, or refuses."""

import numpy as np
import pytest
import SimpleITK as sitk

import fusion
from fusion import InputError

IMAGE = np.random.default_rng(0).normal(size=(6, 20, 24))
INSIDE = np.zeros(IMAGE.shape, bool)
INSIDE[1:4, 2:8, 3:9] = True
EXPECTED = pytest.approx(IMAGE[INSIDE].mean())


def mean(image, mask=None, **more):
    return fusion.extract([image], "base_texture", masks=[mask], **more).loc[0, "mean"]


def test_a_reoriented_or_cropped_mask_is_placed_by_its_geometry(tmp_path):
    def saved(volume, name):
        sitk.WriteImage(volume, tmp_path / name)
        return fusion.read_image(tmp_path / name)

    scan, drawn = sitk.GetImageFromArray(IMAGE), sitk.GetImageFromArray(INSIDE.astype("u1"))
    scan.SetSpacing((1, 1, 3))
    drawn.CopyInformation(scan)
    image, same = saved(scan, "scan.nii"), saved(drawn, "same.nii")
    turned = saved(sitk.DICOMOrient(drawn, "RAS"), "turned.nii")
    assert mean(image, turned) == EXPECTED
    assert mean(image, saved(drawn[2:12, 1:10, 1:5], "cropped.nii")) == EXPECTED
    assert mean(image[:, 1:], same[:, 1:]) == EXPECTED
    with pytest.raises(InputError, match="different grids"):
        mean(image[:, 1:], turned[:, 1:])


def test_nan_in_a_mask_and_hidden_pixels_are_outside():
    assert mean(IMAGE, np.where(INSIDE, 255, np.nan)) == EXPECTED
    assert mean(np.ma.array(IMAGE, mask=~INSIDE)) == EXPECTED
    assert mean(IMAGE, np.ma.array(np.ones(IMAGE.shape), mask=~INSIDE)) == EXPECTED


@pytest.mark.parametrize("mask", [IMAGE, INSIDE * np.arange(24)])
def test_a_mask_of_several_values_is_refused(mask):
    with pytest.raises(InputError, match="several non-zero values"):
        mean(IMAGE, mask)


def test_a_colour_picture_is_not_taken_for_a_volume():
    picture = np.full((32, 32, 3), 7, "u1")
    with pytest.raises(InputError, match="colour picture"):
        mean(picture)
    assert mean(picture, spacing=1) == 7


def test_one_spacing_serves_every_axis():
    one, each = (fusion.extract([IMAGE], "shape", spacing=size) for size in (2, [2, 2, 2]))
    assert one.equals(each)


def test_a_list_of_extractors_is_refused():
    with pytest.raises(InputError, match="one extractor"):
        fusion.extract([IMAGE], ["glcm", "shape"])
