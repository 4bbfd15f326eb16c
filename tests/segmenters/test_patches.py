"""Patches, their variation and the weight map."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

import fusion
from benchmarks.weight_map import cells, one_transform_per_cell
from fusion_plugins.segmenters.keras.entries import UNet
from fusion_plugins.segmenters.keras.patches import prepare, starts
from fusion_plugins.segmenters.keras.scaling import levels_of
from fusion_plugins.segmenters.keras.weight_map import weight_map
from tests.segmenters.discs import example, lesson


@given(st.integers(0, 999), st.integers(0, 25), st.sampled_from([(100, 5), (10, 1.5), (1e4, 9)]))
def test_the_weight_map_equals_one_transform_per_cell(seed, count, shape):
    mask = cells(count, 120, seed)
    expected = one_transform_per_cell(mask, *shape)
    np.testing.assert_allclose(weight_map(mask, *shape), expected, rtol=1e-5)


def test_the_weight_in_a_gap_of_one_pixel():
    found = weight_map(np.array([[True, False, True]]))
    np.testing.assert_allclose(found, [[1, 1 + 100 * np.exp(-4 / 50), 1]], rtol=1e-6)


def test_numbered_cells_that_touch_get_a_weighted_gap(tmp_path):
    numbers = np.zeros((32, 32), int)
    numbers[4:12, 4:12], numbers[4:12, 12:20], numbers[12:20, 20:28] = 1, 2, 3
    touching = fusion.Example(numbers[None], numbers[None] > 0, "a", [numbers])
    given = lesson(tmp_path, examples=[touching] * 3)
    (target,) = prepare(UNet(separate_objects=False), given).patches[0].target
    assert label(target > 0, connectivity=2).max() == 3
    assert (target[4:12, 11] < -90).all()
    plain = prepare(UNet(gap_weight=0, separate_objects=False), given)
    assert np.array_equal(plain.patches[0].target > 0, touching.masks)


@given(st.integers(1, 5000), st.integers(32, 512))
def test_the_fewest_patches_lose_no_pixel(length, side):
    found = starts(length, side)
    assert (found[0], found[-1]) == (0, max(length - side, 0))
    assert (np.diff(found) <= side).all()
    assert (len(found) - 1) * side < length


def test_sparse_patches_are_dropped(tmp_path):
    masks = np.zeros((1, 512, 1536), bool)
    masks[0, :13, :512] = masks[0, :12, 512:1024] = True  # 2.54% and 2.34%
    given = lesson(tmp_path, examples=[fusion.Example(masks * 1.0, masks, "a")] * 3)
    material = prepare(UNet(), given)
    assert (len(material.patches), material.dropped, material.side) == (1, 2, 512)
    with pytest.raises(fusion.InputError, match=r"fullest has 2\.54%"):
        prepare(UNet(least_foreground=0.1), given)
    with pytest.raises(fusion.InputError, match="all empty"):
        prepare(UNet(), replace(given, train=[replace(given.train[0], masks=masks & False)]))


def test_only_noise_is_scaled_otherwise_and_only_if_objects_stand_out(tmp_path):
    noise = np.random.default_rng(0).normal(size=(1, 64, 64))
    clear, faint = (
        prepare(UNet(), lesson(tmp_path, examples=[replace(example(0), image=image)] * 3))
        for image in (noise - 20 * example(0).masks, noise)
    )
    low, high = levels_of(noise[None]).ranges(clear.background)[0]
    assert 0.8 < -low / (high - low) < 1  # The background of dark objects is bright.
    for image, material in ((noise, faint), (example(1).image, clear)):
        ends = levels_of(image[None]).ranges(material.background)[0]
        np.testing.assert_allclose(ends, np.percentile(image, (0.01, 99.99)))


def test_slices_are_scaled_as_their_stack(tmp_path):
    masks = example(0).masks
    stack = np.array([masks * 100.0, masks * 10.0])
    slices = [fusion.Example(image, masks, "a", stack=stack) for image in stack]
    patches = prepare(UNet(), lesson(tmp_path, examples=slices * 2)).patches
    assert patches[0].ranges.tolist() == patches[1].ranges.tolist()
    assert patches[1].ranges[0, 1] >= 100


@pytest.mark.parametrize(("turns", "poses"), [(True, 8), (False, 1)])
def test_variation_keeps_image_and_mask_together(tmp_path, turns, poses):
    masks = example(0, (50, 60)).masks
    image = np.where(masks, 0.7, 0.2) + np.random.default_rng(0).uniform(0, 0.1, masks.shape)
    image[0, 0, :3] = np.nan
    network = UNet(turns=turns, least_steps=40)
    material = prepare(network, lesson(tmp_path, examples=[fusion.Example(image, masks, "a")] * 3))
    images, targets = map(np.concatenate, zip(*material.batches(network, 0, 0), strict=True))
    assert images.shape == targets.shape == (80, 64, 64, 1)
    for image, target in zip(images, targets, strict=True):
        assert image[target > 0].mean() - image[target < 0].mean() > 0.3
    assert len({x.tobytes() for x in targets}) == poses
    assert 20 < len({round(float(x.mean()), 5) for x in images}) < 60
