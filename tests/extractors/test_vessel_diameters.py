"""The diameters of `vessels`, on simulated tubes whose width at half maximum is known."""

from dataclasses import replace

import numpy as np
import pytest

import fusion
from fusion_plugins import release_0_2_0
from fusion_plugins.extractors.vessels.extractor import Vessels

PROFILES = {
    "flat": lambda away, width: np.clip(width / 2 + 0.5 - away, 0, 1),
    "gaussian": lambda away, width: 0.5 ** (2 * away / width) ** 2,
    "exponential": lambda away, width: 0.5 ** (2 * away / width),
}


def offsets(ndim, side, way, rng, spacing=1, shift=None):
    """Each pixel's offset from a line near the middle, and a direction across that line."""
    shape = (side / np.broadcast_to(spacing, ndim)).astype(int)
    centre = shape // 2 + (rng.random(ndim) if shift is None else shift)
    places = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    way, across = way / np.linalg.norm(way), rng.normal(size=ndim)
    across -= (across @ way) * way
    return places - (places @ way)[..., None] * way, across / np.linalg.norm(across)


def distances(ndim, width, rng):
    """From lines along the grid, both on and between its pixels, along diagonals, and at random."""
    side, along = max(64 if ndim == 2 else 32, 5 * width), np.eye(ndim)[-1]
    ways = [*np.tri(ndim)[1:], *rng.normal(size=(5 - ndim, ndim))]
    for way, shift in [(along, 0), (along, 0.5), *((way, None) for way in ways)]:
        yield np.linalg.norm(offsets(ndim, side, way, rng, shift=shift)[0], axis=-1)


def diameter(image, mask, spacing=None, inside=None, **settings):
    region = replace(fusion.Region.of(image, inside, spacing), masks={"vessels": mask})
    extractor = Vessels(**settings)
    return extractor.extract([region])[0, extractor.features(image.ndim).index("diameter")]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("ndim", "width"), [(2, 3), (2, 3.5), (2, 5), (2, 9), (2, 20), (3, 3), (3, 4.5), (3, 8)]
)
def test_a_grey_tube_has_its_width_at_half_maximum_without_settings(profile, ndim, width):
    rng = np.random.default_rng(0)
    tubes = [100 * PROFILES[profile](away, width) for away in distances(ndim, width, rng)]
    images = [rng.normal(20 + tube, noise) for tube in tubes for noise in (0, 3)]
    found = fusion.extract(images, "vessels")["diameter"]
    assert found.to_numpy() == pytest.approx(width, rel=0.1)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("drawn", [0.6, 2])
def test_a_dark_tube_on_a_slope_keeps_its_width_whatever_its_mask(profile, ndim, drawn):
    rng = np.random.default_rng(1)
    for away in distances(ndim, 5, rng):
        slope = 0.5 * np.indices(away.shape).sum(axis=0)
        image = rng.normal(200 + slope - 100 * PROFILES[profile](away, 5), 3).astype(np.uint16)
        assert diameter(image, away < drawn * 2.5) == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("ndim", [2, 3])
def test_heavy_noise_gives_no_bias(profile, ndim):
    rng = np.random.default_rng(2)
    found = [
        diameter(rng.normal(PROFILES[profile](away, 4), 0.15), away < 2)
        for away in distances(ndim, 4, rng)
    ]
    assert np.mean(found) == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("ndim", "noise"), [(2, 0.1), (3, 0.05)])
def test_noisy_tubes_that_fade_slowly_are_within_a_tenth(ndim, noise):
    rng = np.random.default_rng(7)
    for width in (3.5, 6):
        tubes = [PROFILES["exponential"](away, width) for away in distances(ndim, width, rng)]
        found = fusion.extract([rng.normal(tube, noise) for tube in tubes], "vessels")["diameter"]
        assert found.to_numpy() == pytest.approx(width, rel=0.1)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("combine", [np.add, np.maximum])
def test_a_neighbour_one_diameter_away_does_not_count(profile, ndim, combine):
    rng = np.random.default_rng(3)
    for way in rng.normal(size=(3, ndim)):
        places, across = offsets(ndim, 64 if ndim == 2 else 40, way, rng)
        one, other = (np.linalg.norm(places + side * across, axis=-1) for side in (-4, 4))
        image = rng.normal(combine(*(PROFILES[profile](away, 4) for away in (one, other))), 0.02)
        assert diameter(image, np.minimum(one, other) < 2) == pytest.approx(4, rel=0.1)


def test_an_elliptical_section_in_uneven_voxels_gives_the_circle_of_its_area():
    rng, spacing = np.random.default_rng(4), (2, 1, 1)
    places, across = offsets(3, 48, np.array([0.2, 1, 0.5]), rng, spacing)
    away = np.linalg.norm(places + (places @ across)[..., None] * across, axis=-1)
    found = diameter(PROFILES["gaussian"](away, 10), away < 6, spacing)
    assert found == pytest.approx(np.sqrt(10 * 5), rel=0.03)


def test_the_mask_is_measured_on_request_and_where_the_pixels_show_no_tube():
    rng, away = np.random.default_rng(5), abs(np.indices((40, 80))[0] - 20)
    tube, mask = PROFILES["gaussian"](away, 4), away <= 3
    assert diameter(tube, mask, diameters="mask") == pytest.approx(7)
    for image in (np.zeros(mask.shape), rng.normal(size=mask.shape), 255 * mask):
        assert diameter(image, mask) == pytest.approx(7)
    for outside in (np.nan, 50):
        image = np.where(away > 6, outside, tube)
        assert diameter(image, mask, inside=away <= 6) == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("width", [3, 3.5, 4])
def test_a_thin_mask_alone_gives_no_bias(ndim, width):
    rng = np.random.default_rng(6)
    lines = (offsets(ndim, 40, way, rng)[0] for way in rng.normal(size=(12, ndim)))
    masks = [np.linalg.norm(places, axis=-1) < width / 2 for places in lines]
    found = fusion.extract(masks, "vessels")["diameter"]
    assert found.mean() == pytest.approx(width, rel=0.02)
    assert found.to_numpy() == pytest.approx(width, rel=0.1)


def test_release_0_2_0_keeps_measuring_the_mask():
    away = abs(np.indices((40, 80))[0] - 20)
    earlier = release_0_2_0.settings("extractor", "vessels", {}, "")
    assert diameter(PROFILES["gaussian"](away, 4), away <= 3, **earlier) == pytest.approx(7)
