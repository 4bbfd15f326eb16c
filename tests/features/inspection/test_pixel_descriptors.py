"""What is read from the pixels follows the instrument, and never the specimen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from fusion.features.inspection.background import find_background
from fusion.features.inspection.bit_depth import depth_in_use
from fusion.features.inspection.cohort_levels import merge_close
from fusion.features.inspection.probe import MOST_PROBED, take_probe
from tests.features.inspection.fields import GROUPS, camera, cells, described, tissue, varying


def hazy(light):
    return light + 0.03 * light.mean()


def eight_bits(rng, mean=100):
    return np.clip(mean + 20 * tissue(rng), 0, 255).astype(np.uint8)


def with_hot_pixels(rng, pixels, count=1, value=4095):
    pixels.flat[rng.choice(pixels.size, count, replace=False)] = value
    return pixels


def puncta(rng, count):
    """Points of light, as optics with a resolution of two pixels show them."""
    return gaussian_filter(with_hot_pixels(rng, np.zeros((64, 64)), count, 3000), 0.7)


BIOLOGY = {
    "puncta": lambda r, g: camera(r, puncta(r, 3 * g) + 20 * cells(r)),
    "cells that outshine a hot pixel": lambda r, g: with_hot_pixels(
        r, camera(r, 100 * 40**g * cells(r))
    ),
    "brighter cells": lambda r, g: camera(r, 200 * (1 + g) * cells(r)),
    "brighter dim cells": lambda r, g: camera(r, 20 * (1 + g) * cells(r, side=128), read_noise=3),
    "brighter, no noise": lambda r, g: (10 * (1 + g) * np.rint(20 * cells(r))).astype(np.uint16),
    "more cells": lambda r, g: camera(r, 200 * cells(r, 0.2 + 0.5 * g)),
    "confluent cells": lambda r, g: camera(r, 200 * cells(r, 0.2 + 0.799 * g)),
    "more single photons": lambda r, g: camera(r, 3 * cells(r, 0.2 + 0.4 * g), 0, 0),
    "a larger crop": lambda r, g: camera(r, 200 * cells(r, side=40 + 60 * g)),
    "more haze": lambda r, g: camera(r, hazy(r.uniform(240, 360) * (1 + g) * cells(r, side=128))),
    "brighter tissue": lambda r, g: eight_bits(r, 100 + 30 * g),
    "brighter even tissue": lambda r, g: camera(r, np.full((64, 64), 100 + 20 * g)),
    "brighter patchy tissue": lambda r, g: camera(r, 20 * (1 + g) * np.exp(0.8 * tissue(r))),
    "brighter cytoplasm": lambda r, g: camera(r, (1 + g) * (40 + 300 * cells(r, 0.2))),
    "dim, and beyond 12 bits": lambda r, g: camera(r, 40 * 200**g * cells(r)),
    "slightly saturated": lambda r, g: eight_bits(r, 100 + 110 * g),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("difference", BIOLOGY)
def test_a_difference_between_specimens_is_not_one_of_acquisition(difference, seed):
    assert not varying(described(BIOLOGY[difference], seed))


@pytest.mark.parametrize("read_noise", [0, 1, 3])
@pytest.mark.parametrize("cover", [0.05, 0.3, 0.7])
def test_one_count_of_offset_shows(read_noise, cover):
    found = described(lambda r, g: camera(r, 500 * cells(r, cover, 96), 100 + g, read_noise))
    assert varying(found) == {"background level of x"}
    assert found["background level of x"] == pytest.approx(100 + GROUPS, abs=0.25)
    assert found["background noise of x"] == pytest.approx(read_noise, abs=0.2)


def test_an_offset_shows_beside_a_difference_in_brightness():
    found = described(lambda r, g: camera(r, 200 * (1 + g) * cells(r), 100 + r.integers(2)))
    assert set(np.round(found["background level of x"])) == {100, 101}
    assert len(set(found["background level of x"])) == 2


def test_an_offset_shows_where_neighbours_share_their_noise():
    def smoothed(rng, group):
        return gaussian_filter(camera(rng, 500 * cells(rng, side=96), 100 + 2 * group, 4), 0.6)

    level = described(smoothed)["background level of x"]
    assert np.nanmean(level[1::2]) - np.nanmean(level[::2]) == pytest.approx(2, abs=0.3)


def test_gain_and_read_noise_show():
    gained = described(lambda r, g: camera(r, 300 * cells(r), 20) * np.uint16(1 + 2 * g))
    assert gained["background level of x"] == pytest.approx(20 + 40 * GROUPS, abs=0.5)
    noisier = described(lambda r, g: camera(r, 300 * cells(r), 100, 2 + 2 * g))
    assert varying(noisier) == {"background noise of x"}
    assert noisier["background noise of x"] == pytest.approx(2 + 2 * GROUPS, rel=0.1)


@pytest.mark.parametrize(
    ("factor", "name"), [(257, "8-bit times 257"), (256, "8-bit times 256"), (16, "steps of 16")]
)
def test_eight_bits_stretched_over_sixteen_show(factor, name):
    found = described(lambda r, g: eight_bits(r).astype(np.uint16) * np.uint16(factor**g))
    assert found["bit depth of x"].tolist() == ["16-bit", name] * 10


@pytest.mark.parametrize("factor", [2, 4, 8, 32, 128])
def test_any_power_of_two_shows_as_a_step(factor):
    found = described(lambda r, g: eight_bits(r).astype(np.uint16) * np.uint16(factor**g))
    assert found["bit depth of x"].tolist() == ["16-bit", f"steps of {factor}"] * 10


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "uint32", "float32"])
def test_a_step_shows_in_any_type_despite_an_offset_padding_and_clipping(dtype):
    levels = np.r_[0, 4 * np.arange(40) + 7, 254].astype(dtype)
    assert depth_in_use(levels) == "steps of 4"


def test_sparse_values_show_no_step_by_chance():
    rng = np.random.default_rng(0)
    for count in np.repeat([8, 10, 14, 30], 300):
        levels = np.sort(rng.choice(60000, count, replace=False))
        assert depth_in_use(levels.astype(np.uint16)) in ("16-bit", "")
        assert depth_in_use((1e9 + 1e4 * levels).astype(np.float32)) == "floating point"


def test_eight_bits_brought_between_0_and_1_show():
    found = described(lambda r, g: (eight_bits(r) / 255**g).astype(np.float32))
    assert found["bit depth of x"].tolist() == ["floating point", "8-bit over 255"] * 10


@pytest.mark.parametrize("ceiling", [4095, 3500])
def test_a_ceiling_that_only_some_files_have_shows(ceiling):
    def exported(rng, group):
        return np.minimum(camera(rng, 5000 * cells(rng)), 65535 if group else ceiling)

    found = described(exported)["range of values of x"]
    assert found.tolist() == [f"up to {ceiling}", f"above {ceiling}"] * 10


@pytest.mark.parametrize("count", [1, 8])
def test_hot_pixels_show(count):
    found = described(lambda r, g: with_hot_pixels(r, camera(r, 300 * cells(r)), count * g))
    assert varying(found) == {"presence of hot pixels of x"}
    assert found["presence of hot pixels of x"].tolist() == ["no", "yes"] * 10


def test_heavy_saturation_shows():
    found = described(lambda r, g: eight_bits(r, 100 + 145 * g))
    assert found["saturation of x"].tolist() == ["none", "heavy"] * 10


def test_padding_shows_and_is_no_background():
    found = described(lambda r, g: np.pad(camera(r, 300 * cells(r)), [(0, 0), (0, 40 * g)]))
    assert varying(found) == {"padding of x"}
    assert found["background level of x"] == pytest.approx(100, abs=0.2)


def test_air_and_a_dark_lesion_are_no_background():
    rng = np.random.default_rng(0)
    disc = np.hypot(*np.ogrid[-32:32, -32:32]) < 20
    noise = rng.normal(0, 5, disc.shape)
    assert find_background(take_probe(np.where(disc, 300, 40) + noise))["level"] < 41
    assert find_background(take_probe(np.where(disc, 40, -1000) + noise)) is None
    assert find_background(take_probe(np.where(disc, 40, 300) + noise)) is None


@given(st.lists(st.integers(1, 300), min_size=2, max_size=3).filter(lambda s: np.prod(s) < 2e6))
def test_a_probe_of_any_shape_is_small_and_has_the_means_of_its_neighbours(shape):
    rows, columns = np.indices(shape)[-2:]
    probe = take_probe(3.0 * rows + 7 * columns)
    np.testing.assert_allclose(probe.around, probe.values)  # A plane is the mean of its neighbours.
    assert len(probe.values) < 5 * MOST_PROBED
    assert find_background(probe) is None


@given(st.lists(st.floats(-50, 50) | st.just(np.nan), max_size=30), st.floats(0.01, 5))
def test_merging_keeps_the_order_and_the_gaps_and_moves_values_little(values, tolerance):
    values = np.array(values, float)
    merged, known = merge_close(values, tolerance), ~np.isnan(values)
    assert np.array_equal(np.isnan(merged), ~known)
    assert (np.diff(merged[known][np.argsort(values[known])]) >= 0).all()
    assert np.sum((merged - values)[known] ** 2) <= known.sum() * tolerance**2 * 1.0001
