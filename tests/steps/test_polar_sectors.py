import numpy as np
import pytest
from skimage.transform import warp_polar

from fusion import InputError, same_grid, spacing_of
from fusion_plugins.steps.patches.polar_sectors import PolarSectors
from tests.steps.drawn import CENTRE, RADIUS, RING, X, Y, noise, region_in, sample_of


def unwrap(pixels, mask=RING, **geometry):
    return PolarSectors().apply(sample_of({"a": pixels}, {"a": mask}, **geometry))


def test_equals_scikit_image_away_from_the_edges():
    polar = unwrap(noise()).images["a"].values
    peer = warp_polar(noise(), CENTRE, radius=41, output_shape=(polar.shape[1], 41), order=1)
    np.testing.assert_allclose(polar[2:-3], peer.T[14:-3])


def test_sectors_run_clockwise_about_the_canal_and_not_the_centroid():
    lopsided = (RADIUS > 8) & (np.hypot(Y, X - 12) < 32)
    lopsided[44, 80] = False
    sample = unwrap(np.degrees(np.arctan2(Y, X)) % 360, lopsided)
    assert [patch.name for patch in sample.patches["a"]] == [f"sector{n}" for n in range(1, 9)]
    heights = []
    for number, patch in enumerate(sample.patches["a"]):
        region = region_in(sample, "a", patch)
        assert np.median(region.values) == pytest.approx(22.5 + 45 * number, abs=4)
        assert region.mask[0].any() and region.mask[-1].any()
        heights.append(len(region.mask))
    assert heights[0] > heights[3] + 15


def test_pixels_outside_the_mask_change_no_pixel():
    images = [unwrap(np.where(RING, noise(), out)).images["a"] for out in (0, 1e30, np.nan)]
    assert all((image == images[0]).all() for image in images)
    flat = unwrap(np.where(RING, 0.1, 5))
    assert (flat.images["a"].values[flat.masks["a"].values] == 0.1).all()


def test_nan_stays_nan_and_does_not_spread():
    pixels = np.where(X > 20, np.nan, 3.0)
    sample = unwrap(pixels)
    values = sample.images["a"].values[sample.masks["a"].values]
    assert set(values[~np.isnan(values)]) == {3}
    assert np.isnan(values).mean() == pytest.approx(
        np.average(X[RING] > 20, weights=1 / RADIUS[RING]), abs=0.01
    )


def test_spacing_gives_true_radii_and_areas_and_no_affine_is_claimed():
    length = np.hypot(Y * 0.5, X * 0.25)
    ring = (length > 4) & (length < 10)
    sample = unwrap(length, ring, spacing={"y": 0.5, "x": 0.25}, unit="um", affine=np.eye(4))
    image, mask = sample.images["a"], sample.masks["a"]
    dy, dx = spacing_of(image)
    np.testing.assert_allclose(np.diff(image.values[3:-3], axis=0), dy, atol=0.02)
    assert mask.values.sum() * dy * dx == pytest.approx(np.pi * (100 - 16), rel=0.08)
    assert image.attrs["unit"] == "um"
    assert "affine" not in image.attrs | mask.attrs


def test_channels_and_named_masks_share_the_geometry():
    images = {"a": noise(), "b": noise(), "whole": noise(), "apart": noise((4, 4))}
    masks = {"a": RING, "b": RING & (Y < -1), "lacunae": X > 30}
    sample = PolarSectors().apply(sample_of(images, masks))
    assert sample.patches["a"] == sample.patches["b"] == sample.patches["whole"]
    assert all(same_grid(sample.images["a"], mask) for mask in sample.masks.values())
    filled = [region_in(sample, "b", patch).mask.any() for patch in sample.patches["b"]]
    assert filled == [False] * 4 + [True] * 4
    assert sample.images["apart"].shape == (4, 4)


def test_a_stack_is_unwrapped_slice_by_slice():
    stack = noise((2, *RING.shape))
    polar = unwrap(stack, np.broadcast_to(RING, stack.shape))
    flat = unwrap(stack[1])
    inside = flat.masks["a"].values
    assert (polar.images["a"].values[1][inside] == flat.images["a"].values[inside]).all()


def test_an_open_ring_needs_its_canal():
    sample = sample_of({"a": noise()}, {"a": RING & (X < -1) | RING & (Y < -1), "c": RADIUS < 12})
    with pytest.raises(InputError, match="open ring"):
        PolarSectors().apply(sample)
    names = [patch.name for patch in PolarSectors(count=4, canal="c").apply(sample).patches["a"]]
    assert names[-3:] == ["sector2", "sector3", "sector4"]


def test_a_ring_cut_by_the_border_gets_no_invented_pixels():
    sample = unwrap(noise()[:, :80], RING[:, :80])
    assert sample.masks["a"].values[:, 0].nonzero()[0].max() + 12 == 79 - CENTRE[1]


def test_no_mask_is_refused_and_an_empty_one_is_left():
    with pytest.raises(InputError, match="needs a mask"):
        PolarSectors().apply(sample_of({"a": noise()}))
    assert not unwrap(noise(), RADIUS < 0).patches
