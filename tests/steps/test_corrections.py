"""Each correction takes a simulated fault out of an image, and leaves the specimen."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.morphology import disk, white_tophat

import fusion
from fusion import InputError
from tests.cohort.studies import texture

Y, X = np.indices((96, 128))


def sample_of(pixels, size=None, **masks):
    dims = "zyx"[-pixels.ndim :]
    scale = {"spacing": dict.fromkeys(dims, size), "unit": "µm"} if size else {}
    image = fusion.as_image(pixels, dims, **scale)
    return fusion.Sample("s", {"x": image}, {n: image.copy(data=m) for n, m in masks.items()})


def applied(name, pixels, size=None, **settings):
    step = fusion.create(fusion.Step, name, **settings)
    return step.apply(sample_of(pixels, size)).images["x"].values


def spots():
    centres = [(20, 20), (50, 70), (80, 110), (3, 60)]
    return sum(500.0 * (np.hypot(Y - y, X - x) < 5) for y, x in centres)


def test_an_offset_does_not_wrap_round():
    counts = np.array([[98, 100], [103, 65535]], "u2")
    assert applied("dark_offset", counts, level=100).tolist() == [[-2, 0], [3, 65435]]
    assert applied("dark_offset", counts, level=100, clip=True).min() == 0


def test_dark_frames_are_averaged_and_serve_every_slice(tmp_path):
    pattern = 100 + 5 * (X % 7)
    frames = np.stack([pattern - 1, pattern + 1]).astype("u2")
    tifffile.imwrite(tmp_path / "dark.tif", frames, imagej=True, metadata={"axes": "TYX"})
    stack = np.stack([texture(n, Y.shape) for n in range(3)])
    found = applied("dark_offset", (stack + pattern).astype("u2"), frame=tmp_path / "dark.tif")
    np.testing.assert_array_equal(found, stack)


def test_unlit_corners_are_not_amplified(tmp_path):
    lit = np.hypot(Y - 48, X - 64) < 60
    tifffile.imwrite(tmp_path / "flat.tif", (1000 * lit + 2).astype("u2"))
    found = applied("flat_field", (50 * lit + 1).astype("u1"), reference=tmp_path / "flat.tif")
    np.testing.assert_array_equal(np.isfinite(found), lit)


@pytest.mark.parametrize("radius", [10, 20, 40])
def test_a_sloping_background_is_removed_up_to_the_border(radius):
    noise = np.random.default_rng(0).normal(0, 10, Y.shape)
    pixels = (spots() + 300 + 2 * X + Y + noise).astype("u2")
    errors = applied("background", pixels, radius=radius) - spots() - noise
    assert (
        abs(errors.mean()) < 5 and abs(errors[:, -1].mean()) < radius
    )  # A disc kept inside: 2 radii.
    assert np.abs(errors).max() < 50  # Under an object, a flat disc cannot follow the slope.


def test_the_background_is_that_of_a_top_hat():
    pixels = spots() + 200 * np.exp(-((X - 60) ** 2 + (Y - 40) ** 2) / 5000)
    found, expected = applied("background", pixels, radius=16), white_tophat(pixels, disk(16))
    np.testing.assert_allclose(found[16:-16, 16:-16], expected[16:-16, 16:-16], atol=8)


def test_the_radius_is_in_the_unit_of_the_image():
    pixels = spots() + X
    expected = applied("background", pixels, radius=20)
    np.testing.assert_array_equal(applied("background", pixels, 0.25, radius=5), expected)
    with pytest.raises(InputError, match="less than a pixel"):
        applied("background", pixels, 8, radius=5)


@given(st.integers(1, 40), st.integers(1, 40), st.floats(1, 300))
def test_a_flat_image_is_all_background_and_gaps_stay(height, width, radius):
    pixels = np.full((height, width), 7.0)
    pixels[0, 0] = np.nan
    np.testing.assert_allclose(applied("background", pixels, radius=radius), pixels - 7, atol=1e-9)


def test_only_hot_pixels_are_replaced():
    clean = texture(0, Y.shape).astype("u2")
    clean += (3000 * np.exp(-((X - 30) ** 2 + (Y - 30) ** 2) / (2 * 0.7**2))).astype("u2")
    hot = clean.copy()
    hot[[0, 10, 95], [0, 50, 64]] = 4095
    after = fusion.create(fusion.Step, "hot_pixels").apply(sample_of(hot))
    found = after.images["x"].values
    assert after.findings == {"hot_pixels_x": 3} and found.dtype == hot.dtype
    np.testing.assert_array_equal(found != hot, hot != clean)
    assert found[10, 50] == np.median(np.delete(clean[9:12, 49:52], 4)).round()


@pytest.mark.parametrize(("mean", "gain"), [(0.05, 1), (0.05, 40), (2, 1), (500, 1)])
def test_photon_noise_is_not_hot(mean, gain):
    counts = (gain * np.random.default_rng(0).poisson(mean, (200, 200))).astype("u2")
    np.testing.assert_array_equal(applied("hot_pixels", counts), counts)


def test_real_nuclei_have_no_hot_pixel_until_one_is_added(data):
    pixels = fusion.read_image(sorted((data / "formats" / "imagej").glob("*.tif"))[0]).values
    plane = pixels.reshape(-1, *pixels.shape[-2:])[0]
    assert np.count_nonzero(applied("hot_pixels", plane) != plane) <= 2
    hot = plane.copy()
    hot[3, 3] = np.iinfo(plane.dtype).max
    assert applied("hot_pixels", hot)[3, 3] <= plane[2:5, 2:5].max()


def test_cropping_cuts_masks_alike():
    pixels = gaussian_filter(np.random.default_rng(0).normal(size=(4, 20, 30)), 1)
    sample = sample_of(pixels, 0.5, x=pixels > 0, other=pixels < 0)
    after = fusion.create(fusion.Step, "crop", margin=2, y=(0, -5), z=(1, 3)).apply(sample)
    kept = pixels[1:3, 2:15, 2:28]
    np.testing.assert_array_equal(after.images["x"], kept)
    np.testing.assert_array_equal(after.masks["x"], kept > 0)
    np.testing.assert_array_equal(after.masks["other"], kept < 0)
    assert fusion.spacing_of(after.images["x"]) == (0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("dark_offset", {}, "give either level"),
        ("dark_offset", {"level": {"y": 3}}, "level for 'y', which is no band"),
        ("dark_offset", {"frame": "absent.tif"}, "There is no file absent.tif"),
        ("dark_offset", {"frame": "small.tif"}, "small.tif has 4 x 4 pixels, and x has 96 x 128"),
        ("flat_field", {"reference": "black.tif"}, "no brighter than the dark offset"),
        ("flat_field", {"estimate": {"x at 96 x 128": [1, 0]}}, "of another degree"),
        ("flat_field", {"estimate": {"x at 8 x 8": [1] * 15}}, "no illumination for x at 96 x 128"),
        ("crop", {}, "give a margin"),
        ("crop", {"x": (5, 5)}, "a later one"),
        ("crop", {"margin": 48}, "leaves nothing of x"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, name, settings, message):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("small.tif", np.ones((4, 4), "u1"), photometric="minisblack")
    tifffile.imwrite("black.tif", np.zeros(Y.shape, "u1"))
    with pytest.raises(InputError, match=message):
        applied(name, texture(0, Y.shape), **settings)
