"""The networks keep touching objects apart."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import draw

import fusion
from fusion_plugins.segmenters.keras.entries import UNet
from fusion_plugins.segmenters.keras.objects import grow_objects, interiors
from fusion_plugins.segmenters.keras.patches import prepare
from tests.segmenters.discs import lesson


def pairs(seed):
    """Four simulated pairs of overlapping discs. A second output is their plain mask."""
    random, numbers = np.random.default_rng(seed), np.zeros((64, 64), int)
    for n, middle in enumerate([(16, 16), (16, 48), (48, 16), (48, 48)]):
        angle = random.uniform(0, np.pi)
        offset = 6 * np.array([np.sin(angle), np.cos(angle)])
        numbers[draw.disk(middle + offset, 7)] = 2 * n + 1
        numbers[draw.disk(middle - offset, 7)] = 2 * n + 2
    image = 300 + 1000 * (numbers > 0) + random.normal(0, 60, numbers.shape)
    return fusion.Example(image[None], np.array([numbers > 0] * 2), f"s{seed}", [numbers, None])


def object_f1(reference, found):
    metric = fusion.create(fusion.Metric, "object_f1")
    return metric.compare_objects(reference, found, (1,) * reference.ndim)


def test_it_separates_the_output_whose_reference_is_numbered(tmp_path):
    pytest.importorskip("keras")
    network = UNet(depth=2, epochs=6, rate=0.01)
    network.fit(taught := lesson(tmp_path, examples=[pairs(seed) for seed in range(12)]))
    for unseen in map(pairs, range(100, 103)):
        objects, plain = network.find_objects(unseen.image, (1, 1), taught.folder)
        assert object_f1(unseen.objects[0], objects) == 1
        assert plain.dtype == bool
        assert ndimage.label(plain)[1] == 4
    assert network.predict(unseen.image, taught.folder).shape == (2, 64, 64)
    stack, _ = network.find_objects(unseen.image[:, None].repeat(3, 1), (2, 1, 1), taught.folder)
    assert object_f1(np.array([objects] * 3), stack) == 1


def test_interiors_are_learnt_where_the_reference_or_the_setting_asks(tmp_path):
    def separated(example, **given):
        material = prepare(UNet(**given), lesson(tmp_path, examples=[example] * 3))
        assert len(material.patches[0].target) == 2 + len(material.separated)
        return [each.output for each in material.separated]

    assert separated(pairs(0)) == [0]
    assert separated(pairs(0), separate_objects=True) == [0, 1]
    assert separated(pairs(0), separate_objects=False) == []
    assert separated(replace(pairs(0), objects=())) == []


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_true_interiors_grow_back_into_their_objects(seed):
    numbers = pairs(seed).objects[0]
    (found,) = grow_objects(numbers[None] > 0, np.float32(interiors(numbers))[None], 10)
    assert np.array_equal(found > 0, numbers > 0)
    assert object_f1(numbers, found) == 1


def test_balls_on_top_of_each_other_are_parted_at_their_waist():
    z, y, x = np.indices((36, 24, 24))
    upper, lower = (np.sqrt((z - at) ** 2 + (y - 12) ** 2 + (x - 12) ** 2) for at in (10, 25))
    numbers = (np.minimum(upper, lower) < 9) * (1 + (lower < upper))
    inner = np.float32([interiors(np.uint8(plane > 0)) for plane in numbers])
    assert ndimage.label(inner)[1] == 1
    assert object_f1(numbers, grow_objects(numbers > 0, inner, 10)) == 1


def test_a_part_without_a_seed_is_an_object_unless_it_is_a_speck():
    mask = np.zeros((1, 20, 20), bool)
    mask[0, 2:8, 2:8] = mask[0, 15:17, 15:17] = True
    found = grow_objects(mask, np.zeros(mask.shape, np.float32), 10)
    assert np.bincount(found.ravel()).tolist() == [400 - 36, 36]
    assert not grow_objects(mask & False, np.zeros(mask.shape, np.float32), 0).any()
