import numpy as np
import pytest
from scipy.ndimage import center_of_mass
from scipy.spatial import cKDTree

import fusion

GRIDS = [((40, 50), (0.5, 0.5)), ((12, 30, 34), (2.0, 0.8, 0.8))]


def ball(shape, spacing, radius=7.0):
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.linalg.norm(places - places.mean(axis=tuple(range(len(shape)))), axis=-1) <= radius


def sample_of(mask, spacing, pixels=None):
    dims = "zyx"[-mask.ndim :]
    image, region = (
        fusion.as_image(each, dims, spacing=dict(zip(dims, spacing, strict=True)), unit="mm")
        for each in (np.zeros(mask.shape) if pixels is None else pixels, mask)
    )
    return fusion.Sample("a", {"ct": image, "pet": image}, {"ct": region, "pet": region.copy()})


def moved(name, mask, spacing, **settings):
    masks = fusion.create(fusion.Step, name, **settings).apply(sample_of(mask, spacing)).masks
    assert np.array_equal(masks["ct"], masks["pet"])
    return masks["ct"].values


def distance_to(region, spacing):
    every = np.argwhere(np.ones(region.shape)) * spacing
    return cKDTree(np.argwhere(region) * spacing).query(every)[0].reshape(region.shape)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_masks_grow_and_shrink_by_true_distances(shape, spacing):
    mask = ball(shape, spacing)
    grown, shrunk = (moved(name, mask, spacing, distance=2.1) for name in ("grow", "shrink"))
    assert np.array_equal(grown, distance_to(mask, spacing) <= 2.1)
    assert np.array_equal(shrunk, distance_to(~mask, spacing) > 2.1)
    assert not moved("shrink", mask, spacing, distance=9).any()


@pytest.mark.parametrize("name", ["grow", "shrink", "shift", "roughen"])
@pytest.mark.parametrize("spacing", [(3.27, 5.47, 5.47), (5, 0.7, 0.7)])
def test_the_default_distance_changes_coarse_and_fine_masks(name, spacing):
    mask = ball((9, 20, 20), (1.5, 1, 1), 5)
    changed = moved(name, mask, spacing)
    assert 0.4 < 2 * (changed & mask).sum() / (changed.sum() + mask.sum()) < 1


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_shift_keeps_the_shape_and_has_its_length(shape, spacing):
    mask, ways = ball(shape, spacing), set()
    for seed in range(8):
        shifted = moved("shift", mask, spacing, distance=2.5, seed=seed)
        way = np.subtract(center_of_mass(shifted), center_of_mass(mask)) * spacing
        assert shifted.sum() == mask.sum()
        assert abs(np.linalg.norm(way) - 2.5) <= np.linalg.norm(spacing) / 2
        ways.add(tuple(way.round(3)))
    assert len(ways) > 4


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_rough_outline_goes_both_ways_and_stays_near(shape, spacing):
    mask = ball(shape, spacing)
    rough = moved("roughen", mask, spacing, distance=1)
    added, taken = rough & ~mask, mask & ~rough
    assert 0 < distance_to(mask, spacing)[added].max() <= 2 + min(spacing) / 2
    assert 0 < distance_to(~mask, spacing)[taken].max() <= 2 + min(spacing) / 2
    assert np.array_equal(rough, moved("roughen", mask, spacing, distance=1))
    assert not np.array_equal(rough, moved("roughen", mask, spacing, distance=1, seed=1))


def test_new_pixels_join_the_nearest_object():
    numbers = np.zeros((5, 9), int)
    numbers[2, 1], numbers[2, 6] = 1, 2
    sample = sample_of(numbers > 0, (1, 1))
    masks = {"ct": sample.masks["ct"].assign_coords(object=(("y", "x"), numbers))}
    grown = fusion.create(fusion.Step, "grow").apply(fusion.Sample("a", sample.images, masks))
    assert grown.masks["ct"]["object"].values[2].tolist() == [1, 1, 1, 0, 0, 2, 2, 2, 0]


@pytest.mark.parametrize(("deviation", "kind"), [(0.02, np.float32), (30, np.int16)])
def test_added_noise_is_as_strong_as_the_regions_own(deviation, kind):
    mask = ball((20, 60, 60), (1, 1, 1), 20)
    generator = np.random.default_rng(0)
    ramp = np.arange(60) * deviation
    pixels = (ramp + generator.normal(0, deviation, mask.shape) * np.where(mask, 1, 5)).astype(kind)
    noisy = fusion.create(fusion.Step, "noise").apply(sample_of(mask, (1, 1, 1), pixels))
    assert noisy.images["ct"].dtype == kind
    assert (noisy.images["ct"].values - pixels).std() == pytest.approx(deviation, rel=0.06)
