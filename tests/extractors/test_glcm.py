from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import graycomatrix, graycoprops

import fusion
from fusion import InputError, Region
from fusion_plugins.extractors.glcm import Glcm
from fusion_plugins.extractors.texture.levels.crop import crop
from fusion_plugins.extractors.texture.levels.grid import directions
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count, quantise
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences
from tests.extractors.regions import grey_levels, regions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def pairs(grey, offset):
    """The two levels of every pair of pixels inside the mask, one pixel at a time."""
    inside = {place: level for place, level in np.ndenumerate(grey) if level >= 0}
    partners = {place: tuple(map(sum, zip(place, offset, strict=True))) for place in inside}
    return [(inside[one], inside[other]) for one, other in partners.items() if other in inside]


def brute_force(grey, distance):
    rows = []
    for offset in product((-distance, 0, distance), repeat=grey.ndim):
        if any(offset) and (found := pairs(grey, offset)):
            both = np.array(found + [pair[::-1] for pair in found])
            i, j = both.T
            shares = np.unique(both, axis=0, return_counts=True)[1] / len(both)
            correlation = np.corrcoef(i, j)[0, 1] if np.ptp(i) else np.nan
            squares = (i - j) ** 2
            entropy = -shares @ np.log2(shares)
            rows.append(
                [np.mean(1 / (1 + squares)), correlation, squares.mean(), entropy, shares @ shares]
            )
    return np.ma.masked_invalid(rows or [[np.nan] * 5]).mean(axis=0).filled(np.nan)


def scikit_image(grey, levels, distance):
    # scikit-image rounds distance * (sin, cos), so a diagonal of (d, d) is d * sqrt(2) long there.
    steps = [(distance * np.sqrt(1 + turn % 2), turn * np.pi / 4) for turn in range(4)]
    shifted = (grey + 1).astype(np.uint16)
    matrices = [graycomatrix(shifted, [d], [a], levels + 1, symmetric=True) for d, a in steps]
    inside = np.concatenate(matrices, axis=3)[1:, 1:]
    names = ("homogeneity", "correlation", "contrast", "entropy", "ASM")
    return np.array([graycoprops(inside, name).mean() for name in names]) / [1, 1, 1, np.log(2), 1]


@pytest.mark.parametrize("levels", [2, 8, 32, 256])
@pytest.mark.parametrize("masked", [False, True])
def test_matches_scikit_image(levels, masked):
    rng = np.random.default_rng(levels)
    image = rng.integers(-40, 41, (70, 90)).cumsum(axis=1)
    region = Region.of(image, rng.random(image.shape) < 0.8 if masked else None)
    distances = [1, 2, 4, 16]
    expected = [scikit_image(grey_levels(region, levels), levels, each) for each in distances]
    measured = Glcm(levels=levels, distance=distances).extract([region])
    assert_allclose(measured[0], np.ravel(expected), rtol=1e-10)


@pytest.mark.parametrize("levels", [32, 39, 40])
def test_large_images_match_scikit_image(levels):
    """Up to 39 levels, a large region is counted in triples."""
    rng = np.random.default_rng(levels)
    region = Region.of(rng.random((530, 510)).cumsum(axis=0) % 3, rng.random((530, 510)) < 0.9)
    expected = scikit_image(grey_levels(region, levels), levels, 2)
    assert_allclose(Glcm(levels=levels, distance=2).extract([region])[0], expected, rtol=1e-10)


def test_a_large_volume_matches_brute_force():
    rng = np.random.default_rng(0)
    region = Region.of(rng.random((9, 10, 11)).cumsum(axis=2), rng.random((9, 10, 11)) < 0.8)
    assert_allclose(Glcm(levels=4).extract([region])[0], brute_force(grey_levels(region, 4), 1))


def test_matches_scikit_image_on_a_real_image_with_a_fixed_range(data):
    from PIL import Image

    image = np.asarray(Image.open(data / "pshg-breast/cores/core01_shg_intensity.png"))
    top = np.iinfo(image.dtype).max + 1
    table = fusion.extract([image], "glcm", distance=4, intensity_range=[0, top])
    assert_allclose(table.loc[0], scikit_image(image // (top // 32), 32, 4), rtol=1e-10)


@pytest.mark.parametrize("ndim", [2, 3])
@given(st.data(), st.sampled_from([2, 5, 32, 600]), st.integers(1, 4))
def test_matches_brute_force(ndim, draws, levels, distance):
    region = draws.draw(regions(ndims=[ndim]))
    measured = Glcm(levels=levels, distance=distance).extract([region])[0]
    assert_allclose(measured, brute_force(grey_levels(region, levels), distance), atol=1e-9)


@given(regions(ndims=[3]), st.lists(st.tuples(*[st.integers(-3, 3)] * 3).filter(any), min_size=1))
def test_the_kernel_counts_any_offsets(region, offsets):
    box = crop(region)
    grid = quantise(box, bins_by_count(box, 4), reach=3)
    expected = np.zeros((len(offsets), 5, 5), int)
    for matrix, offset in zip(expected, offsets, strict=True):
        for i, j in pairs(grey_levels(region, 4), offset):
            matrix[i + 1, j + 1] += 1
    assert_array_equal(np.concatenate(list(cooccurrences(grid, tuple(offsets)))), expected)


def test_an_offset_beyond_the_padding_is_refused():
    box = crop(Region.of(np.eye(5)))
    with pytest.raises(ValueError, match="reach of 1"):
        next(cooccurrences(quantise(box, bins_by_count(box, 2)), ((0, 0, 2),)))


def test_there_are_four_and_thirteen_directions():
    assert (len(directions(2)), len(directions(3))) == (4, 13)


def test_the_documented_stripes():
    table = fusion.extract([[[0, 9], [0, 9]]], "glcm", levels=2)
    assert table.loc[0].to_dict() == {
        "homogeneity_d1": 0.625,
        "correlation_d1": -0.5,
        "contrast_d1": 0.75,
        "entropy_d1": 1.0,
        "asm_d1": 0.5,
    }


def test_one_slice_equals_its_image():
    image = np.random.default_rng(0).random((9, 11))
    for axis in range(3):
        volume = np.expand_dims(image, axis)
        assert_allclose(fusion.extract([volume], "glcm"), fusion.extract([image], "glcm"))


def test_undefined_values_are_nan():
    images = [np.full((3, 3), 0.1), np.ones((1, 1))]
    constant, pixel = fusion.extract(images, "glcm", distance=[1, 3, 10**30]).to_numpy()
    assert_array_equal(constant, [1, np.nan, 0, 0, 1] + [np.nan] * 10)
    assert np.isnan(pixel).all()


def test_columns_are_named_and_tagged_by_distance():
    glcm = Glcm(distance=np.array([4, 1]))
    assert glcm.features(2)[2::5] == ["contrast_d4", "contrast_d1"]
    assert glcm.tags("contrast_d4") == {"distance": "4"}
    assert Glcm(distance=np.int64(4)) == Glcm(distance=[4])


@pytest.mark.parametrize("distance", [0, -1, 1.5, [], [2, 2], "far"])
def test_bad_distances_are_refused(distance):
    with pytest.raises(InputError, match="distance"):
        fusion.extract([np.eye(3)], "glcm", distance=distance)
