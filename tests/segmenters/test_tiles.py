"""A stored network, run in tiles, gives what the trained one gives on the whole image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import fusion

pytest.importorskip("keras")

from fusion_plugins.networks.backend import layers
from fusion_plugins.segmenters.keras.architectures import Builder
from fusion_plugins.segmenters.keras.model_file import read, write
from fusion_plugins.segmenters.keras.scaling import add_local_contrast, contrast_radii
from fusion_plugins.segmenters.keras.tiles import _cuts


@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("unet", {}, (333, 301)),
        ("unet", {"strided": False, "local_contrast": 0}, (333, 301)),
        ("unet", {"depth": 1, "local_contrast": 64}, (333, 301)),
        ("unetpp", {"depth": 3}, (230, 201)),
        ("resnet", {}, (270, 211)),
        ("unet_resnet34", {}, (20, 1300)),
    ],
)
def test_tiles_equal_the_whole_image(name, settings, shape, tmp_path):
    network, random = fusion.create(fusion.Segmenter, name, **settings), np.random.default_rng(0)
    image = random.random((2, *shape), np.float32)
    planes = add_local_contrast(image, contrast_radii(network.local_contrast, [False] * 2))
    model = Builder(4, 0).model(network.body, len(planes), 3)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.set_weights([x + random.uniform(0, 0.1, x.shape) for x in layer.get_weights()])
    write(tmp_path, model, np.array([[0, 1], [0, 1]]), np.zeros(2), (), network.local_contrast)
    padded = np.pad(planes, [(0, 0), *((0, -n % 32) for n in shape)], "symmetric")
    whole = expit(np.moveaxis(model(np.moveaxis(padded, 0, -1)[None])[0], -1, 0))
    assert whole.std(axis=(1, 2)).min() > 1e-3
    trained = read(tmp_path)
    assert len(list(_cuts(max(shape), 64, -(-trained.reach // 32) * 32))) > 1
    np.testing.assert_allclose(
        trained.scores(image[None], 64)[:, 0], whole[:, : shape[0], : shape[1]], atol=2e-4
    )


@pytest.mark.parametrize(("name", "grid"), [("unet", 16), ("resnet", 4)])
def test_the_reach_is_that_of_a_changed_pixel(name, grid, tmp_path):
    model = Builder(1, 0).model(fusion.create(fusion.Segmenter, name).body, 1, 1)
    model.set_weights([np.abs(x) for x in model.get_weights()])
    model.layers[-1].bias.assign([0])
    write(tmp_path, model, None, np.zeros(1))
    spots = np.zeros((grid, 16, 320, 1), np.float32)
    spots[range(grid), 0, range(160, 160 + grid)] = 1e15
    spot, _, x, _ = np.nonzero(np.asarray(model(spots)))
    assert np.abs(x - 160 - spot).max() == read(tmp_path).reach


@given(st.integers(1, 5000), st.integers(1, 9), st.integers(1, 9))
def test_windows_are_bounded_and_tiles_cover_once(length, tile, margin):
    pixels, cuts = np.arange(length), list(_cuts(length, 32 * tile, 32 * margin))
    assert np.array_equal(
        np.concatenate([pixels[window][kept] for _, window, kept in cuts]), pixels
    )
    for place, window, kept in cuts:
        assert np.array_equal(pixels[place], pixels[window][kept])
        assert window.start % 32 == 0
        assert len(pixels[window]) <= 32 * (tile + 2 * margin)
