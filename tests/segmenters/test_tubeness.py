import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage import filters

import fusion
from fusion_plugins.segmenters.tubeness import Tubeness
from fusion_plugins.tubeness import sato


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@given(
    st.lists(st.integers(2, 30), min_size=2, max_size=3),
    st.lists(st.floats(0.5, 5), min_size=1, max_size=2),
    st.booleans(),
    st.sampled_from([np.uint8, np.int32, np.float64]),
)
def test_values_are_scikit_images(shape, sigmas, dark, dtype):
    image = np.random.default_rng(0).integers(0, 255, shape).astype(dtype)
    expected = filters.sato(image, sigmas, black_ridges=dark)
    found = sato(image, sigmas, dark=dark)
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max() + 1e-6)


def test_values_on_a_real_stack_and_a_tall_image(data):
    stack = tifffile.imread(next(data.glob("vesselnn-2p/denoised/*tgMouse*")))
    for image in (stack[:, :80, 100:170], stack[7]):
        expected = filters.sato(image, [1, 2, 3], black_ridges=False)
        np.testing.assert_allclose(sato(image, [1, 2, 3]), expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (0.5, 2, 1)])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (1, 2, 2)])
def test_a_gaussian_tube_gives_its_analytic_value(spacing, direction):
    axes = [np.arange(-round(30 / step), round(30 / step) + 1) * step for step in spacing]
    places = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    along = places @ direction / np.linalg.norm(direction)
    tube = np.exp(-((places**2).sum(-1) - along**2) / (2 * 4**2))
    centre = tuple(len(axis) // 2 for axis in axes)
    assert sato(tube, [4], spacing)[centre] == pytest.approx(1 / 4, rel=0.01)


def test_slices_far_thicker_than_sigma_still_show_a_tube():
    stack = np.zeros((7, 21, 21))
    stack[3, 9:12] = 1
    assert np.unravel_index(sato(stack, [1], (8, 1, 1)).argmax(), stack.shape)[:2] == (3, 10)


def test_working_memory_does_not_grow_with_depth():
    def extra(depth):
        stack = np.zeros((depth, 64, 64), np.uint8)
        sato(stack, [2])
        tracemalloc.start()
        result = sato(stack, [2])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - result.nbytes

    assert extra(400) < 1.1 * extra(100)


@pytest.mark.parametrize("bad", [([0], None), ([], None), ([1], (1,)), ([1], (1, np.nan))])
def test_bad_scales_are_refused(bad):
    with pytest.raises(fusion.InputError, match="positive sigmas"):
        sato(np.ones((5, 5)), *bad)


@pytest.mark.parametrize("vessels", ["bright", "dark"])
@pytest.mark.parametrize("sigmas", [None, (1.5, 2.5, 4)])
def test_finds_vessels_on_a_sloping_noisy_background(vessels, sigmas):
    y, x = np.mgrid[:160, :200]
    truth = (abs(y - 50 - 15 * np.sin(x / 25)) < 3.5) | (abs(x - 0.5 * y - 60) < 4)
    image = 50 * truth + 0.5 * x + np.random.default_rng(0).normal(0, 10, x.shape)
    found = Tubeness(sigmas=sigmas).mask(image if vessels == "bright" else -image, (1, 1))
    assert dice(found, truth) > 0.8


@pytest.mark.parametrize("sigmas", [None, (1.5, 2.5, 4)])
def test_noise_is_not_a_vessel(sigmas):
    rng = np.random.default_rng(0)
    white = rng.normal(size=(4, 200, 200))
    grains = [gaussian_filter(white, (0, grain, grain)) for grain in (1, 3)]
    flat = np.full(white.shape, 7.3)
    for noise in (white, *grains, white.clip(0), rng.poisson(2, white.shape), flat):
        assert not Tubeness(sigmas=sigmas).predict(noise, None).any()
        assert not Tubeness(sigmas=sigmas).mask(noise, (2, 1, 1)).any()


def test_sigmas_keep_satos_filter_for_every_channel(data):
    folders = (sorted((data / "vesselnn-2p" / name).iterdir()) for name in ("denoised", "labels"))
    segmenter, scores = Tubeness(sigmas=(2, 4, 8, 16)), []
    for pair in zip(*folders, strict=True):
        image, labels = (tifffile.imread(file)[2::5] for file in pair)
        scores.append(dice(segmenter.predict(image, None) > 0, labels > 0))
    assert np.mean(scores) > 0.55
    assert not segmenter.pick_channels(["image_red", "image_green", "image_blue"])
