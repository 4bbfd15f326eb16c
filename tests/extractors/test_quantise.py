import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fusion import InputError, Region
from fusion_plugins.extractors.texture.levels.crop import crop
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count, bins_by_width, quantise
from tests.extractors.regions import grey_levels, regions


def levels_of(region, rule, *arguments):
    """The levels of the pixels inside the mask, in order."""
    box = crop(region)
    grid = quantise(box, rule(box, *arguments))
    assert grid.cells.max() <= grid.levels
    return grid.cells[grid.cells > 0].tolist()


@pytest.fixture(scope="module")
def bin_image():
    return pytest.importorskip("radiomics.imageoperations").binImage


SCANNER_REGIONS = regions(dtypes=["f4", "f8", "i2", "i4"])


@settings(max_examples=200)
@given(SCANNER_REGIONS, st.sampled_from([2, 7, 10, 32, 100, 300]))
def test_bin_count_matches_pyradiomics(bin_image, region, count):
    expected, _ = bin_image(region.image, region.mask, binCount=count)
    assert levels_of(region, bins_by_count, count) == expected[region.mask].tolist()


@settings(max_examples=200)
@given(SCANNER_REGIONS, st.sampled_from([0.1, 0.3, 0.5, 1, 2.5, 25]))
def test_bin_width_matches_pyradiomics(bin_image, region, width):
    expected = bin_image(region.image, region.mask, binWidth=width)[0][region.mask]
    assume(expected.max() > 1 or region.mask.sum() <= 32)
    assert levels_of(region, bins_by_width, width) == expected.tolist()


@pytest.mark.parametrize("channel", ["ct", "pet", "mr_t1"])
def test_real_tumours_match_pyradiomics(bin_image, data, channel):
    import SimpleITK as sitk

    image, mask = (
        sitk.GetArrayFromImage(sitk.ReadImage(data / "sts-pet-ct-mr/STS_002" / f"{name}.nii.gz"))
        for name in (channel, f"{channel}_mask")
    )
    region = Region.of(image, mask)
    for rule, key, value in [(bins_by_count, "binCount", 32), (bins_by_width, "binWidth", 2.5)]:
        expected, _ = bin_image(image, region.mask, **{key: value})
        assert levels_of(region, rule, value) == expected[region.mask].tolist()


@given(regions(), st.integers(2, 300))
def test_every_dtype_follows_numpy_histogram_edges(region, count):
    expected = grey_levels(region, count)[region.mask] + 1
    assert levels_of(region, bins_by_count, count) == expected.tolist()


def test_a_fixed_range_sends_outliers_to_the_end_levels():
    region = Region.of([[-1e300, 0, 24, 25, 99, 100, 1e300]])
    assert levels_of(region, bins_by_count, 4, (0, 100)) == [1, 1, 1, 2, 4, 4, 4]
    assert levels_of(region, bins_by_width, 25, (0, 100)) == [1, 1, 1, 2, 4, 5, 5]


@pytest.mark.parametrize("pair", [(1, 1 + 2**-23), (-3e38, 3e38), (0, 1e-44)])
def test_ranges_that_float32_cannot_divide_still_span_the_levels(pair):
    assert levels_of(Region.of(np.float32([pair])), bins_by_count, 32) == [1, 32]


@pytest.mark.parametrize(
    ("rule", "setting", "message"),
    [
        (bins_by_width, 25, "leaves one grey level .* near 0.25"),
        (bins_by_width, 1e-12, "more than 4096 grey levels"),
        (bins_by_width, 5e-324, "more than 4096 grey levels"),
        (bins_by_width, 0, "positive"),
        (bins_by_count, 1, "from 2 to 4096"),
        (bins_by_count, 10**9, "from 2 to 4096"),
    ],
)
def test_useless_bins_are_refused(rule, setting, message):
    with pytest.raises(InputError, match=message):
        rule(crop(Region.of([np.linspace(1, 9, 50)])), setting)


def test_a_width_that_spans_the_fixed_range_is_refused_and_one_within_it_is_not():
    dark = Region.of([np.linspace(1, 9, 50)])
    assert set(levels_of(dark, bins_by_width, 25, (0, 255))) == {1}
    with pytest.raises(InputError, match="one grey level"):
        levels_of(dark, bins_by_width, 25, (0, 10))


def test_a_range_beyond_float64_is_refused():
    with pytest.raises(InputError, match="too far apart"):
        bins_by_count(crop(Region.of([[-1e308, 1e308]])), 32)


def test_the_grid_holds_only_the_box_of_the_mask():
    mask = np.zeros((30, 40, 50), bool)
    mask[3, 5, 7] = mask[4, 7, 10] = True
    box = crop(Region.of(np.ones(mask.shape), mask))
    assert box.pixels.shape == (2, 3, 4)
    assert quantise(box, bins_by_count(box, 8)).cells.size <= 4 * 5 * 6
