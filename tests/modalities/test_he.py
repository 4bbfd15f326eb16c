import numpy as np
import pytest
from skimage import color

import fusion
from fusion_plugins.modalities.he import He


def bands(pixels, names=("red", "green", "blue")):
    return {name: fusion.as_image(pixels[..., at], "yx") for at, name in enumerate(names)}


def test_colours_come_in_order_and_unchanged():
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    for names, order in ((("x_B", "x_G", "x_R"), (2, 1, 0)), (("x_1", "x_2", "x_3"), (0, 1, 2))):
        channels = He().channels(bands(pixels, names))
        assert list(channels) == ["he_red", "he_green", "he_blue"]
        assert (np.dstack(list(channels.values())) == pixels[..., order]).all()


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_stains_are_those_of_scikit_image(kind):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (40, 40, 3), kind)
    vectors = color.rgb_from_hed[:2] / np.linalg.norm(color.rgb_from_hed[:2], axis=1)[:, None]
    matrix = np.linalg.inv([*vectors, np.cross(*vectors)])
    expected = 6 * color.separate_stains(pixels, matrix)  # Its unit is a density of 6.
    channels = He(stains="only").channels(bands(pixels))
    assert list(channels) == ["he_haematoxylin", "he_eosin"]
    np.testing.assert_allclose(np.dstack(list(channels.values())), expected[..., :2], atol=1e-5)


def test_known_amounts_under_tinted_light():
    stain, white = np.array([0.65, 0.70, 0.29]), (0.9, 0.8, 1.0)
    pixels = np.broadcast_to(white * 10 ** (-0.7 * stain / np.linalg.norm(stain)), (2, 2, 3))
    channels = He(stains="also", white=white).channels(bands(pixels))
    assert len(channels) == 5
    np.testing.assert_allclose(channels["he_haematoxylin"], 0.7, atol=1e-5)
    np.testing.assert_allclose(channels["he_eosin"], 0, atol=1e-5)


def test_bad_input():
    pixels = np.ones((2, 2, 3))
    with pytest.raises(fusion.InputError, match="needs three colours"):
        He().channels(bands(pixels, ["grey"]))
    with pytest.raises(fusion.InputError, match="Set white"):
        He(stains="only").channels(bands(pixels))
    with pytest.raises(fusion.InputError, match="same hue"):
        He(stains="only", white=1, eosin=(0.65, 0.7, 0.29)).channels(bands(pixels))
