"""From regions to pictures, and from channels to views."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusion
from fusion_plugins.networks.pictures import pictures_of, slices_of


def picture(*channels, mask=None, spacing=None, span=(0, 1), side=8):
    region = fusion.Region.of(channels[0], mask, spacing)
    named = {str(n): each for n, each in enumerate(channels)}
    region = replace(region, channels=named, ranges=(span,) * len(channels))
    return next(pictures_of(region, (side, side, 3), 1))


def small(**settings):
    return fusion.create(fusion.Extractor, "mobilenetv2", size=32, **settings)


def test_the_range_becomes_black_to_white():
    image = np.tile(np.array([0, 1000, 2000, 60000], np.uint16), (4, 1))
    found = picture(image, span=(1000, 3000), side=4)
    np.testing.assert_array_equal(found, np.broadcast_to([[0], [0], [0.5], [1]], (4, 4, 3)))


def test_a_region_is_cropped_blacked_out_and_centred_in_its_true_shape():
    image, mask = np.ones((20, 20)), np.zeros((20, 20), bool)
    mask[3:7, 10:18], image[3, 10] = True, np.nan
    expected = np.zeros((8, 8))
    expected[2:6], expected[2, 0] = 1, 0
    np.testing.assert_array_equal(picture(image, mask=mask)[..., 1], expected)
    np.testing.assert_allclose(picture(np.ones((4, 8)), spacing=(2, 1)), 1)


def test_fine_stripes_are_averaged_and_not_aliased():
    stripes = np.tile([0, 0, 1], (72, 24))
    np.testing.assert_allclose(picture(stripes)[:, 1:-1], 1 / 3, atol=0.01)


@given(st.integers(1, 12))
def test_every_channel_has_a_colour_of_its_own(count):
    colours = np.array(
        [picture(*np.ones((count, 2, 2)) * on[:, None, None])[0, 0] for on in np.eye(count)]
    )
    assert len(np.unique(colours.round(4), axis=0)) == count
    np.testing.assert_allclose(colours.sum(axis=0), [1, 1, count != 2], atol=1e-6)
    if count in (2, 3):
        np.testing.assert_allclose(colours, np.eye(count, 3))


def test_a_volume_is_the_mean_of_its_slices_by_area():
    volume = np.random.default_rng(0).integers(256, size=(5, 30, 30), dtype=np.uint8)
    mask = np.zeros(volume.shape, bool)
    mask[1] = mask[3] = True
    mask[3, 5:25, 5:25] = False
    slices = fusion.extract(volume[[1, 3]], small(), masks=mask[[1, 3]]).to_numpy()
    found = fusion.extract([volume], small(), masks=[mask]).to_numpy()[0]
    np.testing.assert_allclose(found, (900 * slices[0] + 500 * slices[1]) / 1400)
    assert list(slices_of(fusion.Region.of(np.ones((12, 2, 2))), 3)) == [2, 6, 10]


def test_images_share_one_range_whatever_their_type_and_the_jobs():
    image = np.random.default_rng(0).integers(256, size=(40, 50), dtype=np.uint8)
    eight = fusion.extract([image, image // 4], small(), jobs=1)
    wide = [each.astype(np.uint16) * 257 for each in (image, image // 4)]
    assert fusion.extract(wide, small(), intensity_range=(0, 65535), jobs=2).equals(eight)
    bright, dim = fusion.extract(wide, small()).to_numpy()
    assert np.corrcoef(bright, dim)[0, 1] < 0.99


def test_colour_arrays_and_images_with_channels_are_composites():
    colour = np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype=np.uint8)
    expected = fusion.extract([colour], small())
    assert fusion.extract([colour * 1.0], small(), intensity_range=(0, 255)).equals(expected)

    def image(names):
        return fusion.as_image(colour[..., ::-1], ("y", "x", "channel"), channels=names)

    assert fusion.extract([image(["blue", "green", "red"])], small()).equals(expected)
    assert fusion.extract([image("cba")], small(composites={"x": list("abc")})).equals(expected)
    assert not fusion.extract([image("cba")], small(channels="together")).equals(expected)
    with pytest.raises(fusion.InputError, match="Choose one channel"):
        fusion.extract([image("cba")], small())
    with pytest.raises(fusion.InputError, match="colour picture"):
        fusion.extract([colour], small(channels="separate"))


HE = ["he_red", "he_green", "he_blue"]
ORIGINS = {**dict.fromkeys([*HE, "eosin"], "he"), "lipid": "srs", "protein": "srs", "shg": "shg"}
SINGLE = {name: [name] for name in ORIGINS}
MIX = {"mix": ["shg", "lipid"]}


@pytest.mark.parametrize(
    ("settings", "views"),
    [
        ({}, {"he": HE, **{name: [name] for name in ORIGINS if name not in HE}}),
        ({"channels": "separate"}, SINGLE),
        (
            {"channels": "together"},
            {"he": [*HE, "eosin"], "srs": ["lipid", "protein"], "shg": ["shg"]},
        ),
        ({"composites": {"mix": ["SHG", "lipid"]}}, MIX),
        ({"composites": MIX, "channels": "separate"}, SINGLE | MIX),
        ({"composites": {**MIX, "more": ["shg", "tpef"]}, "skip_incomplete": True}, MIX),
    ],
)
def test_views(settings, views):
    assert small(**settings).views(ORIGINS) == views


def test_a_composite_is_never_dropped_or_overwritten_in_silence():
    with pytest.raises(fusion.InputError, match="names lipids"):
        small(composites={"mix": ["shg", "lipids"]}).views(ORIGINS)
    with pytest.raises(fusion.InputError, match="another view's name"):
        small(composites={"shg": ["shg", "lipid"]}, channels="separate").views(ORIGINS)


def test_intensity_range_stays_a_setting_of_the_extractors_that_have_one():
    image = np.arange(64).reshape(8, 8)
    own = fusion.create(fusion.Extractor, "glcm", intensity_range=(0, 1000))
    found = fusion.extract([image], "glcm", intensity_range=(0, 1000))
    assert found.equals(fusion.extract([image], own))
    assert not found.equals(fusion.extract([image], "glcm"))
