"""The deformable stage undoes known warps, never folds, and takes masks along."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import rankdata

import fusion
from benchmarks.registration import bent, known_warp
from fusion_plugins.steps.registration.filters import rank_shares, smooth
from fusion_plugins.steps.registration.step import Register
from tests.steps.test_register import SHAPE, image, pair

STEP = {"deformable": True, "max_rotation": 5, "max_scale": 1.05}


@pytest.mark.parametrize("method", ["mutual_information", "lucas_kanade"])
def test_known_warp_of_a_real_section(data, method):
    he = fusion.read_image(data / "shg-he-pairs" / "he" / "1B_A1.tif").values[:, :256, :256]
    warp = known_warp((256, 256), 8, seed=1)
    fixed, moving = [image(bent(he[0], warp))], [image(255.0 - he[1])]
    step = Register(method=method, **STEP)
    matrix, _ = step.find(fixed, moving)
    indices = np.indices((256, 256))

    def error(displacement):
        found = np.tensordot(matrix[:2, :2], indices + displacement, 1) + matrix[:2, 2:, None]
        return np.linalg.norm(found - indices - warp, axis=0).mean()

    assert error(0) > 1.5
    assert error(step.find_displacement(fixed, moving, matrix)) < 0.5


@pytest.mark.parametrize("depth", [(), (1,)])
def test_masks_and_their_numbers_follow(depth):
    fixed, moving = pair(np.eye(3))
    warp, numbers = known_warp(SHAPE, 3, seed=0), np.zeros(SHAPE, int)
    numbers[20:50, 20:60], numbers[70:100, 80:120] = 3, 7

    def shaped(pixels):
        return image(pixels.reshape(depth + SHAPE))

    mask = shaped(numbers > 0)
    mask = mask.assign_coords(object=(mask.dims, numbers.reshape(mask.shape)))
    images = {"he": shaped(bent(fixed, warp)), "shg": shaped(moving)}
    after = Register(**STEP).apply(fusion.Sample("one", images, {"shg": mask}))
    expected = ndimage.map_coordinates(numbers, np.indices(SHAPE) + warp, order=0)
    wrong = np.count_nonzero(after.masks["shg"].coords["object"].values != expected)
    assert wrong < 0.25 * np.count_nonzero(numbers != expected)
    assert 1 < after.findings["registration bend in pixels of shg"] < 5


def test_a_straight_section_stays_straight():
    fixed, moving = ([image(each)] for each in pair(np.eye(3)))
    assert np.abs(Register().find_displacement(fixed, moving, np.eye(3))).mean() < 0.1


def test_even_unrelated_sections_do_not_fold():
    fixed, moving = ([image(pair(np.eye(3), seed=seed)[0])] for seed in (1, 2))
    displacement = Register(stiffness=0.1).find_displacement(fixed, moving, np.eye(3))
    (yy, yx), (xy, xx) = (np.gradient(each) for each in displacement)
    assert ((1 + yy) * (1 + xx) - yx * xy).min() > 0


def test_volumes_are_not_bent():
    volume = [image(np.ones((5, 9, 9)))]
    with pytest.raises(fusion.InputError, match="is for sections"):
        Register().find_displacement(volume, volume, np.eye(4))


@pytest.mark.parametrize("shape", [(40, 31), (3, 20, 9)])
def test_filters_agree_with_scipy(shape):
    pixels = np.random.default_rng(0).normal(size=shape).round(1)
    # A difference in the last digit would move the fits of stored predictors.
    expected = ndimage.gaussian_filter(pixels.astype(np.float32), 2.5)
    assert np.array_equal(smooth(pixels, 2.5), expected)
    assert rank_shares(pixels.ravel()) == pytest.approx((rankdata(pixels) - 0.5) / pixels.size)
