"""Hot and dead pixels leave the grey levels alone, and true peaks keep theirs."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import fusion
from fusion import Region
from fusion_plugins.extractors.texture.levels.stray_pixels import repair

INTENSITIES = "(?i)firstorder_(?!Entropy|Uniformity)|^(mean|std|variance|skewness|kurtosis|perc)"


def tissue(shape=(64, 64), seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return (1000 + 40 * noise / noise.std()).astype(np.uint16)


def spoilt(image, *pixels):
    image = image.copy()
    for place, value in pixels:
        image[place] = value
    return image


def measure(images, extractor="radiomics", **settings):
    return fusion.extract(images, extractor, jobs=1, repair_stray_pixels=True, **settings)


FAULTS = {
    "hot": (tissue(), [((9, 30), 65535)]),
    "barely hot": (tissue(), [((9, 30), 1300)]),
    "dead": (tissue(), [((40, 7), 0)]),
    "corner and edge": (tissue(), [((0, 0), 4095), ((63, 20), 0)]),
    "several": (tissue(), [((7 * n, 9 * n), 1500 + 400 * n) for n in range(1, 7)]),
    "pair": (tissue(), [((9, 30), 4095), ((9, 31), 3000)]),
    "tile": (tissue((16, 16)), [((5, 5), 4095)]),
    "voxel": (tissue((8, 24, 24)), [((3, 5, 5), 4095)]),
    "every slice": (tissue((12, 24, 24)), [(np.s_[:, 5, 5], 4095)]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_exactly_the_stray_pixels_are_repaired(fault):
    clean, pixels = FAULTS[fault]
    image = spoilt(clean, *pixels)
    repaired = repair(Region.of(image)).image
    np.testing.assert_array_equal(repaired != image, clean != image)
    assert np.abs(repaired.astype(int) - clean).max() < 2 * clean.std()


@pytest.mark.parametrize(
    ("extractor", "settings"),
    [
        ("radiomics", {}),
        ("radiomics", {"bin_width": 10}),
        ("radiomics", {"log_sigma": 1.5, "resample": 0.8}),
        ("glcm", {}),
        ("base_texture", {}),
        ("mazda", {}),
    ],
)
def test_texture_is_that_of_the_clean_image_and_intensities_stay_true(extractor, settings):
    clean = tissue((6, 40, 40))
    hot = spoilt(clean, ((2, 20, 20), 65535), ((4, 9, 12), 0))
    mask = np.broadcast_to(np.hypot(*np.ogrid[-20:20, -20:20]) < 18, clean.shape)
    found = measure([clean, hot], extractor, masks=[mask, mask], **settings)
    intensities = found.filter(regex=INTENSITIES).columns
    texture = found.drop(columns=intensities).dropna(axis=1)
    assert np.isclose(*texture.to_numpy(), rtol=0.1, atol=0.01).all()
    plain = {name: value for name, value in settings.items() if name == "resample"}
    published = fusion.extract([hot], extractor, masks=[mask], jobs=1, **plain)
    own = published.columns.intersection(intensities)
    np.testing.assert_allclose(found.loc[1, own], published.loc[0, own])


@pytest.mark.parametrize("sigma", [0.6, 1, 2])
@pytest.mark.parametrize("shape", [(48, 48), (9, 24, 24)])
def test_a_small_true_peak_keeps_its_grey_levels(shape, sigma):
    point = spoilt(np.zeros(shape), (tuple(size // 2 for size in shape), 1))
    peak = gaussian_filter(point, sigma)
    image = tissue(shape) + 9000 * peak / peak.max()
    np.testing.assert_array_equal(measure([image]), fusion.extract([image], "radiomics", jobs=1))
    hot = spoilt(image, ((1,) * len(shape), 65535))
    assert repair(Region.of(hot)).image.max() == image.max()


@pytest.mark.parametrize("part", [np.s_[8:10, 8:10], np.s_[8, 8:14], np.s_[::4, ::4]])
def test_a_block_a_line_and_many_dots_are_structure(part):
    region = Region.of(spoilt(tissue(), (part, 4095)))
    assert repair(region) is region


def test_many_very_hot_pixels_in_a_small_region_are_repaired():
    clean = tissue((32, 32))
    pixels = spoilt(clean, (np.s_[2::7, 3::8], 4095))
    repaired = repair(Region.of(pixels)).image
    assert np.array_equal(repaired != pixels, pixels == 4095)
    assert repaired.max() <= clean.max()


def test_pixels_outside_the_mask_have_no_say():
    mask = np.ones((64, 64), bool)
    mask[20:24, 20:24] = False
    image = spoilt(tissue(), (np.s_[20:25, 21], 4095))
    assert repair(Region.of(image, mask)).values.max() == tissue()[mask].max()


@pytest.mark.parametrize("noise", ["normal", "gamma", "photons"])
@pytest.mark.parametrize("side", [16, 64])
def test_noise_alone_is_seldom_taken_for_stray_pixels(noise, side):
    rng = np.random.default_rng(0)
    draws = {"normal": (rng.normal, 0), "gamma": (rng.gamma, 4), "photons": (rng.poisson, 0.05)}
    draw, parameter = draws[noise]
    regions = [Region.of(each) for each in draw(parameter, size=(200, side, side))]
    assert np.mean([repair(region) is not region for region in regions]) <= 0.05


def test_extract_keeps_the_published_values_unless_asked():
    images = [tissue(), spoilt(tissue(), ((5, 5), 65535))]
    clean, hot = fusion.extract(images, "radiomics", bins=32, jobs=1)["firstorder_Entropy"]
    assert clean > 4
    assert hot == pytest.approx(-np.log2(1 / 4096) / 4096 - np.log2(4095 / 4096) * 4095 / 4096)


def test_bins_from_an_origin_give_an_intensity_the_same_level_in_every_region():
    images = [np.full((4, 4), 2.1), np.full((4, 4), -3.0), np.tile([0.3, 2.0], (4, 2))]
    found = fusion.extract(images, "radiomics", bin_width=0.25, bin_origin=0, jobs=1)
    assert found["gldm_HighGrayLevelEmphasis"].tolist() == [9**2, 1, (2**2 + 9**2) / 2]


def test_no_suvmax_of_a_real_cohort_is_taken_for_a_hot_pixel(data):
    folders = sorted((data / "sts-pet-ct-mr").glob("STS_*"))
    scans = [[fusion.read_image(f / f"{n}.nii.gz") for n in ("pet", "pet_mask")] for f in folders]
    regions = [Region.of(suv, mask) for suv, mask in scans]
    assert [repair(region) is region for region in regions] == [True] * 51
