import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import fusion

SHAPE = (200, 200)
Y, X = np.indices(SHAPE)
DISCS = np.hypot(Y % 50 - 25, X % 50 - 25) < 9


def found(image, **settings):
    segmenter = fusion.create(fusion.Segmenter, "threshold", **settings)
    return segmenter.cut(segmenter.predict(image[None], None)[0])


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.mark.parametrize("settings", [{}, {"window": 25}, {"objects": "dark"}, {"level": "imagej"}])
def test_noise_and_blank_images_hold_no_objects(settings):
    rng = np.random.default_rng(0)
    white = rng.normal(size=SHAPE)
    for noise in (white, gaussian_filter(white, 2), *(rng.poisson(m, SHAPE) for m in (0.01, 5))):
        assert found(noise, **settings).mean() < 0.02
    for blank in (np.zeros(SHAPE), np.full(SHAPE, 7, np.uint8), np.full(SHAPE, np.nan)):
        assert not found(blank, **settings).any()


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize("grain", [2, 4])
def test_coarse_noise_holds_no_objects(grain, sigma):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), grain)
    assert found(noise, sigma=sigma).mean() < 0.001


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize(("pitch", "radius"), [(9, 3), (16, 6)])
def test_crowded_objects_are_not_taken_for_noise(pitch, radius, sigma):
    discs = np.hypot(Y % pitch - pitch // 2, X % pitch - pitch // 2) <= radius
    assert dice(found(np.random.default_rng(0).normal(10 * discs), sigma=sigma), discs) > 0.9


@pytest.mark.parametrize("photons", [0.015, 0.02, 0.3])
def test_scattered_photons_are_not_crowded_objects(photons):
    assert found(np.random.default_rng(0).poisson(photons, SHAPE)).mean() < 0.03


def test_one_small_object_in_a_large_noisy_field():
    disc = np.hypot(Y - 80, X - 60) < 5
    assert dice(found(np.random.default_rng(0).normal(4 * disc)), disc) > 0.85


@pytest.mark.parametrize(("objects", "sign"), [("bright", 1), ("dark", -1)])
def test_a_local_threshold_ignores_shading(objects, sign):
    image = sign * np.random.default_rng(0).normal(10 * DISCS + X / 5)
    assert dice(found(image, objects=objects, window=25), DISCS) > 0.95
    assert dice(found(image, objects=objects), DISCS) < 0.5


def test_a_fixed_level():
    assert np.array_equal(found(X.astype(np.uint8), level=50, sigma=0), X > 50)
    assert np.array_equal(found(X.astype(np.uint8), level=50, sigma=0, objects="dark"), X < 50)


def test_retinal_vessels(data):
    photo, vessels = (
        np.array(Image.open(data / f"chase-db1/Image_01L{end}")) for end in (".jpg", "_1stHO.png")
    )
    assert dice(found(photo[..., 1], objects="dark", window=25), vessels > 0) > 0.55
