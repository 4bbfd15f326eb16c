"""Patches, their variation and the weight map."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage.measure import label

import fusion
from benchmarks.weight_map import cells, one_transform_per_cell
from fusion_plugins.segmenters.keras.entries import UNet
from fusion_plugins.segmenters.keras.patches import prepare, starts
from fusion_plugins.segmenters.keras.scaling import add_local_contrast, levels_of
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


def test_sparse_patches_are_set_apart(tmp_path):
    masks = np.zeros((1, 512, 1536), bool)
    masks[0, :13, :512] = masks[0, :12, 512:1024] = True  # 2.54% and 2.34%
    given = lesson(tmp_path, examples=[fusion.Example(masks * 1.0, masks, "a")] * 3)
    material = prepare(UNet(patch=512), given)
    assert (len(material.patches), len(material.sparse), material.side) == (1, 2, 512)
    with pytest.raises(fusion.InputError, match=r"fullest has 2\.54%"):
        prepare(UNet(patch=512, least_foreground=0.1), given)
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
    assert patches[0].whole.ranges.tolist() == patches[1].whole.ranges.tolist()
    assert patches[1].whole.ranges[0, 1] >= 100


@pytest.mark.parametrize(("turns", "poses"), [(True, 8), (False, 1)])
def test_variation_keeps_image_and_mask_together(tmp_path, turns, poses):
    masks = example(0, (50, 60)).masks
    image = np.where(masks, 0.7, 0.2) + np.random.default_rng(0).uniform(0, 0.1, masks.shape)
    image[0, 0, :3] = np.nan
    network = UNet(turns=turns, least_steps=20, local_contrast=0)
    material = prepare(network, lesson(tmp_path, examples=[fusion.Example(image, masks, "a")] * 3))
    images, targets = map(np.concatenate, zip(*material.batches(network, 0, 0), strict=True))
    assert images.shape == targets.shape == (80, 64, 64, 1)
    for image, target in zip(images, targets, strict=True):
        assert image[target > 0].mean() - image[target < 0].mean() > 0.3
    assert len({x.tobytes() for x in targets}) == poses
    assert 20 < len({round(float(x.mean()), 5) for x in images}) < 60


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.2, 4), (0.5, 16), (0.99, 240)])
def test_an_epoch_takes_its_share_of_sparse_patches(tmp_path, share, count):
    masks = np.zeros((1, 512, 512), bool)
    masks[0, :128:2, :128] = True  # 16 of the 256 patches.
    image = np.indices((1, 512, 512))[1] * 1.0
    network = UNet(patch=32, batch=1, least_steps=1, sparse_share=share)
    material = prepare(network, lesson(tmp_path, examples=[fusion.Example(image, masks, "a")] * 3))
    epochs = [list(material.batches(network, 0, epoch)) for epoch in range(2)]
    assert [len(batches) for batches in epochs] == [16 + count] * 2
    empty = sum(not (target > 0).any() for _, target in epochs[0])
    assert 0.7 * count <= empty <= count  # A shift can bring a sparse patch to the foreground.


def test_shifted_patches_stay_inside_and_keep_their_masks(tmp_path):
    image = np.random.default_rng(0).random((1, 70, 100))
    given = lesson(tmp_path, examples=[fusion.Example(image, image > 0.5, "a")] * 3)
    random, patch = np.random.default_rng(0), prepare(UNet(patch=32), given).patches[4]
    shifted = [patch.shift(random) for _ in range(999)]
    assert patch.corner == (19, 0)
    assert {y for y, _ in (each.corner for each in shifted)} == set(range(3, 36))
    assert {x for _, x in (each.corner for each in shifted)} == set(range(17))
    for each in shifted:
        assert each.image.shape == (1, 32, 32)
        assert np.array_equal(each.image > 0.5, each.target > 0)


@given(st.integers(0, 999), st.integers(1, 6))
def test_local_contrast_is_webers_against_the_mean_of_a_square(seed, radius):
    image = np.random.default_rng(seed).uniform(0.4, 0.6, (2, 20, 17)).astype(np.float32)
    padded = np.pad(image, [(0, 0), (radius, radius), (radius, radius)], "symmetric")
    mean = sliding_window_view(padded, (2 * radius + 1,) * 2, (1, 2)).mean(axis=(3, 4))
    expected = [*image, *np.clip(2 * (image - mean) / (mean + 0.1), -0.5, 0.5)]
    np.testing.assert_allclose(add_local_contrast(image, [radius] * 2), expected, atol=1e-5)
